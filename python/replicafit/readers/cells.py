"""From a text file to lines, from lines to cells, and from cells to numbers."""

import csv
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

from replicafit import _core
from replicafit.support.errors import ArgumentError, FormatError
from replicafit.support.typing import Flags, Floats

FILE_LIMIT = 2 * 10**9
SPACES = " "
SEPARATORS = ("\t", ";", ",", SPACES)
_BLANK = re.compile(r'[\s,;"]*')
_COMMENT = re.compile(r'[\s"]*#(?!N/A|[A-Z/0]{3,6}[!?])')
_FORMULA = re.compile(r"['=+\-@#\s]")

Place: TypeAlias = Callable[[int], str]
"""Names the place of a row, for an error message."""


def read_lines(path: Path) -> list[str]:
    lines: list[str] = []
    try:
        if path.stat().st_size > FILE_LIMIT:
            raise FormatError(f"{path} is larger than the limit, {FILE_LIMIT // 10**9} GB")
        with path.open(encoding="utf-8-sig") as file:
            lines.extend(line.removesuffix("\n") for line in file)
    except OSError as error:
        raise ArgumentError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = len(lines) + error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None
    return lines


def is_blank(line: str) -> bool:
    return _BLANK.fullmatch(line) is not None


def is_comment(line: str) -> bool:
    """A spreadsheet may have quoted it, or have put an error such as #N/A into the first cell."""
    return _COMMENT.match(line) is not None


def split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split() if separator == SPACES else line.split(separator)
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # A cell beyond the module's size limit, which no caller will accept.
        return [line]


def protect(text: str) -> str:
    """Keep a spreadsheet from running text as a formula, by the usual leading apostrophe."""
    return "'" + text if _FORMULA.match(text) else text


def unprotect(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


class Numbers:
    """Converts the cells of one table, and makes sure that they agree on the decimal mark."""

    def __init__(self, separator: str = ",") -> None:
        self._separator = separator
        self._marks: dict[str, str] = {}
        self._commas_may_be_thousands = True

    def convert(self, cells: Sequence[str], place: Place) -> tuple[Floats, Flags]:
        """The numbers, and which of them end in %."""
        parsed = _core.parse_table([cells], None, len(cells), range(len(cells)), [])
        self.review(parsed, lambda _, index: (place(index), cells[index]))
        return parsed.numbers[:, 0], parsed.percent[:, 0]

    def review(
        self, parsed: _core.ParsedTable, look_up: Callable[[int, int], tuple[str, str]]
    ) -> None:
        """`look_up` gives the place and the text of the cell in a row and a column."""
        if parsed.fault:
            place, cell = look_up(*parsed.fault)
            cell = cell.strip()
            problem = f"{cell[:60]!r} is not a finite number" if cell else "the cell is empty"
            raise FormatError(f"{place}: {problem}")
        for mark, first in ((".", parsed.first_point), (",", parsed.first_comma)):
            if first:
                place, cell = look_up(*first)
                self._marks.setdefault(mark, f"{place}: {cell.strip()!r}")
        self._commas_may_be_thousands &= not parsed.decimal_comma

    def finish(self) -> None:
        if len(self._marks) == 2:
            raise FormatError(
                f"{self._marks[',']} has a comma, but {self._marks['.']} has a point. "
                "Use one decimal mark, and none between thousands."
            )
        if "," in self._marks and self._commas_may_be_thousands and self._separator != ";":
            raise FormatError(
                f"{self._marks[',']} may hold a decimal comma or a comma between thousands. "
                "Write it with a decimal point, or with no comma."
            )
