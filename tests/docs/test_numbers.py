"""The numbers in the manual are those of the code.

Each line of numbers.txt quotes the page that is named above it. In place of each number it has, in
braces, the Lisp variable or the Rust constant that holds that number. Where two Rust constants have
one name, the module goes in front, as in `budget::MAX_LINES`.
"""

import math
import re
from collections import defaultdict
from pathlib import Path

import pytest
from manual import table_rows, text

from support import ROOT

CONFIGURATION = "docs/configuration.md"
NAME = re.compile(r"\{([-\w:]+)\}")
UNITS = {" KiB": 1 << 10, " MiB": 1 << 20, " minutes": 60, "": 1}
NUMBER = rf"(?<![\d,.])(\d+(?:[,.]\d+)*)({'|'.join(UNITS)})"


def quotations():
    """The lines of numbers.txt, by page."""
    sections = (Path(__file__).parent / "numbers.txt").read_text().split("\n\n")
    return {page: lines for page, *lines in map(str.splitlines, sections)}


QUOTATIONS = quotations()


def rust_constants():
    """The numeric constants outside tests, by each of their names. Durations are in seconds."""
    found = defaultdict(list)
    for file in ROOT.glob("src/**/*.rs"):
        module = file.parent.name if file.stem == "mod" else file.stem
        pattern = r"(?m)^(?:pub\S* )?const (\w+): (?:usize|u\d+|Duration) = (.*);"
        for name, value in re.findall(pattern, file.read_text()):
            if parts := re.fullmatch(
                r"(?:Duration::from_(\w+)\()?([\d_ *]+)(?:<< (\d+))?\)?", value
            ):
                unit, factors, shift = parts.groups()
                number = math.prod(map(int, factors.split("*"))) << int(shift or 0)
                for key in (name, f"{module}::{name}"):
                    found[key].append(number / 1000 if unit == "millis" else number)
    return {key: values[0] for key, values in found.items() if len(values) == 1}


@pytest.fixture(scope="module")
def numbers(loaded):
    """The value of every name in the quotations. A name that the code lacks has none."""
    names = {name for lines in QUOTATIONS.values() for name in NAME.findall(" ".join(lines))}
    variables = " ".join(name for name in names if name.startswith("mcp-"))
    lisp = loaded.value(f"""(mapcar (lambda (name) (cons name (symbol-value name)))
                                    (seq-filter #'boundp '({variables})))""")
    return lisp | rust_constants()


def stated(quotation, passage):
    """The numbers that PASSAGE has where QUOTATION has names, or None if it says no such thing."""
    pattern = NUMBER.join(map(re.escape, NAME.split(quotation)[::2]))
    if not (found := re.search(pattern, " ".join(passage.split()))):
        return None
    figures, units = found.groups()[::2], found.groups()[1::2]
    pairs = zip(figures, units, strict=True)
    return [float(figure.replace(",", "")) * UNITS[unit] for figure, unit in pairs]


@pytest.mark.parametrize("page", QUOTATIONS)
def test_a_page_states_the_real_numbers(numbers, page):
    wrong = {}
    for quotation in QUOTATIONS[page]:
        real = [numbers.get(name) for name in NAME.findall(quotation)]
        if (given := stated(quotation, text(page))) != real:
            wrong[quotation] = f"The page has {given}, and the code {real}"
    assert wrong == {}


def test_every_number_in_the_table_of_limits_is_checked():
    def is_checked(what, limit):
        row, count = f"| {what} | {limit} |", len(re.findall(NUMBER, limit))
        return any(len(stated(line, row) or []) == count for line in QUOTATIONS[CONFIGURATION])

    rows = table_rows(CONFIGURATION, "Limits")
    assert rows and [what for what, limit, _ in rows if not is_checked(what, limit)] == []
