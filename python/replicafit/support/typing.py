"""Type aliases used throughout the package."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Flags = NDArray[np.bool_]
type Array = NDArray[Any]
type PathLike = str | os.PathLike[str]
type Record = dict[str, Any]
"""One trained replica: its number, its weights, and how its training went."""
type Train = Callable[[list[int], int | None, Callable[[list[Record]], None]], None]
"""Takes the replicas' numbers, the threads, and where to hand the finished replicas."""
