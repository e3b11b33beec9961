"""From a text file to lines, from lines to cells, and from cells to numbers."""

import csv
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from replicafit._typing import Flags, Floats
from replicafit.errors import ArgumentError, FormatError

FILE_LIMIT = 2 * 10**9
SPACES = " "
SEPARATORS = ("\t", ";", ",", SPACES)
NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"

_PLAIN = str.maketrans("\N{MINUS SIGN}\N{EN DASH}dD,", "--ee.")
_THOUSANDS = re.compile(r"\W?[1-9][0-9]{0,2},[0-9]{3}")
_FORMULA = re.compile(r"['=+\-@#\s]")

Place: TypeAlias = Callable[[int], str]
"""Names the place of a row, for an error message."""


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > FILE_LIMIT:
            raise FormatError(f"{path} is larger than the limit, {FILE_LIMIT // 10**9} GB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ArgumentError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None


def is_blank(line: str) -> bool:
    return re.fullmatch(r'[\s,;"]*', line) is not None


def is_comment(line: str) -> bool:
    """A spreadsheet may have quoted it, or have put an error such as #N/A into the first cell."""
    return re.match(r'[\s"]*#(?!N/A|[A-Z/0]{3,6}[!?])', line) is not None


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


def plain(text: str) -> str:
    """With Unicode minus signs, Fortran exponents and decimal commas as Python writes them."""
    return text.translate(_PLAIN)


def is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, plain(cell).strip().removesuffix("%").rstrip()) is not None


class Numbers:
    """Converts the cells of one table, and makes sure that they agree on the decimal mark."""

    def __init__(self, separator: str = ",") -> None:
        self._separator = separator
        self._marks: dict[str, str] = {}
        self._commas_may_be_thousands = True

    def convert(self, cells: Sequence[str], place: Place) -> tuple[Floats, Flags]:
        """The numbers, and which of them end in %."""
        text = "".join(cells)
        for mark in ".,":
            if mark in text and mark not in self._marks:
                row = next(row for row, cell in enumerate(cells) if mark in cell)
                self._marks[mark] = f"{place(row)}: {cells[row].strip()!r}"
        if "," in text and self._commas_may_be_thousands:
            with_commas = (cell.strip() for cell in cells if "," in cell)
            self._commas_may_be_thousands = all(map(_THOUSANDS.fullmatch, with_commas))
        bare, percent = plain("\0".join(cells)).split("\0"), np.zeros(len(cells), bool)
        if "%" in text:
            percent = np.array([cell.rstrip().endswith("%") for cell in cells])
            bare = [_without_percent(cell) for cell in bare]
        try:
            values = np.fromiter(map(float, bare), float, len(cells))
            if "_" not in text and "\0" not in text and np.isfinite(values).all():
                return values, percent
        except ValueError:
            pass
        row = next(row for row, cell in enumerate(cells) if not _is_finite(cell))
        cell = cells[row].strip()
        problem = f"{cell[:60]!r} is not a finite number" if cell else "the cell is empty"
        raise FormatError(f"{place(row)}: {problem}")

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


def _without_percent(cell: str) -> str:
    return cell.rstrip().removesuffix("%") if "%" in cell else cell


def _is_finite(cell: str) -> bool:
    try:
        return "_" not in cell and math.isfinite(float(_without_percent(plain(cell))))
    except ValueError:
        return False
