"""The invariants of docs/architecture.md that the text of lisp/ can show."""

import graphlib
import re

from support import ROOT


def test_no_cycle_among_lisp_files():
    """A file depends on those that it requires, autoloads or declares a function of."""
    uses = r"""(?m)^[^;\n]*(?:\(require '|\(declare-function \S+ "|\(autoload \S+ ")(mcp-[-a-z]+)"""
    graph = {file.stem: re.findall(uses, file.read_text()) for file in ROOT.glob("lisp/*.el")}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > 100
