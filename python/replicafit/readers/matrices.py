"""Covariance and correlation matrices that come apart from the measurements."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from replicafit._core import is_number
from replicafit.data.contents import check_size
from replicafit.readers.cells import SEPARATORS, Numbers, read_lines, split
from replicafit.readers.formats import format_of, hepdata_blocks
from replicafit.readers.hepdata import MISSING, variable
from replicafit.readers.hepdata_files import Block
from replicafit.readers.measurements import Measurements, Variable
from replicafit.readers.table import TextTable, content
from replicafit.support.arrays import numbers
from replicafit.support.errors import ArgumentError, DataError, FormatError
from replicafit.support.typing import Floats, Integers

# Tables round their errors to as few as two digits.
DIAGONAL_TOLERANCE = 0.1


def _keys(bins: Variable, edges: bool) -> list[Any]:
    """What identifies each bin. Two tables may round one number differently in its last bits."""
    low, high = (bins.centre if edge is None else edge for edge in (bins.low, bins.high))
    middle = np.where(np.isnan(bins.centre), low / 2 + high / 2, bins.centre)
    columns = np.stack([low, high] if edges else [middle], axis=1)
    distinct, index = np.unique(columns, axis=0, return_inverse=True)
    texts = [" to ".join(f"{number + 0:.10g}" for number in row) for row in distinct]
    return [texts[i] for i in index.ravel()]


def _match(axes: list[Variable], data: Measurements, where: str) -> list[Integers]:
    """The point that each entry's row and column stand for, or -1 for an unmeasured bin."""
    count = len(data.values)
    listed = np.ones(count, bool) if data.listed is None else data.listed
    for edges in (True, False):
        keys = [_keys(axis, edges) for axis in axes]
        present = set(keys[0]) | set(keys[1])
        for bins in data.variables.values():
            points = {key: point for point, key in enumerate(_keys(bins, edges))}
            unique = len(points) == count and not any("nan" in key for key in points)
            if unique and points.keys() <= present and len(present) <= len(listed):
                return [np.array([points.get(key, -1) for key in axis]) for axis in keys]
    rows = np.where(listed, np.cumsum(listed) - 1, -1)
    for order in (rows, np.arange(count)):
        for first in (1, 0):
            numbered = {str(first + row): point for row, point in enumerate(order)}
            if numbered.keys() == present:
                return [np.array([numbered[key] for key in axis]) for axis in keys]
    raise FormatError(
        f"{where}: its {len(present)} bins are neither the values of a variable of {data.where} "
        f"nor the numbers of its {count} points"
    )


def _from_hepdata(
    blocks: list[Block], separator: str, data: Measurements, where: str, what: str
) -> Floats:
    if len(blocks) != 1 or len(blocks[0].variables) != 2 or not blocks[0].points:
        raise FormatError(f"{where}: a matrix has two independent variables, and one dependent")
    (block,) = blocks
    rows, columns = _match([variable(bins, separator) for _, bins in block.variables], data, where)
    given = np.array([point.value not in MISSING for point in block.points])
    kept = np.flatnonzero(given & (rows >= 0) & (columns >= 0))

    def place(entry: int) -> str:
        return f"{where}, line {block.points[kept[entry]].line}"

    converter, count = Numbers(separator), len(data.values)
    values, percent = converter.convert([block.points[entry].value for entry in kept], place)
    converter.finish()
    if what == "covariance" and percent.any():
        raise FormatError(f"{place(int(np.argmax(percent)))}: a covariance cannot be in per cent")
    positions = rows[kept] * count + columns[kept]
    _, first = np.unique(positions, return_index=True)
    if len(repeated := np.setdiff1d(np.arange(len(kept)), first)):
        raise FormatError(f"{place(repeated[0])}: this pair of bins has an entry already")
    matrix = np.full((count, count), np.nan)
    matrix.flat[positions] = np.where(percent, values / 100, values)
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)  # One triangle is enough.
    if len(absent := np.argwhere(np.isnan(matrix))):
        one, other = map(data.place, absent[0])
        raise FormatError(f"{where} has no entry for the points at {one} and {other}")
    return matrix


def _from_rows(lines: list[str], where: str) -> Floats:
    numbers, rows = content(lines)
    numeric = (any(map(is_number, re.split(r'[\s,;"]+', row))) for row in rows)
    titles = next((index for index, found in enumerate(numeric) if found), 0)
    numbers, rows = numbers[titles:], rows[titles:]
    check_size(1, 0, len(rows))
    first = rows[0] if rows else ""
    separator = max(SEPARATORS, key=lambda s: sum(map(is_number, split(first, s))))
    names = [str(column + 1) for column in range(len(rows))]
    columns = TextTable(where, names, rows, numbers, separator).read(range(len(rows))).numbers
    return np.stack([columns[column] for column in range(len(rows))], axis=1)


def _from_file(path: Path, data: Measurements, what: str) -> Any:
    where = str(path)
    if path.suffix.lower() == ".npy":
        try:
            return np.lib.format.open_memmap(path, "r")
        except (OSError, ValueError) as error:
            raise FormatError(f"cannot read {where} as a NumPy array: {error}") from None
    lines = read_lines(path)
    if (form := format_of(path, lines)) not in ("hepdata-yaml", "hepdata-csv"):
        return _from_rows(lines, where)
    blocks, separator = hepdata_blocks(form, lines, where)
    matrix, label = _from_hepdata(blocks, separator, data, where, what), blocks[0].label
    if what == "covariance" and re.search("corr", label, re.I) and _unit(np.diag(matrix)):
        raise ArgumentError(f"{where} holds {label!r}: give it as correlation=, not covariance=")
    return matrix


def _unit(diagonal: Floats) -> float | None:
    """Correlations are fractions, or in per cent."""
    return next((unit for unit in (1, 100) if np.allclose(diagonal, unit, rtol=1e-3)), None)


def _load(given: Any, data: Measurements, what: str) -> Floats:
    is_path = isinstance(given, str | os.PathLike)
    label = f"the {what} {given}" if is_path else f"the {what}"
    matrix = _from_file(Path(given), data, what) if is_path else given
    count = len(data.values)
    rows = count if data.listed is None else len(data.listed)
    if not hasattr(matrix, "shape"):
        matrix = numbers(matrix, label)
    if matrix.shape not in ((count, count), (rows, rows)):
        raise DataError(f"{label} has shape {matrix.shape}, but {data.where} has {count} points")
    matrix = numbers(matrix, label)
    return matrix if len(matrix) == count else matrix[data.listed][:, data.listed]


def covariance_of(
    data: Measurements, covariance: Any, correlation: Any, widths: Floats | None
) -> Floats:
    """`widths` is the sum in quadrature of the errors that the user says the matrix describes."""
    check_size(len(data.values), 0, len(data.values))
    if correlation is not None:
        if widths is None:
            raise ArgumentError(
                f"{data.where}: say which errors the correlations belong to, "
                "as in errors={'stat': 'matrix'}"
            )
        matrix = _load(correlation, data, "correlation")
        if (unit := _unit(np.diag(matrix))) is None:
            raise DataError(f"{data.where}: a correlation matrix has 1 or 100 on its diagonal")
        return matrix / unit * np.outer(widths, widths)
    several = isinstance(covariance, list | tuple) and covariance
    paths = several and all(isinstance(part, str | os.PathLike) for part in covariance)
    parts = [_load(part, data, "covariance") for part in (covariance if paths else [covariance])]
    matrix = sum(parts[1:], parts[0])
    if widths is not None:
        data.refuse(
            np.abs(np.sqrt(np.abs(np.diag(matrix))) - widths) > DIAGONAL_TOLERANCE * widths,
            "the covariance matrix does not have the errors marked 'matrix' on its diagonal. "
            "Check its units and its order, and which errors it includes.",
        )
    return matrix
