"""Who is let in, and where the token comes from."""

import stat
import subprocess
from pathlib import Path

import pytest

from support import DEADLINE, environment
from support.gateway import PROGRAM, TOKEN, Gateway, initialize

pytestmark = pytest.mark.one_emacs

TOKEN_FILE = ".local/state/emacs-mcp/http-token.key"


def failure(home, *arguments, **variables):
    done = subprocess.run(
        [PROGRAM, *arguments],
        env=environment(home) | variables,
        capture_output=True,
        text=True,
        timeout=DEADLINE,
    )
    assert done.returncode != 0
    assert not done.stdout
    return done.stderr


@pytest.mark.parametrize("verb", ["POST", "GET", "DELETE"])
def test_a_request_without_the_token_is_unauthorized(gateway, verb):
    session = gateway.session()
    for offered in [None, "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}"]:
        response = gateway.send(verb, session | {"Authorization": offered})
        assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert "Authorization: Bearer" in response.only()["error"]["message"]


def test_a_foreign_host_or_origin_is_forbidden_even_with_the_token(gateway):
    hosts = ["example.invalid", "localhost.example.invalid", "example.invalid@localhost", "[::2]"]
    origins = ["null", "file://localhost", "localhost", *(f"http://{host}" for host in hosts)]
    for headers in [*({"Host": host} for host in hosts), *({"Origin": text} for text in origins)]:
        assert gateway.post(initialize(), headers).status == 403, headers


def test_local_names_are_accepted_on_any_port_and_in_any_case(gateway):
    for host in ["localhost", "LocalHost:1", "127.0.0.1:80", "[::1]:9000"]:
        headers = {"Host": host, "Origin": f"http://{host}", "Authorization": f"bearer  {TOKEN}"}
        assert gateway.post(initialize(), headers).status == 200, host


def test_it_listens_on_loopback_alone(gateway):
    rows = [
        line.split()
        for table in Path("/proc/net").glob("tcp*")
        for line in table.read_text().splitlines()[1:]
    ]
    port = f":{gateway.port:04X}"
    listening = [row[1] for row in rows if row[3] == "0A" and row[1].endswith(port)]
    assert listening == ["0100007F" + port]


def test_a_generated_token_is_private_lasting_and_never_printed(served, tmp_path):
    file = tmp_path / TOKEN_FILE
    with Gateway(tmp_path, served.socket, token="") as first:
        token = file.read_text().strip()
        assert len(token) >= 43
        assert str(file) in first.announcement
        assert token not in first.announcement
        assert first.post(initialize()).status == 401
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert list(file.parent.iterdir()) == [file]
    with Gateway(tmp_path, served.socket, token="") as second:
        second.token = token
        assert second.post(initialize()).status == 200


def test_a_token_file_may_be_saved_by_any_editor(served, tmp_path):
    file = tmp_path / TOKEN_FILE
    file.parent.mkdir(parents=True)
    file.touch(0o600)
    file.write_bytes(b"\xef\xbb\xbfchosen\r\n\r\n")
    with Gateway(tmp_path, served.socket, token="") as gateway:
        gateway.token = "chosen"
        assert gateway.post(initialize()).status == 200


@pytest.mark.parametrize(
    ("content", "mode", "says"), [("shared", 0o644, "mode 0600"), ("\n", 0o600, "one word")]
)
def test_an_unusable_token_file_is_refused_and_kept(tmp_path, content, mode, says):
    file = tmp_path / TOKEN_FILE
    file.parent.mkdir(parents=True)
    file.write_text(content)
    file.chmod(mode)
    assert says in failure(tmp_path, "serve", "--port", "0")
    assert file.read_text() == content


def test_bad_command_lines_are_explained(gateway, tmp_path):
    assert "--help" in failure(tmp_path)
    assert "--token" in failure(tmp_path, "serve", "--token", "x")
    assert "70000" in failure(tmp_path, "serve", "--port", "70000")
    assert "seconds" in failure(tmp_path, "serve", "--idle-timeout", "nan")
    assert "Choose another" in failure(tmp_path, "serve", "--port", str(gateway.port))
    said = failure(tmp_path, "serve", "--port", "0", EMACS_MCP_TOKEN="made up")
    assert "EMACS_MCP_TOKEN" in said
    assert "made up" not in said
