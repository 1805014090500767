"""The layers of lisp/ that docs/architecture.md describes, as the source text shows them."""

import fnmatch
import graphlib
import re

import pytest

from support import ROOT

SOURCES = {file.stem: file.read_text() for file in ROOT.glob("lisp/*.el")}
TOKEN = re.compile(r"""\?\\?.|"(?:[^"\\]|\\.)*"|;[^\n]*|#?'|[][()]|[^][\s()"';`,@]+""", re.DOTALL)
LOADED_FILE = r"""(?m)^[^;\n]*(?:\(require '|\(declare-function \S+\s+")(mcp-[-a-z]+)"""
AUTOLOADED_FILE = r"""\(autoload \S+ "(mcp-[-a-z]+)"""
DEFINITION = r"(?m)^\((?:cl-)?def(?!method|group)\S* \(?(mcp-[-\w]+)\s"
# Each of these packages' private names is used in one file.
PRIVATE_NAMES = {
    "eglot": "mcp-server-tools-code-eglot",
    "jsonrpc": "mcp-server-tools-code-eglot",
    "lsp": "mcp-server-tools-code-lsp-mode",
    "flymake": "mcp-server-tools-code-diagnostics",
    "org-src": "mcp-server-under-way",
}


def documented_layers():
    """For each file, the number of its layer in the architecture page's table."""
    page = (ROOT / "docs/architecture.md").read_text()
    table = page.split("## Lisp: `lisp/`")[1].split("\n## ")[0]
    layers, number = {}, 0
    for layer, files in re.findall(r"(?m)^\|([^|]*)\| (`[^|]*) \|", table):
        number += bool(layer.strip())
        for name in re.findall(r"`([^`]+)`", files):
            pattern = name.removesuffix(".el") if name.startswith("mcp-") else f"mcp-server-{name}"
            assert (found := fnmatch.filter(SOURCES, pattern)), f"No file is called {name}"
            layers |= dict.fromkeys(found, number)
    tools = layers["mcp-server-tools-eval"]
    return dict.fromkeys(fnmatch.filter(SOURCES, "mcp-server-tools-*"), tools) | layers


def used_symbols(text):
    """The symbols in TEXT that are called or evaluated. Quoted data uses nothing."""
    depth, quoted_from, previous = 0, None, ""
    for token in TOKEN.findall(text):
        if token in "([":
            if previous == "'" and quoted_from is None:
                quoted_from = depth
            depth += 1
        elif token in ")]":
            depth -= 1
            if quoted_from == depth:
                quoted_from = None
        elif quoted_from is None and previous != "'" and token[0] not in "\";?'#":
            yield token
        previous = token


HOMES = {name: file for file, text in SOURCES.items() for name in re.findall(DEFINITION, text)}


def dependencies(file):
    """The files that FILE loads, and those whose names it uses without saying so."""
    used = {HOMES[name] for name in used_symbols(SOURCES[file]) if name in HOMES}
    named = re.findall(LOADED_FILE, SOURCES[file]) + re.findall(AUTOLOADED_FILE, SOURCES[file])
    return (used | set(named)) & SOURCES.keys() - {file}


def test_the_page_gives_every_file_a_layer():
    assert documented_layers().keys() == SOURCES.keys()


def test_a_file_uses_only_its_own_layer_and_those_above_it():
    layers = documented_layers()
    edges = [(file, other) for file in SOURCES for other in dependencies(file)]
    assert len(edges) > len(SOURCES)
    assert [edge for edge in edges if layers[edge[0]] < layers[edge[1]]] == []


def test_files_load_each_other_in_no_circle():
    graph = {file: set(re.findall(LOADED_FILE, text)) - {file} for file, text in SOURCES.items()}
    assert SOURCES.keys() <= set(graphlib.TopologicalSorter(graph).static_order())


def test_a_private_name_starts_with_its_files_name_and_stays_there():
    private = {name: file for name, file in HOMES.items() if "--" in name}
    assert [name for name, file in private.items() if not name.startswith(f"{file}--")] == []
    assert [
        (file, name)
        for file, text in SOURCES.items()
        for name in used_symbols(text)
        if private.get(name, file) != file
    ] == []


@pytest.mark.parametrize(("package", "file"), PRIVATE_NAMES.items())
def test_another_packages_private_names_are_in_one_file(package, file):
    private = re.compile(rf"(?<![-\w]){package}--\w")
    users = {name for name, text in SOURCES.items() if private.search(text)}
    # The guard recognises other packages' functions by name, and calls none of them.
    assert users - {"mcp-server-guard-scope"} == {file}
