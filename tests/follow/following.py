"""Waiting for the watcher, and hearing what it reports."""

from support import wait_until

# Keeps the arguments of each report in `reports', and fails whatever would ask the user.
LISTEN = """
(defvar reports nil)
(with-eval-after-load 'mcp-server-changes
  (advice-add 'mcp-server-changes-note-disk :before
              (lambda (file before after &optional agent &rest _)
                (push (vector (file-name-nondirectory file) before after agent) reports))))
(defvar questions nil)
(dolist (asker '(yes-or-no-p y-or-n-p read-char-choice read-char-from-minibuffer))
  (advice-add asker :override (lambda (prompt &rest _) (push prompt questions) (error "Asked"))))
"""
STATUS = "(mcp-server-native-disk-status mcp-server-follow--watcher)"


def settle(desk):
    """Wait until all that has been written so far has been followed."""
    # The news of one directory comes in order, and this file's comes last.
    mark = desk.emacs.project / "mark"
    desk.emacs.eval(f'(mcp-server-follow-expect "{mark}" "mark")')
    wait_for_rest(desk)
    mark.write_text(text := f"{int(mark.read_text()) + 1 if mark.exists() else 0}")
    wait_until(lambda: text in [after for name, _, after, _ in heard(desk) if name == "mark"])
    wait_for_rest(desk)


def wait_for_rest(desk):
    wait_until(lambda: desk.emacs.value(f"(and mcp-server-follow--roots (not (nth 1 {STATUS})))"))


def heard(desk):
    return desk.emacs.value("(vconcat (reverse reports))")


def reports(desk):
    """What has been reported since the last time, as [name, before, after, agent]."""
    settle(desk)
    found = heard(desk)
    desk.emacs.eval("(setq reports nil)")
    return [report for report in found if report[0] != "mark"]


def shows(desk, buffer, text):
    wait_until(lambda: desk.text(buffer) == text, what=f"{buffer} to have {text!r}")


def conflicts(desk):
    return desk.emacs.value(
        "(vconcat (mapcar (lambda (entry) (buffer-name (car entry))) mcp-server-follow-conflicts))"
    )
