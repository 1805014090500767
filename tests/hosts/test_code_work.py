"""Work on code that an agent does through a real host, with no Lisp."""

import importlib.util

import pytest
from agent_hosts import HOSTS

from support import ROOT

spec = importlib.util.spec_from_file_location("code_projects", ROOT / "tests/code/code_projects.py")
code_projects = importlib.util.module_from_spec(spec)
spec.loader.exec_module(code_projects)

FILES = {
    "tsconfig.json": "{}\n",
    "price.ts": "export const price = 2;\n",
    "tax.ts": "export const tax = 1;\n",
    "cart.ts": 'import { price } from "./price";\n\nexport const total = price + tax;\n',
}


@pytest.mark.xdist_group("claude")
def test_a_module_is_moved_and_a_missing_import_added():
    with code_projects.start(FILES, server="typescript") as emacs:
        emacs.eval("(setq mcp-server-emacs-tools-enabled '(buffers code))")
        with HOSTS["claude"](emacs) as host:
            assert "eval-elisp" not in host.tools()
            assert "./shop/price" in host.call("move-file", file="price.ts", new_file="shop/")
            assert "Add import" in host.call("code-action", file="cart.ts", line=3)
            host.call("code-action", file="cart.ts", line=3, title="Add import")
        assert code_projects.errors(emacs.connect(), "cart.ts") == []
        assert (emacs.project / "shop/price.ts").read_text() == FILES["price.ts"]
        assert (emacs.project / "cart.ts").read_text().splitlines()[:2] == [
            'import { price } from "./shop/price";',
            'import { tax } from "./tax";',
        ]
