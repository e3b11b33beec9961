"""What a user hands to a data set, as plain arrays of one length, one order and known units."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from replicafit.data.asymmetric import Asymmetric
from replicafit.data.contents import (
    BACKGROUND,
    EXPOSURE,
    INPUT_ERROR,
    Missing,
    check_names,
    check_size,
    report_left_out,
)
from replicafit.data.counts import rates
from replicafit.data.uncertain import moments, uncertain_numbers
from replicafit.measurement import Bins
from replicafit.measurement.bins import unpack_input
from replicafit.measurement.kernels import AnyKernel
from replicafit.measurement.measurement import Measures
from replicafit.support import units
from replicafit.support.arrays import (
    Given,
    by_name,
    common_labels,
    labels_of,
    order,
    square,
    unpack,
)
from replicafit.support.errors import ArgumentError, DataError
from replicafit.support.typing import Array, Flags, Floats


@dataclass(frozen=True)
class Relative:
    """An error as a fraction of each value: `Relative(0.02)` is `"2%"`."""

    fraction: ArrayLike


type Error = ArrayLike | Relative | Asymmetric


class Size(NamedTuple):
    """One error in absolute terms: its shifts, or those up and those down."""

    sides: tuple[Floats, ...]
    relative: bool


class Arrays(NamedTuple):
    name: str
    inputs: dict[str, Floats | Bins]
    values: Floats
    errors: dict[str, dict[str, Size]]
    """By role, and then by name."""
    covariance: Floats | None
    experiment: Array
    measures: Measures
    constants: dict[str, Floats]
    power: Floats | None
    units: dict[str, str]
    details: dict[str, Floats]


class _Side(NamedTuple):
    given: Given
    relative: Flags | bool


def _side(error: Any, label: str, unit: str | None) -> _Side:
    if isinstance(error, Relative):
        given = unpack(error.fraction, label)
        return _Side(Given(given.to(None, label), None, given.labels), True)
    first = error[0] if isinstance(error, list | tuple) and error else None
    if units.unit_of(error) is None and units.unit_of(first) is None:
        try:
            cells = np.asarray(error)
        except ValueError:
            cells = np.empty(0)
        if cells.dtype.kind in "UO":
            texts = np.strings.strip(cells.astype(str))
            if (percent := np.strings.endswith(texts, "%")).any():
                sizes = unpack(np.strings.rstrip(texts, "%"), label).values
                return _Side(
                    Given(sizes / np.where(percent, 100, 1), None, labels_of(error)), percent
                )
    sizes, own, labels = given = unpack(error, label)
    if own is None:
        return _Side(given, False)
    if units.name_of(own) == "%" != unit:
        return _Side(Given(sizes / 100, None, labels), True)
    return _Side(Given(sizes * units.scale(own, unit, label), None, labels), False)


def _sides(error: Any, label: str, unit: str | None) -> list[_Side]:
    if isinstance(error, Asymmetric):
        return [_side(side, label, unit) for side in error]
    (sizes, _, labels), relative = whole = _side(error, label, unit)
    if sizes.ndim != 2 or len(sizes) != 2 or labels is not None:
        return [whole]
    if (sizes < 0).any():
        raise DataError(
            f"{label} has two rows, which are the sizes down and up, but one is negative. "
            "Give signed shifts as Asymmetric(plus, minus)."
        )
    flags = np.broadcast_to(relative, sizes.shape)
    rows = [error[1], error[0]] if isinstance(error, list | tuple) else [None, None]
    return [
        _Side(Given(sizes[1], None, labels_of(rows[0])), flags[1]),
        _Side(Given(-sizes[0], None, labels_of(rows[1])), flags[0]),
    ]


def error_label(role: str, key: str) -> str:
    prefix = {"correlated": "error sys_", "normalisation": "error norm_"}
    return f"the {prefix.get(role, 'uncorrelated error ')}{key}".strip()


def _errors(given: Mapping[str, Any], unit: str | None) -> dict[str, dict[str, list[_Side]]]:
    found = {}
    for role, errors in given.items():
        several = isinstance(errors, Mapping) or hasattr(errors, "columns")
        if errors is None or (role == "uncorrelated" and not several):
            errors = {} if errors is None else {"": errors}
        named = by_name(errors, role).items()
        found[role] = {key: _sides(error, error_label(role, key), unit) for key, error in named}
    return found


def texts(given: Any, label: str) -> dict[str, str]:
    named = {} if given is None else given
    if not isinstance(named, Mapping):
        raise ArgumentError(f"{label} must be a dictionary, by the name of an input or the value")
    return {str(name): units.name_of(text) for name, text in named.items()}


def _units(chosen: dict[str, str], parts: Mapping[str, Given]) -> dict[str, str]:
    if unknown := set(chosen) - set(parts):
        raise ArgumentError(f"units= names {unknown.pop()!r}, which is none of {[*parts]}")
    own = {name: units.name_of(part.unit) for name, part in parts.items() if part.unit is not None}
    return {name: unit for name, unit in (own | chosen).items() if unit}


def _values(values: Any) -> tuple[Given, Floats | None]:
    """With their covariance, if they carry one."""
    if values is None:
        raise DataError("a data set needs inputs and values. For a histogram, use read_data.")
    if (uncertain := uncertain_numbers(values)) is None:
        given, matrix = unpack(values, "the values"), None
    else:
        means, matrix = moments(uncertain)
        given = Given(means, units.unit_of(values), labels_of(values))
    if given.values.ndim != 1:
        raise DataError(f"the values must be one list of numbers, not {given.values.shape}")
    return given, matrix


def without_missing(arrays: Arrays, missing: Missing) -> Arrays:
    if missing not in get_args(Missing.__value__):
        raise ArgumentError(
            f"missing must be one of {get_args(Missing.__value__)}, not {missing!r}"
        )
    if missing == "refuse":
        return arrays
    measures, matrix = arrays.measures, arrays.covariance
    sides = (side for role in arrays.errors.values() for e in role.values() for side in e.sides)
    columns = [arrays.values, *sides, *arrays.inputs.values(), *arrays.constants.values()]
    columns += arrays.details.values()
    columns += measures.values() if isinstance(measures, dict) else []
    columns += [] if matrix is None else [np.diag(matrix)]
    kept = np.ones(len(arrays.values), bool)
    for column in columns:
        kept &= isinstance(column, Bins) or ~np.isnan(column)
    report_left_out(kept, "a missing entry", lambda at: f"point {at} (counting from 0)")

    def chosen(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: chosen(entry) for key, entry in part.items()}
        if isinstance(part, Size):
            return Size(tuple(side[kept] for side in part.sides), part.relative)
        if isinstance(part, AnyKernel) and len(part) == len(kept):
            return part.rows(np.flatnonzero(kept))
        return part[kept] if isinstance(part, Bins) or np.ndim(part) == 1 else part

    smaller = Arrays(*map(chosen, arrays))
    return smaller if matrix is None else smaller._replace(covariance=matrix[np.ix_(kept, kept)])


@dataclass(frozen=True)
class _Points:
    """Brings each array to the number of the points, and to their order."""

    count: int
    labels: Any

    def arranged(self, array: Any, own: Any, label: str) -> Any:
        if array.shape not in ((), (self.count,)):
            size = f"length {len(array)}" if array.ndim == 1 else f"shape {array.shape}"
            raise DataError(f"{label} has {size}, but there are {self.count} values")
        if array.ndim == 0:
            return np.full(self.count, array)
        return array[order(own, self.labels, label)]

    def column(self, given: Given, label: str, unit: str | None = None) -> Floats:
        """A private copy."""
        arranged = self.arranged(given.to(unit, label), given.labels, label)
        return np.array(arranged) if given.values.ndim else arranged

    def input(self, entry: Given | Bins, label: str, unit: str | None) -> Floats | Bins:
        if not isinstance(entry, Bins):
            return self.column(entry, label, unit)
        own = unpack_input(entry, label).labels
        return Bins.unchecked(*(self.arranged(a, own, label) for a in entry.to(unit, label).arrays))

    def size(self, error: list[_Side], whole: Floats, label: str) -> Size:
        """`whole` is what a fraction is a fraction of."""
        sides = []
        for given, relative in error:
            sides.append(self.arranged(given.values, given.labels, label))
            if relative is not False:
                flags = self.arranged(np.asarray(relative), given.labels, label)
                sides[-1] = sides[-1] * np.where(flags, whole, 1.0)
        return Size(tuple(sides), all(np.all(side.relative) for side in error))

    def matrix(self, given: Any, unit: str | None) -> Floats:
        matrix = square(given, "the covariance", self.labels, unit)
        if matrix.shape != (self.count, self.count):
            raise DataError(f"the covariance has shape {matrix.shape}, for {self.count} values")
        return matrix


def _unpacked(group: Any, label: str) -> dict[str, Given]:
    named = by_name({} if group is None else group, f"the {label}s")
    return {key: unpack(entry, f"the {label} {key}") for key, entry in named.items()}


def _input_errors(given: Any, known: dict[str, str], inputs: Mapping[str, Any]) -> dict[str, _Side]:
    named = by_name({} if given is None else given, "input_errors")
    if unknown := set(named) - set(inputs):
        raise DataError(f"input_errors= names {unknown.pop()!r}, which is none of {[*inputs]}")
    return {key: _side(e, f"the {INPUT_ERROR}{key}", known.get(key)) for key, e in named.items()}


def _experiments(given: Any) -> Given:
    try:
        names: Array = np.array(given, dtype=str)
    except ValueError:
        raise DataError("experiment is one name, or a name for each point") from None
    check_names(set(names.ravel().tolist()))
    return Given(names, None, labels_of(given))


def gather(
    *,
    name: str,
    inputs: Any,
    values: Any,
    errors: Mapping[str, Any],
    covariance: Any,
    experiment: Any,
    measures: str | AnyKernel | None,
    coefficients: Any,
    constants: Any,
    power: Any,
    chosen_units: Any,
    input_errors: Any,
    counting: Mapping[str, Any],
) -> Arrays:
    """From the arguments of `Dataset`. `errors` are by role, and `counting` is from_counts'."""
    measured, carried = _values(values)
    check_size(count := len(measured.values), 0, 0 if covariance is None else count)
    entries = {
        key: entry if isinstance(entry, Bins) else unpack(entry, f"the input {key}")
        for key, entry in by_name(inputs, "inputs").items()
    }
    places = {key: unpack_input(entry, key) for key, entry in entries.items()}
    chosen = texts(chosen_units, "units")
    known = _units(chosen, {name: measured} | places)
    unit = _units({} if name in places else chosen, places | {name: measured}).get(name)
    sides = _errors(errors, unit)
    check_size(count, len(sides["correlated"]) + len(sides["normalisation"]))
    factors, own = _unpacked(coefficients, "coefficient"), _unpacked(constants, "constant")
    blurs = _input_errors(input_errors, known, entries)
    details = {key: unpack(entry, f"the {key}") for key, entry in counting.items()}
    names = _experiments(experiment)
    parts = [*places.values(), measured, names, *factors.values(), *own.values()]
    parts += [*details.values(), *(side.given for side in blurs.values())]
    parts += [side.given for role in sides.values() for error in role.values() for side in error]
    parts += [] if covariance is None else [Given(measured.values, None, labels_of(covariance))]
    points = _Points(count, common_labels(parts))

    centre = points.column(measured, "the values", unit)
    columns = {key: points.column(entry, f"the {key}") for key, entry in details.items()}
    if columns:
        centre, poisson = rates(centre, columns[EXPOSURE], columns[BACKGROUND])
    # An uncorrelated error is a size, while a source moves each value away from zero.
    wholes = dict.fromkeys(sides, centre) | {"uncorrelated": np.abs(centre)}
    sizes = {
        role: {k: points.size(e, wholes[role], error_label(role, k)) for k, e in group.items()}
        for role, group in sides.items()
    }
    if columns:
        sizes["uncorrelated"]["of the counts"] = Size((poisson,), False)
    matrix = None if covariance is None else points.matrix(covariance, unit)
    if carried is not None:
        at = order(measured.labels, points.labels, "the values")
        carried = carried[at][:, at] * units.scale(measured.unit, unit, "the values") ** 2
        if np.count_nonzero(carried) == np.count_nonzero(np.diag(carried)):
            sizes["uncorrelated"]["of the values"] = Size((np.diag(carried) ** 0.5,), False)
        else:
            matrix = np.ascontiguousarray(carried if matrix is None else matrix + carried)
    summed = {key: points.column(c, f"the coefficient of {key}") for key, c in factors.items()}
    placed = {k: points.input(e, f"the input {k}", known.get(k)) for k, e in entries.items()}
    for key, side in blurs.items():
        whole = np.abs(place.centre if isinstance(place := placed[key], Bins) else place)
        (size,) = points.size([side], whole, f"the {INPUT_ERROR}{key}").sides
        columns[INPUT_ERROR + key] = np.array(size)
    return Arrays(
        name=name,
        inputs=placed,
        values=centre,
        errors=sizes,
        covariance=matrix,
        experiment=points.arranged(names.values, names.labels, "the list of experiments"),
        measures=({name: 1.0} if coefficients is None else summed)
        if measures is None
        else measures,
        constants={key: points.column(c, f"the constant {key}") for key, c in own.items()},
        power=None if power is None else points.column(unpack(power, "error_power"), "error_power"),
        units=known,
        details=columns,
    )
