"""Opening a file for a tool changes none of its text."""

import pytest

RAGGED = "#+STARTUP: align indent\n* Table\n|a|long cell|\n| b |c|\n* Task\ntext\n"
MODIFIED = "(mapcar #'buffer-name (seq-filter #'buffer-modified-p (org-buffer-list 'files)))"


@pytest.fixture(params=["in the file", "an option", "a hook"])
def text(request, org):
    org.set(mcp_server_emacs_tools_org_auto_id="nil")
    text = RAGGED if request.param == "in the file" else RAGGED.replace("align ", "")
    if request.param == "an option":
        org.set(org_startup_align_all_tables="t")
    if request.param == "a hook":
        org.set(org_mode_hook="'((lambda () (org-table-map-tables #'org-table-align t)))")
    org.write(text)
    return text


def test_reading_shows_the_file_and_leaves_no_buffer(org, text):
    buffers = org.buffers()
    assert "|a|long cell|" in org.client.ok("read-buffer", file=org.node()["file"]).text
    assert org.get("Table")["body"] == "|a|long cell|\n| b |c|"
    assert org.buffers() == buffers and org.read() == text


def test_an_edit_is_all_that_is_saved(org, text):
    edits = [{"old_text": "text", "new_text": "more"}]
    assert org.client.ok("edit-buffer", file=org.node()["file"], edits=edits).json["saved"]
    org.emacs.eval("(mapc #'kill-buffer (org-buffer-list 'files))")
    assert org.update("Task", todo_state="TODO")["saved"]
    assert org.read() == text.replace("Task\ntext", "TODO Task\nmore")
    assert org.emacs.value(MODIFIED) is None
    assert org.visit("org-indent-mode") == "t"
