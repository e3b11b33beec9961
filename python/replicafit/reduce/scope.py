"""What a reduction must be faithful to."""

from collections.abc import Callable, Sequence
from typing import Any, TypedDict

from numpy.typing import ArrayLike

from replicafit.members.prediction import Prediction
from replicafit.members.region import Ranges

type Observables = ArrayLike | Prediction | Callable[[Any], ArrayLike | Prediction]
"""Values for each replica, or a function that makes them from an ensemble."""


class Scope(TypedDict, total=False):
    region: Ranges | None
    """Such as `{"x": (1e-5, 0.9)}`. By default the whole grid, or the box round the data."""
    functions: Sequence[str | int] | None
    """By default all."""
    threads: int | None
