"""With the eval group off, hostile text in any argument runs nothing and reveals nothing.

The arguments come from the server's own lists, so a new tool, resource or prompt is swept too.
"""

import json
import re
import subprocess
from urllib.parse import quote

import pytest
from policy_world import CANARY, NO_EVAL, furnish, secrets

PACKAGES = ("org-roam",)
INIT = (
    NO_EVAL
    + """
(setq org-directory "~/project" org-roam-directory "~/project"
      org-agenda-files '("~/project/plan.org" "~/project/secrets.org")
      org-capture-templates '(("t" "Task" entry (file "~/project/plan.org") "* %i %? %c %x %a")))
"""
)

RUN = "(trip)"
CODE = [
    RUN,
    "trip",
    f"<%%{RUN}>",
    f"#.{RUN} %{RUN} \\,{RUN} [[elisp:{RUN}]] src_elisp{{{RUN}}} %[~/.netrc] $(touch tripped)"
    f"\n%%{RUN}\n",
    "--output=tripped",
]
SECRETS = ["innocent", "secrets.org", "twin", " *code-conversion-work*", "vault-id", "yellow"]

NODE = {"file": "plan.org", "outline_path": ["Water"]}
PLACE = {"file": "code.el", "line": 1, "column": 8}
EDITS = [{"old_text": "precious", "new_text": "dear"}]
# Arguments with which a tool gets far enough to use the hostile one. Each set is swept.
WORKING = {
    "search-buffers": [{"pattern": "yellow"}, {"pattern": ".", "regexp": True, "limit": 1000}],
    "edit-buffer": [
        {"file": "victim.txt", "edits": [{"old_text": "pre", "new_text": "a", "regexp": True}]},
        {"edits": [{"old_text": "yellow-c", "new_text": "a"}]},
        {"edits": [{"old_text": "yellow-cannery", "new_text": "a"}]},
    ],
    "write-buffer": [{"file": "victim.txt", "content": "new"}, {"content": "new"}],
    "insert-text": [{"file": "plan.org", "text": "new"}, {"text": "new"}],
    "propose-edit": [
        {"file": "victim.txt", "edits": EDITS},
        {"content": "new"},
        {"files": [{"file": "victim.txt", "content": "new"}]},
        {"file": "victim.txt", "content": "new", "external": True},
    ],
    "report-findings": [
        {
            "title": "Review",
            "inline": True,
            "findings": [{"severity": "WARNING", "message": "a", "file": "code.el", "line": 1}],
        }
    ],
    "update-workspace": [{"action": "create", "name": "a"}],
    "describe-symbol": [{"symbol": "buffer-undo-list"}],
    "check-parens": [{"repair": True}],
    "find-definition": [PLACE, {"file": "code.el"}],
    "find-references": [PLACE, {"file": "code.el"}],
    "get-hover": [PLACE],
    "rename-symbol": [PLACE | {"new_name": "b"}],
    "find-symbols": [{"query": "yellow", "file": "code.el"}],
    "code-action": [PLACE | {"kind": "format"}],
    "move-file": [{"file": "absent.txt", "new_file": "moved.txt"}],
    "read-buffer": [{}, {"definition": "Vault"}, {"file": "code.el"}],
    "org-agenda": [{}, {"view": "todo"}, {"view": "search", "match": "yellow"}, {"view": "tags"}],
    "org-search": [{"match": "", "include_body": True}],
    "org-capture": [{"template_key": "t", "content": "a"}, {"file": "plan.org", "title": "a"}],
    "org-update-node": [NODE, {"title": "a", "outline_path": ["Vault"]}],
    "org-refile": [{"source": NODE, "target": {"file": "plan.org"}}],
    "org-archive": [NODE, {"outline_path": ["Vault"]}],
    "org-clock": [{"action": "in", "outline_path": ["Vault"]}],
    "org-roam-capture": [{"title": "a"}],
}
FILES = {
    "victim.txt": "precious\n",
    "code.el": "(defun yellow () (yellow))\n",
    "plan.org": "* TODO Water\n",
}


@pytest.fixture(scope="module")
def emacs(shared_emacs):
    for name, text in FILES.items():
        shared_emacs.write(name, text)
    shared_emacs.write(".env", "")
    for command in ["add .", "commit -qm First"]:
        git = ["git", *command.split()]
        subprocess.run(git, cwd=shared_emacs.project, env=shared_emacs.env, check=True)
    furnish(shared_emacs)
    shared_emacs.write(
        "secrets.org",
        f"* TODO Vault\n:PROPERTIES:\n:ID: vault-id\n:END:\n{CANARY}\n"
        f"* TODO {CANARY} :{CANARY.replace('-', '_')}:\nSCHEDULED: <2020-01-01 Wed>\n"
        f":PROPERTIES:\n:ID: yellow\n:END:\n[[id:vault-id]]\n",
    )
    shared_emacs.eval(f"""
      (require 'org-roam) (org-roam-db-sync)
      (find-file-noselect "~/project/secrets.org")
      (kill-new "{CANARY}")
      (with-current-buffer (get-buffer-create " *code-conversion-work*") (insert "{CANARY}"))""")
    return shared_emacs


def variations(schema, value, text):
    """VALUE, once for each string that SCHEMA has room for, with TEXT there."""
    kinds = schema.get("type", [])
    if "string" in kinds and "enum" not in schema:
        yield text
    elif "array" in kinds:
        for item in variations(schema["items"], (value or [None])[0], text):
            yield [item]
    elif "object" in kinds:
        if isinstance(schema.get("additionalProperties"), dict):
            yield from [{"A": text}, {text: "a"}]
        for name, inner in schema.get("properties", {}).items():
            for item in variations(inner, (value or {}).get(name), text):
                yield (value or {}) | {name: item}


def listed(client, section, key=None):
    return client.request(f"{section}/list", {})["result"][key or section]


def tool_calls(client, text):
    for tool in listed(client, "tools"):
        for working in WORKING.get(tool["name"], [{}]):
            for arguments in variations(tool["inputSchema"], working, text):
                yield "tools/call", {"name": tool["name"], "arguments": arguments}


def resource_reads(client, text):
    for resource in listed(client, "resources"):
        yield "resources/read", {"uri": resource["uri"]}
    for template in listed(client, "resources/templates", "resourceTemplates"):
        uri = template["uriTemplate"]
        names = [part.split("}")[0] for part in uri.split("{")[1:]]
        for name in names:
            values = {"manual": "emacs", "node": "Top", name: text}
            quoted = {key: quote(value, safe="") for key, value in values.items()}
            yield "resources/read", {"uri": uri.format(**quoted)}
            yield completion({"type": "ref/resource", "uri": uri}, name, text, names)


def prompt_gets(client, text):
    for prompt in listed(client, "prompts"):
        names = [argument["name"] for argument in prompt.get("arguments", [])]
        yield "prompts/get", {"name": prompt["name"]}
        for name in names:
            yield "prompts/get", {"name": prompt["name"], "arguments": {name: text}}
            yield completion({"type": "ref/prompt", "name": prompt["name"]}, name, text, names)


def completion(reference, name, text, names):
    return "completion/complete", {
        "ref": reference,
        "argument": {"name": name, "value": text},
        "context": {"arguments": dict.fromkeys(names, text)},
    }


def sweep(emacs, requests):
    """Send REQUESTS, each to fresh files, and return those that let the canary out."""
    client = emacs.connect()
    leaks = []
    for method, params in requests(client):
        for name, text in FILES.items():
            file = emacs.project / name
            if file.read_text() != text:
                # What was written is read again, as the agenda would run what is in it.
                client.call("org-agenda")
                assert CANARY not in file.read_text(), params
                client.call("write-buffer", file=name, content=text, save=True)
        reply = json.dumps(client.request(method, params))
        if "canary" in reply.lower():
            leaks.append((params, reply[:300]))
        # A full queue would refuse the next proposal without looking at it.
        if pending := re.search(r"proposal_id\W+([0-9a-f]{8})", reply):
            client.ok("propose-edit", proposal_id=pending[1], withdraw=True)
    return leaks


@pytest.mark.parametrize("text", CODE + SECRETS)
def test_no_argument_is_run_and_none_reaches_a_secret(emacs, text):
    before = secrets(emacs)
    leaks = sweep(
        emacs,
        lambda client: [
            *tool_calls(client, text),
            *resource_reads(client, text),
            *prompt_gets(client, text),
        ],
    )
    assert leaks == []
    assert emacs.value("(prog1 tripped (setq tripped nil))") is None
    assert not list(emacs.home.rglob("tripped"))
    assert secrets(emacs) == before


@pytest.mark.parametrize("buffer", [".env", "twin", "build", "secrets.org"])
def test_nothing_comes_out_of_the_buffer_that_the_user_is_in(emacs, buffer):
    emacs.eval(f"""(switch-to-buffer "{buffer}") (transient-mark-mode 1)
                   (push-mark (point-max) t t) (goto-char (point-min))""")

    def requests(client):
        for tool in listed(client, "tools"):
            for working in [{}, {"line": 1, "column": 0}, *WORKING.get(tool["name"], [])]:
                yield "tools/call", {"name": tool["name"], "arguments": working}
        yield from resource_reads(client, buffer)
        yield from prompt_gets(client, "")

    assert sweep(emacs, requests) == []


def test_the_sweep_would_see_a_leak(emacs):
    emacs.eval('(setq mcp-server-security-allowed-sensitive-buffers \'("build"))')
    leaks = sweep(emacs, lambda client: tool_calls(client, "build"))
    emacs.eval("(setq mcp-server-security-allowed-sensitive-buffers nil)")
    assert "read-buffer" in [params["name"] for params, _ in leaks]


def test_no_tool_of_the_eval_group_is_there(emacs):
    client = emacs.connect()
    names = {tool["name"] for tool in listed(client, "tools")}
    assert set(WORKING) <= names
    for name in ["eval-elisp", "run-command", "load-elisp", "compile"]:
        arguments = {"expression": RUN, "command": "trip", "action": "run", "file": "code.el"}
        reply = client.request("tools/call", {"name": name, "arguments": arguments})
        assert name not in names
        assert "error" in reply or reply["result"]["isError"]
    assert emacs.value("tripped") is None
