"""From a file's measurements and the user's options to a data set."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from replicafit.data import Asymmetric, Dataset
from replicafit.data.assemble import Error
from replicafit.data.asymmetric import UNSIGNED, look_like_sizes, symmetrise
from replicafit.data.contents import Contents, DenseBlock
from replicafit.measurement import Bins
from replicafit.readers.matrices import covariance_of
from replicafit.readers.measurements import USUAL_SPELLING, ErrorColumn, Measurements, Variable
from replicafit.readers.options import ReadOptions, Role, listing, without_units
from replicafit.readers.positions import chosen_variable, positions
from replicafit.support.errors import ArgumentError, DataError, SingularCovarianceError
from replicafit.support.typing import Array, Floats

LABELS_SHOWN = 30
_DEFAULTS = ReadOptions()


def roles_of(data: Measurements, options: ReadOptions, matrix: bool) -> dict[str, Role | None]:
    """A separate matrix may or may not include a file's errors, so then the user must say.

    What the file says to ignore comes back only by name, and not by a pattern.
    """
    return {
        error.label: options.errors.get(error.label, "ignore")
        if error.role == "ignore"
        else options.role(error.label) or (None if matrix else error.role)
        for error in data.errors
    }


def _ask(
    data: Measurements,
    inputs: dict[str, Variable] | None,
    roles: dict[str, Role | None],
    options: ReadOptions,
    matrix: bool,
) -> None:
    """Refuse once, with all that the user has yet to say and the call that says it."""
    reasons, call = (
        [],
        {key: repr(said) for key, said in options if said != getattr(_DEFAULTS, key)},
    )
    if inputs is None:
        reasons.append(
            f"Which of {listing(data.variables)} are inputs? Keep those that the function "
            "depends on. A dictionary also renames them: inputs={'x': 'X'}."
        )
        call["inputs"] = repr([without_units(label) for label in data.variables])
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
            + f"\n    read_data({data.where!r}{arguments})"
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


def _error_power(data: Measurements, roles: dict[str, Role | None]) -> Floats | float | None:
    """Errors that are declared as one steady percentage are proportional to the value."""
    if data.power is not None:
        return data.power
    own = [error for error in data.errors if roles[error.label] == "uncorrelated"]
    if not (own and all(error.percent for error in own) and (seen := data.values != 0).sum() > 1):
        return None
    shares = np.abs([error.plus[seen] / data.values[seen] for error in own])
    return 1.0 if np.allclose(shares, shares[:, :1], rtol=1e-9, atol=0) else None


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
    except DataError as error:
        raise DataError(f"{data.where}: {error}") from None


def build(
    data: Measurements,
    options: ReadOptions,
    experiment: str,
    covariance: Any = None,
    correlation: Any = None,
) -> Dataset:
    """`experiment` is the name to use if neither the options nor the file give one."""
    has_matrix = covariance is not None or correlation is not None
    choices = options.chosen_inputs()
    if choices is None and data.inputs is not None:
        choices = {
            without_units(label) if data.blocks is not None else label: label
            for label in data.inputs
        }
    variables = (
        None if choices is None else {n: chosen_variable(data, c) for n, c in choices.items()}
    )
    roles = roles_of(data, options, has_matrix)
    _ask(data, variables, roles, options, has_matrix)
    inputs = positions(data, variables or {}, options)
    _check_blocks_differ(data, inputs)

    errors: dict[Role | None, dict[str, Error]] = {role: {} for role in roles.values()}
    values, widths = data.values.copy(), np.zeros_like(data.values)
    for error in data.errors:
        role, key = roles[error.label], error.label
        size: Error = error.plus if error.minus is None else Asymmetric(error.plus, error.minus)
        if role in ("correlated", "normalisation"):
            key = _source_name(data, error, options, experiment)
        elif role == "uncorrelated" and error.minus is None:
            size = np.abs(error.plus)
        elif role == "matrix":
            minus = -error.plus if error.minus is None else error.minus
            if look_like_sizes(error.plus, minus):
                raise DataError(f"{data.where}: the two sides of {error.label!r} {UNSIGNED}")
            move, width = symmetrise(error.plus, minus, options.asymmetric)
            values, widths = values + move, np.hypot(widths, width)
        if errors[role].setdefault(key, size) is not size:
            raise DataError(f"{data.where}: the source {key!r} is repeated")
    if "matrix" in errors and not has_matrix:
        raise ArgumentError(f"{data.where}: the role 'matrix' needs covariance= or correlation=")
    if has_matrix and data.dense is not None:
        raise ArgumentError(f"{data.where} holds a covariance matrix already")
    if not (set(errors) - {"ignore"} or has_matrix or data.dense):
        raise DataError(
            f"{data.where}: {data.name} has no errors"
            + (f" but {listing(roles)}, which are left out" if roles else "")
            + ". Name its error columns in errors=, or give covariance=."
        )
    dense = data.dense
    if has_matrix:
        matrix = covariance_of(
            data, covariance, correlation, widths if "matrix" in errors else None
        )
        dense = DenseBlock(np.arange(len(values)), matrix)
    name = (
        USUAL_SPELLING.get(data.name.casefold(), data.name)
        if {*inputs} == {"x", "Q2"}
        else data.name
    )
    if options.measures is not None and (data.formulas is not None or data.coefficients):
        raise ArgumentError(f"{data.where} says what it measures already: leave out measures=")
    constants = data.constants | {
        key: chosen_variable(data, given).centre if isinstance(given, str) else given
        for key, given in options.constants.items()
    }
    with _naming(data):
        dataset = Dataset(
            inputs,
            values,
            errors.get("uncorrelated"),
            errors.get("correlated"),
            errors.get("normalisation"),
            experiment=options.experiment
            or (experiment if data.experiment is None else data.experiment),
            name=options.name or (options.measures if isinstance(options.measures, str) else name),
            measures=options.measures,
            constants=constants,
            error_power=_error_power(data, roles),
            coefficients=data.coefficients,
            asymmetric=options.asymmetric,
        )
        if dense is not None or data.formulas is not None:
            contents = replace(dataset.contents, dense=() if dense is None else (dense,))
            if data.formulas is not None:
                contents = _with_formulas(contents, data.formulas)
            contents.check()
            dataset = Dataset.from_contents(contents)
        if dense is not None:
            # It factorises the matrix, and so refuses one with no inverse.
            dataset.error_model.sampler(additive=True)
    return dataset
