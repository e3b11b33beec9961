"""From a file to text, from lines to cells, and from cells to numbers."""

import codecs
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from replicafit import _core
from replicafit.support.errors import ArgumentError, FormatError
from replicafit.support.typing import Flags, Floats

FILE_LIMIT, BYTES_AT_ONCE = 2 * 10**9, 2**20
SPACES = " "
SEPARATORS = ("\t", ";", ",", SPACES)

type Place = Callable[[int], str]
"""Names the place of a row, for an error message."""


def decode(file: BinaryIO, where: str, encoding: str = "utf-8") -> str:
    """Piece by piece, so that a large file is not in memory twice."""
    text = ""
    try:
        "".encode(encoding)  # It refuses the codecs that are not for text.
        for piece in codecs.iterdecode(iter(lambda: file.read(BYTES_AT_ONCE), b""), encoding):
            text += piece
    except LookupError:
        raise ArgumentError(f"encoding={encoding!r} is not one that Python knows") from None
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = text.count("\n") + before.count(b"\n") + 1
        raise FormatError(
            f"{where}, line {line}: not {encoding.upper()} text. Save it as UTF-8, or name its "
            "encoding, as in encoding='cp1252' or encoding='utf-16'."
        ) from None
    text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: Path, encoding: str = "utf-8") -> str:
    try:
        if path.stat().st_size > FILE_LIMIT:
            raise FormatError(f"{path} is larger than the limit, {FILE_LIMIT // 10**9} GB")
        with path.open("rb") as file:
            return decode(file, str(path), encoding)
    except OSError as error:
        raise ArgumentError(f"cannot read {path}: {error.strerror}") from None


def code(separator: str) -> int | None:
    return None if separator == SPACES else ord(separator)


def split(line: str, separator: str) -> list[str]:
    return _core.split(line, code(separator))


def _no_number(place: str, cell: str) -> FormatError:
    cell = cell.strip()
    problem = f"{cell[:60]!r} is not a finite number" if cell else "the cell is empty"
    return FormatError(f"{place}: {problem}")


class Numbers:
    """Converts the cells of one table, and makes sure that they agree on the decimal mark."""

    def __init__(self, separator: str = ",") -> None:
        self._separator = separator
        self._marks: dict[str, str] = {}
        self._commas_may_be_thousands = True

    def convert(
        self, cells: Sequence[str], place: Place, words: bool = False
    ) -> tuple[Floats, Flags]:
        """The numbers, and which of them end in %. With `words`, some may be NaN or infinite."""
        parsed = _core.parse_cells(cells)
        self.review(parsed, lambda _, index: (place(index), cells[index]))
        if parsed.words and not words:
            index = int(np.argmin(np.isfinite(parsed.numbers[:, 0])))
            raise _no_number(place(index), cells[index])
        return parsed.numbers[:, 0], parsed.percent[:, 0]

    def review(
        self, parsed: _core.ParsedTable, look_up: Callable[[int, int], tuple[str, str]]
    ) -> None:
        """`look_up` gives the place and the text of the cell in a row and a column."""
        if parsed.fault:
            raise _no_number(*look_up(*parsed.fault))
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
