"""The official conformance suite, through the gateway to the real module."""

import json
import re
import subprocess

import pytest

from support import ROOT

pytestmark = pytest.mark.one_emacs

NODE = ROOT / "tests/node"
SUITE = NODE / "node_modules/@modelcontextprotocol/conformance"

REQUIRED_COUNTS = {"2025-11-25": 30, "2026-07-28": 37}

# Scenarios that the suite runs but does not score, and that we pass all the same.
OPTIONAL = {
    "2025-11-25": ["server-session-lifecycle", "json-schema-2020-12"],
    "2026-07-28": [
        "json-schema-2020-12",
        "http-header-validation",
        "http-custom-header-server-validation",
    ],
}


def required_scenarios(revision):
    text = (SUITE / f"requirements/{revision}.yaml").read_text()
    return re.findall(r"- (\S+)", re.search(r"^server:\n((?:  - .*\n)+)", text, re.MULTILINE)[1])


@pytest.fixture(scope="module")
def url(served, gateway):
    with subprocess.Popen(
        ["node", NODE / "token-proxy.mjs", str(gateway.port)],
        env=served.env | {"EMACS_MCP_TOKEN": gateway.token},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as proxy:
        yield f"http://127.0.0.1:{int(proxy.stdout.readline())}/mcp"


@pytest.mark.parametrize("revision", REQUIRED_COUNTS)
def test_every_required_scenario_passes_without_a_warning(served, url, revision, tmp_path):
    command = ["node", SUITE / "dist/index.js", "server", "--url", url]
    command += ["--requirements", revision, "--output-dir", tmp_path]
    done = subprocess.run(command, env=served.env, cwd=tmp_path, capture_output=True, text=True)
    required = required_scenarios(revision)
    assert len(required) == REQUIRED_COUNTS[revision]
    problems = []
    for scenario in required + OPTIONAL[revision]:
        files = list(tmp_path.glob(f"server-{scenario}-[0-9]*/checks.json"))
        assert len(files) == 1, f"{scenario} did not run:\n{done.stdout}{done.stderr}"
        checks = json.loads(files[0].read_text())
        if not any(check["status"] == "SUCCESS" for check in checks):
            problems.append(f"{scenario}: no check passed")
        problems += [
            f"{scenario}: {check['status']} {check['id']}: {check.get('errorMessage')}"
            for check in checks
            if check["status"] in ("FAILURE", "WARNING")
        ]
    assert not problems, "\n".join(problems)
    assert done.returncode == 0, done.stdout + done.stderr
