"""A data set as our CSV, such that `read_data` gives it back."""

import numpy as np

from replicafit._core import is_number
from replicafit.data import columns
from replicafit.data.contents import Contents, check_size
from replicafit.data.layout import Said, lay_out
from replicafit.measurement.bins import HIGH, LOW, TOTAL
from replicafit.support.errors import ArgumentError, ReplicafitError
from replicafit.support.files import atomic_write
from replicafit.support.typing import Floats, PathLike

CELLS_AT_ONCE = 500_000


def _cell(text: str) -> str:
    cell = columns.protect(text)
    if not text or columns.unprotect(cell) != text or any(mark in text for mark in "\n\r\0"):
        raise ArgumentError(
            f"a CSV cell cannot hold the name {text!r}: it is empty, ends in a space or has a "
            "line break"
        )
    return cell if cell.replace("_", "").isalnum() else columns.quoted(cell)


def _dense_columns(data: Contents) -> dict[str, Floats]:
    """Column `cov_7` holds each point's covariance with the point in row 7."""
    count = len(data.values)
    check_size(count, 0, sum(len(block.points) for block in data.dense))
    found: dict[str, Floats] = {}
    for points, matrix in data.dense:
        for point, column in zip(points, matrix.T, strict=True):
            found.setdefault(f"{columns.COVARIANCE}{point + 1}", np.zeros(count))[points] += column
    return found


def _quantities(data: Contents) -> list[tuple[str, str | None, Floats]]:
    """The name, the unit and the numbers of each column of the inputs, and of the value."""
    found = []
    for name, values in data.measurement.inputs.items():
        unit = data.units.get(name)
        if (bins := data.measurement.bins.get(name)) is None:
            found.append((name, unit, values))
        else:
            found += [(name + LOW, unit, bins.low), (name + HIGH, unit, bins.high)]
            found += [(name + TOTAL, None, bins.total.astype(float))] * int(bins.total.any())
    return [*found, (data.name, data.units.get(data.name), data.values)]


def _text_columns(data: Contents) -> dict[str, list[str]]:
    experiments = data.experiment.tolist()
    cells = {name: _cell(name) for name in set(experiments)}
    found = {columns.EXPERIMENT: [cells[name] for name in experiments]}
    if data.measurement.formulas:
        formulas = np.full(len(experiments), "", object)
        for text, points in data.measurement.formulas.items():
            formulas[points] = _cell(" ".join(text.split()))
        found[columns.MEASURES] = formulas.tolist()
    if not np.isnan(data.power).all():
        found[columns.POWER] = ["" if np.isnan(p) else repr(p) for p in data.power.tolist()]
    return found


def _check_header(header: list[str], meant: list[str]) -> None:
    """Refuse names that the reader would take for something else."""
    try:
        layout = lay_out(header, "the header", Said())
    except ReplicafitError as error:
        raise ArgumentError(f"read_data could not read these names back: {error}") from None
    read = [*layout.inputs, layout.name, *(error.label for error in layout.errors.values())]
    for name, back in zip(meant, read, strict=False):
        if name != back or is_number(name):
            raise ArgumentError(f"read_data would misread {name!r}: choose another name")


def write_csv(data: Contents, shifts: Floats, path: PathLike) -> None:
    measurement = data.measurement
    if measurement.kernels:
        raise ArgumentError(
            "a table cannot hold a kernel. The archive of a fit keeps its data, kernels included."
        )
    if data.counted.any() or data.input_errors:
        raise ArgumentError(
            "a table cannot say that values are counts, or that inputs have errors. The archive of "
            "a fit keeps its data with both."
        )
    coefficients = measurement.coefficients
    if list(coefficients) == [data.name] and (coefficients[data.name] == 1).all():
        coefficients = {}
    quantities, texts = _quantities(data), _text_columns(data)
    numbers = [
        *((f"{name} [{unit}]" if unit else name, values) for name, unit, values in quantities),
        ("stat", data.uncorrelated),
        *zip(data.sources, shifts.T, strict=True),
        *_dense_columns(data).items(),
        *((columns.COEFFICIENT + function, factors) for function, factors in coefficients.items()),
        *((columns.CONSTANT + n, np.nan_to_num(c)) for n, c in measurement.constants.items()),
    ]
    names = [*(name for name, _ in numbers), *texts]
    header = ",".join(map(_cell, names))
    _check_header(names, [*(name for name, _, _ in quantities), "stat", *data.sources])
    ends = list(map(",".join, zip(*texts.values(), strict=True)))
    step = 1 + CELLS_AT_ONCE // len(numbers)
    with atomic_write(path) as file:
        file.write(f"{header}\n".encode())
        for start in range(0, len(ends), step):
            rows = np.stack([values[start : start + step] for _, values in numbers], axis=1)
            lines = (
                f"{','.join(map(repr, row))},{end}\n"
                for row, end in zip(rows.tolist(), ends[start : start + step], strict=True)
            )
            file.write("".join(lines).encode())
