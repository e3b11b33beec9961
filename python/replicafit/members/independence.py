"""Predictions of ensembles that have nothing to do with each other, on common members."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from replicafit import _core
from replicafit.members.error_kinds import ErrorKind, Replicas, SymmetricHessian, axis_count
from replicafit.members.prediction import Prediction
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats

# Replicas are paired about so many times. What correlation chance leaves is one over its root.
PAIRINGS = 10_000

Rewrite = Callable[[Floats], Floats]
"""From an ensemble's own rows to the common ones."""


class Joint(NamedTuple):
    """The family of predictions that were declared independent."""

    families: tuple[object, ...]


def _sources(family: object) -> list[object]:
    if not isinstance(family, Joint):
        return [family]
    return [source for part in family.families for source in _sources(part)]


def _axes(prediction: Prediction) -> int:
    """Of a Hessian prediction, or of a lone member."""
    return axis_count(prediction.kind, prediction.row_count) if prediction.row_count > 1 else 0


def _along(prediction: Prediction, steps: Floats) -> Rewrite:
    """The centre, moved by (rows, axes) sigmas."""
    kind = prediction.kind
    if not steps.shape[1]:
        return lambda rows: rows.repeat(len(steps), 0)
    return lambda rows: kind.central(rows) + steps @ kind.deviations(rows)


def _side_by_side(parts: Sequence[Prediction]) -> tuple[int, list[Rewrite]]:
    """Each Hessian set's eigenvectors move that set alone."""
    counts = [_axes(part) for part in parts]
    steps = np.hsplit(np.eye(sum(counts) + 1)[:, 1:], np.cumsum(counts)[:-1])
    return sum(counts) + 1, [_along(*pair) for pair in zip(parts, steps, strict=True)]


def _repeated(count: int, total: int, rng: np.random.Generator) -> Rewrite:
    chosen = rng.permutation(np.resize(rng.permutation(count), total))

    def rewrite(rows: Floats) -> Floats:
        # Repeats must change neither the mean nor the N - 1 deviation.
        picked, sigma = rows[chosen], rows.std(0, ddof=1)
        picked -= picked.mean(0)
        spread = picked.std(0, ddof=1)
        picked *= np.divide(sigma, spread, out=np.ones_like(sigma), where=spread > 0)
        return picked + rows.mean(0)

    return rewrite


def _paired(parts: Sequence[Prediction]) -> tuple[int, list[Rewrite]]:
    """Each replica meets many of the others', and Gaussian draws of the Hessian sets."""
    most = max(part.row_count for part in parts)
    total, rewrites = most * math.ceil(PAIRINGS / most), []
    for index, part in enumerate(parts):
        rng = np.random.default_rng(index)
        if isinstance(part.kind, Replicas) and part.row_count > 1:
            rewrites.append(_repeated(part.row_count, total, rng))
        else:
            draws = rng.normal(size=(total, _axes(part)))
            rewrites.append(_along(part, _core.whitened(draws, None) if draws.size else draws))
    return total, rewrites


def independent(*predictions: Prediction) -> tuple[Prediction, ...]:
    """The same predictions, ready for arithmetic, if you know their ensembles to be independent.

    `a, b = rf.independent(a, b)`, and then `a / b`. Each keeps its centre and its error.
    Predictions of one ensemble keep their correlation.
    """
    if len(predictions) < 2 or not all(isinstance(p, Prediction) for p in predictions):
        raise ArgumentError("independent takes two or more predictions: a, b = independent(a, b)")
    parts = {prediction.family: prediction for prediction in predictions}
    if len(parts) == 1:
        return predictions
    if len(sources := _sources(family := Joint(tuple(parts)))) > len(set(sources)):
        raise ArgumentError(
            "these predictions share an ensemble, through an earlier call of rf.independent. "
            "Give all the predictions to one call."
        )
    sampled = any(isinstance(p.kind, Replicas) and p.row_count > 1 for p in predictions)
    count, found = (_paired if sampled else _side_by_side)(list(parts.values()))
    kind: ErrorKind = Replicas() if sampled or count == 1 else SymmetricHessian()
    rewrites = dict(zip(parts, found, strict=True))

    def joined(old: Prediction) -> Prediction:
        def evaluate(chunk: slice) -> Floats:
            return rewrites[old.family](old.evaluate(chunk))

        return replace(old, kind=kind, row_count=count, evaluate=evaluate, family=family)

    return tuple(map(joined, predictions))
