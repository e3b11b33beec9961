"""Histograms by the UHI protocol, which hist, boost-histogram and uproot follow."""

import warnings
from typing import Any

import numpy as np

from replicafit.data.contents import check_size
from replicafit.readers.measurements import ErrorColumn, Measurements, Variable
from replicafit.support.errors import DataError, ReplicafitWarning
from replicafit.support.naming import split_unit
from replicafit.support.typing import Floats

# Below so many entries, a Gaussian error is a poor description of a count.
FEW_ENTRIES = 5


def is_histogram(source: object) -> bool:
    return all(hasattr(type(source), name) for name in ("kind", "values", "variances"))


def _title(part: Any) -> str:
    """uproot keeps ROOT's titles among the members."""
    return str(
        (part.member("fTitle") if hasattr(part, "member") else getattr(part, "label", "")) or ""
    )


def _variable(axis: Any, index: Any, total: bool, where: str) -> Variable:
    try:
        bins = np.array([axis[number] for number in range(len(axis))], float)[index]
    except ValueError:
        raise DataError(
            f"{where} has an axis of categories: choose one, or sum over them"
        ) from None
    if axis.traits.discrete:
        return Variable(bins)
    return Variable(np.full(len(bins), np.nan), bins[:, 0], bins[:, 1], np.full(len(bins), total))


def _count_variances(values: Floats, variances: Floats, where: str) -> Floats:
    """An empty bin is a measurement too. It gets the error of one entry."""
    if few := np.count_nonzero(values**2 < FEW_ENTRIES * variances) + np.sum(variances == 0):
        warnings.warn(
            f"{where}: {few} of its {len(values)} bins have fewer than {FEW_ENTRIES} entries, and "
            "Gaussian errors describe those poorly. Merge bins, or cut the range.",
            ReplicafitWarning,
            stacklevel=2,
        )
    weight = variances.sum() / (np.abs(values).sum() or 1)
    return np.where(variances == 0, weight**2, variances)


def read_histogram(histogram: Any, where: str) -> Measurements:
    """Counts are totals over their bins, and a profile's means are averages."""
    shape = [len(axis) for axis in histogram.axes]
    check_size(int(np.prod(shape)), 0)
    if (variances := histogram.variances()) is None:
        raise DataError(f"{where} was weighted without keeping its errors: use a Weight storage")
    values, variances = (np.ravel(array).astype(float) for array in (histogram.values(), variances))
    counts, power = histogram.kind == "COUNT", None
    if counts:
        power = np.full(len(values), 0.5) if np.array_equal(values, variances) else None
        variances = _count_variances(values, variances, where)
    else:
        values[np.ravel(histogram.counts()) <= 1] = np.nan  # One entry gives no error.
    variables, titles, units = {}, {}, {}
    indices = np.indices(shape).reshape(len(shape), -1)
    for number, (axis, index) in enumerate(zip(histogram.axes, indices, strict=True)):
        name = getattr(axis, "name", "") or ("xyz"[number] if number < 3 else f"x{number + 1}")
        variables[name] = _variable(axis, index, counts, where)
        titles[name], units[name] = split_unit(_title(axis))
    title, unit = split_unit(getattr(histogram, "label", None) or "")
    return Measurements(
        where=where,
        place=lambda point: f"{where}, bin {', '.join(map(str, indices[:, point]))}",
        name="f",
        values=values,
        variables=variables,
        inputs=list(variables),
        errors=[ErrorColumn("stat", np.sqrt(np.abs(variances)), None, "uncorrelated")],
        power=power,
        units=units,
        unit=unit,
        titles=titles,
        title=title,
    )
