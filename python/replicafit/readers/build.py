"""From a file's measurements and the user's options to a data set."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from replicafit.data import Asymmetric, Dataset
from replicafit.data.assemble import declared_power
from replicafit.data.asymmetric import UNSIGNED, look_like_sizes, symmetrise
from replicafit.data.columns import USUAL_SPELLING, Role, edge_pairs
from replicafit.data.contents import Contents, DenseBlock, report_left_out
from replicafit.data.given import Error, Size
from replicafit.data.rounding import mended
from replicafit.measurement import Bins, Kernel
from replicafit.readers.covariance import covariance_of, describes, implied_bin
from replicafit.readers.matrices import Matrix
from replicafit.readers.measurements import ErrorColumn, Measurements, Variable
from replicafit.readers.options import InputChoice, ReadOptions
from replicafit.readers.positions import chosen_variable, open_bins, positions
from replicafit.support.errors import ArgumentError, DataError, SingularCovarianceError
from replicafit.support.naming import find, listing, split_bracket
from replicafit.support.typing import Array, Flags, Floats

LABELS_SHOWN = 30
_DEFAULTS = ReadOptions()
type Roles = dict[str, Role | None]


def roles_of(data: Measurements, options: ReadOptions, matrices: Sequence[Matrix] = ()) -> Roles:
    """A separate matrix may or may not include a file's errors, so then the user must say.

    What the file says to ignore comes back only by name, and not by a pattern.
    """
    labels = {error.label for error in data.errors}

    def default(error: ErrorColumn) -> Role | None:
        if any(matrix.describes is None for matrix in matrices):
            return None
        if error.role == "uncorrelated":
            return "matrix" if any(describes(m, error.label) for m in matrices) else error.role
        full = any(describes(m, "stat") and describes(m, "uncor") for m in matrices)
        return None if full else error.role

    return {
        error.label: options.errors.get(error.label, "ignore")
        if error.role == "ignore"
        else options.role(error.label, labels) or default(error)
        for error in data.errors
    }


def _ask(
    data: Measurements,
    source: str,
    inputs: object,
    roles: Roles,
    options: ReadOptions,
    matrix: bool,
) -> None:
    """Refuse once, with all that the user has yet to say and the call that says it."""
    call = {key: repr(said) for key, said in options if said != getattr(_DEFAULTS, key)}
    reasons = []
    if inputs is None:
        reasons.append(
            f"Which of {listing(data.variables)} are inputs? Keep those that the function "
            "depends on. A dictionary also renames them: inputs={'x': 'X'}."
        )
        names = [split_bracket(label)[0] for label in data.variables]
        edges = {e for stem, pair in edge_pairs(names).items() if stem in names for e in pair}
        call["inputs"] = repr([name for name in names if name not in edges])
    if unknown := [label for label, role in roles.items() if role is None]:
        reasons.append(
            f"How are the errors {listing(unknown, LABELS_SHOWN)} correlated? ROLE is "
            "'uncorrelated', 'correlated' (additive), 'normalisation' (correlated, and scales "
            "with the value)"
            + (", 'matrix' (the matrix describes it)" if matrix else "")
            + " or 'ignore'. In a label, * stands for any text."
        )
        entries = [f"{label!r}: {role!r}" for label, role in options.errors.items()]
        entries += [f"{label!r}: ROLE" for label in unknown[:LABELS_SHOWN]]
        entries += ["'*': ROLE"] * (len(unknown) > LABELS_SHOWN)
        call["errors"] = f"{{{', '.join(entries)}}}"
    if reasons:
        arguments = "".join(f", {key}={text}" for key, text in call.items()) + ", ..." * matrix
        raise ArgumentError(
            "\n".join([f"{data.where} does not say all that a fit needs.", *reasons, "Write:"])
            + f"\n    read_data({source!r}{arguments})"
        )


def _check_blocks_differ(data: Measurements, inputs: dict[str, Floats | Bins]) -> None:
    """Dependent variables at the same points are different quantities, or one counted twice."""
    if data.blocks is None or not inputs:
        return
    points = np.stack([v.centre if isinstance(v, Bins) else v for v in inputs.values()], axis=1)
    _, first, index = np.unique(points, axis=0, return_index=True, return_inverse=True)
    data.refuse(
        data.blocks != data.blocks[first[index.ravel()]],
        "another dependent variable has a value at the same point. Add the qualifier that tells "
        "them apart to inputs=, or choose one by its number, as in value=1.",
    )


def _source_name(data: Measurements, error: ErrorColumn, options: ReadOptions, default: str) -> str:
    """A label such as 'sys' means nothing outside its own experiment."""
    if error.source is not None:
        return error.source
    if options.experiment is not None:
        return f"{options.experiment}_{error.label}"
    # Files of different papers share names such as Table1.
    return f"{default}_{zlib.crc32(data.values.astype('<f8').tobytes()):08x}_{error.label}"


def _with_formulas(contents: Contents, formulas: Array) -> Contents:
    """Each point that has a formula measures it, and nothing else."""
    plain, old = formulas == "", contents.measurement
    measurement = replace(
        old,
        coefficients={f: c * plain for f, c in old.coefficients.items() if c[plain].any()},
        formulas={f: np.flatnonzero(formulas == f) for f in dict.fromkeys(formulas.tolist()) if f},
    )
    return replace(contents, measurement=measurement)


@contextmanager
def _naming(data: Measurements) -> Iterator[None]:
    try:
        yield
    except SingularCovarianceError as error:
        raise SingularCovarianceError(f"{data.place(error.point)}: {error}", error.point) from None
    except (DataError, ArgumentError) as error:
        raise type(error)(f"{data.where}: {error}") from None


def _choices(data: Measurements, options: ReadOptions) -> dict[str, InputChoice] | None:
    if (choices := options.chosen_inputs()) is not None or data.inputs is None:
        return choices
    return {data.titles[n] if data.blocks is not None else n: n for n in data.inputs}


def _unusable(
    data: Measurements, variables: dict[str, Variable], roles: Roles, options: ReadOptions
) -> Iterator[tuple[Flags, str]]:
    """The points to leave out, and why."""
    if options.missing == "drop":
        errors = [e for e in data.errors if roles[e.label] != "ignore"]
        columns = [data.values, *data.constants.values(), *(data.coefficients or {}).values()]
        columns += [side for e in errors for side in (e.plus, e.minus) if side is not None]
        named = [c for c in options.constants.values() if isinstance(c, str)]
        gaps = [np.isnan(column) for column in columns]
        for bins in (*variables.values(), *(chosen_variable(data, c) for c in named)):
            edges = [np.isnan(edge) for edge in (bins.low, bins.high) if edge is not None]
            gaps.append(np.isnan(bins.centre) & (np.any(edges, 0) if edges else True))
        yield np.any(gaps, 0), "a missing entry"
    yield open_bins(data, variables, options), "an open bin (which only bins='total' can use)"


def _sorted_errors(
    data: Measurements, roles: Roles, options: ReadOptions, experiment: str
) -> tuple[Floats, dict[Role | None, dict[str, Any]]]:
    """The values, and the errors by role and name. Of those in a matrix, only the widths."""
    errors: dict[Role | None, dict[str, Any]] = {role: {} for role in roles.values()}
    values = data.values
    for error in data.errors:
        role, key = roles[error.label], error.label
        size: Error = error.plus if error.minus is None else Asymmetric(error.plus, error.minus)
        if role in ("correlated", "normalisation"):
            key = _source_name(data, error, options, experiment)
        elif role in ("uncorrelated", "matrix") and error.minus is None:
            size = np.abs(error.plus)
        elif role == "matrix" and error.minus is not None:
            if look_like_sizes(error.plus, error.minus):
                raise DataError(f"{data.where}: the two sides of {error.label!r} {UNSIGNED}")
            move, size = symmetrise(error.plus, error.minus, options.asymmetric)
            values = values + move
        if errors[role].setdefault(key, size) is not size:
            raise DataError(f"{data.where}: the source {key!r} is repeated")
    return values, errors


def _described(
    data: Measurements, choices: dict[str, InputChoice], name: str
) -> tuple[dict[str, str], dict[str, str]]:
    """The units and the titles, under the names that the user chose."""
    own = {
        key: find(c if isinstance(c, str) else c[0], data.variables, data.where, "variable")
        for key, c in choices.items()
        if not isinstance(c, float)
    }
    units = {name: data.unit} | {key: data.units.get(label, "") for key, label in own.items()}
    titles = {name: data.title} | {key: data.titles.get(label, "") for key, label in own.items()}
    return units, {
        key: title for key, title in titles.items() if title and (title != key or "$" in key)
    }


def _measures(data: Measurements, options: ReadOptions) -> dict[str, Any]:
    """The user's formula or kernel, and constants. Arrays may have an entry for each row."""
    if options.measures is not None and (data.formulas is not None or data.coefficients):
        raise ArgumentError(f"{data.where} says what it measures already: leave out measures=")
    measures, constants = options.measures, dict[str, Any](data.constants)
    if isinstance(measures, Kernel) and len(measures) == len(data.rows):
        measures = measures.rows(np.flatnonzero(data.rows))
    for key, given in options.constants.items():
        if isinstance(given, str):
            constants[key] = chosen_variable(data, given).centre
        else:
            constants[key] = (
                np.array(given)[data.rows] if np.shape(given) == data.rows.shape else given
            )
    return {"measures": measures, "constants": constants, "coefficients": data.coefficients}


def build(
    data: Measurements,
    source: str,
    options: ReadOptions,
    experiment: str,
    matrices: Sequence[Matrix],
) -> Dataset:
    """`experiment` is the name to use if neither the options nor the file give one."""
    choices, roles = _choices(data, options), roles_of(data, options, matrices)

    def variables() -> dict[str, Variable]:
        return {name: chosen_variable(data, c) for name, c in (choices or {}).items()}

    chosen = variables()
    _ask(data, source, choices, roles, options, bool(matrices))
    kept = np.ones(len(data.values), bool)
    implied = implied_bin(data, matrices), "no entry in the matrix of a normalised spectrum"
    for unusable, reason in (*_unusable(data, chosen, roles, options), implied):
        report_left_out(~(unusable & kept), reason, data.place)
        kept &= ~unusable
    if not kept.all():
        data, matrices = data.select(kept), [matrix.select(kept) for matrix in matrices]
    inputs = positions(data, variables(), options)
    _check_blocks_differ(data, inputs)

    values, errors = _sorted_errors(data, roles, options, experiment)
    if "matrix" in errors and not matrices:
        raise ArgumentError(f"{data.where}: the role 'matrix' needs covariance= or correlation=")
    if matrices and data.dense is not None:
        raise ArgumentError(f"{data.where} holds a covariance matrix already")
    if not (set(errors) - {"ignore"} or matrices or data.dense):
        raise DataError(
            f"{data.where}: {data.name} has no errors"
            + (f" but {listing(roles)}, which are left out" if roles else "")
            + ". Name its error columns in errors=, or give covariance=."
        )
    dense = data.dense
    if matrices:
        matrix = covariance_of(data, matrices, errors.get("matrix", {}))
        dense = DenseBlock(np.arange(len(values)), matrix)
    name = USUAL_SPELLING.get(data.name.casefold()) if {*inputs} == {"x", "Q2"} else None
    formula = options.measures if isinstance(options.measures, str) else None
    name = options.name or formula or name or data.name
    units, titles = _described(data, choices or {}, name)
    own = [Size((e.plus,), e.percent) for e in data.errors if roles[e.label] == "uncorrelated"]
    with _naming(data):
        dataset = Dataset(
            inputs,
            values,
            errors.get("uncorrelated"),
            errors.get("correlated"),
            errors.get("normalisation"),
            experiment=options.experiment
            or (experiment if data.experiment is None else data.experiment),
            name=name,
            error_power=declared_power(own, data.values) if data.power is None else data.power,
            asymmetric=options.asymmetric,
            units=units | options.units,
            labels=titles,
            **_measures(data, options),
        )
        if dense is not None or data.formulas is not None:
            contents = replace(dataset.contents, dense=() if dense is None else (dense,))
            if data.formulas is not None:
                contents = _with_formulas(contents, data.formulas)
            contents.check()
            dataset = Dataset.from_contents(mended(contents))
    return dataset
