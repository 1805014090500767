"""Definitions in a tree-sitter mode. Emacs 28 has none, and must find the same by its own mode."""

import subprocess

from code_projects import NPM, definition

GRAMMAR = NPM.parent / "tree-sitter-python/src"

TOTAL = """\
    @cached(
        size=2,
    )
    def total(self):
        one = 1
# two
        return one
"""
CART = f"class Cart:\n{TOTAL}\n    def add(self):\n        pass\n"


def test_a_definition_is_a_whole_node_with_its_decorators(emacs, client):
    file = emacs.write("cart.py", CART)
    mode = "python-mode"
    if emacs.value("(>= emacs-major-version 29)"):
        mode = "python-ts-mode"
        library = emacs.home / "libtree-sitter-python.so"
        sources = [GRAMMAR / "parser.c", GRAMMAR / "scanner.c"]
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, *sources], check=True)
        emacs.eval(f"""(setq treesit-extra-load-path '("{emacs.home}"))""")
    emacs.eval(f'(find-file "cart.py") ({mode})')
    assert definition(client, "cart.py", "Cart") == CART
    assert definition(client, "cart.py", "Cart.total") == TOTAL
    edits = [{"definition": "total", "new_text": "def total(self):\n    return 3\n"}]
    client.ok("edit-buffer", file="cart.py", edits=edits)
    assert file.read_text() == CART.replace(TOTAL, "    def total(self):\n        return 3\n")
