"""The official TypeScript clients, over stdio through the bridge and over HTTP."""

import json
import subprocess

import pytest

from support import ROOT

pytestmark = pytest.mark.one_emacs


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(
    ("major", "mode", "revision"),
    [
        ("1", "legacy", None),
        ("2", "legacy", "2025-11-25"),
        ("2", "auto", "2026-07-28"),
        ("2", "2026-07-28", "2026-07-28"),
    ],
)
def test_a_client_uses_every_feature(served, gateway, transport, major, mode, revision):
    targets = {"stdio": [ROOT / "scripts/mcp-wrapper.sh", served.socket], "http": [gateway.url]}
    output = subprocess.check_output(
        ["node", ROOT / "tests/node/official-client.mjs", major, mode, *targets[transport]],
        env=served.env | {"EMACS_MCP_TOKEN": gateway.token},
        cwd=served.project,
    )
    seen = json.loads(output)
    assert seen.pop("revision", None) == revision
    assert {"eval-elisp", "test_simple_text"} <= set(seen.pop("tools"))
    assert "*scratch*" in json.dumps(seen.pop("listing"))
    assert "made-up-name" in seen.pop("answer")
    assert seen == {
        "value": "3",
        "failed": True,
        "done": "Reported progress three times.",
        "progress": [0, 50, 100],
        "resource": "This is the content of the static text resource.",
        "prompt": "This is a simple prompt for testing.",
        "errors": [],
    }
