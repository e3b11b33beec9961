"""Arrays that come from a user or from a file."""

import datetime
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from replicafit.support import units
from replicafit.support.errors import DataError
from replicafit.support.typing import Array, Floats, Integers


def expect(
    arrays: Mapping[str, Array], name: str, dtype: str, *shape: int | None, finite: bool = True
) -> Array:
    """An array of this type and shape, where None is any length."""
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        s in (None, n) for s, n in zip(shape, array.shape, strict=False)
    )
    if not fits or array.dtype.str != dtype:
        raise ValueError(f"{name}.npy, {array.dtype} of shape {array.shape}, does not fit the rest")
    if finite and not np.isfinite(array).all():
        raise ValueError(f"{name}.npy holds NaN or infinity")
    return array


class Given(NamedTuple):
    """A user's numbers, with what NumPy would have dropped from them."""

    values: Floats
    """What is masked or missing is NaN. They may still be the user's own array."""
    unit: Any = None
    labels: Any = None
    """The index of a pandas object."""

    def to(self, unit: str | None, label: str) -> Floats:
        return units.convert(self.values, self.unit, unit, label)


def labels_of(given: object) -> Any:
    return given.index if hasattr(type(given), "iloc") else None  # type: ignore[attr-defined]


def _floats(given: Any) -> tuple[Floats, str | None]:
    if hasattr(type(given), "to_numpy") and hasattr(given, "isna"):  # pandas has NAs of its own.
        if getattr(getattr(given, "dtype", None), "tz", None):
            given = given.to_numpy("datetime64[us]")
        elif (plain := given.to_numpy()).dtype == object:
            given = np.where(given.isna(), None, plain)
    if (mask := getattr(given, "mask", None)) is not None and not callable(mask):
        values, unit = _floats(np.asarray(getattr(given, "unmasked", given)))
        return np.where(mask, np.nan, values), unit
    array = np.asarray(given)
    first = next((item for item in array.flat if item is not None), None)
    if isinstance(first, datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64):
        if array.dtype == object:
            dates = isinstance(first, datetime.date | np.datetime64)
            items = [
                item.astimezone(datetime.UTC).replace(tzinfo=None)
                if getattr(item, "tzinfo", None)
                else item
                for item in array.flat
            ]
            array = np.array(items, "M8[us]" if dates else "m8[us]").reshape(array.shape)
        return units.days(array)
    if array.dtype.kind == "c":
        raise ValueError("they are complex")
    if hasattr(first, "sdev") or hasattr(first, "std_dev"):
        raise ValueError("only the values of a data set can carry uncertainties")
    return np.asarray(array, dtype=float), None


def unpack(given: Any, label: str) -> Given:
    if isinstance(given, Given):
        return given
    if isinstance(given, list | tuple) and given and units.unit_of(given[0]) is not None:
        parts = [unpack(item, label) for item in given]
        unit = parts[0].unit
        return Given(np.array([part.to(units.name_of(unit), label) for part in parts]), unit)
    unit = units.unit_of(given)
    try:
        values, time = _floats(given if unit is None else units.magnitude(given))
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{label} must be real numbers: {error}") from None
    return Given(np.asarray(values), time if unit is None else unit, labels_of(given))


def numbers(given: ArrayLike, label: str) -> Floats:
    """A private copy, in which a masked entry is NaN. A unit is refused."""
    return np.array(unpack(given, label).to(None, label), order="C")


def order(labels: Any, wanted: Any, label: str) -> Integers | slice:
    """Where a pandas index has the labels of another."""
    if labels is None or wanted is None or labels.equals(wanted):
        return slice(None)
    if len(labels) == len(wanted) and labels.is_unique and wanted.is_unique:
        at = labels.get_indexer(wanted)
        if (at >= 0).all():
            return at
    raise DataError(
        f"the labels of {label} disagree with those of the other pandas objects: they start "
        f"{list(labels[:3])} and {list(wanted[:3])}. To match by position, pass .to_numpy()."
    )


def common_labels(parts: Iterable[Given]) -> Any:
    """The index that all pandas objects are to be put in the order of, which is the first one's."""
    lists = [part for part in parts if part.values.size > 1]
    indexes = [part.labels for part in lists if part.labels is not None]
    if len(indexes) < len(lists) and not all(index.equals(indexes[0]) for index in indexes):
        raise DataError(
            "the labels of the pandas objects disagree, so it is unclear which order the plain "
            "arrays are in. Give all the same index, or pass .to_numpy() to match by position."
        )
    return indexes[0] if indexes else None


def square(given: Any, label: str, wanted: Any, unit: str | None) -> Floats:
    """A covariance in `unit` squared, with a DataFrame's rows and columns in the order wanted."""
    values, own, rows = unpack(given, label)
    values = np.array(values, order="C")
    if own is not None:
        values = values * units.scale(own**0.5, unit, f"the root of {label}") ** 2
    if rows is None or values.ndim != 2 or values.shape[0] != values.shape[1]:
        return values
    # A matrix that was read from a CSV has its columns' labels as text.
    columns, names = given.columns.map(str), rows.map(str)
    if set(columns) == set(names):
        values = values[:, order(columns, names, label)]
    at = order(rows, wanted, label)
    return np.ascontiguousarray(values[at][:, at])


def by_name(given: Any, label: str) -> dict[str, Any]:
    """A dictionary of arrays, from one, or from a DataFrame or a table like it."""
    names = getattr(getattr(given, "dtype", None), "names", None)
    if names is None and (isinstance(given, Mapping) or hasattr(given, "columns")):
        names = list(getattr(given, "columns", given))
    if names is None or not all(type(name) in (str, np.str_) for name in names):
        raise DataError(f"{label} must be a dictionary of names and arrays, as in {{'x': x}}")
    return {str(name): given[name] for name in names}
