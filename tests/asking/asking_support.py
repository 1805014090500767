"""Tools that need permission, for the tests of asking."""

from support import wait_until

# `touch` needs permission before its effect, and `touch-late` only after one.
TOOLS = """
(defvar touched nil)
(mcp-server-deftool touch (thing)
  "Touch THING." :title "Touch" :group buffers :effect write
  :arguments ((thing string :required))
  (mcp-server-permission-require 'touch thing (concat "touch " thing) 'touch-option)
  (push thing touched)
  (concat "touched " thing))
(mcp-server-deftool touch-any (thing)
  "Touch THING, without naming it." :title "Touch any" :group buffers :effect write
  :arguments ((thing string :required))
  (mcp-server-permission-require 'touch nil "touch something")
  thing)
(mcp-server-deftool touch-all (things)
  "Touch THINGS, after one question." :title "Touch all" :group buffers :effect write
  :arguments ((things (array string) :required))
  (mcp-server-permission-require-all
   (mapcar (lambda (thing) (list 'touch thing (concat "touch " thing))) things))
  (setq touched (append (reverse things) touched))
  "all touched")
(mcp-server-deftool touch-late (things)
  "Touch THINGS." :title "Touch late" :group buffers :effect write
  :arguments ((things (array string) :required))
  (setf (mcp-server-call-committed mcp-server-current-call) t)
  (dolist (thing things "all touched")
    (mcp-server-permission-require 'touch thing (concat "touch " thing))
    (push thing touched)))
"""

RESET = """
(dolist (question mcp-server-permission-ask-questions)
  (mcp-server-permission-ask-answer question 'no))
(mcp-server-security-clear-permissions)
(setq touched nil)
"""

CHORD = "C-M-y"


def touched(emacs):
    return emacs.value("(vconcat (reverse touched))")


def waiting_requests(emacs):
    return emacs.value("(length mcp-server-permission-ask-questions)")


def answer_oldest(emacs, answer):
    emacs.eval(
        f"(mcp-server-permission-ask-answer (car mcp-server-permission-ask-questions) '{answer})"
    )


def decisions(emacs, count):
    """The answer and the way it came, of the last COUNT decisions in the audit log."""
    return emacs.value(f"""
        (vconcat (mapcar (lambda (entry) (let-alist entry (vector .detail.answer .detail.by)))
                         (reverse (seq-take (seq-filter (lambda (entry) (assq 'granted entry))
                                                        (mcp-server-security-get-audit-log))
                                            {count}))))""")


def await_buffer(emacs, name):
    """Wait until the selected window shows the buffer NAME."""
    wait_until(lambda: emacs.value("(buffer-name)") == name, what=f"{name} to be selected")


def await_screen(emacs, *texts, without=None):
    """The terminal's screen, once it shows all TEXTS and not the text WITHOUT."""

    def shown():
        screen = emacs.screen()
        return all(t in screen for t in texts) and not (without and without in screen) and screen

    return wait_until(shown, what=f"{texts} on the screen")
