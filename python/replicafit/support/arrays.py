"""Checks of arrays that were read from a file."""

from collections.abc import Mapping

import numpy as np

from replicafit.support.typing import Array


def expect(arrays: Mapping[str, Array], name: str, dtype: str, *shape: int | None) -> Array:
    """An array of this type and shape, where None is any length, with no NaN or infinity."""
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        s in (None, n) for s, n in zip(shape, array.shape, strict=False)
    )
    if not fits or array.dtype.str != dtype:
        raise ValueError(f"{name}.npy, {array.dtype} of shape {array.shape}, does not fit the rest")
    if not np.isfinite(array).all():
        raise ValueError(f"{name}.npy holds NaN or infinity")
    return array
