"""Rows and columns under a header, from a text or a DataFrame."""

import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from replicafit import _core
from replicafit._core import is_number
from replicafit.data.columns import unprotect
from replicafit.data.contents import MISSING_HINT, POINT_LIMIT, SHIFT_LIMIT
from replicafit.readers.cells import SEPARATORS, SPACES, Numbers, Place, code, split
from replicafit.support.errors import FormatError, ReplicafitWarning
from replicafit.support.typing import Flags, Floats

TITLE_LIMIT = 100
HEAD_ROWS = 20
CELL_LIMIT = SHIFT_LIMIT + 100 * POINT_LIMIT
# What starts with a number is no unit, apart from the likes of 1/GeV and 10^-3.
_NO_UNIT = re.compile(r"(?!1$|1 ?/|10(\^|\*\*))[-+<>]?\.?\d")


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
    labels: Any = None
    """The index of a DataFrame."""

    @property
    @abstractmethod
    def place(self) -> Place:
        """It outlives the table, and must not keep all its cells in memory."""

    @abstractmethod
    def head(self, column: int) -> list[str]:
        """A column's first cells."""

    @abstractmethod
    def _text(self, row: int, column: int) -> str: ...

    @abstractmethod
    def _read(self, numbers: Collection[int], texts: Collection[int]) -> Columns: ...

    def cell(self, row: int, column: int) -> str:
        return f"{self.place(row)}, column {self.names[column]!r}"

    def read(
        self,
        numbers: Collection[int],
        errors: Collection[int] = (),
        texts: Collection[int] = (),
        edges: Collection[int] = (),
        gaps: bool | None = None,
    ) -> Columns:
        """The columns asked for. Only `errors` may be in per cent, and only `edges` infinite.

        With `gaps`, an empty cell is NaN. If it is None, the user has no such choice.
        """
        columns = self._read({*numbers, *errors}, texts)
        for column in set(numbers) & set(columns.percent):
            row = int(np.argmax(columns.percent[column]))
            raise FormatError(f"{self.cell(row, column)}: only an error can be in per cent")
        faults = []
        for column, values in columns.numbers.items():
            if not np.isfinite(values).all():
                bad = np.isnan(values) & (not gaps) | np.isinf(values) & (column not in edges)
                faults += [(int(row), column) for row in np.flatnonzero(bad)[:1]]
        if faults:
            row, column = min(faults)
            text = self._text(row, column).strip()
            raise FormatError(
                f"{self.cell(row, column)}: "
                + (f"{text!r} is not a finite number." if text else "the cell is empty.")
                + f" {MISSING_HINT}"
                * bool(gaps is False and np.isnan(columns.numbers[column][row]))
            )
        return columns


def rows_of(text: str) -> _core.Rows:
    return _core.Rows(text, POINT_LIMIT + TITLE_LIMIT + 3)


@dataclass
class TextTable(Table):
    where: str
    names: list[str]
    rows: _core.Rows
    separator: str
    first: int = 0
    numbered: bool = False
    """Whether the names are the columns' numbers, since the text has no header."""

    def __post_init__(self) -> None:
        if (count := len(self.rows) - self.first) <= 0:
            raise FormatError(f"{self.where}: the table is empty: it has no rows of numbers")
        if count > POINT_LIMIT or count * len(self.names) > CELL_LIMIT:
            raise FormatError(
                f"{self.where} has {count} or more rows of {len(self.names)} cells, and the "
                f"limits are {POINT_LIMIT} rows and {CELL_LIMIT} cells"
            )

    @cached_property
    def place(self) -> Place:
        where, lines = self.where, self.rows.lines()[self.first :]
        return lambda row: f"{where}, line {lines[row]}"

    def _cells(self, row: int) -> list[str]:
        return split(self.rows[self.first + row][1], self.separator)

    def head(self, column: int) -> list[str]:
        rows = map(self._cells, range(min(len(self.rows) - self.first, HEAD_ROWS)))
        return [cells[column] for cells in rows if column < len(cells)]

    def _text(self, row: int, column: int) -> str:
        return self._cells(row)[column]

    def _read(self, numbers: Collection[int], texts: Collection[int]) -> Columns:
        numeric, textual, width = sorted(numbers), sorted(texts), len(self.names)

        def parse(width: int) -> _core.ParsedTable:
            return self.rows.parse(self.first, code(self.separator), width, numeric, textual)

        def look_up(row: int, column: int) -> tuple[str, str]:
            if column == width:
                raise FormatError(
                    f"{self.place(row)}: there are {len(self._cells(row))} cells, and the table "
                    f"has {width} columns: {self.rows[self.first + row][1][:60]!r}"
                )
            return self.cell(row, column), self._text(row, column)

        parsed, count = parse(width), len(self._cells(0))
        spare = parsed.fault == (0, width) and max([*numeric, *textual]) < count < width
        if spare and (shorter := parse(count)).fault is None:
            parsed = shorter
            warnings.warn(
                f"{self.where} names {width} columns, but each row has {count} cells. They are "
                f"taken to be the first, up to {self.names[count - 1]!r}.",
                ReplicafitWarning,
                stacklevel=2,
            )
        converter, cells = Numbers(self.separator), parsed.texts
        converter.review(parsed, look_up)
        converter.finish()
        flags = zip(numeric, parsed.percent, strict=True) if parsed.percentages else ()
        return Columns(
            numbers=dict(zip(numeric, parsed.numbers, strict=True)),
            percent={column: found for column, found in flags if found.any()},
            texts={column: cells[index :: len(textual)] for index, column in enumerate(textual)},
        )


class FrameTable(Table):
    def __init__(self, frame: Any, where: str) -> None:
        self.where, self.labels = where, frame.index
        if frame.empty:
            raise FormatError(f"{where} is empty")
        named = [name for name in frame.index.names if name is not None]
        named = [name for name in named if name not in frame.columns]
        self._frame = frame.reset_index(named) if named else frame
        self.names = [str(name).strip() for name in self._frame.columns]

    @property
    def place(self) -> Place:
        return lambda row: f"{self.where}, row {self.labels[row]}"

    def _cells(self, column: int, rows: slice = slice(None)) -> list[str]:
        series = self._frame.iloc[rows, column]
        return ["" if gap else str(cell) for cell, gap in zip(series, series.isna(), strict=True)]

    def head(self, column: int) -> list[str]:
        return self._cells(column, slice(HEAD_ROWS))

    def _text(self, row: int, column: int) -> str:
        return str(self._frame.iloc[row, column])

    def _read(self, numbers: Collection[int], texts: Collection[int]) -> Columns:
        columns, converter = Columns(texts={c: self._cells(c) for c in texts}), Numbers()
        for column in sorted(numbers):
            series = self._frame.iloc[:, column]
            if series.dtype.kind in "iuf" and not hasattr(series.dtype, "units"):
                columns.numbers[column] = series.to_numpy(float, na_value=np.nan)
                continue

            def place(row: int, column: int = column) -> str:
                return self.cell(row, column)

            columns.numbers[column], percent = converter.convert(self._cells(column), place, True)
            if percent.any():
                columns.percent[column] = percent
        converter.finish()
        return columns


def filled(line: str, separator: str) -> list[str]:
    """The cells up to the last that holds something."""
    cells = [cell.strip() for cell in split(line, separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _names(line: str, separator: str) -> list[str]:
    """Between spaces, a unit in brackets belongs to the name before it."""
    if separator == SPACES and '"' not in line:
        return re.findall(r"\S+(?: \[[^\]]*\](?!\S)| \([^)]*\)(?!\S))?", line)
    return filled(line, separator)


def _only_numbers(line: str) -> int:
    """How many numbers a line holds, if it holds nothing else."""
    cells = re.findall(r'[^\s,;"]+', line)
    return len(cells) if all(map(is_number, cells)) else 0


def separator_of(row: str) -> str:
    """Of a row of numbers, in which a comma may be a decimal mark."""
    if ";" in row:
        return ";"
    return "," if re.search(r",\s|\s,", row) or ("," in row and len(row.split()) == 1) else SPACES


def _find_header(rows: list[str], known: Callable[[list[str]], bool]) -> tuple[int, str] | None:
    """The row and the separator that look most like a header above numbers."""
    best, found = None, None
    for index, row in enumerate(rows[:TITLE_LIMIT]):
        for separator in SEPARATORS:
            names = _names(row, separator)
            unsplit = len(names) == 1 and (
                separator != SPACES or re.search("[,;]", row.strip(",; "))
            )
            if not names or unsplit or any(map(is_number, names)) or _only_numbers(row):
                continue
            below = [filled(line, separator) for line in rows[index + 1 : index + 3]] or [[]]
            cells = below[-1] if _are_units(below[0], below[-1]) and known(names) else below[0]
            score = (
                known(names),
                any(map(is_number, cells)),
                len(cells) == len(names),
                not known(below[0]),
                separator != "\t" or all(names[1:]),  # Tabs may only be there to align.
            )
            if best is None or score > best:
                best, found = score, (index, separator)
            if all(score):
                return found
        if _only_numbers(row) > 1:
            break
    return found


def _are_units(cells: list[str], below: list[str]) -> bool:
    """Text above numbers, and no number but the 1 of a quantity with no dimension."""
    above = [cell for cell, number in zip(cells, below, strict=False) if is_number(number)]
    named = any(re.search(r"[^\W\d_]|%", cell) and _core.word(cell) is None for cell in above)
    if "1" in cells and (above[:1] == ["1"] or not named):
        return False
    return any(above) and not any(_NO_UNIT.match(c) or (is_number(c) and c != "1") for c in cells)


def _with_units(names: list[str], cells: list[str]) -> list[str]:
    units = (re.sub(r"^[\[(](.*)[\])]$", r"\1", cell) for cell in [*cells, *[""] * len(names)])
    return [
        name if unit == "1" or _core.word(unit) is not None else f"{name} [{unit}]"
        for name, unit in zip(names, units, strict=False)
    ]


def _headless(
    text: str, rows: _core.Rows, where: str, known: Callable[[list[str]], bool]
) -> TextTable:
    """Numbers from the first row on. numpy.savetxt puts the header in a comment above them."""
    line, row = rows[0]
    separator = separator_of(row)
    width = len(filled(row, separator))
    above = re.match(rf"(?:.*\n){{{line - 1}}}", text)
    comments = [c.strip().lstrip("#").strip() for c in above[0].split("\n")] if above else []
    comments = [comment for comment in comments if comment][::-1][:TITLE_LIMIT]
    for index, comment in enumerate(comments):
        splits = [_names(comment, s) for s in (separator, *SEPARATORS)]
        names = min(splits, key=lambda names: abs(len(names) - width))
        fits = len(names) == width or (len(names) > width and index == 0)
        if fits and known(names) and not any(map(is_number, names)):
            units = filled(comments[index - 1], separator) if index else []
            in_row = len(units) == width and _are_units(units, filled(row, separator))
            return TextTable(where, _with_units(names, units if in_row else []), rows, separator)
    names = _names(comments[0], separator) if comments else []
    if len(names) == width and all(re.match(r"[^\W\d]", name) for name in names):
        return TextTable(where, names, rows, separator)
    return TextTable(where, [str(n + 1) for n in range(width)], rows, separator, numbered=True)


def parse_table(text: str, where: str, known: Callable[[list[str]], bool]) -> TextTable:
    """`known` tells whether some names are those of a header, and not the words of a title."""
    if not len(rows := rows_of(text)):
        raise FormatError(f"{where} is empty: it has no header and no rows")
    top = [rows[index][1] for index in range(min(len(rows), TITLE_LIMIT + 2))]
    if (header := _find_header(top, known)) is None:
        if _only_numbers(top[0]):
            return _headless(text, rows, where, known)
        raise FormatError(
            f"{where}, line {rows[0][0]}: a header must name the columns first. "
            "No name may be a number."
        )
    index, separator = header
    names = [unprotect(name) for name in _names(top[index], separator)]
    for above, title in enumerate(top[:index]):
        cells = filled(title, separator)
        if len(cells) == len(names) and 2 * sum(map(is_number, cells)) > len(cells):
            line = rows[above][0]
            raise FormatError(f"{where}, line {line}: a row of numbers stands above the header")
    cells, below = (filled(row, separator) for row in [*top, "", ""][index + 1 : index + 3])
    aligned = len(cells) == len(names) or (separator != SPACES and len(cells) < len(names))
    if aligned and _are_units(cells, below):
        return TextTable(where, _with_units(names, cells), rows, separator, index + 2)
    return TextTable(where, names, rows, separator, index + 1)
