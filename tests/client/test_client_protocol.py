"""Each revision's handshake, lists, progress, cancellation, roots and questions."""

import pytest
from client_support import ERAS, REVISIONS, Server, client_emacs, error_of, scripted, seen

from support import wait_until

FORM = {
    "message": "Who?",
    "requestedSchema": {
        "type": "object",
        "properties": {"name": {"type": "string"}, "age": {"type": "integer", "default": 30}},
    },
}


@pytest.fixture(scope="module")
def emacs():
    with client_emacs() as emacs:
        yield emacs


@pytest.fixture(params=ERAS)
def server(emacs, request):
    with Server(emacs, scripted(request.param)) as server:
        yield server
    emacs.eval(
        "(setq mcp-client-elicitation-function #'mcp-client-elicit-in-minibuffer"
        " mcp-client-sampling-function nil mcp-client-notification-functions nil)"
    )


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_call_connects_in_the_servers_revision(emacs, revision):
    arguments = {
        "text": "é日😀\0\n",
        "no": False,
        "none": None,
        "list": [1, 2.5, []],
        "鍵": {"a": 1},
    }
    with Server(emacs, scripted(revision)) as server:
        assert server.status() == "stopped"
        assert server.data("echo", **arguments) == arguments
        assert (server.status(), server.revision()) == ("running", revision)
        assert emacs.value(f"(mcp-client-info {server})")["serverInfo"]["name"] == "scripted"
        stateless = revision == "2026-07-28"
        assert len(server.received("notifications/initialized")) == (0 if stateless else 1)
        meta = server.received("tools/call")[0]["params"]["_meta"]
        assert ("io.modelcontextprotocol/clientCapabilities" in meta) == stateless


@pytest.mark.parametrize(
    ("revision", "quirk"),
    [
        ("2024-11-05", "dies-at-probe"),
        ("2025-03-26", "ignores-probe"),
        ("2025-11-25", "slow-start"),
        ("2026-07-28", "slow-start"),
    ],
)
def test_the_probe_loses_no_server(emacs, revision, quirk):
    with Server(emacs, scripted(revision, quirk)) as server:
        assert server.data("echo", a=1) == {"a": 1}
        assert server.revision() == revision


def test_a_pinned_revision_is_asked_for_without_a_probe(emacs):
    with Server(emacs, scripted("2025-06-18") + ' :protocol "2025-06-18"') as server:
        assert server.received("server/discover") == []
        assert server.received("initialize")[0]["params"]["protocolVersion"] == "2025-06-18"


def test_lists_come_from_all_pages_and_follow_changes(emacs, server):
    emacs.eval(
        f"(mcp-client-connect {server}"
        " :tools-callback (lambda (_ tools) (see 'tools (length tools)))"
        " :prompts-callback (lambda (_ prompts) (see 'prompts (length prompts)))"
        " :resources-callback (lambda (_ resources) (see 'resources (length resources)))"
        " :ready-callback #'see)"
    )
    *lists, ready = seen(emacs, 4)
    assert sorted(lists) == [["prompts", 1], ["resources", 1], ["tools", 5]]
    assert ready == [server.name]
    server.call("offer", tools=[{"name": "new"}, {"nameless": True}, 7])
    assert seen(emacs, 5)[4:] == [["tools", 1]]
    assert server.known("tools") == ["new"]
    emacs.eval(f"(mcp-client-list-tools-async {server} (lambda (tools) (see (car tools))))")
    assert seen(emacs, 6)[5:] == [[{"name": "new"}]]


def test_pages_that_never_end_are_an_error(emacs):
    with Server(emacs, scripted("2025-11-25", "endless-pages")) as server:
        assert "never end" in error_of(emacs, f"(mcp-client-list-tools {server})")


@pytest.mark.parametrize("quirk", ["empty-cursor", "ends-with-empty-cursor"])
def test_an_empty_cursor_loses_no_page_and_repeats_none(emacs, quirk):
    with Server(emacs, scripted("2025-11-25", quirk)) as server:
        server.call("echo")
        assert server.known("tools") == ["echo", "b", "c", "d", "e"]


def test_a_result_of_an_unknown_type_is_an_error(server):
    assert 'unknown type "later"' in server.failure("result", resultType="later")


def test_a_refusal_keeps_its_code_and_data(emacs, server):
    error = emacs.eval(f"(condition-case e {server.form('refuse')} (mcp-client-error e))")
    assert error == f'(mcp-client-error "{server.name}: No." 7 (:a 1))'


def test_progress_is_reported_and_holds_off_the_timeout(emacs, server):
    server.call("slow", ":timeout 2 :on-progress #'see", steps=12, pause=0.2)
    assert seen(emacs) == [[step, None, "busy"] for step in range(12)]


@pytest.mark.parametrize(
    ("option", "entry", "keys"),
    [(600, "", ":max-time 0.5"), (600, ":max-time 0.5", ""), (0.5, "", ":timeout 0.5")],
    ids=["request", "server", "option"],
)
def test_progress_does_not_extend_the_maximum_time(emacs, option, entry, keys):
    with Server(emacs, f"{scripted('2025-11-25')} {entry}") as server:
        endless = server.form("slow", keys, steps=10**6, pause=0.01)
        server.call("echo", ":max-time 60")
        message = error_of(emacs, f"(let ((mcp-client-max-time {option})) {endless})")
    assert "tools/call did not end within 500ms" in message


def test_the_server_hears_that_the_maximum_time_is_over(server):
    assert "did not end within 200ms" in server.failure("hang", ":max-time 0.2")
    assert len(server.received("notifications/cancelled")) == 1


def test_a_longer_timeout_lifts_the_maximum_time(emacs, server):
    server.call("echo")
    slow = server.form("slow", ":timeout 60", steps=3, pause=0.1)
    assert emacs.value(f"(let ((mcp-client-max-time 0.01)) {slow})")["structuredContent"]


def test_a_cancelled_request_tells_the_server_and_calls_nothing(emacs, server):
    server.call("echo")
    cancelled = f'(mcp-client-cancel (mcp-client-call-tool-async {server} "%s" nil #\'see))'
    emacs.eval(cancelled % "hang")
    request = server.received("tools/call")[1]
    [cancellation] = server.received("notifications/cancelled")
    assert cancellation["params"]["requestId"] == request["id"]
    # This one's answer may overtake the cancellation.
    emacs.eval(cancelled % "echo")
    server.call("echo")
    assert emacs.value("seen") is None


def test_callbacks_may_wait_fail_and_stop_the_server(emacs, server):
    emacs.eval(f"""
      (mcp-client-call-tool-async {server} "echo" nil (lambda (_) (error "Broken callback")))
      (mcp-client-call-tool-async
       {server} "echo" nil
       (lambda (_)
         (see (mcp-client-text (mcp-client-call-tool {server} "echo" '(:inner :json-false))))
         (mcp-client-stop {server})))
      (mcp-client-call-tool-async {server} "hang" nil #'see
                                  :on-error (lambda (e) (see (cadr e))))""")
    assert seen(emacs, 2) == [['{"inner": false}'], [f"{server.name}: it was stopped"]]


def test_many_calls_at_once_each_get_their_own_result(emacs, server):
    emacs.eval(f"""
      (dotimes (n 300)
        (let ((n n))
          (mcp-client-call-tool-async {server} "echo" (list :n n)
                                      (lambda (r) (see n (plist-get r :structuredContent))))))""")
    assert seen(emacs, 300) == [[n, {"n": n}] for n in range(300)]


def test_roots_are_offered_and_can_change(emacs, server):
    emacs.eval(f"""(mcp-client-connect {server} :roots '("/a b/é/" (:uri "file:///c")))""")
    roots = [{"uri": "file:///a%20b/%C3%A9", "name": "é"}, {"uri": "file:///c"}]
    assert server.data("ask", method="roots/list") == {"result": {"roots": roots}}
    emacs.eval(f"(mcp-client-set-roots {server} nil)")
    assert server.data("ask", method="roots/list") == {"result": {"roots": []}}
    announced = server.received("notifications/roots/list_changed")
    assert len(announced) == (0 if server.revision() == "2026-07-28" else 1)


def test_an_answer_gets_the_defaults_and_may_outlast_the_timeout(emacs, server):
    emacs.eval("""(setq mcp-client-elicitation-function
                        (lambda (_ params respond)
                          (see (plist-get params :message))
                          (run-at-time 2.5 nil respond '(:action "accept" :content (:name "N")))))
               """)
    times = ":timeout 2 :max-time 2"
    answer = server.data("ask", times, method="elicitation/create", params=FORM)
    assert answer == {"result": {"action": "accept", "content": {"name": "N", "age": 30}}}
    assert seen(emacs) == [["Who?"]]


def test_sampling_is_offered_only_with_a_function(emacs, server):
    question = server.form("ask", method="sampling/createMessage", params={})
    refusal = emacs.eval(f"(condition-case e {question} (mcp-client-error e))")
    assert "does not offer sampling/createMessage" in refusal
    emacs.eval(f"""(setq mcp-client-sampling-function (lambda (_ _ r) (funcall r '(:model "m"))))
                   (mcp-client-restart {server})""")
    assert emacs.value(question)["structuredContent"] == {"result": {"model": "m"}}


def test_a_question_is_withdrawn_when_its_cause_is_gone(emacs, server):
    emacs.eval(f"""
      (setq mcp-client-elicitation-function
            (lambda (&rest _) (see 'asked) (lambda () (see 'withdrawn))))
      (setq request (mcp-client-call-tool-async {server} "ask" '(:method "elicitation/create")
                                                #'ignore))""")
    seen(emacs)
    emacs.eval("(mcp-client-cancel request)")
    server.call("withdraw")
    assert seen(emacs, 2) == [["asked"], ["withdrawn"]]


def test_a_server_that_keeps_asking_is_given_up(server):
    assert "keeps asking" in server.failure("again")


def test_subscriptions_and_ping_work_in_both_eras(emacs, server):
    emacs.eval(f"""
      (add-hook 'mcp-client-notification-functions
                (lambda (_ method params) (see method (plist-get params :uri))))
      (mcp-client-request {server} "ping" nil)
      (mcp-client-subscribe {server} "test://note")""")
    server.call("touch", uri="test://note")
    assert seen(emacs) == [["notifications/resources/updated", "test://note"]]
    emacs.eval(f'(mcp-client-unsubscribe {server} "test://note")')
    if server.revision() == "2026-07-28":
        streams = server.received("subscriptions/listen")
        filters = [each["params"]["notifications"].get("resourceSubscriptions") for each in streams]
        assert filters == [None, ["test://note"], []]
        assert len(server.received("notifications/cancelled")) == 2
    else:
        assert len(server.received("resources/unsubscribe")) == 1


@pytest.mark.parametrize("ending", ["end-stream", "cancel-stream"])
def test_a_stream_of_changes_that_ended_is_opened_again(emacs, ending):
    with Server(emacs, scripted("2026-07-28")) as server:
        server.call(ending)
        server.call("offer", tools=[{"name": "new"}])
        wait_until(lambda: server.known("tools") == ["new"])
