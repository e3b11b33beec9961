"""Arrays that come from a user or from a file."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from replicafit.support.errors import DataError
from replicafit.support.typing import Array, Floats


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


def numbers(given: ArrayLike, label: str) -> Floats:
    """A private copy, in which a masked entry is NaN."""
    try:
        if np.iscomplexobj(given):
            raise ValueError("they are complex")
        if np.ma.isMaskedArray(given):
            given = np.ma.filled(np.ma.asarray(given, dtype=float), np.nan)
        return np.array(given, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise DataError(f"{label} must be real numbers: {error}") from None
