"""Each way of installing ends in a call that succeeds. Only the upgrade really compiles."""

import json
import re
import shutil

import pytest
from installing import BUILD_DEADLINE, SHARED_TARGET, documented, emacs_major_version

from support import ROOT, LispError, emacs_program, lisp_string

pytestmark = pytest.mark.timeout(2 * BUILD_DEADLINE)

START = "(require 'mcp-server-module) (call-interactively #'mcp-server-start-unix)"


def listing(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*")}


def assert_compiled_cleanly(emacs):
    log = emacs.value("""(with-current-buffer (get-buffer-create "*Compile-Log*")
                           (buffer-string))""")
    complaints = re.findall(r"(?m)^.*(?:Error|Warning):.*(?:\n    .*)*", log)
    generated = re.compile(r"-(autoloads|pkg)\.el")
    ours = [complaint for complaint in complaints if not generated.search(complaint)]
    assert "Compiling" in log and not ours, "\n".join(ours)


def test_a_clone_as_the_readme_has_it(machine):
    clone = machine.clone()
    before = listing(clone)
    machine.assert_serves(machine.emacs(documented("README.md", "load-path")))
    assert listing(clone) == before
    for wrapper in (clone / "scripts/mcp-wrapper.sh", machine.state / "bin/mcp-wrapper.py"):
        assert "eval-elisp" in machine.run(wrapper, "tools")

    machine.cargo.unlink()
    later = machine.emacs(documented("README.md", "load-path"))
    assert later.value("mcp-server-running")
    assert not later.value('(and (get-buffer "*emacs-mcp build*") t)')


def test_a_tar_then_its_upgrade_built_by_two_emacsen_from_a_read_only_directory(machine):
    def install(emacs):
        tar = machine.run(machine.upstream / "scripts/dist.sh", machine.home)
        emacs.eval(f"(package-install-file {lisp_string(tar)})", timeout=BUILD_DEADLINE)

    emacs = machine.emacs()
    install(emacs)
    assert_compiled_cleanly(emacs)
    assert not machine.state.exists()
    emacs.eval(START)
    machine.assert_serves(emacs)

    for name in ("Cargo.toml", "Cargo.lock", "lisp/mcp-server-base.el"):
        bump_version(machine.upstream / name, emacs.value("mcp-server-version"), "99.0.0")
    install(emacs)
    with pytest.raises(LispError, match="restart Emacs"):
        emacs.eval("(mcp-server-stop) (mcp-server-start-unix)")
    assert emacs.alive()

    package = machine.home / ".emacs.d/elpa/mcp-server-99.0.0"
    machine.run("chmod", "-R", "a-w", package)
    before = listing(package)
    machine.set_cargo('CARGO_PROFILE_RELEASE_OPT_LEVEL=0 cargo_real "$@"')
    init = f"(setq mcp-server-build-directory {lisp_string(SHARED_TARGET)}) (package-initialize)"
    restarted = [machine.emacs(init) for _ in range(2)]
    for emacs in restarted:
        emacs.eval(START)
    for emacs in restarted:
        machine.assert_serves(emacs)
    assert "99.0.0" in machine.run(machine.bridge, "--version")
    assert listing(package) == before


@pytest.fixture
def binary_install(machine):
    """An Emacs that has installed the tar with binaries, on a machine with no cargo."""
    tar = machine.run(ROOT / "scripts/dist.sh", "--binary", machine.home)
    machine.cargo.unlink()
    emacs = machine.emacs("(setq mcp-server-build--cargo-directories nil)")
    emacs.eval(f"(package-install-file {lisp_string(tar)})", timeout=BUILD_DEADLINE)
    return emacs


def test_a_tar_with_binaries_needs_no_cargo_and_knows_its_platform(machine, binary_install):
    with pytest.raises(LispError, match=r"binaries are for \w+-\w+, and Emacs runs on riscv64-"):
        binary_install.eval(f'(let ((system-configuration "riscv64-unknown-linux-gnu")) {START})')
    assert not machine.bridge.exists()

    binary_install.eval(START)
    machine.assert_serves(binary_install)
    gateway = binary_install.value('(mcp-server-loader-program "emacs-mcp-http" #\'identity)')
    assert gateway == str(machine.state / "bin/emacs-mcp-http")
    assert binary_install.value("mcp-server-version") in machine.run(gateway, "--version")


def test_the_layout_that_the_archive_recipe_gives(machine):
    recipe = documented("docs/install.md", ":fetcher")
    files = f"(princ (json-encode (plist-get (cdr '{recipe}) :files)))"
    entries = json.loads(
        machine.run(emacs_program(), "-Q", "--batch", "-l", "json", "--eval", files)
    )
    package = machine.home / "mcp-server-20260101.1200"
    for entry in entries:
        directory, *patterns = ["", entry] if isinstance(entry, str) else entry
        (package / directory).mkdir(parents=True, exist_ok=True)
        for source in (found for pattern in patterns for found in machine.upstream.glob(pattern)):
            copy = shutil.copytree if source.is_dir() else shutil.copy
            copy(source, package / directory / source.name)
    machine.assert_serves(machine.emacs(START, load_path=[package]))


def bump_version(file, old, new):
    before = 'name = "mcp-server-module"\nversion = ' if file.stem == "Cargo" else ""
    text = file.read_text()
    assert f'{before}"{old}"' in text
    file.write_text(text.replace(f'{before}"{old}"', f'{before}"{new}"', 1))


def test_straights_symlinked_layout_in_batch_mode(machine):
    repository = machine.clone(".emacs.d/straight/repos/mcp-server-module")
    build = machine.home / ".emacs.d/straight/build/mcp-server"
    build.mkdir(parents=True)
    for file in [*repository.glob("*.el"), *repository.glob("lisp/*.el")]:
        (build / file.name).symlink_to(file)
    batch = [emacs_program(), "-Q", "--batch", "-L", build]
    machine.run(*batch, "-f", "batch-byte-compile", *build.glob("mcp-server-[sl]*.el"))
    assert not machine.state.exists()

    report = machine.run(*batch, "--eval", f"(progn {START} (mcp-server-doctor))")
    assert "eval-elisp answered" in report and "FAIL" not in report


# package-vc came with Emacs 29, and the :vc of use-package with 30.
if emacs_major_version() >= 30:

    @pytest.mark.parametrize("needle", ["package-vc-install", ":vc"])
    def test_package_vc(machine, needle):
        lisp = documented("docs/install.md", needle)
        emacs = machine.emacs()
        emacs.eval(lisp.replace("URL", f"file://{machine.upstream}"), timeout=BUILD_DEADLINE)
        assert_compiled_cleanly(emacs)
        emacs.eval(START)
        machine.assert_serves(emacs)

        later = machine.emacs("(package-initialize) (call-interactively #'mcp-server-start-unix)")
        assert later.value("mcp-server-running")
