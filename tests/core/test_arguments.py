"""Arguments as hosts and models send them, from a client and from Lisp."""

import json

import pytest

from support import wait_until

INIT = """
(mcp-server-tools-register
 "echo" "Echo" "Returns its arguments."
 '((type . "object")
   (properties (text (type . "string")) (count (type . "integer")) (flag (type . "boolean"))
               (rows (type . "array")
                     (items (type . "object")
                            (properties (id (type . "string")) (size (type . "number")))
                            (required "id"))))
   (additionalProperties . :false))
 #'prin1-to-string)
(mcp-server-tools-define "here" "Here" "Names the current buffer." nil (buffer-name))
(mcp-server-tools-define "outer" "Outer" "Calls another tool." nil
  (mcp-server-tools-call "echo" '((count . "3"))))
(defun text-of (tool arguments)
  (alist-get 'text (aref (mcp-server-tools-call tool arguments) 0)))
"""

CASES = [
    ({"text": "", "count": None, "flag": "", "rows": []}, "nil"),
    ({"count": "2", "flag": "false", "text": "2"}, '((count . 2) (flag . :false) (text . "2"))'),
    ({"text": "null", "rows": "[]", "wait_for_previous": True}, '((text . "null"))'),
    (
        {"rows": '[{"id": "", "size": null}, {"id": "[1]", "size": "1.5"}]'},
        '((rows ((id . "")) ((id . "[1]") (size . 1.5))))',
    ),
]


def from_lisp(emacs, tool, /, **arguments):
    text = json.dumps(json.dumps(arguments))
    return emacs.value(f"""(text-of "{tool}" (json-parse-string {text} :object-type 'alist))""")


@pytest.mark.parametrize(("sent", "meant"), CASES)
def test_a_handler_gets_what_was_meant(shared_emacs, shared_client, sent, meant):
    assert shared_client.ok("echo", **sent).text == meant
    assert from_lisp(shared_emacs, "echo", **sent) == meant


def test_a_model_inside_emacs_is_understood_too(shared_emacs):
    shared_emacs.eval("""(setq got nil)
        (mcp-server-call-locally "echo" '(:count "2" :text "") (lambda (it) (setq got it)))""")
    result = wait_until(lambda: shared_emacs.value("(cadr (assq 'content got))"))
    assert result["text"] == "((count . 2))"


@pytest.mark.parametrize(
    ("sent", "problem"),
    [
        ({"cuont": None}, "cuont"),
        ({"count": "two"}, "count: want integer"),
        ({"text": 2}, "text: want string"),
        ({"rows": [{"id": None}]}, "rows/0/id: want string"),
    ],
)
def test_a_mistake_is_still_an_error(shared_emacs, shared_client, sent, problem):
    error = shared_client.error("echo", **sent)
    assert problem in error
    assert from_lisp(shared_emacs, "echo", **sent) == error


def test_an_edit_from_a_careless_host(shared_emacs, shared_client):
    file = shared_emacs.write("careless.txt", "one\ntwo 2\n")
    edits = [{"old_text": " [0-9]", "new_text": "", "regexp": "true", "replace_all": None}]
    shared_client.ok("edit-buffer", file=file, buffer="", edits=json.dumps(edits), save=None)
    assert file.read_text() == "one\ntwo\n"
    page = shared_client.ok("read-buffer", file=file, start_line="2", line_count="").text
    assert page.splitlines()[1:] == ["2\ttwo"]


@pytest.mark.parametrize("start", [True, False])
def test_lisp_calls_tools_of_every_kind(start_emacs, start):
    emacs = start_emacs(INIT, start=start)
    file = emacs.write("tasks.org", "* TODO Task :a:\n")
    emacs.eval("(setq org-directory default-directory)")
    node = {"file": str(file), "outline_path": ["Task"]}
    assert "Error" not in from_lisp(emacs, "org-update-node", **node, priority="A", tags=[])
    assert file.read_text().split()[:5] == ["*", "TODO", "[#A]", "Task", ":a:"]
    assert from_lisp(emacs, "eval-elisp", expression="(+ 1 2)") == "3"
    assert emacs.value('(with-current-buffer "*Messages*" (text-of "here" nil))') == "*Messages*"
    assert emacs.value('(text-of "outer" nil)') == "((count . 3))"
    emacs.eval("""(mcp-server-tools-define "later" "T" "D" nil
                    (run-at-time 0.05 nil #'mcp-server-call-resume (mcp-server-defer)
                                 (lambda () "at last")))""")
    assert emacs.value('(text-of "later" nil)') == "at last"
    assert bool(emacs.value('(and (get-process "mcp-server") t)')) == start


def test_lisp_does_not_wait_for_the_user(start_emacs):
    emacs = start_emacs(INIT + "(setq mcp-server-security-answer-seconds 600)", kind="terminal")
    emacs.eval("(setq mcp-server-review-wait-seconds 600)")
    file = emacs.write("a.txt", "old\n")
    emacs.eval('(find-file "a.txt")')
    proposal = from_lisp(emacs, "propose-edit", file=str(file), content="new\n")
    assert json.loads(proposal)["status"] == "pending"
    refusal = from_lisp(emacs, "eval-elisp", expression=f'(delete-file "{file}")')
    assert refusal.startswith("Error: ") and file.exists()


def test_no_built_in_tool_needs_a_client(emacs, client):
    samples = {"string": "car", "array": [], "object": {}}
    file = emacs.write("notes.org", "* car\n")
    emacs.eval(f'(setq org-agenda-files \'("{file}")) (find-file "{file}")')
    for tool in client.request("tools/list")["result"]["tools"]:
        properties = tool["inputSchema"]["properties"]
        arguments = {
            name: properties[name].get("enum", [samples.get(properties[name]["type"], 1)])[0]
            for name in tool["inputSchema"].get("required", [])
        }
        text = from_lisp(emacs, tool["name"], **arguments).lower().replace("-", " ")
        assert "wrong type" not in text and "no mcp call" not in text, tool["name"]
