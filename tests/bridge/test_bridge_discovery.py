"""Which of several Emacsen the bridge chooses."""

import stat

import pytest
from bridging import pid_behind, run

from support.bridge import hosted

pytestmark = pytest.mark.one_emacs


def named(name):
    return f'(setq mcp-server-socket-name "{name}")'


def pid_through(host):
    return int(host.ok("eval-elisp", expression="(emacs-pid)").text)


def test_by_name_then_project_then_age(start_emacs, home):
    work = start_emacs(named("work"), home=home)
    plain = start_emacs(home=home)
    newest = start_emacs(named("new"), home=home)
    (home / "app/.git").mkdir(parents=True)
    (home / "app/src").mkdir()
    work.eval('(find-file "~/app/notes.txt")')

    assert pid_behind(home, cwd="/") == newest.pid
    assert pid_behind(home, cwd=home / "app/src") == work.pid
    assert pid_behind(home, "/gone/emacs-mcp-server.sock", cwd=home / "app") == plain.pid
    assert pid_behind(home, "/gone/emacs-mcp-server-work.sock") == work.pid
    assert pid_behind(home, "/gone/custom.sock") == plain.pid
    assert pid_behind(home, "work") == work.pid
    sockets = [str(emacs.socket) for emacs in (newest, plain, work)]
    assert run(home, "--list-sockets").stdout.splitlines() == sockets

    done = run(home, "other", "--timeout", "0", "tools")
    assert done.returncode == 1
    assert "emacs-mcp-server-other.sock" in done.stderr and sockets[0] in done.stderr

    newest.kill()
    assert pid_behind(home, cwd="/") == plain.pid
    assert run(home, "--list-sockets").stdout.splitlines() == sockets[1:]


@pytest.mark.parametrize(("first", "second"), [(named("work"), ""), ("", named("work"))])
def test_a_session_never_moves_to_another_name(start_emacs, home, first, second):
    chosen = start_emacs(first, home=home)
    with hosted(home) as host:
        assert pid_through(host) == chosen.pid
        other = start_emacs(second, home=home)
        chosen.kill()
        host.request("ping")
        assert str(other.socket) in host.error("eval-elisp", expression="1")
        successor = start_emacs(first, home=home)
        assert pid_through(host) == successor.pid


def test_a_name_made_from_the_process_id_is_followed(start_emacs, home):
    init = "(setq mcp-server-socket-name 'session)"
    first = start_emacs(init, home=home)
    with hosted(home) as host:
        assert pid_through(host) == first.pid
        first.kill()
        second = start_emacs(init, home=home)
        assert pid_through(host) == second.pid


def test_records_are_private_and_do_not_pile_up(start_emacs, home):
    records = home / ".local/state/emacs-mcp/servers"
    start_emacs(named("killed"), home=home).kill()
    (records / "garbage.json").write_bytes(b"\xff{")
    emacs = start_emacs(home=home)
    [record] = records.glob("[0-9]*")
    assert stat.S_IMODE(record.stat().st_mode) == 0o600
    assert pid_behind(home) == emacs.pid
    emacs.eval("(mcp-server-stop)")
    assert not record.exists()
