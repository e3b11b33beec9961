"""Covariance and correlation matrices that come apart from the measurements."""

import math
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from replicafit.data.contents import POINT_LIMIT, check_size
from replicafit.readers.cells import SPACES, Numbers, Place, split
from replicafit.readers.documents import Document
from replicafit.readers.hepdata import MISSING, blocks_of, variable
from replicafit.readers.measurements import Measurements, Variable
from replicafit.readers.namelist import Namelist, split_file
from replicafit.readers.table import TextTable, filled, rows_of, separator_of
from replicafit.support.arrays import square
from replicafit.support.errors import ArgumentError, DataError, FormatError
from replicafit.support.naming import find
from replicafit.support.typing import Flags, Floats, Integers

type Kind = Literal["covariance", "correlation"]
# Of each of xFitter's types, the kind, and the labels of the errors that it describes.
_XFITTER: dict[str, tuple[Kind, str]] = {
    "statistical correlations": ("correlation", "stat"),
    "systematic correlations": ("correlation", ".*uncor"),
    "systematic covariance matrix": ("covariance", ".*uncor"),
    "full covariance matrix": ("covariance", "stat|.*uncor"),
    "full correlation matrix": ("correlation", "stat|.*uncor"),
}


class Matrix(NamedTuple):
    where: str
    kind: Kind
    entries: Floats
    """Zero for the points that it does not cover."""
    covered: Any = True
    describes: str | None = None
    """A pattern for the labels of the errors that it describes, if its file says."""

    def select(self, kept: Flags) -> Matrix:
        covered = np.broadcast_to(self.covered, kept.shape)[kept]
        return self._replace(entries=self.entries[np.ix_(kept, kept)], covered=covered)


def _keys(*columns: Floats) -> list[str]:
    """What identifies each bin. Two tables may round one number differently in its last bits."""
    distinct, index = np.unique(np.stack(columns, axis=1), axis=0, return_inverse=True)
    texts = [" to ".join(f"{number + 0:.10g}" for number in row) for row in distinct]
    return [texts[i] for i in index.ravel()]


def _bin_keys(bins: Variable, edges: bool) -> list[str]:
    low, high = (bins.centre if edge is None else edge for edge in (bins.low, bins.high))
    with np.errstate(invalid="ignore"):
        middle = np.where(np.isnan(bins.centre), low / 2 + high / 2, bins.centre)
    return _keys(low, high) if edges else _keys(middle)


def _match(axes: list[Variable], data: Measurements, where: str) -> list[Integers]:
    """The point that each entry's row and column stand for, or -1 for an unmeasured bin."""
    count, listed = len(data.values), data.rows
    keys = {edges: [_bin_keys(axis, edges) for axis in axes] for edges in (True, False)}
    readings = []
    for edges in keys:
        for bins in data.variables.values():
            points = {key: point for point, key in enumerate(_bin_keys(bins, edges))}
            if len(points) == count and not any("nan" in key for key in points):
                readings.append((keys[edges], points, len(listed) - count))
    present = {*keys[False][0], *keys[False][1]}
    first = int("0" not in present)
    for order in (np.where(listed, np.cumsum(listed) - 1, -1), np.arange(count)):
        readings.append((keys[False], {str(first + n): p for n, p in enumerate(order.tolist())}, 0))
    # A reading that covers all the points goes before any that covers some.
    for whole in (True, False):
        for both, points, spare in readings:
            present = {*both[0], *both[1]}
            fits = points.keys() <= present if whole else points.keys() & present
            if fits and len(present - points.keys()) <= spare:
                return [np.array([points.get(key, -1) for key in axis]) for axis in both]
    raise FormatError(
        f"{where}: its {len(present)} bins are neither the values of a variable of {data.where} "
        f"nor the numbers of its {count} points"
    )


def _placed(rows: Integers, columns: Integers, values: Floats, count: int, place: Place) -> Floats:
    """NaN where there is no entry. One triangle is enough, and an entry may be repeated."""
    matrix = np.full((count, count), np.nan)
    matrix[rows[::-1], columns[::-1]] = values[::-1]
    if (differs := matrix[rows, columns] != values).any():
        raise FormatError(f"{place(int(np.argmax(differs)))}: this pair of bins has another entry")
    return np.where(np.isnan(matrix), matrix.T, matrix)


def _from_hepdata(document: Document, data: Measurements, kind: Kind) -> Matrix:
    where, (blocks, separator) = document.where, blocks_of(document, None)
    if len(blocks) != 1 or len(blocks[0].variables) != 2 or not blocks[0].points:
        raise FormatError(f"{where}: a matrix has two independent variables, and one dependent")
    (block,) = blocks
    rows, columns = _match([variable(bins, separator) for _, bins in block.variables], data, where)
    given = np.array([point.value not in MISSING for point in block.points])
    kept = np.flatnonzero(given & (rows >= 0) & (columns >= 0))

    def place(entry: int) -> str:
        return f"{where}, {block.counted} {block.points[kept[entry]].line}"

    converter = Numbers(separator)
    values, percent = converter.convert([block.points[entry].value for entry in kept], place)
    converter.finish()
    if kind == "covariance" and percent.any():
        raise FormatError(f"{place(int(np.argmax(percent)))}: a covariance cannot be in per cent")
    values = np.where(percent, values / 100, values)
    matrix = _placed(rows[kept], columns[kept], values, len(data.values), place)
    covered = ~np.isnan(matrix).all(1)
    if len(absent := np.argwhere(np.isnan(matrix) & np.outer(covered, covered))):
        one, other = map(data.place, absent[0].tolist())
        raise FormatError(f"{where} has no entry for the points at {one} and {other}")
    if not covered.any():
        raise FormatError(f"{where} has no entry for any point of {data.where}")
    looks_correlated = re.search("corr", block.label, re.I) and unit_of(np.diag(matrix)[covered])
    if kind == "covariance" and looks_correlated:
        raise ArgumentError(
            f"{where} holds {block.label!r}: give it as correlation=, not covariance="
        )
    return Matrix(where, kind, np.nan_to_num(matrix), covered)


def _grid(where: str, text: str, first: int, width: int, separator: str) -> tuple[Floats, Place]:
    names = [str(column + 1) for column in range(width)]
    table = TextTable(where, names, rows_of(text), separator, first)
    columns = table.read(range(width)).numbers
    return np.stack([columns[column] for column in range(width)], axis=1), table.place


def _xfitter_entries(namelist: Namelist, lines: list[str], ids: int) -> tuple[Floats, Place]:
    """Rows of the two bins' identifiers, and then the entry."""
    where, text = namelist.where, "\n".join(lines)
    if not namelist.flags("MatrixFormatIsTable", 1, "false")[0]:
        entries, place = _grid(where, text, 0, 2 * ids + 1, SPACES)
        if len(entries) != (declared := namelist.count("NCorr")):
            raise FormatError(f"{where} declares NCorr = {declared} but holds {len(entries)} rows")
        return entries, place
    grid, place = _grid(where, text, 0, len(next(filter(None, lines), "").split()), SPACES)
    if min(grid.shape) <= ids:
        raise FormatError(f"{where}: the table has no entries beside its bins")
    i, j = np.indices([size - ids for size in grid.shape]).reshape(2, -1) + ids
    return np.column_stack([grid[i, :ids], grid[:ids, j].T, grid[i, j]]), lambda n: place(int(i[n]))


def _from_xfitter(document: Document, data: Measurements) -> Matrix:
    where = document.where
    namelist, lines = split_file(document.text, where, "StatCorr")
    if (named := namelist.texts("MatrixType", 1)[0].lower()) not in _XFITTER:
        raise FormatError(f"{where}: the MatrixType {named!r} is none of {', '.join(_XFITTER)}")
    (kind, describes), ids = _XFITTER[named], min(namelist.count("NIdColumns1"), 10)
    one, other = (
        [*namelist.texts(f"Name{n}", 1, ""), *namelist.texts(f"IdColumns{n}", ids)] for n in (1, 2)
    )
    if one != other or not ids:
        raise FormatError(f"{where} correlates two different data sets, which is not read")
    own = [data.variables[find(name, data.variables, data.where, "bin")].centre for name in one[1:]]
    points = {key: point for point, key in enumerate(_keys(*own))}
    if len(points) < (count := len(data.values)):
        raise FormatError(f"{where}: {one[1:]} do not tell the points of {data.where} apart")
    entries, place = _xfitter_entries(namelist, lines, ids)
    keys = _keys(*entries.T[:ids]), _keys(*entries.T[ids:-1])
    if len(unknown := {*keys[0], *keys[1]} - points.keys()) > len(data.rows) - count:
        raise FormatError(f"{where}: {data.where} has no point at {min(unknown)}")
    rows, columns = (np.array([points.get(key, -1) for key in axis]) for axis in keys)
    kept = np.flatnonzero((rows >= 0) & (columns >= 0))
    matrix = _placed(
        rows[kept], columns[kept], entries[kept, -1], count, lambda n: place(int(kept[n]))
    )
    covered = ~np.isnan(matrix).all(1)
    if kind == "correlation":  # What such a file leaves out is uncorrelated.
        matrix, covered = np.where(np.isnan(matrix), np.eye(count), matrix), np.ones(count, bool)
    return Matrix(where, kind, np.nan_to_num(matrix), covered, describes)


def _from_rows(document: Document) -> Floats:
    """Rows of a matrix, or a flat list of its entries."""
    where, rows = document.where, rows_of(document.text)
    titles = (n for n in range(len(rows)) if re.search(r'(^|[\s,;"])[-+.]?\d', rows[n][1]))
    first = next(titles, 0)
    if not (count := len(rows) - first):
        raise FormatError(f"{where} is empty")
    separator = separator_of(rows[first][1])
    if len(filled(rows[first][1], separator)) == count:
        check_size(1, 0, count)
        return _grid(where, document.text, first, count, separator)[0]
    if count > POINT_LIMIT:
        raise FormatError(f"{where} has more lines than the limit, {POINT_LIMIT}: save it as rows")
    lines = [rows[n] for n in range(first, len(rows))]
    separator = separator_of(lines[-1][1])
    cells = [(line, cell) for line, row in lines for cell in split(row, separator) if cell.strip()]
    converter = Numbers(separator)
    values, percent = converter.convert(
        [c for _, c in cells], lambda n: f"{where}, line {cells[n][0]}"
    )
    converter.finish()
    if percent.any():
        raise FormatError(f"{where}: a matrix cannot be in per cent")
    return values


def _folded(flat: Floats, label: str) -> Floats:
    """A flat list of entries, which may start with the matrix's size."""
    size = math.isqrt(len(flat))
    if len(flat) == size**2 or (len(flat) == size**2 + 1 and flat[0] == size):
        return flat[len(flat) - size**2 :].reshape(size, size)
    raise DataError(
        f"{label} has {len(flat)} numbers, which fill no square, with or without its size"
    )


def unit_of(diagonal: Floats) -> float | None:
    """Correlations are fractions, or in per cent."""
    return next((unit for unit in (1, 100) if np.allclose(diagonal, unit, rtol=1e-3)), None)


def _load(given: Any, data: Measurements, kind: Kind, opened: Callable[[Path], Document]) -> Matrix:
    label = f"the {kind}"
    if isinstance(given, str | os.PathLike):
        label, path = f"{label} {given}", Path(given)
        if path.suffix.lower() == ".npy":
            try:
                given = np.lib.format.open_memmap(path, "r")
            except (OSError, ValueError) as error:
                raise FormatError(f"cannot read {path} as a NumPy array: {error}") from None
        elif (document := opened(path)).format == "table":
            given = _from_rows(document)
        elif document.format == "xfitter":
            return _from_xfitter(document, data)
        else:
            return _from_hepdata(document, data, kind)
    count, rows = len(data.values), len(data.rows)
    check_size(1, 0, math.isqrt(getattr(given, "size", 0)))
    matrix = square(given, label, data.index, data.unit if kind == "covariance" else None)
    matrix = _folded(matrix, label) if matrix.ndim == 1 else matrix
    if matrix.shape not in ((count, count), (rows, rows)):
        raise DataError(f"{label} has shape {matrix.shape}, but {data.where} has {count} points")
    return Matrix(label, kind, matrix if len(matrix) == count else matrix[data.rows][:, data.rows])


def load_matrices(
    data: Measurements, given: dict[Kind, Any], opened: Callable[[Path], Document]
) -> Sequence[Matrix]:
    """Each kind is None, one matrix, or a list of files."""
    matrices = []
    for kind, entry in given.items():
        several = isinstance(entry, list | tuple) and entry
        paths = several and all(isinstance(part, str | os.PathLike) for part in entry)
        for part in entry if paths else [entry] * (entry is not None):
            check_size(len(data.values), 0, len(data.values))
            matrices.append(_load(part, data, kind, opened))
    return matrices
