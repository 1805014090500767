"""Fixtures, the collection of ERT files, and what a failure prints."""

import collections
import contextlib

import pytest

from support import Emacs
from support.ert import ert_failures


def pytest_addoption(parser):
    parser.addoption(
        "--lived-in",
        action="store_true",
        help="start every Emacs with evil, undo-tree and the rest of tests/support/lived-in.el",
    )


def pytest_configure(config):
    Emacs.lived_in = config.getoption("--lived-in")


def pytest_collection_modifyitems(items):
    """Start the longest files first, so that no worker is left with one at the end."""
    sizes = collections.Counter(item.path for item in items)
    patient = {item.path for item in items if item.get_closest_marker("timeout")}
    slow = {item.path for item in items if item.get_closest_marker("one_emacs")}
    weights = {path: size + 100 * (path in slow) for path, size in sizes.items()}
    items.sort(key=lambda item: (item.path not in patient, -weights[item.path], item.path))


@pytest.fixture
def start_emacs():
    """A function like `Emacs`, whose Emacsen end with the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Emacs(*arguments, **options))


def module_emacs(module):
    """An Emacs set up by the INIT, PACKAGES and KIND of a test module, where it has them."""
    return Emacs(
        init=getattr(module, "INIT", ""),
        kind=getattr(module, "KIND", "daemon"),
        packages=getattr(module, "PACKAGES", ()),
    )


@pytest.fixture
def emacs(request):
    with module_emacs(request.module) as emacs:
        yield emacs


@pytest.fixture
def client(emacs):
    return emacs.connect()


@pytest.fixture(scope="module")
def shared_emacs(request):
    with module_emacs(request.module) as emacs:
        yield emacs


@pytest.fixture(scope="module")
def shared_client(shared_emacs):
    return shared_emacs.connect()


@pytest.fixture
def anyio_backend():
    """Lets `pytest.mark.anyio` run the tests that use the official client."""
    return "asyncio"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += [(f"Emacs {emacs.pid}", emacs.report()) for emacs in Emacs.running]
    return report


def pytest_collect_file(file_path, parent):
    if file_path.name.endswith("-test.el"):
        return ErtFile.from_parent(parent, path=file_path)
    return None


class ErtFile(pytest.File):
    def collect(self):
        yield ErtRun.from_parent(self, name="ert")


class ErtRun(pytest.Item):
    def runtest(self):
        if (output := ert_failures(self.path)) is not None:
            pytest.fail(output or "Emacs printed nothing", pytrace=False)

    def reportinfo(self):
        return self.path, None, self.path.name
