"""A data set as our CSV, such that `read_data` gives it back."""

import numpy as np

from replicafit.data import Dataset
from replicafit.data.columns import (
    COEFFICIENT,
    CONSTANT,
    COVARIANCE,
    EXPERIMENT,
    HIGH,
    LOW,
    MEASURES,
    POWER,
    TOTAL,
)
from replicafit.data.contents import check_size
from replicafit.readers.cells import protect, unprotect
from replicafit.readers.options import ReadOptions
from replicafit.readers.own_format import is_known, lay_out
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


def _input_columns(data: Dataset) -> dict[str, Floats]:
    columns = {}
    for name, values in data.inputs.items():
        if (bins := data.bins.get(name)) is None:
            columns[name] = values
        else:
            columns |= {name + LOW: bins.low, name + HIGH: bins.high}
            columns |= {name + TOTAL: bins.total.astype(float)} if bins.total.any() else {}
    return columns


def _text_columns(data: Dataset) -> dict[str, list[str]]:
    cells = {name: _cell(name) for name in data.experiments}
    columns = {EXPERIMENT: [cells[name] for name in data.experiment.tolist()]}
    if data.measurement.formulas:
        formulas = np.full(len(data), "", object)
        for text, points in data.measurement.formulas.items():
            formulas[points] = _cell(" ".join(text.split()))
        columns[MEASURES] = formulas.tolist()
    if not np.isnan(power := data.contents.power).all():
        columns[POWER] = ["" if np.isnan(p) else repr(p) for p in power.tolist()]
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
    for name, back in zip(
        [*_input_columns(data), data.name, "stat", *data.sources], read, strict=False
    ):
        if name != back:
            raise ArgumentError(f"read_data would read {back!r} for {name!r}: choose another name")


def write_csv(data: Dataset, path: PathLike) -> None:
    if data.measurement.kernels:
        raise ArgumentError(
            "a table cannot hold a kernel. The archive of a fit keeps its data, kernels included."
        )
    coefficients = dict(data.coefficients)
    if list(coefficients) == [data.name] and (coefficients[data.name] == 1).all():
        coefficients = {}
    columns = [
        *_input_columns(data).items(),
        (data.name, data.values),
        ("stat", data.uncorrelated),
        *zip(data.sources, data.shifts().T, strict=True),
        *_dense_columns(data).items(),
        *((COEFFICIENT + function, factors) for function, factors in coefficients.items()),
        *((CONSTANT + n, np.nan_to_num(c)) for n, c in data.measurement.constants.items()),
    ]
    texts = _text_columns(data)
    names = [*(name for name, _ in columns), *texts]
    header = ",".join(map(_cell, names))
    _check_header(header, names, data)
    ends = list(map(",".join, zip(*texts.values(), strict=True)))
    step = 1 + CELLS_AT_ONCE // len(columns)
    with atomic_write(path) as file:
        file.write(f"{header}\n".encode())
        for start in range(0, len(data), step):
            rows = np.stack([values[start : start + step] for _, values in columns], axis=1)
            lines = (
                f"{','.join(map(repr, row))},{end}\n"
                for row, end in zip(rows.tolist(), ends[start : start + step], strict=True)
            )
            file.write("".join(lines).encode())
