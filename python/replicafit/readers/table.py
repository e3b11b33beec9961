"""Rows and columns under a header, from a text file or a DataFrame."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from replicafit import _core
from replicafit._core import is_number
from replicafit.data.contents import POINT_LIMIT, SHIFT_LIMIT
from replicafit.readers.cells import (
    SEPARATORS,
    SPACES,
    Numbers,
    is_blank,
    is_comment,
    split,
    unprotect,
)
from replicafit.support.errors import FormatError
from replicafit.support.typing import Flags, Floats

TITLE_LIMIT = 100
CELL_LIMIT = SHIFT_LIMIT + 100 * POINT_LIMIT


@dataclass
class Columns:
    """Columns by their position."""

    numbers: dict[int, Floats] = field(default_factory=dict)
    percent: dict[int, Flags] = field(default_factory=dict)
    """Which cells end in %, for the columns that have any."""
    texts: dict[int, list[str]] = field(default_factory=dict)


class Table(ABC):
    where: str
    names: list[str]

    @abstractmethod
    def place(self, row: int) -> str: ...

    @abstractmethod
    def _read(self, numbers: Collection[int], texts: Collection[int]) -> Columns: ...

    def cell(self, row: int, column: int) -> str:
        return f"{self.place(row)}, column {self.names[column]!r}"

    def read(
        self, numbers: Collection[int], errors: Collection[int] = (), texts: Collection[int] = ()
    ) -> Columns:
        """The columns asked for. Only `errors` may be in per cent."""
        columns = self._read({*numbers, *errors}, texts)
        for column in set(numbers) & set(columns.percent):
            row = int(np.argmax(columns.percent[column]))
            raise FormatError(f"{self.cell(row, column)}: only an error can be in per cent")
        return columns


@dataclass
class TextTable(Table):
    where: str
    names: list[str]
    rows: list[str]
    lines: Sequence[int]
    separator: str

    def __post_init__(self) -> None:
        if not self.rows:
            raise FormatError(f"{self.where}: the table is empty: it has no rows of numbers")
        if len(self.rows) > POINT_LIMIT or len(self.rows) * len(self.names) > CELL_LIMIT:
            raise FormatError(
                f"{self.where} has {len(self.rows)} rows of {len(self.names)} cells, and the "
                f"limits are {POINT_LIMIT} rows and {CELL_LIMIT} cells"
            )

    def place(self, row: int) -> str:
        return f"{self.where}, line {self.lines[row]}"

    def _look_up(self, row: int, column: int) -> tuple[str, str]:
        cells, width = split(self.rows[row], self.separator), len(self.names)
        if column == width:
            raise FormatError(
                f"{self.place(row)}: there are {len(cells)} cells, and the table has {width} "
                f"columns: {self.rows[row][:60]!r}"
            )
        return self.cell(row, column), cells[column]

    def _read(self, numbers: Collection[int], texts: Collection[int]) -> Columns:
        numeric, textual = sorted(numbers), sorted(texts)
        rows = [split(row, self.separator) if '"' in row else row for row in self.rows]
        separator = None if self.separator == SPACES else ord(self.separator)
        parsed = _core.parse_table(rows, separator, len(self.names), numeric, textual)
        converter, cells = Numbers(self.separator), parsed.texts
        converter.review(parsed, self._look_up)
        converter.finish()
        return Columns(
            numbers=dict(zip(numeric, parsed.numbers, strict=True)),
            percent={c: f for c, f in zip(numeric, parsed.percent, strict=True) if f.any()},
            texts={column: cells[index :: len(textual)] for index, column in enumerate(textual)},
        )


class FrameTable(Table):
    def __init__(self, frame: Any, where: str) -> None:
        self.where, self._labels = where, frame.index
        if frame.empty:
            raise FormatError(f"{where} is empty")
        named = [name for name in frame.index.names if name is not None]
        named = [name for name in named if name not in frame.columns]
        self._frame = frame.reset_index(named) if named else frame
        self.names = [str(name).strip() for name in self._frame.columns]

    def place(self, row: int) -> str:
        return f"{self.where}, row {self._labels[row]}"

    def _read(self, numbers: Collection[int], texts: Collection[int]) -> Columns:
        columns, converter = Columns(), Numbers()
        for column in texts:
            series = self._frame.iloc[:, column]
            columns.texts[column] = series.astype(str).where(series.notna(), "").tolist()
        for column in sorted(numbers):
            series = self._frame.iloc[:, column]
            if series.dtype.kind in "iuf":
                columns.numbers[column] = series.to_numpy(float, na_value=np.nan)
                if np.isfinite(columns.numbers[column]).all():
                    continue

            def place(row: int, column: int = column) -> str:
                return self.cell(row, column)

            columns.numbers[column], percent = converter.convert([*map(str, series)], place)
            if percent.any():
                columns.percent[column] = percent
        converter.finish()
        return columns


def content(lines: Sequence[str]) -> tuple[list[int], list[str]]:
    """The line numbers and the text of the lines that are neither blank nor comments."""
    numbers, rows = [], []
    for number, line in enumerate(lines, 1):
        if not is_blank(line) and not is_comment(line):
            numbers.append(number)
            rows.append(re.split(r"\s#\s", line)[0] if "#" in line and '"' not in line else line)
    return numbers, rows


def _filled(line: str, separator: str) -> list[str]:
    """The cells up to the last that holds something."""
    cells = [cell.strip() for cell in split(line, separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _only_numbers(line: str) -> int:
    """How many numbers a line holds, if it holds nothing else."""
    cells = re.findall(r'[^\s,;"]+', line)
    return len(cells) if all(map(is_number, cells)) else 0


def _find_header(rows: list[str], known: Callable[[str], bool]) -> tuple[int, str] | None:
    """The row and the separator that look most like a header above numbers."""
    best, found = None, None
    for index, row in enumerate(rows[:TITLE_LIMIT]):
        for separator in SEPARATORS:
            names = _filled(row, separator)
            unsplit = len(names) == 1 and (
                separator != SPACES or re.search("[,;]", row.strip(",; "))
            )
            if not names or unsplit or any(map(is_number, names)) or _only_numbers(row):
                continue
            below = _filled(rows[index + 1], separator) if index + 1 < len(rows) else []
            score = (
                any(map(known, names)),
                any(map(is_number, below)),
                len(below) == len(names),
                separator != "\t" or all(names[1:]),  # Tabs may only be there to align.
            )
            if best is None or score > best:
                best, found = score, (index, separator)
            if all(score):
                return found
        if _only_numbers(row) > 1:
            break
    return found


def parse_table(lines: list[str], where: str, known: Callable[[str], bool]) -> TextTable:
    """`known` tells the names that a header is likely to hold, as a title is not."""
    numbers, rows = content(lines)
    if not rows:
        raise FormatError(f"{where} is empty: it has no header and no rows")
    if _only_numbers(rows[0]) and numbers[0] > 1:  # numpy.savetxt puts the header in a comment.
        above = lines[numbers[0] - 2].lstrip("# \t")
        if any(known(name) for separator in SEPARATORS for name in _filled(above, separator)):
            numbers, rows = [numbers[0] - 1, *numbers], [above, *rows]
    if (header := _find_header(rows, known)) is None:
        raise FormatError(
            f"{where}, line {numbers[0]}: a header must name the columns first. "
            "No name may be a number."
        )
    index, separator = header
    names = _filled(rows[index], separator)
    for number, title in zip(numbers, rows[:index], strict=False):
        cells = _filled(title, separator)
        if len(cells) == len(names) and 2 * sum(map(is_number, cells)) > len(cells):
            raise FormatError(f"{where}, line {number}: a row of numbers stands above the header")
    names = [unprotect(name) for name in names]
    return TextTable(where, names, rows[index + 1 :], numbers[index + 1 :], separator)
