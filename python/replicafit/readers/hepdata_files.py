"""The YAML and the CSV of a HEPData table, brought into one shape. Cells stay text."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from replicafit._core import is_blank, is_comment, is_number, plain
from replicafit.readers.cells import split
from replicafit.support.errors import FormatError
from replicafit.support.naming import find, listing
from replicafit.support.yaml_text import Entry, parse_documents

YAML_LIMIT = 200_000_000
METADATA = re.compile(r"\W*#: (table_doi|name|description|data_file|data_license|keyword [^:]*):")


class Bin(NamedTuple):
    centre: str = ""
    low: str = ""
    high: str = ""


class Point(NamedTuple):
    line: int
    value: str
    errors: list[tuple[str, str, str | None]]
    """The label, the upward shift and, unless the error is symmetric, the downward one."""


@dataclass
class Block:
    """One dependent variable. Labels carry their units, as in `Q**2 [GEV**2]`."""

    label: str
    qualifiers: list[tuple[str, str]]
    variables: list[tuple[str, list[Bin]]]
    points: list[Point] = field(default_factory=list)
    counted: str = "line"
    """What a point's number counts."""


class _YamlTable:
    def __init__(self, where: str, length: int, counted: str) -> None:
        self.where, self.counted = where, counted
        self._entries_left = length  # Aliases can make a small file stand for a huge table.

    def fail(self, entry: Entry, problem: str) -> FormatError:
        place = f", {self.counted} {entry.line}" if entry.line else ""
        return FormatError(f"{self.where}{place}: {problem}")

    def text(self, entry: Entry, key: str, required: bool = False) -> str:
        text = entry.get(key, None if required else "")
        if not isinstance(text, str):
            raise self.fail(entry, f"{key!r} must be there, as one number or text")
        return "" if text in ("null", "~") else text.strip()

    def checked(self, parent: Entry, key: str, entry: Any, keys: Collection[str]) -> Entry:
        """A misspelt key would otherwise lose an error in silence."""
        if not isinstance(entry, Entry):
            raise self.fail(parent, f"{key!r} must be there, and hold {', '.join(keys)}")
        if unknown := [name for name in entry if name not in keys]:
            raise self.fail(entry, f"{unknown[0]!r} is none of {', '.join(keys)}")
        return entry

    def entries(self, parent: Entry, key: str, *keys: str, required: bool = True) -> list[Entry]:
        items = parent.get(key) if required else parent.get(key) or []
        if not isinstance(items, list):
            raise self.fail(parent, f"{key!r} must be there, as a list")
        self._entries_left -= len(items)
        if self._entries_left < 0:
            raise self.fail(parent, "aliases repeat more entries than the file has characters")
        return [self.checked(parent, key, item, keys) for item in items]

    def label(self, entry: Entry) -> str:
        name, units = self.text(entry, "name", True), self.text(entry, "units")
        return f"{name} [{units}]" if units else name

    def header(self, variable: Entry) -> str:
        return self.label(
            self.checked(variable, "header", variable.get("header"), ("name", "units"))
        )

    def error(self, entry: Entry) -> tuple[str, str, str | None]:
        label = self.text(entry, "label")
        if ("symerror" in entry) == ("asymerror" in entry):
            raise self.fail(entry, "an error is either a symerror or an asymerror")
        if "symerror" in entry:
            return label, self.text(entry, "symerror"), None
        sides = self.checked(entry, "asymerror", entry["asymerror"], ("plus", "minus"))
        return label, self.text(sides, "plus", True), self.text(sides, "minus", True)

    def point(self, row: int, entry: Entry) -> Point:
        errors = self.entries(entry, "errors", "label", "symerror", "asymerror", required=False)
        return Point(entry.line or row, self.text(entry, "value", True), [*map(self.error, errors)])

    def blocks(self, table: Entry) -> list[Block]:
        variables, blocks = [], []
        for variable in self.entries(table, "independent_variables", "header", "values"):
            entries = self.entries(variable, "values", "value", "low", "high")
            bins = [Bin(*(self.text(e, key) for key in ("value", "low", "high"))) for e in entries]
            variables.append((self.header(variable), bins))
        for variable in self.entries(
            table, "dependent_variables", "header", "qualifiers", "values"
        ):
            entries = self.entries(variable, "qualifiers", "name", "units", "value", required=False)
            qualifiers = [(self.label(entry), self.text(entry, "value")) for entry in entries]
            entries = self.entries(variable, "values", "value", "errors")
            points = [self.point(row, entry) for row, entry in enumerate(entries, 1)]
            for label, bins in variables:
                if len(bins) != len(points):
                    raise self.fail(variable, f"{len(points)} values, but {label} has {len(bins)}")
            blocks.append(Block(self.header(variable), qualifiers, variables, points, self.counted))
        return blocks


def table_blocks(table: Entry, where: str, length: int, counted: str = "line") -> list[Block]:
    return _YamlTable(where, length, counted).blocks(table)


def yaml_blocks(text: str, where: str, name: str | None) -> list[Block]:
    """`name` chooses a table, where one file holds a whole record."""
    if len(text) > YAML_LIMIT:
        raise FormatError(f"{where} is larger than the limit for YAML, {YAML_LIMIT // 10**6} MB")
    documents = parse_documents(text, where)
    tables = [d for d in documents if isinstance(d, Entry) and "dependent_variables" in d]
    named = {str(table.get("name")): table for table in tables}
    if name is not None and len(tables) > 1:
        tables = [named[find(name, named, where, "table")]]
    if len(tables) != 1:
        raise FormatError(
            f"{where} holds {len(tables)} HEPData tables with dependent_variables. "
            + (f"Choose with table=, from {listing(named)}." if tables else "Give a table's file.")
        )
    return table_blocks(tables[0], where, len(text))


def _is_midpoint(cells: Bin) -> bool | None:
    """None for a row with no bin."""
    try:
        middle, a, b = (float(plain(cell)) for cell in cells)
    except ValueError:
        return None
    return abs(b - a) == math.inf or abs(2 * middle - a - b) <= 1e-9 * abs(b - a)


def _csv_variables(names: list[str], rows: list[list[str]]) -> list[tuple[str, list[Bin]]]:
    variables, column, capitals = [], 0, [name.upper() for name in names]
    while column < len(names):
        label = re.sub(" LOW$", "", names[column], flags=re.IGNORECASE)
        edges = [f"{label.upper()} LOW", f"{label.upper()} HIGH"]
        if capitals[column + 1 : column + 3] == edges:
            bins, width = [Bin(*row[column : column + 3]) for row in rows], 3
            # HEPData fills in the midpoint where the experiment gave no centre.
            if False not in map(_is_midpoint, bins):
                bins = [b._replace(centre="") if _is_midpoint(b) else b for b in bins]
        elif capitals[column : column + 2] == edges:
            bins, width = [Bin("", *row[column : column + 2]) for row in rows], 2
        else:
            label, bins, width = names[column], [Bin(row[column]) for row in rows], 1
        variables.append((label, bins))
        column += width
    return variables


def _csv_block(
    where: str, qualifiers: list[tuple[str, str]], rows: list[tuple[int, list[str]]]
) -> Block:
    (header_line, names), *body = rows
    while not names[-1]:
        names.pop()
    first = next((c for c, name in enumerate(names) if name.endswith(" +")), len(names))
    labels = [name.removesuffix(" +") for name in names[first::2]]
    paired = [f"{label} {sign}" for label in labels for sign in "+-"]
    stray = any(name.endswith(" -") for name in names[:first])
    if first == 0 or names[first:] != paired or stray or names[first - 1].endswith(" HIGH"):
        raise FormatError(
            f"{where}, line {header_line}: a HEPData header ends with the measured column and "
            "then pairs of errors, such as 'stat +', 'stat -'"
        )
    points = []
    for line, cells in body:
        if len(cells) < len(names) or any(cells[len(names) :]):
            raise FormatError(f"{where}, line {line}: {len(cells)} cells for {len(names)} columns")
        errors = zip(labels, cells[first::2], cells[first + 1 :: 2], strict=False)
        points.append(Point(line, cells[first - 1], list(errors)))
    variables = _csv_variables(names[: first - 1], [cells for _, cells in body])
    return Block(names[first - 1], qualifiers, variables, points)


def _csv_header(lines: list[tuple[int, str]], where: str) -> tuple[int, str]:
    """The line of the first header, and the separator. A description may run on above it."""
    for (number, line), (_, below) in pairwise(lines):
        if is_comment(line) or is_comment(below):
            continue
        for separator in "\t;,":
            names, cells = split(line, separator), split(below, separator)
            if len(names) > 1 and any(map(is_number, names)):
                raise FormatError(f"{where}, line {number}: a header must name the columns first")
            if len(names) > 1 and any(is_number(cell) or cell.strip() == "-" for cell in cells):
                return number, separator
    raise FormatError(f"{where}: this HEPData file has no header with rows of numbers below it")


def csv_blocks(text: str, where: str) -> tuple[list[Block], str]:
    """The blocks, and the separator."""
    text_lines = text.split("\n")
    lines = [(number, line) for number, line in enumerate(text_lines, 1) if not is_blank(line)]
    start, separator = _csv_header(lines, where)
    first_name = split(text_lines[start - 1], separator)[0].strip()
    groups: list[tuple[list[tuple[str, str]], list[tuple[int, list[str]]]]] = []
    qualifiers: list[tuple[str, str]] = []
    for number, line in lines:
        cells = [cell.strip() for cell in split(line, separator)]
        if is_comment(line):
            if cells[0].startswith("#:") and not METADATA.match(line):
                # An editor that changes the separator may leave the comments alone.
                *name, value = filter(None, cells if any(cells[1:]) else split(cells[0], ","))
                qualifiers.append((",".join(name)[2:].strip(), value.strip()))
        elif number >= start and cells[0] == first_name:
            groups.append((qualifiers, [(number, cells)]))
            qualifiers = []
        elif groups:
            if qualifiers:
                raise FormatError(f"{where}, line {number}: a header must follow the qualifiers")
            groups[-1][1].append((number, cells))
    if qualifiers or len({len(rows) for _, rows in groups}) > 1:
        raise FormatError(f"{where}: its blocks differ in length, so part of the file is missing")
    return [_csv_block(where, *group) for group in groups], separator
