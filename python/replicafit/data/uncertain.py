"""Numbers of the packages uncertainties and gvar, which know their own correlations."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from replicafit.data.contents import check_size
from replicafit.support import units
from replicafit.support.errors import DataError
from replicafit.support.typing import Array, Floats


def uncertain_numbers(given: Any) -> Array | None:
    """Their array, if that is what was given."""
    if units.unit_of(given) is not None:
        given = units.magnitude(given)
    if not (isinstance(given, list | tuple) or getattr(given, "dtype", None) == np.dtype(object)):
        return None
    first = next(iter(np.ravel(given) if hasattr(given, "dtype") else given), None)
    return np.array(given, object) if hasattr(first, "sdev") or hasattr(first, "std_dev") else None


def moments(numbers: Array) -> tuple[Floats, Floats]:
    """The values and their covariance."""
    check_size(numbers.size, 0, numbers.size)
    try:
        if hasattr(numbers[0], "sdev"):
            gvar = sys.modules["gvar"]
            return np.array([number.mean for number in numbers]), gvar.evalcov(numbers)
        matrix = sys.modules["uncertainties"].covariance_matrix(numbers)
        return np.array([number.nominal_value for number in numbers]), np.array(matrix)
    except AttributeError, TypeError, IndexError:
        raise DataError("the values must be one list, and all have errors of one kind") from None


def check_independent(parts: Sequence[Array | None]) -> None:
    """Data sets that are combined share no errors but their named sources."""
    for kind in ("sdev", "std_dev"):
        alike = [part for part in parts if part is not None and hasattr(part[0], kind)]
        if len(alike) > 1:
            owner = np.repeat(np.arange(len(alike)), [len(part) for part in alike])
            if moments(np.concatenate(alike))[1][owner[:, None] != owner].any():
                raise DataError(
                    "the values of these data sets are correlated with each other, which combine "
                    "would lose. Make one Dataset of them all."
                )
