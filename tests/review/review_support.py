"""What a user does with a proposal, and sees of it, in a terminal."""

from support import wait_until

QUIET = "(setq mcp-server-security-prompt-for-permissions nil suggest-key-bindings nil)"
TEXT = "".join(f"line {n}\n" for n in range(1, 31))


def sees(desk, *texts):
    wait_until(
        lambda: all(map(desk.emacs.screen().__contains__, texts)), what=f"{texts} on the screen"
    )


def propose(desk, summary="Tidy up", **arguments):
    """Start a proposal, and wait until the user can see it."""
    call = desk.client.start("propose-edit", summary=summary, **arguments)
    sees(desk, f": {summary}")
    return call


def review(desk, *keys):
    desk.emacs.keys("C-M-y")
    sees(desk, "accept/reject hunk")
    desk.emacs.keys(*keys)


def give_reason(desk, reason):
    sees(desk, "Reason for rejecting")
    desk.emacs.type(reason + "\r")


def windows(desk):
    """The buffers on show, the selected one first."""
    return desk.emacs.value("(mapcar (lambda (w) (buffer-name (window-buffer w))) (window-list))")
