"""Our own tables: the inputs, then the value, then errors whose names give their roles."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from replicafit.data.asymmetric import UNSIGNED, look_like_sizes
from replicafit.data.columns import (
    COEFFICIENT,
    CONSTANT,
    COVARIANCE,
    EXPERIMENT,
    MEASURES,
    POWER,
    TOTAL,
    edge_pairs,
)
from replicafit.data.contents import DenseBlock, check_size
from replicafit.readers.cells import Numbers, unprotect
from replicafit.readers.measurements import (
    USUAL_SPELLING,
    ErrorColumn,
    Measurements,
    Variable,
    absolute,
    with_bins,
)
from replicafit.readers.options import ReadOptions, Role, find, listing, matches
from replicafit.readers.table import Columns, Table
from replicafit.support.errors import ArgumentError, DataError, FormatError, ReplicafitWarning
from replicafit.support.typing import Array, Floats

_ROLES: dict[str, Role] = {
    "stat": "uncorrelated",
    "uncorr": "uncorrelated",
    "sys": "correlated",
    "norm": "normalisation",
}
_PERCENT = re.compile(r"[ _]?(%|\(%\)|\[%\])$")
_SIDE = re.compile(r"(.+)_(plus|minus)", re.IGNORECASE)
_ERROR = re.compile(r"(stat|uncorr)|(uncorr|sys|norm)_(.+)", re.IGNORECASE)
# Names that the position of a column must not turn into an input or the value.
_LIKE_AN_ERROR = re.compile(
    r"(?<![a-z])(err(or)?s?|[xy]err|std(dev|err)?|sd|stat(istical)?|syst?(ematics?)?"
    r"|unc(ert(aint(y|ies))?)?|(un)?corr?(elated)?|norm(ali[sz]ation)?|lumi)(?![a-z])"
    r"|^tot(al)?$|[%±]|\+/?-",
    re.IGNORECASE,
)
_MEASURED = ("f2", "fl", "xf3", "g1", "value", "values", "measurement")
_ERROR_PREFIXES = ("d", "e", "s", "δ", "delta", "sig", "sigma")
_LIKE_A_LABEL = re.compile(
    r"|id|idx|index|row|bin|point|no\.?|nr\.?|#|flag|run|notes?|comments?|unnamed: \d+",
    re.IGNORECASE,
)


class ErrorName(NamedTuple):
    label: str
    side: str
    percent: bool
    role: Role | None
    source: str | None


def error_name(name: str) -> ErrorName:
    label, side = _PERCENT.sub("", name), ""
    percent = label != name
    if pair := _SIDE.fullmatch(label):
        label, side = pair[1], pair[2].lower()
    if not (known := _ERROR.fullmatch(label)):
        return ErrorName(label, side, percent, None, None)
    prefix = (known[1] or known[2]).lower()
    role, label = _ROLES[prefix], prefix + label[len(prefix) :]
    return ErrorName(label, side, percent, role, None if role == "uncorrelated" else known[3])


def is_known(name: str, options: ReadOptions) -> bool:
    error, named = error_name(name), [*options.input_columns(), str(options.value or "")]
    return bool(error.role or error.label in options.errors or (name and name in named))


@dataclass
class Layout:
    """What each column of a header is, by position."""

    inputs: dict[str, int] = field(default_factory=dict)
    value: int = 0
    name: str = ""
    errors: dict[int, ErrorName] = field(default_factory=dict)
    texts: dict[str, int] = field(default_factory=dict)
    constants: dict[str, int] = field(default_factory=dict)
    named: dict[str, int] = field(default_factory=dict)
    """The columns that constants= names."""
    coefficients: dict[str, int] = field(default_factory=dict)
    covariance: dict[int, int] = field(default_factory=dict)
    """The column that holds the covariance with each row."""


def _refuse_repeats(names: list[str], where: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise FormatError(f"{where}: the column {name!r} is repeated")


def _sort_columns(names: list[str], where: str, options: ReadOptions) -> tuple[Layout, list[int]]:
    """Place the columns whose names say what they are, and return the others."""
    layout, others, keys = Layout(), [], []
    named = {name.casefold() for name in (*options.input_columns(), str(options.value or "\0"))}
    for column, name in enumerate(names):
        error, folded = error_name(name), name.casefold()
        if any(matches(pattern, name) for pattern in options.ignore):
            continue
        if folded in named:
            others.append(column)
        elif folded in map(str.casefold, options.constant_columns()):
            layout.named[name] = column
        elif folded in (EXPERIMENT, MEASURES, POWER):
            layout.texts[folded] = column
            name = folded
        elif folded.startswith(CONSTANT):
            layout.constants[name[len(CONSTANT) :]] = column
        elif folded.startswith(COEFFICIENT):
            layout.coefficients[name[len(COEFFICIENT) :]] = column
            name = COEFFICIENT + name[len(COEFFICIENT) :]
        elif re.fullmatch(COVARIANCE + "[1-9][0-9]{0,8}", folded):
            layout.covariance[int(name[len(COVARIANCE) :]) - 1] = column
            name = folded
        elif error.role or any(p != "*" and matches(p, error.label) for p in options.errors):
            layout.errors[column] = error
            name = f"{error.label}_{error.side}" if error.side else error.label
        else:
            others.append(column)
        keys.append(name or f"column {column + 1}")
    _refuse_repeats(keys, where)
    return layout, others


def _not_understood(where: str, names: list[str]) -> FormatError:
    roles = ", ".join(f"{error_name(name).label!r}: ROLE" for name in names[:20])
    return FormatError(
        f"{where}: cannot tell what these columns are: {listing(names)}. A table has its inputs, "
        "then the value, then errors named stat, uncorr_*, sys_* or norm_*. Rename them, or say:\n"
        f"    read_data({where!r}, errors={{{roles}}})\n"
        "where ROLE is 'uncorrelated', 'correlated' or 'normalisation'. A column that is no error "
        f"goes into inputs=[...], value= or ignore={names[:20]}."
    )


def _spell(names: list[str], header: list[str]) -> list[str]:
    """Undo a change of letter case, as far as that is safe."""
    folded = [name.casefold() for name in names]
    if len(set(folded)) < len(names):
        return names
    if "".join(header).isupper() and any(error_name(name).role for name in header):
        return [USUAL_SPELLING.get(name, name) for name in folded]
    if {"x", "q2"} <= set(folded):
        return [USUAL_SPELLING.get(name.casefold(), name) for name in names]
    return names


def lay_out(names: list[str], where: str, options: ReadOptions) -> Layout:
    layout, others = _sort_columns(names, where, options)
    by_name = {names[column]: column for column in others}
    parts = {name: [name] for name in by_name}
    for stem, edges in edge_pairs(by_name).items():
        parts[stem] = [name for name in (stem, *edges, stem + TOTAL) if name in by_name]
    wanted = (parts[find(name, parts, where, "column")] for name in options.input_columns())
    chosen = list(dict.fromkeys(by_name[name] for part in wanted for name in part))
    free = [column for column in others if column not in chosen]
    if options.value is not None:
        candidates = [by_name[find(str(options.value), by_name, where, "column")]]
    else:
        first_error = min([*layout.errors, *layout.covariance.values(), len(names)])
        candidates = [column for column in free if column < first_error]
    folded = {names[column].casefold() for column in others}

    def doubtful(column: int) -> bool:
        name = names[column].casefold()
        prefixes = (prefix for prefix in _ERROR_PREFIXES if name.startswith(prefix))
        error_of_another = any(name[len(prefix) :].lstrip("_ ") in folded for prefix in prefixes)
        return bool(_LIKE_AN_ERROR.search(name)) or error_of_another

    if options.value is None:
        candidates = [column for column in candidates if not doubtful(column)]
        candidates = [c for c in candidates if names[c].casefold() in _MEASURED][:1] or candidates
    if not candidates:
        raise _not_understood(where, [names[column] for column in free] or names)
    layout.value = candidates[-1]
    before = [column for column in free if column < layout.value]
    unknown = [column for column in free if column > layout.value]
    if options.inputs is None:
        unknown += [c for c in before if doubtful(c) or _LIKE_A_LABEL.fullmatch(names[c])]
        chosen = before
    if unknown:
        raise _not_understood(where, [names[column] for column in sorted(unknown)])
    if options.inputs is None and not chosen:
        raise FormatError(f"{where}: no input stands before the value, {names[layout.value]!r}")
    *inputs, layout.name = _spell([names[column] for column in (*chosen, layout.value)], names)
    layout.inputs = dict(zip(inputs, chosen, strict=True))
    return layout


def _errors(
    table: Table, layout: Layout, columns: Columns, options: ReadOptions
) -> list[ErrorColumn]:
    values = columns.numbers[layout.value]
    sides: dict[str, dict[str, Floats]] = {}
    in_percent = {}
    for column, name in layout.errors.items():
        sizes, percent = columns.numbers[column], name.percent or columns.percent.get(column, False)
        unsigned = (options.role(name.label) or name.role) == "uncorrelated" and not name.side
        if unsigned and (sizes < 0).any():
            place = table.cell(int(np.argmax(sizes < 0)), column)
            raise DataError(f"{place}: an uncorrelated error is negative")
        in_percent[name.label] = bool(np.all(percent))
        sides.setdefault(name.label, {})[name.side] = absolute(sizes, percent, values)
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
    full = np.stack([columns.numbers[layout.covariance[point]] for point in points], axis=1)
    if points[-1] >= len(full):
        raise FormatError(f"{table.where}: there is no row for {COVARIANCE}{points[-1] + 1}")
    if len(stray := np.setdiff1d(np.flatnonzero(full.any(1)), points)):
        raise FormatError(f"{table.place(stray[0])}: {COVARIANCE}{stray[0] + 1} is missing")
    return DenseBlock(points, full[points])


def _texts(cells: list[str]) -> Array:
    spelled = {cell: unprotect(cell) for cell in set(cells)}
    return np.array([spelled[cell] for cell in cells])


def read_table(table: Table, options: ReadOptions) -> Measurements:
    if isinstance(options.value, int):
        raise ArgumentError(f"{table.where}: value= takes the name of a column")
    layout = lay_out(table.names, table.where, options)
    check_size(1, sum(e.source is not None for e in layout.errors.values()), len(layout.covariance))
    if options.inputs is None and layout.name == "F2" and {"x", "Q2"} < set(layout.inputs):
        warnings.warn(
            f"{table.where}: the inputs of F2 are taken to be {listing(layout.inputs)}. "
            "Choose with inputs=['x', 'Q2'], or name them all.",
            ReplicafitWarning,
            stacklevel=2,
        )
    groups = (layout.inputs, layout.coefficients, layout.constants, layout.named, layout.covariance)
    numbers = [layout.value, *(column for group in groups for column in group.values())]
    columns = table.read(numbers, layout.errors, layout.texts.values())
    texts = {name: _texts(columns.texts[column]) for name, column in layout.texts.items()}
    if EXPERIMENT in texts and (empty := texts[EXPERIMENT] == "").any():
        place = table.cell(int(np.argmax(empty)), layout.texts[EXPERIMENT])
        raise FormatError(f"{place}: the cell is empty")
    power = None
    if POWER in texts:
        cells = [cell or "0" for cell in texts[POWER].tolist()]
        power, _ = Numbers().convert(cells, lambda row: table.cell(row, layout.texts[POWER]))
        power[texts[POWER] == ""] = np.nan
    variables, inputs = with_bins({name: columns.numbers[c] for name, c in layout.inputs.items()})
    return Measurements(
        where=table.where,
        place=table.place,
        name=layout.name,
        values=columns.numbers[layout.value],
        variables=variables | {n: Variable(columns.numbers[c]) for n, c in layout.named.items()},
        inputs=inputs,
        errors=_errors(table, layout, columns, options),
        experiment=texts.get(EXPERIMENT),
        formulas=texts.get(MEASURES),
        constants={name: columns.numbers[c] for name, c in layout.constants.items()},
        power=power,
        coefficients={f: columns.numbers[c] for f, c in layout.coefficients.items()} or None,
        dense=_dense_block(table, layout, columns) if layout.covariance else None,
    )
