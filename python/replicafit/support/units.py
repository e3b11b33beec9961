"""Units, which astropy and pint convert for us. Neither is ever imported."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from replicafit.support.errors import DataError
from replicafit.support.typing import Array, Floats

DATE, DURATION = "days since 1970-01-01", "day"


def unit_of(given: object) -> Any:
    """The unit of a quantity, or of astropy's column; otherwise None."""
    if not hasattr(type(given), "to"):
        return None
    return getattr(given, "unit", None) or getattr(given, "units", None)


def name_of(unit: Any) -> str:
    """Short, and such that its own library reads it back."""
    return format(unit, "~C") if hasattr(unit, "dimensionality") else str(unit)


def magnitude(quantity: Any) -> Any:
    return quantity.magnitude if hasattr(quantity, "magnitude") else quantity.value


def days(times: Array) -> tuple[Floats, str]:
    """Dates or durations, whatever their resolution."""
    if times.dtype.kind == "M":
        return (times - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"), DATE
    return times / np.timedelta64(1, "D"), DURATION


def same(one: str, other: str) -> bool:
    """Whether two spellings are one unit. HEPData writes GeV^2 as GEV**2."""
    one, other = (re.sub(r"[\s*^{}$]", "", unit) for unit in (one, other))
    return one == other or one.upper() == other or one == other.upper()


def convert(values: Floats, unit: Any, target: str | None, label: str) -> Floats:
    """Plain numbers are in the target's unit already, and with no target there must be none."""
    if (
        unit is None
        or name_of(unit) == target
        or (isinstance(unit, str) and same(unit, target or ""))
    ):
        return values
    try:
        if isinstance(unit, str):
            raise ValueError
        return np.asarray(magnitude(type(1 * unit)(values, unit).to(target or "")), float)
    except Exception:  # Each library has its own errors, for a unit that it cannot parse too.
        raise DataError(
            f"{label} is in {name_of(unit)}, "
            + (f"which cannot be converted to {target}" if target else "but no unit is known here")
            + ". Give plain numbers, in the units of the data."
        ) from None


def scale(unit: Any, target: str | None, label: str) -> float:
    """The factor for differences, such as errors."""
    with np.errstate(all="ignore"):
        zero, one = convert(np.array([0.0, 1.0]), unit, target, label)
    if zero != 0:
        raise DataError(f"{label} is a difference, so give it in {target}, not {name_of(unit)}")
    return float(one)


def merged(*parts: Mapping[str, str]) -> dict[str, str]:
    """The units of several data sets, which must agree."""
    units: dict[str, str] = {}
    for name, unit in (entry for part in parts for entry in part.items()):
        if not same(units.setdefault(name, unit), unit):
            raise DataError(
                f"{name} is in {units[name]} in some of the data, and in {unit} in others. Convert "
                f"the numbers; or, if that is one unit, give units={ {name: units[name]} }."
            )
    return units
