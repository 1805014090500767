"""The official suite's required client scenarios, except those for OAuth."""

import json
import re
import shlex
import subprocess

import pytest
from client_support import ERAS, HERE, NODE_PROGRAMS

from support import ROOT, emacs_program, environment

pytestmark = pytest.mark.one_emacs

REQUIREMENTS = NODE_PROGRAMS.parent / "@modelcontextprotocol/conformance/requirements"


def required(revision):
    text = (REQUIREMENTS / f"{revision}.yaml").read_text()
    section = re.search(r"^client:\n((?:(?: .*)?\n)+)", text, re.MULTILINE)[1]
    return [name for name in re.findall(r"^ +- (\S+)", section, re.M) if "auth/" not in name]


@pytest.mark.parametrize(
    ("revision", "scenario"), [(era, name) for era in ERAS for name in required(era)]
)
def test_scenario(tmp_path, revision, scenario):
    client = [emacs_program(), "-Q", "--batch", "--module-assertions", "-L", str(ROOT / "lisp")]
    client += ["-l", str(HERE / "conformance-client.el"), "-f", "conformance-client-run"]
    suite = ["node", "--require", HERE / "loopback.cjs", NODE_PROGRAMS / "conformance", "client"]
    suite += ["--command", shlex.join(client), "--scenario", scenario]
    suite += ["--spec-version", revision, "--output-dir", tmp_path]
    done = subprocess.run(suite, env=environment(tmp_path), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    [checks] = tmp_path.glob("*/checks.json")
    statuses = {check["status"] for check in json.loads(checks.read_text())}
    assert statuses - {"INFO", "SKIPPED"} == {"SUCCESS"}, done.stdout + done.stderr
