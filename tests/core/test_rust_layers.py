"""What the text of src/ can show of the invariants in docs/architecture.md."""

import graphlib
import re

import pytest

from support import ROOT

EMACS = r"\bemacs::"
SOCKETS = r"\bnet::|\btransport\b::"

PATH = r"\w+(?:::\w+)*"
NOT_CODE = re.compile(r"""//.*|\br(#*)"[\s\S]*?"\1|"(?:\\[\s\S]|[^"\\])*"|'(?:\\.|[^'\\])'""")
TEST_MODULE = re.compile(r"(?ms)^#\[cfg\(test\)\]\nmod \w+(?:;| \{.*?^\})")
USE = re.compile(r"(?m)^\s*(pub(?:\(\w+\))? )?use ([^;]+);")
IMPL = re.compile(r"(?ms)^impl(?:<.*?>)? (\w+)(?:<.*?>)? \{(.*?)^\}")


def mentions(pattern, files):
    files = list(files)
    assert files
    return [str(file.relative_to(ROOT)) for file in files if re.search(pattern, file.read_text())]


def imported_paths(tree):
    """The name and path of all that a `use` declaration imports."""
    tree = " ".join(tree.split())
    while group := re.search(rf"({PATH})::\{{([^{{}}]*)\}}", tree):
        members = (f"{group[1]}::{member.strip()}" for member in group[2].strip(", ").split(","))
        tree = tree.replace(group[0], ", ".join(members))
    for member in tree.replace("::self", "").split(", "):
        path, _, alias = member.partition(" as ")
        yield alias or path.split("::")[-1], path


class Module:
    """One file of a crate, without its tests, comments and strings."""

    def __init__(self, file, parent=None):
        self.file, self.parent = file, parent
        self.root = parent.root if parent else self
        text = NOT_CODE.sub("", TEST_MODULE.sub("", file.read_text()))
        self.code = USE.sub("", text)
        self.imports = {
            name: path for _, tree in USE.findall(text) for name, path in imported_paths(tree)
        }
        self.used = [
            path
            for public, tree in USE.findall(text)
            if not public
            for _, path in imported_paths(tree)
        ]
        own = file.parent if parent is None or file.stem == "mod" else file.with_suffix("")
        self.children = {}
        for name in re.findall(r"\bmod (\w+);", text):
            child = own / f"{name}.rs"
            self.children[name] = Module(child if child.exists() else own / name / "mod.rs", self)

    def family(self):
        yield self
        for child in self.children.values():
            yield from child.family()

    def definer(self, path):
        """The module that defines PATH, past every re-export. One from outside counts as ours."""
        name, _, rest = path.partition("::")
        module = {"crate": self.root, "super": self.parent, "self": self}.get(name)
        if module := module or (self.children.get(name) if rest else None):
            return module.definer(rest) if rest else module
        if (source := self.imports.get(name)) and source.partition("::")[0] != name:
            return self.definer(f"{source}::{rest}" if rest else source)
        if source and name in self.children:
            return self.children[name].definer(source.partition("::")[2])
        return self.children.get(name, self)


def dependencies(root):
    """The files that each file of the crate at ROOT uses.

    It uses those whose items it names, and those that define a method that it calls on `self`.
    To declare a module, or to re-export its items, is not to use it.
    """
    modules = list(Module(root).family())
    blocks = [
        (it, (it.definer(name), name), body)
        for it in modules
        for name, body in IMPL.findall(it.code)
    ]
    methods = {
        (kind, name): it for it, kind, body in blocks for name in re.findall(r"\bfn (\w+)", body)
    }
    uses = {}
    for module in modules:
        named = set(re.findall(rf"(?<![\w.:])(?<!mod ){PATH}", module.code))
        known = (path for path in named if "::" in path or path in module.imports)
        uses[module] = {module.definer(path) for path in (*module.used, *known)}
    for module, kind, body in blocks:
        called = re.findall(r"\b(?:self\s*\.|Self::)(\w+)\(", body)
        uses[module] |= {methods.get((kind, name), module) for name in called}
    return {it.file: {other.file for other in used - {it}} for it, used in uses.items()}


def circle(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []


@pytest.mark.parametrize(
    ("layer", "forbidden"),
    [
        ("protocol", rf"{EMACS}|{SOCKETS}|\bstd::(io|fs|thread)\b|crate::(?!protocol)"),
        ("server", f"{EMACS}|{SOCKETS}"),
        ("transport", rf"{EMACS}|crate::(protocol|server)"),
        ("security", EMACS),
        ("text", rf"{EMACS}|crate::(?!text)"),
        ("disk", EMACS),
        ("hosts", rf"{EMACS}|{SOCKETS}|\bstd::(io|fs|thread)\b"),
        ("client", EMACS),
        ("bin", EMACS),
    ],
)
def test_a_layer_does_not_know_what_it_must_not(layer, forbidden):
    assert mentions(forbidden, ROOT.glob(f"src/{layer}/**/*.rs")) == []


def test_unsafe_code_stays_beside_emacs():
    places = mentions(r"\bunsafe \{", ROOT.glob("src/**/*.rs"))
    assert places and all(place.startswith("src/emacs/") for place in places)


def test_no_circle_among_rust_files():
    graph = {}
    for root in [ROOT / "src/lib.rs", *ROOT.glob("src/bin/*/main.rs")]:
        graph |= dependencies(root)
    assert set(graph) == {file for file in ROOT.glob("src/**/*.rs") if file.stem != "tests"}
    assert not circle(graph), " uses ".join(str(file.relative_to(ROOT)) for file in circle(graph))


@pytest.mark.parametrize(
    ("text", "is_circle"),
    [
        ("use super::a::A;", True),
        ("use crate::{\n    a::{self, A as Other},\n    state::State,\n};", True),
        ("use super::Exported;", True),
        ("fn f() { crate::a::g() }", True),
        ("use super::helper;", True),
        ("use super::state::State;\nimpl State {\n    fn f(&self) { self.in_a() }\n}", True),
        ("use super::state::State;\nimpl State {\n    fn f(&self) { self.f() }\n}", False),
        ('// crate::a::A\nconst TEXT: &str = "crate::a::A";', False),
        ("#[cfg(test)]\nmod tests {\n    use crate::a::A;\n}", False),
    ],
)
def test_a_circle_is_found_however_it_is_written(tmp_path, text, is_circle):
    files = {
        "lib": "mod a;\nmod b;\nmod state;\npub use a::Exported;\nfn helper() { b::f() }",
        "a": "use super::{b::B, state::State};\nimpl State {\n    fn in_a(&self) {}\n}",
        "b": text,
        "state": "pub struct State;",
    }
    for name, source in files.items():
        (tmp_path / f"{name}.rs").write_text(source)
    assert bool(circle(dependencies(tmp_path / "lib.rs"))) == is_circle
