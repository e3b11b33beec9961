"""A data set as our CSV, such that `read_data` gives it back."""

import numpy as np

from replicafit.data import Dataset
from replicafit.data.contents import check_size
from replicafit.readers.cells import protect, unprotect
from replicafit.readers.options import ReadOptions
from replicafit.readers.own_format import COEFFICIENT, COVARIANCE, EXPERIMENT, is_known, lay_out
from replicafit.readers.table import parse_table
from replicafit.support.errors import ArgumentError, ReplicafitError
from replicafit.support.files import atomic_write
from replicafit.support.typing import Floats, PathLike

CELLS_AT_ONCE = 500_000


def _cell(text: str) -> str:
    cell = protect(text)
    if not text or unprotect(cell) != text or any(mark in text for mark in "\n\r\0"):
        raise ArgumentError(
            f"a CSV cell cannot hold the name {text!r}: it is empty, ends in a space or has a "
            "line break"
        )
    plain = cell.replace("_", "").isalnum()
    return cell if plain else '"' + cell.replace('"', '""') + '"'


def _dense_columns(data: Dataset) -> dict[str, Floats]:
    """Column `cov_7` holds each point's covariance with the point in row 7."""
    check_size(len(data), 0, sum(len(block.points) for block in data.contents.dense))
    columns: dict[str, Floats] = {}
    for points, matrix in data.contents.dense:
        for point, column in zip(points, matrix.T, strict=True):
            columns.setdefault(f"{COVARIANCE}{point + 1}", np.zeros(len(data)))[points] += column
    return columns


def _check_header(header: str, names: list[str], data: Dataset) -> None:
    """Refuse names that the reader would take for something else."""
    options, lines = ReadOptions(), [header, ",".join("0" * len(names))]
    try:
        table = parse_table(lines, "the header", lambda name: is_known(name, options))
        layout = lay_out(table.names, "the header", options)
    except ReplicafitError as error:
        raise ArgumentError(f"read_data could not read these names back: {error}") from None
    read = [*layout.inputs, layout.name, *(error.label for error in layout.errors.values())]
    for name, back in zip([*data.inputs, data.name, "stat", *data.sources], read, strict=False):
        if name != back:
            raise ArgumentError(f"read_data would read {back!r} for {name!r}: choose another name")


def write_csv(data: Dataset, path: PathLike) -> None:
    coefficients = dict(data.coefficients)
    if list(coefficients) == [data.name] and (coefficients[data.name] == 1).all():
        coefficients = {}
    columns = [
        *data.inputs.items(),
        (data.name, data.values),
        ("stat", data.uncorrelated),
        *zip(data.sources, data.shifts().T, strict=True),
        *_dense_columns(data).items(),
        *((COEFFICIENT + function, factors) for function, factors in coefficients.items()),
    ]
    names = [*(name for name, _ in columns), EXPERIMENT]
    header = ",".join(map(_cell, names))
    _check_header(header, names, data)
    cells = {name: _cell(name) for name in data.experiments}
    step = 1 + CELLS_AT_ONCE // len(columns)
    with atomic_write(path) as file:
        file.write(f"{header}\n".encode())
        for start in range(0, len(data), step):
            rows = np.stack([values[start : start + step] for _, values in columns], axis=1)
            lines = (
                f"{','.join(map(repr, row))},{cells[experiment]}\n"
                for row, experiment in zip(rows.tolist(), data.experiment[start:], strict=False)
            )
            file.write("".join(lines).encode())
