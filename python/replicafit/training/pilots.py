"""Pilot fits to the central data, which score one choice of network and prior.

The pilots have their own fixed seed, so that their score depends on the data alone.
"""

from dataclasses import dataclass

import numpy as np

from replicafit import _core
from replicafit.data import Dataset
from replicafit.model.forms import Function
from replicafit.support.typing import Floats, Record
from replicafit.training.design import Choice, Design, terms
from replicafit.training.gauss_newton import Problem

PILOTS = 4
PILOT_SEED = 2**64 - 1
# What each determined parameter costs in chi2. Mallows' rule, 2, gives the smallest miss but
# errors that are too large; this value makes bias and variance equal in closure tests.
PARAMETER_PRICE = 2.3
# Small prices that break ties toward a smaller network, and one that trains reliably.
WEIGHT_PRICE, STUCK_PRICE = 0.02, 5.0


def retraining_limit(chi2: float, determined: float) -> float:
    """Far above what fluctuations, and the differences between good minima, add to chi2."""
    return 1.05 * chi2 + 2 * determined + 6 * np.sqrt(2 * determined) + 20


def mean_output(function: Function, weights: Floats, data: Dataset) -> Floats:
    features, factors = function.feature_values(data.inputs), function.factors(data.inputs)
    return (
        function.network().evaluate(function.frontier(), weights, features, factors, None).mean(0)
    )


@dataclass(frozen=True, eq=False)
class Trial:
    """The pilots of one choice for each function, without any that got stuck."""

    choices: tuple[Choice, ...]
    functions: tuple[Function, ...]
    mean: Floats
    width: Floats
    weights: list[Floats]
    """For each function, (pilots, weights)."""
    chi2: float
    determined: float
    score: float
    """Lower is better."""

    def prediction(self, data: Dataset) -> Floats:
        return _predict(self.functions, self.weights, data)


def _predict(functions: tuple[Function, ...], weights: list[Floats], data: Dataset) -> Floats:
    parts = zip(functions, weights, strict=True)
    return np.sum([data.coefficients[f.name] * mean_output(f, w, data) for f, w in parts], axis=0)


def run_pilots(
    problem: Problem,
    designs: list[Design],
    choices: tuple[Choice, ...],
    threads: int | None,
    pilots: int = PILOTS,
) -> Trial:
    data = problem.data
    functions = tuple(map(Design.function, designs, choices))
    mean, width = map(
        np.concatenate, zip(*map(Design.prior, designs, choices, functions), strict=True)
    )
    records: list[Record] = []
    prior, numbers = (mean.tolist(), width.tolist()), list(range(pilots))
    problem.trainer(functions).train(
        prior, numbers, (None, PILOT_SEED), (np.inf, 1), threads, records.extend
    )
    records.sort(key=lambda record: (record["chi2"], record["number"]))
    members = np.array([record["weights"] for record in records])
    measures = np.array(
        _core.occam(problem.covariance, terms(data, functions), members.tolist(), prior[1], threads)
    )
    limit = retraining_limit(records[0]["chi2"], max(measures[0, 0], 0))
    good = sum(record["chi2"] <= limit for record in records)
    chi2, penalty = (
        float(np.mean([r[key] for r in records[:good]])) for key in ("chi2", "penalty")
    )
    determined, log_determinant = np.maximum(measures[:good].mean(0), 0).tolist()
    ends = np.cumsum([function.weights for function in functions[:-1]], dtype=int)
    weights = [np.ascontiguousarray(part) for part in np.split(members[:good], ends, axis=1)]
    if all(design.known for design in designs):
        residual = _predict(functions, weights, data) - data.values
        score = (
            np.sum(problem.covariance.whiten(residual[None]) ** 2) + PARAMETER_PRICE * determined
        )
    else:
        # -2 ln(evidence). A random anchor adds `determined` to the loss, on average.
        score = chi2 + penalty - determined + log_determinant + WEIGHT_PRICE * len(width)
    score = float(np.nan_to_num(score, nan=np.inf, posinf=np.inf)) + STUCK_PRICE * (pilots - good)
    return Trial(choices, functions, mean, width, weights, chi2, determined, score)
