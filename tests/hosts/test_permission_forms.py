"""Questions for the user, as the two hosts with elicitation really put them."""

import pytest
from agent_hosts import Codex
from terminal_hosts import ClaudeInTerminal

from support import wait_until


class CodexWithoutApprovals(Codex):
    def arguments(self, prompt):
        return ["--config", 'approval_policy="never"', *super().arguments(prompt)]


@pytest.mark.xdist_group("codex")
def test_what_codex_declines_by_itself_waits_in_emacs(emacs):
    file = emacs.write("doomed", "text")
    expression = f'(delete-file "{file}")'
    with CodexWithoutApprovals(emacs) as host:
        assert "declined at once" in host.call("eval-elisp", expression=expression)
        log = emacs.eval("(mcp-server-security-get-audit-log)")
        assert '(answer . "unanswered")' in log and '(answer . "no")' not in log
        emacs.eval(
            "(mcp-server-permission-ask-answer (car mcp-server-permission-ask-questions) 'once)"
        )
        host.call("eval-elisp", expression=expression)
    assert not file.exists()


@pytest.mark.xdist_group("claude")
def test_claude_shows_all_that_is_asked_and_a_late_yes_counts(emacs):
    file = emacs.write("doomed", "text")
    # The second makes a line of the full width.
    forms = [f'(make-directory "{emacs.project}/{name}")' for name in ("a", "b" * 19)]
    forms.append(f'(delete-file "{file}")')
    emacs.eval("(setq mcp-server-security-answer-seconds 0.1)")
    with ClaudeInTerminal(emacs) as host:
        host.model.turns.put(host.tool_call("eval-elisp", {"expression": " ".join(forms)}))
        screen = host.await_screen("3 operations in Emacs, the worst: delete-file")
        assert all(form in screen for form in forms)
        wait_until(lambda: "unanswered" in emacs.eval("(mcp-server-security-get-audit-log)"))
        for key, then in [("Right", "◯ once"), ("Space", "▸ once"), ("Enter", "❯ Accept")]:
            host.terminal("send-keys", key)
            host.await_screen(then)
        host.terminal("send-keys", "Enter")
        wait_until(lambda: not file.exists())


@pytest.mark.xdist_group("claude")
def test_claude_shows_the_scope_and_can_allow_it(emacs):
    with ClaudeInTerminal(emacs) as host:
        host.model.turns.put(host.tool_call("compile", {"command": "touch -c a"}))
        host.await_screen('with "touch"')
        steps = [("Right", "◯ once"), ("Down", "❯ ◯ this session"), ("Down", "❯ ◯ similar")]
        for key, then in [*steps, ("Space", "▸ similar"), ("Enter", "❯ Accept")]:
            host.terminal("send-keys", key)
            host.await_screen(then)
        host.terminal("send-keys", "Enter")
        wait_until(
            lambda: "touch in ~/project/" in emacs.eval("(mcp-server-permission-store-list)")
        )
