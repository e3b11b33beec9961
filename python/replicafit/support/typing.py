"""Type aliases used throughout the package."""

import os
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]
PathLike: TypeAlias = str | os.PathLike[str]
Record: TypeAlias = dict[str, Any]
"""One trained replica: its number, its weights, and how its training went."""
Train: TypeAlias = Callable[[list[int], int | None, Callable[[list[Record]], None]], None]
"""Takes the replicas' numbers, the threads, and where to hand the finished replicas."""
