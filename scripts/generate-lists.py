"""Record what a bare Emacs offers, for the bridge to list before it has seen any Emacs."""

import json

from support import ROOT, Emacs
from support.client import STATELESS

LISTS = {
    "tools": "tools/list",
    "prompts": "prompts/list",
    "resources": "resources/list",
    "resourceTemplates": "resources/templates/list",
}
GROUPS = """(mapcar (lambda (tool) (cons (mcp-server-tool-name tool) (mcp-server-tool-group tool)))
                    (mapcar #'mcp-server-tools-get (mcp-server-tools-list-names)))"""


def main() -> None:
    members = []
    with Emacs() as emacs:
        client = emacs.connect(STATELESS)
        for member, method in LISTS.items():
            entries = client.request(method)["result"][member]
            lines = ",\n".join(json.dumps(entry, separators=(",", ":")) for entry in entries)
            members.append(f'"{member}":[\n{lines}\n]')
        members.append(f'"groups":{json.dumps(emacs.value(GROUPS), indent=0)}')
    (ROOT / "src/bin/emacs-mcp/built-in.json").write_text("{" + ",\n".join(members) + "}\n")


if __name__ == "__main__":
    main()
