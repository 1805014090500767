"""The limits on proposals, findings and prompts: whole up to them, cut or refused far beyond."""

import re
import subprocess

MAX_PENDING = 20
MAX_VERDICTS = 100
MAX_FINDINGS = 1000
MAX_FILES = 300
MAX_ITEMS = 100

REJECT_OLDEST = (
    "(mcp-server-change-proposal-decide (car (mcp-server-change-proposal-pending)) nil nil)"
)


def propose(client):
    return client.ok("propose-edit", file="a.txt", content="new\n").json["proposal_id"]


def prompt(client, name, **arguments):
    reply = client.request("prompts/get", {"name": name, "arguments": arguments})
    return reply["result"]["messages"][0]["content"]["text"]


def test_proposals_that_wait(emacs, client):
    emacs.write("a.txt", "old\n")
    ids = [propose(client) for _ in range(MAX_PENDING)]
    for _ in range(10 * MAX_PENDING):
        refusal = client.error("propose-edit", file="a.txt", content="x" * 500_000)
        assert f"{MAX_PENDING} proposals" in refusal
    assert {client.ok("propose-edit", proposal_id=id).json["status"] for id in ids} == {"pending"}
    emacs.eval(REJECT_OLDEST)
    propose(client)
    assert emacs.growth() < 128


def test_verdicts_kept(emacs, client):
    emacs.write("a.txt", "old\n")
    ids = []
    for count in [MAX_VERDICTS, 4 * MAX_VERDICTS]:
        while len(ids) < count:
            ids += [propose(client) for _ in range(MAX_PENDING)]
            emacs.eval(f"(dotimes (_ {MAX_PENDING}) {REJECT_OLDEST})")
        for id in ids[-MAX_VERDICTS:]:
            assert client.ok("propose-edit", proposal_id=id).json["status"] == "rejected"
    for id in ids[:-MAX_VERDICTS]:
        assert "no proposal" in client.error("propose-edit", proposal_id=id)
    assert emacs.growth() < 64


def test_findings_in_a_report(emacs, client):
    emacs.write("a.txt", "line\n" * MAX_FINDINGS)

    def findings(count):
        same = {"severity": "WARNING", "file": "a.txt"}
        return [same | {"message": f"fault-{n}", "line": n + 1} for n in range(count)]

    report = client.ok("report-findings", title="T", findings=findings(MAX_FINDINGS), inline=True)
    assert report.json["inline"] == MAX_FINDINGS
    for count in [MAX_FINDINGS + 1, 20 * MAX_FINDINGS]:
        refusal = client.error("report-findings", title="T", findings=findings(count))
        assert f"at most {MAX_FINDINGS}" in refusal
    text = emacs.value(f'(with-current-buffer "{report.json["buffer"]}" (buffer-string))')
    assert re.findall(r"fault-(\d+)", text) == [str(n) for n in range(MAX_FINDINGS)]
    assert emacs.growth() < 128


def test_files_in_a_review(emacs, client):
    commit = ["git", "commit", "--quiet", "--allow-empty", "--message=Start"]
    subprocess.run(commit, cwd=emacs.project, env=emacs.env, check=True)
    for count, more in [(MAX_FILES, []), (20 * MAX_FILES, [str(19 * MAX_FILES)])]:
        for number in range(count):
            emacs.write(f"{number}.txt", "new\n")
        text = prompt(client, "review-changes", base="HEAD")
        assert text.count('.txt": untracked') == MAX_FILES
        assert re.findall(r"- and (\d+) more", text) == more
    assert emacs.growth() < 64


def test_agenda_entries_in_a_prompt(emacs, client):
    for count in [MAX_ITEMS, 20 * MAX_ITEMS]:
        file = emacs.write(f"{count}.org", "* TODO Chore\nSCHEDULED: <2025-01-20 Mon>\n" * count)
        emacs.eval(f'(setq org-agenda-files (list "{file}"))')
        text = prompt(client, "plan-my-day", date="2025-01-20")
        assert text.count("TODO Chore") == MAX_ITEMS
        assert (f"That is {MAX_ITEMS} of {count};" in text) == (count > MAX_ITEMS)
    assert emacs.growth() < 128


def test_diagnostics_in_a_prompt(emacs, client):
    emacs.eval("""(require 'flymake)
        (defun blame-every-line (report &rest _)
          (funcall report (cl-loop for start from 1 below (point-max) by 2
                                   collect (flymake-make-diagnostic
                                            (current-buffer) start (1+ start) :error "Blame"))))""")
    for count in [MAX_ITEMS, 20 * MAX_ITEMS]:
        file = emacs.write(f"{count}.txt", "x\n" * count)
        emacs.eval(f"""(find-file "{file}")
            (add-hook 'flymake-diagnostic-functions #'blame-every-line nil t)
            (flymake-mode) (flymake-start)""")
        text = prompt(client, "fix-diagnostics", file=file)
        assert text.count("error: Blame") == MAX_ITEMS
        assert (f"That is {MAX_ITEMS} of {count};" in text) == (count > MAX_ITEMS)
    assert emacs.growth() < 128
