"""A call that waits tells its client so, whatever it waits for."""

import itertools

import pytest

from support.client import STATELESS

INIT = """
(mcp-server-tools-define "hold" "T" "D" nil
  (mcp-server-progress 0 nil "Waiting for the user")
  (mcp-server-defer))
(mcp-server-tools-define "block" "T" "D" nil
  (call-process "sh" nil nil nil "-c" "until [ -e ~/go ]; do sleep 0.02; done"))
(mcp-server-tools-define "flood" "T" "D" nil (dotimes (n 2000) (mcp-server-progress n)))
"""


def start(client, tool):
    return client.send_request("tools/call", {"name": tool, "_meta": {"progressToken": tool}})


def reports(client, count):
    return [client.wait_for("notifications/progress")["params"] for _ in range(count)]


@pytest.mark.parametrize("revision", ["2025-11-25", STATELESS])
def test_a_deferred_call_repeats_what_it_waits_for(shared_emacs, revision):
    with shared_emacs.connect(revision) as client:
        start(client, "hold")
        first, second = reports(client, 2)
        assert first["progress"] < second["progress"]
        assert (second["progressToken"], second["message"]) == ("hold", "Waiting for the user")


def test_a_busy_emacs_is_no_silence(shared_emacs):
    running, queued, tokenless = (shared_emacs.connect() for _ in range(3))
    blocked = start(running, "block")
    reports(running, 1)
    start(queued, "get-context")
    plain = tokenless.start("get-context")
    assert reports(queued, 1)[0]["progressToken"] == "get-context"
    (shared_emacs.home / "go").touch()
    assert not running.result(blocked).is_error
    assert not tokenless.result(plain).is_error and tokenless.backlog == []


def test_a_flood_of_reports_is_thinned(shared_emacs):
    client = shared_emacs.connect()
    client.result(start(client, "flood"))
    steps = [message["params"]["progress"] for message in client.backlog]
    assert 20 <= len(steps) < 500
    assert all(earlier < later for earlier, later in itertools.pairwise(steps))
