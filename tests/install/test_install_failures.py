"""What goes wrong before the module is loaded says what to do. Nothing here compiles."""

import shutil

import pytest
from installing import REHEARSAL, await_build, build_log

from support import ROOT, LispError, lisp_string

START = "(mcp-server-start-unix)"
NO_CARGO = "(setq mcp-server-build--cargo-directories nil)"


@pytest.fixture
def clone(machine):
    return machine.clone()


@pytest.fixture
def newcomer(machine, clone):
    return machine.emacs("(require 'mcp-server-module)", load_path=[clone / "lisp"])


def made_module():
    return next(ROOT.glob("lisp/mcp-server-native.*"))


def test_requiring_builds_nothing(machine, newcomer):
    assert not newcomer.value("(or (featurep 'mcp-server-native) (featurep 'mcp-server-build))")
    assert not machine.state.exists()


def test_no_cargo(newcomer):
    with pytest.raises(LispError, match=r"needs cargo; install Rust from https://rustup\.rs"):
        newcomer.eval(NO_CARGO + START)
    assert not newcomer.value("mcp-server-running")


@pytest.mark.parametrize(
    ("version", "advice"),
    [
        ("cargo 1.65.0", r"needs cargo 1\.\d+, but .* is 1\.65\.0; run .*rustup update"),
        ("error: no default toolchain", "rustup default stable.*no default toolchain"),
    ],
)
def test_a_cargo_that_will_not_do(machine, newcomer, version, advice):
    machine.set_cargo("exit 101", version)
    with pytest.raises(LispError, match=advice):
        newcomer.eval(START)


def test_a_failing_build_is_shown_and_can_be_tried_again(machine, newcomer):
    machine.set_cargo('echo "error: no linker on $PATH"; exit 101')
    for _ in range(2):
        newcomer.eval(START)
        await_build(newcomer)
        log = build_log(newcomer)
        assert log.count(f"error: no linker on {machine.home}/.cargo/bin:") == 1
        assert "Building emacs-mcp failed" in log and "repeat your command" in log
        assert not newcomer.value("mcp-server-running")
    machine.set_cargo(REHEARSAL)
    newcomer.eval(START)
    machine.assert_serves(newcomer)


def test_commands_during_a_build_join_it(machine, newcomer):
    machine.set_cargo('echo run >>"$HOME/runs"; read -r _' + REHEARSAL)
    newcomer.eval(START + START + "(mcp-server-build)")
    assert newcomer.value('(and (get-buffer-window "*emacs-mcp build*") t)')
    configuration = newcomer.value('(mcp-server-setup-client "Codex") (car kill-ring)')
    assert f'command = "{machine.bridge}"' in configuration
    with pytest.raises(LispError, match="is being built"):
        newcomer.eval("(mcp-server-doctor)")
    newcomer.eval('(process-send-eof "*emacs-mcp build*")')
    machine.assert_serves(newcomer)
    assert (machine.home / "runs").read_text() == "run\n"


def test_stopping_during_the_build_calls_off_the_start(machine, newcomer):
    machine.set_cargo("read -r _" + REHEARSAL)
    newcomer.eval(START + '(mcp-server-stop) (process-send-eof "*emacs-mcp build*")')
    await_build(newcomer)
    assert machine.bridge.exists() and not newcomer.value("mcp-server-running")


def test_sources_that_change_during_the_build(machine, newcomer):
    machine.set_cargo("echo >>src/lib.rs" + REHEARSAL)
    newcomer.eval(START)
    await_build(newcomer)
    assert "changed during the build" in build_log(newcomer)
    assert not newcomer.value("(featurep 'mcp-server-native)")


def test_an_emacs_without_modules(newcomer):
    with pytest.raises(LispError, match="--with-modules"):
        newcomer.eval(f"(let ((module-file-suffix nil)) {START})")


def test_a_module_that_make_left_behind_is_not_loaded(newcomer, clone):
    shutil.copy(made_module(), clone / "lisp")
    with (clone / "src/lib.rs").open("a") as source:
        source.write("// newer\n")
    with pytest.raises(LispError, match="older than its sources; run make in"):
        newcomer.eval(START)
    assert not newcomer.value("(featurep 'mcp-server-native)")


def test_the_option_names_the_module(machine, newcomer):
    with pytest.raises(LispError, match="not a module for this version.*mcp-server-module-file"):
        newcomer.eval(f'(setq mcp-server-module-file "~/.cargo/bin/cargo") {START}')
    newcomer.eval(f"(setq mcp-server-module-file {lisp_string(made_module())}) {START}")
    assert newcomer.value("mcp-server-running")


def test_a_module_for_another_system(machine, newcomer):
    foreign = bytearray(made_module().read_bytes())
    # The processor's type, in ELF and in Mach-O.
    foreign[4:8] = foreign[16:20] = b"\xff" * 4
    (machine.home / "foreign.so").write_bytes(foreign)
    with pytest.raises(LispError, match="built for another system .*mcp-server-build"):
        newcomer.eval(f'(setq mcp-server-module-file "~/foreign.so") {START}')


def test_a_distributions_package_needs_no_sources(machine, newcomer, clone):
    shutil.rmtree(clone / "src")
    with pytest.raises(LispError, match="without its Rust sources"):
        newcomer.eval(START)
    shutil.copy(made_module(), clone / "lisp")
    newcomer.eval(NO_CARGO + START)
    assert newcomer.value("mcp-server-running")
