"""Several files, amendments, comments and a host's own edits, with and without evil."""

import pytest
from review_support import QUIET, TEXT, give_reason, propose, review, sees, windows

from support import Emacs, lisp_string, wait_until
from support.desk import edit

DRAFT = " *mcp-amend*"
PANEL = "*Ediff Control Panel*"
PROPOSAL = "*mcp-proposal*"
EDITS = [edit("line 2\n", "two\n"), edit("line 20\n", "twenty\n")]
EDITED = TEXT.replace("line 2\n", "two\n").replace("line 20\n", "twenty\n")
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture(scope="module", params=["plain", "evil"])
def shared_emacs(request):
    init = QUIET + "(setq mcp-server-security-quiet-seconds 0)"
    if request.param == "evil":
        init += "(require 'evil) (evil-mode)"
    with Emacs(init, kind="terminal", packages=["evil"]) as emacs:
        yield emacs


@pytest.fixture
def path(desk):
    return desk.visit("a.txt", TEXT)


def arrives(desk, buffer):
    wait_until(lambda: windows(desk)[0] == buffer, what=f"{buffer} to be selected")


def amend(desk, text):
    """Type TEXT in the draft, once it is selected."""
    arrives(desk, DRAFT)
    assert (desk.emacs.evil_state() == "normal") == bool(
        desk.emacs.value("(bound-and-true-p evil-mode)")
    )
    desk.emacs.insert(text)
    wait_until(lambda: text.replace("\r", "\n") in desk.text(DRAFT))


def comment(desk, text):
    desk.emacs.keys("c")
    sees(desk, "Comment on this line")
    desk.emacs.type(text + "\r")
    sees(desk, f"> {text}")


def three_files(desk, path):
    other = desk.write("b.txt", TEXT.replace("\n", "\r\n"))
    files = [{"file": str(each), "edits": EDITS} for each in (path, other)]
    return propose(desk, files=[*files, {"file": "new/c.txt", "content": "c\n"}]), other


def host_edit(desk, path, content):
    """Open a host's edit; return its id and the call that waits for the verdict."""
    opened = desk.ok("propose-edit", file=path, content=content, external=True, wait_seconds=0)
    sees(desk, "proposes this edit")
    identity = {"proposal_id": opened.json["proposal_id"]}
    return identity, desk.client.start("propose-edit", **identity, wait_seconds=86400)


def final_text(content, result):
    lines = content.splitlines(keepends=True)
    for each in reversed(result["replacements"]):
        lines[each["line"] - 1 : each["line"] - 1 + each["count"]] = [each["text"]]
    return "".join(lines)


def test_files_are_decided_whole_and_by_hunk(desk, path):
    call, other = three_files(desk, path)
    review(desk, "R", "r", "A", "A")
    give_reason(desk, "only b")
    verdict = desk.client.result(call).json
    assert [file["status"] for file in verdict["files"]] == ["rejected", "partial", "accepted"]
    assert (verdict["status"], verdict["accepted_hunks"], verdict["saved"]) == ("partial", 2, True)
    assert path.read_text() == TEXT
    assert other.read_bytes() == TEXT.replace("line 20", "twenty").replace("\n", "\r\n").encode()
    assert (desk.directory / "new/c.txt").read_text() == "c\n"
    assert windows(desk) == ["a.txt"]


def test_an_overlap_in_one_file_changes_none(desk, path):
    call, other = three_files(desk, path)
    other.write_text("first\n" + TEXT.replace("line 20", "theirs"))
    review(desk, "C-c", "C-c")
    verdict = desk.client.result(call).json
    assert verdict["status"] == "stale"
    assert f"Line 21 of {other}" in verdict["message"]
    assert (desk.text("a.txt"), path.read_text()) == (TEXT, TEXT)
    assert not (desk.directory / "new").exists()


def test_a_file_that_has_gone_meanwhile_is_not_brought_back(desk, path):
    call = propose(desk, file=path, edits=EDITS)
    path.rename(path.with_name("renamed.txt"))
    review(desk, "C-c", "C-c")
    verdict = desk.client.result(call).json
    assert (verdict["status"], path.exists()) == ("stale", False)
    assert "deleted or moved" in verdict["message"]


def test_amending_in_place_keeps_marks_and_comments(desk, path):
    call = propose(desk, file=path, edits=EDITS)
    review(desk, "n")
    comment(desk, "spell it")
    desk.emacs.keys("r", "e")
    sees(desk, "Amending a.txt", "line 2\ntwo\n")
    amend(desk, "one and a half\rmy ")
    desk.emacs.keys("C-c", "C-c")
    sees(desk, "Amended by you", "+my two", "1 of 2 decided")
    assert (desk.text("a.txt"), desk.is_open(DRAFT)) == (TEXT, False)
    desk.emacs.keys("C-c", "C-c")
    verdict = desk.client.result(call).json
    assert path.read_text() == TEXT.replace("line 2\n", "one and a half\nmy two\n")
    assert "-two\n+one and a half\n+my two\n" in verdict["amendments"]
    assert verdict["comments"] == [
        {"file": str(path), "line": 21, "text": "twenty", "comment": "spell it"}
    ]
    assert (verdict["status"], windows(desk)) == ("partial", ["a.txt"])


def test_an_amendment_is_discarded_or_kept_by_killing_or_saving(desk, path):
    call = propose(desk, file=path, edits=EDITS)
    review(desk)
    for text, keys in [
        ("no ", ["C-c", "C-k"]),
        ("b ", ["C-x", "k", "Enter"]),
        ("a ", [":", "w", "Enter"] if desk.emacs.evil_state() else ["C-x", "C-s"]),
    ]:
        desk.emacs.keys("e")
        amend(desk, text)
        desk.emacs.keys(*keys)
        arrives(desk, PROPOSAL)
    desk.emacs.keys("C-c", "C-c")
    assert desk.client.result(call).json["status"] == "accepted"
    assert path.read_text() == EDITED.replace("two", "a b two")


@pytest.mark.parametrize("leave", [["C-c", "C-c"], ["C-M-y", "q", "y"]])
def test_amending_in_ediff_gives_the_windows_back(desk, path, leave):
    desk.emacs.eval('(set-window-buffer (split-window-right) (get-buffer-create "other"))')
    call = propose(desk, file=path, edits=EDITS)
    review(desk, "n", "E")
    arrives(desk, PANEL)
    desk.emacs.keys("a", "p", "C-x", "o", "C-x", "o")
    amend(desk, "my ")
    desk.emacs.keys(*leave)
    arrives(desk, PROPOSAL)
    desk.emacs.keys("a")
    assert desk.client.result(call).json["status"] == "accepted"
    assert path.read_text() == TEXT.replace("line 2\n", "my two\n")
    assert (windows(desk), desk.is_open(PANEL)) == (["a.txt", "other"], False)


def test_the_chord_goes_back_to_an_amendment_that_indents_like_its_file(desk):
    path = desk.visit("a.py", "if a:\n  b\n")
    call = propose(desk, file=path, content="if a:\nc\n")
    review(desk, "e")
    arrives(desk, DRAFT)
    desk.emacs.keys("C-x", "0")
    wait_until(lambda: windows(desk) == ["a.py"])
    desk.emacs.keys("C-M-y", *("==" if desk.emacs.evil_state() else ["Tab"]), "C-c", "C-c", "a")
    assert desk.client.result(call).json["status"] == "accepted"
    assert (path.read_text(), windows(desk)) == ("if a:\n  c\n", ["a.py"])


def test_comments_ask_for_another_try(desk, path):
    call = propose(desk, file=path, edits=EDITS)
    review(desk, "Down")
    comment(desk, "never mind")
    desk.emacs.keys("c", "C-a", "C-k", "Enter", "Down")
    comment(desk, "keep 100% of this")
    desk.emacs.keys("C-c", "C-k")
    verdict = desk.client.result(call).json
    expected = {"line": 2, "removed": True, "text": "line 2", "comment": "keep 100% of this"}
    assert (verdict["status"], verdict["comments"]) == (
        "rejected",
        [expected | {"file": str(path)}],
    )
    assert path.read_text() == TEXT


def test_queued_proposals_to_one_file_are_decided_without_leaving(desk, path):
    calls = [propose(desk, "First", file=path, edits=EDITS[:1])]
    calls.append(desk.client.start("propose-edit", file=path, edits=EDITS[1:], summary="Second"))
    sees(desk, "1 more waiting")
    review(desk, "a")
    sees(desk, "proposes: Second")
    desk.emacs.keys("a")
    assert [desk.client.result(call).json["status"] for call in calls] == ["accepted"] * 2
    assert (path.read_text(), windows(desk)) == (EDITED, ["a.txt"])


@pytest.mark.parametrize("keys", [["e"], ["E", "C-x", "o", "C-x", "o"]])
def test_a_withdrawal_takes_no_text_from_under_the_user(desk, path, keys):
    call = propose(desk, file=path, edits=EDITS)
    review(desk, *keys)
    amend(desk, "my ")
    desk.client.notify("notifications/cancelled", {"requestId": call})
    sees(desk, "Withdrawn")
    desk.client.start("propose-edit", file="b.txt", content="b\n", summary="Second")
    wait_until(lambda: desk.emacs.value("(length (mcp-server-change-proposal-pending))") == 1)
    amend(desk, "own")
    desk.emacs.keys("C-c", "C-c")
    sees(desk, "proposes: Second")
    assert "own" in desk.text("*mcp-amended a.txt*")
    assert (desk.text("a.txt"), windows(desk)) == (TEXT, ["a.txt", PROPOSAL])


@pytest.mark.parametrize(("key", "buffer"), [("e", DRAFT), ("E", PANEL)])
def test_a_withdrawal_closes_an_untouched_amendment(desk, path, key, buffer):
    identity, call = host_edit(desk, path, EDITED)
    review(desk, key)
    arrives(desk, buffer)
    withdrawn = desk.ok("propose-edit", **identity, withdraw=True).json
    assert (withdrawn["status"], withdrawn["replacements"]) == ("withdrawn", [])
    assert desk.client.result(call).json == withdrawn
    assert (windows(desk), desk.is_open(DRAFT)) == (["a.txt"], False)
    # The key after a withdrawal may be taken for a late verdict.
    desk.emacs.keys("C-l")


def test_a_stale_proposal_keeps_the_amendment(desk, path):
    call = propose(desk, file=path, edits=EDITS)
    review(desk, "e")
    amend(desk, "my ")
    path.write_text("theirs\n")
    desk.emacs.keys("C-c", "C-c", "C-c", "C-c")
    verdict = desk.client.result(call).json
    assert (verdict["status"], "+my two" in verdict["amendments"]) == ("stale", True)
    sees(desk, "*mcp-amended a.txt*")
    assert desk.text("*mcp-amended a.txt*") == EDITED.replace("two", "my two")


def test_a_host_gets_the_users_version_and_emacs_writes_nothing(desk):
    def saved(text):
        return "\ufeff" + (text + f"key = {TOKEN}\n").replace("\n", "\r\n")

    path = desk.visit("a.txt", saved(TEXT), then='(insert "unsaved\\n")')
    desk.set("mcp-server-max-result-chars", "1000")
    identity, call = host_edit(desk, path, saved(EDITED))
    sees(desk, "without your unsaved changes")
    review(desk, "e")
    amend(desk, "é")
    desk.within(DRAFT, '(progn (beginning-of-line) (insert (make-string 2000 ?x) "\\n"))')
    mine = EDITED.replace("two", "x" * 2000 + "\nétwo")
    peek = desk.ok("propose-edit", **identity, wait_seconds=0).json
    assert (peek["status"], final_text(saved(EDITED), peek)) == ("pending", saved(mine))
    desk.emacs.keys("C-c", "C-c", "a", "r")
    verdict = desk.client.result(call).json
    assert verdict["status"] == "partial"
    assert final_text(saved(EDITED), verdict) == saved(mine.replace("twenty", "line 20"))
    assert path.read_bytes() == saved(TEXT).encode()
    assert desk.text("a.txt").startswith("unsaved\nline 1\nline 2\n")


def test_what_the_host_then_writes_joins_the_draft_under_its_name(desk):
    path = desk.visit("a.txt", TEXT, then='(insert "unsaved\\n")')
    _, call = host_edit(desk, path, EDITED)
    review(desk, "C-c", "C-c")
    path.write_text(final_text(EDITED, desk.client.result(call).json))
    wait_until(lambda: desk.text("a.txt") == "unsaved\n" + EDITED)
    desk.emacs.eval("(mcp-server-changes)")
    assert f"{desk.directory.name}/a.txt  (test-client)" in desk.text("*mcp-changes*")


def test_closing_a_hosts_edit_rejects_it_and_a_secret_cannot_be_accepted(desk):
    path = desk.directory / "new/b.txt"
    _, call = host_edit(desk, path, "key =\n")
    review(desk, "e")
    amend(desk, TOKEN + " ")
    desk.emacs.keys("C-c", "C-c", "C-c", "C-c")
    sees(desk, "cannot be sent to the host")
    desk.emacs.keys("C-x", "k", "Enter")
    verdict = desk.client.result(call).json
    assert (verdict["status"], "replacements" in verdict) == ("rejected", False)
    assert (path.parent.exists(), desk.is_open("b.txt")) == (False, False)


def test_a_draft_runs_no_hook_and_is_closed_to_the_agent(desk):
    path = desk.visit("a.el", "(old)\n")
    desk.set("emacs-lisp-mode-hook", '(list (lambda () (insert "hook")))')
    call = propose(desk, file=path, content="(new)\n")
    review(desk, "e")
    arrives(desk, DRAFT)
    assert desk.within(DRAFT, "(vector major-mode (buffer-string))") == [
        "emacs-lisp-mode",
        "(new)\n",
    ]
    assert "denied" in desk.error("write-buffer", buffer=DRAFT, content="(worse)\n")
    desk.error("run-command", command="mcp-server-review-amend-finish")
    assert windows(desk)[0] == DRAFT
    desk.emacs.keys("C-c", "C-k", "a")
    assert desk.client.result(call).json["status"] == "accepted"


def test_lisp_cannot_read_a_sensitive_file_in_its_review(desk):
    path = desk.write(".env", "NOTE=plain\nA=1\n")
    desk.grant("write-sensitive-file")
    call = propose(desk, file=path, edits=[edit("A=1", "A=2")])
    desk.emacs.eval("(mcp-server-security-clear-permissions)")

    def refused(buffer):
        lisp = f'(with-current-buffer "{buffer}" (buffer-string))'
        return "sensitive" in desk.error("eval-elisp", expression=lisp)

    assert refused(f" {PROPOSAL}")
    review(desk, "e")
    amend(desk, "B")
    assert refused(DRAFT)
    desk.emacs.keys("C-c", "C-c")
    sees(desk, "Amended by you")
    desk.client.notify("notifications/cancelled", {"requestId": call})
    wait_until(lambda: desk.is_open(" *mcp-amended .env*"))
    assert refused(" *mcp-amended .env*")
    desk.emacs.eval('(kill-buffer " *mcp-amended .env*")')
    desk.emacs.keys("C-l")


def test_no_diff_has_a_short_line_of_a_decrypted_entry(desk):
    path = desk.visit("a.org", "* Bank :crypt:\n4471\n* Open\ntext\n", "(require 'org-crypt)")
    diff = desk.ok("edit-buffer", file=path, edits=[edit("text", "words")]).json["diff"]
    assert " * Bank :crypt:\n [REDACTED:encrypted]\n * Open\n-text\n+words\n" in diff
    call = propose(desk, file=path, edits=[edit("words", "prose")])
    review(desk, "e")
    amend(desk, "my ")
    desk.emacs.keys("C-c", "C-c", "C-c", "C-c")
    verdict = desk.client.result(call)
    assert "+my prose" in verdict.json["diff"] and "4471\\n" not in verdict.text
    desk.within("a.org", '(goto-char (point-max)) (insert "mine\\n")')
    path.write_text("* Bank :crypt:\n* Other\n")
    assert "\n+[REDACTED:encrypted]\n+* Open" in desk.error("save-buffer", file=path)


def test_a_sensitive_file_stays_out_of_ediff_and_is_not_quoted(desk):
    path = desk.write(".env", "A=plum-harbour\n")
    desk.emacs.eval(
        f"(mcp-server-security-grant-permission 'write-sensitive-file {lisp_string(path)})"
    )
    call = propose(desk, file=path, content="x\n")
    review(desk, "E")
    sees(desk, "Amend it in place")
    desk.emacs.keys("Down")
    comment(desk, "needed")
    desk.emacs.keys("C-c", "C-k")
    assert desk.client.result(call).json["comments"] == [
        {"file": str(path), "line": 1, "removed": True, "comment": "needed"}
    ]


def test_a_long_line_shows_to_its_end(desk, path):
    desk.set("truncate-lines", "t")
    propose(desk, file=path, edits=[edit("line 2\n", "long " * 30 + "TheEnd\n")])
    sees(desk, "TheEnd")
