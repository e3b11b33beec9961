"""The Monte Carlo error of any statistic of a set of replicas."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from replicafit.ensemble import Ensemble
from replicafit.members.error_kinds import Replicas
from replicafit.members.prediction import SHOWN_POINTS, Prediction
from replicafit.support.arguments import whole_number
from replicafit.support.display import Displayed, Section, with_error
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats, Integers

Sample = Ensemble | Prediction | ArrayLike
Statistic = Callable[[Any], ArrayLike]


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Displayed):
    value: Floats
    error: Floats
    method: str

    def sections(self) -> list[Section]:
        pairs = list(zip(self.value.flat, self.error.flat, strict=True))
        shown = ", ".join(with_error(*pair) for pair in pairs[:SHOWN_POINTS])
        return [f"{shown}{', ...' if len(pairs) > SHOWN_POINTS else ''} ({self.method} error)"]


def _subsets(sample: Sample) -> tuple[int, Callable[[Integers], Any]]:
    if isinstance(sample, Ensemble | Prediction) and not isinstance(sample.kind, Replicas):
        raise ArgumentError("only replicas can be resampled; Hessian members are not random draws")
    take: Callable[[Integers], Any]
    if isinstance(sample, Ensemble):
        size, take = len(sample), sample.take
    else:
        members = sample.members if isinstance(sample, Prediction) else np.atleast_1d(sample)
        size, take = len(members), members.__getitem__
    if size < 2:
        raise ArgumentError("resampling needs at least two replicas")
    return size, take


def _values(
    statistic: Statistic, take: Callable[[Integers], Any], picks: Iterable[Integers]
) -> Floats:
    return np.array([statistic(take(pick)) for pick in picks], dtype=float)


def bootstrap(
    sample: Sample, statistic: Statistic, resamples: int = 500, seed: int = 1
) -> Estimate:
    """A statistic, and its spread over resamples drawn with replacement.

    For an ensemble, `statistic` is given an ensemble. For a prediction or an array, it is given
    the members as an array (replicas, ...).
    """
    size, take = _subsets(sample)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    picks = (rng.integers(size, size=size) for _ in range(whole_number("resamples", resamples, 2)))
    value = _values(statistic, take, [np.arange(size)])[0]
    return Estimate(value, _values(statistic, take, picks).std(0, ddof=1), "bootstrap")


def jackknife(sample: Sample, statistic: Statistic) -> Estimate:
    """As `bootstrap`, by leaving out one replica at a time. It does not suit quantiles."""
    size, take = _subsets(sample)
    values = _values(statistic, take, (np.delete(np.arange(size), k) for k in range(size)))
    value = _values(statistic, take, [np.arange(size)])[0]
    return Estimate(value, np.sqrt(size - 1) * values.std(0), "jackknife")
