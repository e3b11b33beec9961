"""From a table with named columns to measurements."""

import re
import warnings
from collections.abc import Iterable

import numpy as np

from replicafit.data.asymmetric import UNSIGNED, look_like_sizes
from replicafit.data.columns import (
    COVARIANCE,
    EXPERIMENT,
    MEASURES,
    POWER,
    edge_pairs,
    unprotect,
)
from replicafit.data.contents import MISSING_HINT, DenseBlock, check_size
from replicafit.data.layout import Layout, Said, lay_out
from replicafit.readers.cells import Numbers
from replicafit.readers.measurements import ErrorColumn, Measurements, Variable, absolute, with_bins
from replicafit.readers.options import ReadOptions
from replicafit.readers.table import Columns, Table, TextTable
from replicafit.support import units
from replicafit.support.errors import DataError, FormatError, ReplicafitWarning
from replicafit.support.naming import listing, split_unit
from replicafit.support.typing import Array, Floats

_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d([ T]\d\d:.*)?\s*")
_RELATIVE = re.compile(r"(?<![a-z])(rel(ative)?|frac(tion(al)?)?)(?![a-z])", re.IGNORECASE)
_ANY_DATE = re.compile(r"\s*\d{1,4}([-/.])\d\d?\1\d\d|\s*\d\d?[- ][A-Z][a-z]{2}")


def _errors(table: Table, layout: Layout, columns: Columns, said: Said) -> list[ErrorColumn]:
    values = columns.numbers[layout.value]
    sides: dict[str, dict[str, Floats]] = {}
    in_percent = {}
    for column, name in layout.errors.items():
        sizes, percent = columns.numbers[column], columns.percent.get(column, False)
        # Beside values that are percentages themselves, an error in % is in their unit.
        if name.percent and _unit(table, layout.value) != "%":
            percent = True
        elif name.percent:
            raise FormatError(
                f"{table.where}: the values are in %, so {table.names[column]!r} may be absolute "
                "or relative. Take the % out of its name, and end each cell in % if it is relative."
            )
        if not name.side and said.role(name) == "uncorrelated" and (sizes < 0).any():
            place = table.cell(int(np.argmax(sizes < 0)), column)
            raise DataError(f"{place}: an uncorrelated error is negative")
        if name.role is None and not np.any(percent) and _RELATIVE.search(name.label):
            warnings.warn(
                f"{table.where}: {name.label!r} is taken for an absolute error. If it is relative, "
                "give it in per cent, and end its name in %.",
                ReplicafitWarning,
                stacklevel=2,
            )
        in_percent[name.label] = bool(np.all(percent))
        shifts, side = absolute(sizes, percent, values), name.side
        if side in ("up", "down"):
            shifts, side = (np.abs(shifts), "plus") if side == "up" else (-np.abs(shifts), "minus")
        if sides.setdefault(name.label, {}).setdefault(side, shifts) is not shifts:
            raise FormatError(f"{table.where}: the column {table.names[column]!r} is repeated")
    errors = []
    for label, name in {name.label: name for name in layout.errors.values()}.items():
        given = sides[label]
        if set(given) not in ({""}, {"plus", "minus"}):
            raise FormatError(
                f"{table.where}: {label!r} must be one column, or the pair "
                f"{label}_plus and {label}_minus"
            )
        plus, minus = given.get("", given.get("plus", values)), given.get("minus")
        if minus is not None and look_like_sizes(plus, minus):
            raise DataError(f"{table.where}: {label}_plus and {label}_minus {UNSIGNED}")
        errors.append(ErrorColumn(label, plus, minus, name.role, name.source, in_percent[label]))
    return errors


def _dense_block(table: Table, layout: Layout, columns: Columns) -> DenseBlock:
    points = np.array(sorted(layout.covariance))
    full = np.stack(
        [columns.numbers[layout.covariance[point]] for point in points.tolist()], axis=1
    )
    if points[-1] >= len(full):
        raise FormatError(f"{table.where}: there is no row for {COVARIANCE}{points[-1] + 1}")
    if len(stray := np.setdiff1d(np.flatnonzero(full.any(1)), points)):
        raise FormatError(f"{table.place(int(stray[0]))}: {COVARIANCE}{stray[0] + 1} is missing")
    return DenseBlock(points, full[points])


def _texts(cells: list[str]) -> Array:
    codes: dict[str, int] = {cell: code for code, cell in enumerate(set(cells))}
    return np.array([*map(unprotect, codes)])[[*map(codes.__getitem__, cells)]]


def _unit(table: Table, column: int) -> str:
    return split_unit(table.names[column])[1]


def _one_unit(table: Table, columns: Iterable[int]) -> str:
    """Of columns that must share it. A table's units are only text, and are not converted."""
    stated = [column for column in columns if _unit(table, column)]
    for column in stated:
        if not units.same(_unit(table, column), _unit(table, stated[0])):
            raise DataError(
                f"{table.where}: {table.names[stated[0]]!r} and {table.names[column]!r} are in "
                "different units. Give them in one."
            )
    return _unit(table, stated[0]) if stated else ""


def date_columns(table: Table, columns: Iterable[int]) -> list[int]:
    return [column for column in columns if any(map(_ANY_DATE.match, table.head(column)))]


def dates(table: Table, column: int, cells: list[str], gaps: bool = False) -> Floats:
    import pandas as pd

    texts = pd.Series(cells).str.strip()
    times = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    bad = (times.isna() | ~texts.str.match(_DATE)) & ~((texts == "") & gaps)
    if bad.any():
        raise FormatError(
            f"{table.cell(row := int(np.argmax(bad)), column)}: {cells[row]!r} is not a date like "
            f"2024-01-31. {MISSING_HINT * (not texts[row])}"
        )
    return units.days(times.to_numpy("datetime64[us]"))[0]


def _name_columns(table: TextTable, said: Said) -> None:
    """With no header, three columns are x, y and its error; or two, beside a matrix."""
    if said.inputs is None and said.value is None and not said.ignore:
        if len(table.names) != 3 and not (said.matrix and len(table.names) == 2):
            raise FormatError(
                f"{table.place(0)}: a header must name the columns first, unless they are x, y "
                "and an error. Or name them by their numbers, as in inputs={'x': '1'}, value='2', "
                "errors={'3': 'uncorrelated'}."
            )
        table.names = ["x", "y", "3" if "3" in said.errors else "error"][: len(table.names)]


def _warn_of_guesses(where: str, layout: Layout, said: Said) -> None:
    inputs = listing(layout.inputs)
    if said.inputs is None and layout.name == "F2" and {"x", "Q2"} < set(layout.inputs):
        problem = f"the inputs of F2 are taken to be {inputs}. Choose with inputs=['x', 'Q2'],"
        problem += " or name them all."
    elif layout.guessed and EXPERIMENT not in layout.texts:
        problem = f"the value is taken to be {layout.name!r}, as a function of {inputs}. Confirm"
        problem += f" it with value={layout.name!r}, or name another and its inputs."
    else:
        return
    warnings.warn(f"{where}: {problem}", ReplicafitWarning, stacklevel=2)


def read_table(table: Table, options: ReadOptions, matrix: bool) -> Measurements:
    said, gaps = options.said(matrix), options.missing == "drop"
    if isinstance(table, TextTable) and table.numbered:
        _name_columns(table, said)
    layout = lay_out(table.names, table.where, said, table.head)
    check_size(1, sum(e.source is not None for e in layout.errors.values()), len(layout.covariance))
    _warn_of_guesses(table.where, layout, said)
    pairs = edge_pairs(layout.inputs)
    dated = date_columns(table, layout.inputs.values())
    groups = (layout.inputs, layout.coefficients, layout.constants, layout.named, layout.covariance)
    numbers = {layout.value, *(column for group in groups for column in group.values())}
    columns = table.read(
        numbers - set(dated),
        layout.errors,
        [*layout.texts.values(), *dated],
        layout.inputs.values(),
        gaps,
    )
    columns.numbers |= {c: dates(table, c, columns.texts[c], gaps) for c in dated}
    texts = {name: _texts(columns.texts[column]) for name, column in layout.texts.items()}
    if EXPERIMENT in texts and (empty := texts[EXPERIMENT] == "").any():
        place = table.cell(int(np.argmax(empty)), layout.texts[EXPERIMENT])
        raise FormatError(f"{place}: the cell is empty")
    power = None
    if POWER in texts:
        column = layout.texts[POWER]
        power, _ = Numbers().convert(columns.texts[column], lambda r: table.cell(r, column), True)
    variables, inputs = with_bins({name: columns.numbers[c] for name, c in layout.inputs.items()})
    stated = {n: units.DATE if c in dated else _unit(table, c) for n, c in layout.inputs.items()}
    for stem, edges in pairs.items():
        parts = [layout.inputs[name] for name in (stem, *edges) if name in layout.inputs]
        stated[stem] = _one_unit(table, parts) or stated[edges[0]]
    sized = [
        column
        for column, error in layout.errors.items()
        if not error.percent and not error.label.endswith(")") and said.role(error) != "ignore"
    ]
    return Measurements(
        where=table.where,
        place=table.place,
        name="y" if getattr(table, "numbered", False) else layout.name,
        values=columns.numbers[layout.value],
        variables={n: Variable(columns.numbers[c]) for n, c in layout.named.items()} | variables,
        inputs=inputs,
        errors=_errors(table, layout, columns, said),
        experiment=texts.get(EXPERIMENT),
        formulas=texts.get(MEASURES),
        constants={name: columns.numbers[c] for name, c in layout.constants.items()},
        power=power,
        coefficients={f: columns.numbers[c] for f, c in layout.coefficients.items()} or None,
        dense=_dense_block(table, layout, columns) if layout.covariance else None,
        units=stated,
        unit=_one_unit(table, [layout.value, *sized]),
        index=table.labels,
    )
