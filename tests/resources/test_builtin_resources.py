"""Reading the built-in resources, and hearing of their changes."""

import datetime
import json

import pytest

from support import official_client, wait_until

KIND = "terminal"

INIT = """
(setq mcp-server-security-prompt-for-permissions nil
      org-agenda-files '("~/project/todo.org"))
(switch-to-buffer "née 1/2")
(insert "é日😀")
"""

DRAFT = "emacs://buffer/n%C3%A9e%201%2F2"
UPDATED = "notifications/resources/updated"


def read(client, uri):
    return client.request("resources/read", {"uri": uri})["result"]["contents"][0]["text"]


def subscribe(emacs, uri):
    client = emacs.connect()
    assert client.request("resources/subscribe", {"uri": uri})["result"] == {}
    wait_until(
        lambda: (
            uri
            in emacs.eval(
                "(mapcar #'cadr (bound-and-true-p mcp-server-content-resources--watch-watchers))"
            )
        )
    )
    return client


def hears(emacs, client, uri):
    """Wait for a change to URI, and take any others that are due."""
    assert client.wait_for(UPDATED)["params"]["uri"] == uri
    silent(emacs, client)


def silent(emacs, client):
    """Whether CLIENT has no news, once Emacs has done at once what its timers would."""
    emacs.eval(
        "(mcp-server-content-resources--watch-compare) (mcp-server-registry--resources-announce)"
    )
    client.request("ping")
    news, client.backlog = client.backlog, []
    return not news


def task(title):
    return f"* TODO {title}\nSCHEDULED: <{datetime.date.today():%Y-%m-%d %a}>\n"


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_the_official_client_lists_and_reads_them(shared_emacs, mode):
    shared_emacs.write("todo.org", task("Water plants"))
    async with official_client(shared_emacs, mode) as client:
        texts = {
            str(each.uri): (await client.read_resource(each.uri)).contents[0].text
            for each in (await client.list_resources()).resources
        }
        templates = (await client.list_resource_templates()).resource_templates
        assert (await client.read_resource(DRAFT)).contents[0].text == "é日😀"
    found = {uri.removeprefix("emacs://"): json.loads(text) for uri, text in texts.items()}
    assert found["context"]["buffer"] == "née 1/2"
    assert "née 1/2" in [each["name"] for each in found["buffers"]["buffers"]]
    assert found["diagnostics"]["summary"]["total"] == 0
    assert [each["title"] for each in found["agenda"]["entries"]] == ["Water plants"]
    assert {each.uri_template for each in templates} == {
        "emacs://buffer/{name}",
        "emacs://info/{manual}/{node}",
    }


def test_a_buffer_passes_the_policy(shared_emacs, shared_client):
    shared_emacs.write(".env", "made-up-hush")
    shared_emacs.eval('(find-file-noselect "~/project/.env") (message "made-up-hush")')
    for name in (".env", "%2AMessages%2A", "%20%2AMinibuf-0%2A"):
        assert "error" in shared_client.request("resources/read", {"uri": f"emacs://buffer/{name}"})
    assert (
        shared_client.request("resources/read", {"uri": "emacs://buffer/none"})["error"]["code"]
        == -32002
    )


def test_buffer_names_complete(shared_client):
    params = {
        "ref": {"type": "ref/resource", "uri": "emacs://buffer/{name}"},
        "argument": {"name": "name", "value": "NÉ"},
    }
    assert shared_client.request("completion/complete", params)["result"]["completion"][
        "values"
    ] == ["née 1/2"]


def test_a_buffer_is_followed_through_typing_a_new_mode_and_its_death(emacs):
    client = subscribe(emacs, DRAFT)
    emacs.type("abc")
    wait_until(lambda: emacs.value("(buffer-size)") == 6)
    hears(emacs, client, DRAFT)
    assert read(client, DRAFT) == "é日😀abc"
    emacs.keys("C-a")
    wait_until(lambda: emacs.value("(bobp)"))
    assert silent(emacs, client), "neither reading nor moving changes the text"
    for change in (
        '(text-mode) (insert "x")',
        "(kill-buffer)",
        '(switch-to-buffer "née 1/2")',
        '(insert "y")',
    ):
        emacs.eval(change)
        hears(emacs, client, DRAFT)


def test_a_buffers_file_is_followed_on_disk(emacs):
    emacs.write("a.txt", "old")
    emacs.eval('(find-file-noselect "~/project/a.txt")')
    client = subscribe(emacs, "emacs://buffer/a.txt")
    emacs.write("a.txt", "newer")
    hears(emacs, client, "emacs://buffer/a.txt")
    assert read(client, "emacs://buffer/a.txt") == "newer"


def test_context_and_buffers_change_with_the_user_and_with_agents(emacs):
    context, buffers = subscribe(emacs, "emacs://context"), subscribe(emacs, "emacs://buffers")
    emacs.keys("C-a")
    hears(emacs, context, "emacs://context")
    emacs.write("a.txt", "")
    emacs.connect().ok("show-buffer", file="a.txt")
    assert buffers.wait_for(UPDATED)["params"]["uri"] == "emacs://buffers"
    hears(emacs, context, "emacs://context")
    silent(emacs, buffers)
    read(context, "emacs://context"), read(buffers, "emacs://buffers")
    assert silent(emacs, context) and silent(emacs, buffers)


def test_diagnostics_change_when_a_checker_reports(emacs):
    client = subscribe(emacs, "emacs://diagnostics")
    emacs.write("a.txt", "text")
    emacs.eval("""(find-file "~/project/a.txt")
                  (setq-local flymake-diagnostic-functions
                              (list (lambda (report &rest _) (setq later report))))
                  (flymake-mode) (flymake-start)""")
    assert silent(emacs, client)
    emacs.eval(
        '(funcall later (list (flymake-make-diagnostic (current-buffer) 1 2 :error "Wrong")))'
    )
    hears(emacs, client, "emacs://diagnostics")
    assert json.loads(read(client, "emacs://diagnostics"))["summary"]["errors"] == 1


def test_the_agenda_changes_on_disk_and_in_a_buffer(emacs):
    emacs.write("todo.org", task("One"))
    client = subscribe(emacs, "emacs://agenda")
    emacs.write("todo.org", task("One") + task("Two"))
    hears(emacs, client, "emacs://agenda")
    assert json.loads(read(client, "emacs://agenda"))["summary"]["count"] == 2
    emacs.eval('(find-file "~/project/todo.org")')
    assert silent(emacs, client)
    emacs.eval("(org-todo)")
    hears(emacs, client, "emacs://agenda")


def test_a_stateless_listener_hears_too(emacs):
    client = emacs.connect(protocol="2026-07-28")
    client.send_request(
        "subscriptions/listen", {"notifications": {"resourceSubscriptions": [DRAFT]}}
    )
    wait_until(
        lambda: emacs.value(
            "(and (bound-and-true-p mcp-server-content-resources--watch-watchers) t)"
        )
    )
    emacs.type("a")
    assert client.wait_for(UPDATED)["params"]["uri"] == DRAFT


def test_with_no_subscriber_nothing_is_left(emacs):
    traces = """(let (found)
      (mapatoms (lambda (symbol)
                  (when (and (string-match-p "-\\\\(hook\\\\|functions\\\\)$" (symbol-name symbol))
                             (boundp symbol)
                             (string-search "mcp-server-content-resources--watch-"
                                            (format "%S" (list (symbol-value symbol)
                                                               (default-value symbol)))))
                    (push symbol found))))
      (append found
              (and (advice-member-p 'mcp-server-content-resources--watch-poke
                                    'flymake--handle-report)
                   '(advice))
              (and (string-search "mcp-server-content-resources--watch-" (format "%S" timer-list))
                   '(timer))
              (and (> (hash-table-count file-notify-descriptors) 0) '(files))))"""
    emacs.write("todo.org", "")
    clients = [subscribe(emacs, uri) for uri in (DRAFT, "emacs://agenda")]
    assert {"after-change-functions", "post-command-hook", "advice", "files"} <= set(
        emacs.value(traces)
    )
    clients[0].request("resources/unsubscribe", {"uri": DRAFT})
    clients[1].close()
    wait_until(lambda: not emacs.value(traces))
    subscribe(emacs, DRAFT)
    emacs.eval('(insert "x") (mcp-server-stop)')
    assert not emacs.value(traces)


def test_reading_a_buffers_resource_counts_as_seeing_what_was_typed(emacs, client):
    read(client, DRAFT)
    emacs.type("more")
    wait_until(lambda: emacs.value("(buffer-string)").endswith("more"))
    assert "Read it again" in client.error("write-buffer", buffer="née 1/2", content="new")
    assert read(client, DRAFT) == "é日😀more"
    client.ok("write-buffer", buffer="née 1/2", content="new")
