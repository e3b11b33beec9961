"""One choice of knots for members that differ in theirs."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from replicafit.members.grids.stack import Stack, squared
from replicafit.support.typing import Floats

# Of two knots that are closer than this fraction of the finest spacing there, one is enough.
CROWDED = 0.6
# An interval is halved, up to so many times, while its RMS error is above this, in sigmas.
ROUNDS, TOLERANCE = 3, 0.005
# LHAPDF is cubic only in a subgrid of more than two knots.
LEAST_KNOTS = 4

Misses = Callable[[Floats, Floats, Floats, Floats], Floats]
"""From knots in x and Q, and points in x and Q2: the squared errors there, (Q2, x)."""


def _middles(knots: Floats) -> Floats:
    return np.sqrt(knots[1:] * knots[:-1])


def _merged(axes: Sequence[Floats], low: float, high: float) -> Floats:
    """From `low` to `high`, everywhere as dense as the densest of the axes."""
    candidates = np.unique(np.concatenate(axes))
    candidates = candidates[(candidates > low) & (candidates < high)]
    spacings = [
        np.interp(candidates, _middles(axis), np.diff(np.log(axis)))
        for axis in map(np.unique, axes)
    ]
    kept = [low]
    for knot, spacing in zip(candidates, np.min(spacings, axis=0), strict=True):
        if np.log(min(knot / kept[-1], high / knot)) > CROWDED * spacing:
            kept.append(knot)
    knots = np.r_[kept, high]
    while len(knots) < LEAST_KNOTS:
        knots = np.sort(np.r_[knots, _middles(knots)])
    return knots


def common_knots(stack: Stack, misses: Misses) -> tuple[Floats, Floats]:
    """x and Q, over the range that all members cover, with a subgrid at each one's thresholds."""
    x = _merged([table.x for table in stack.tables], *stack.ranges["x"])
    axes = [table.q for table in stack.tables]
    low, high = max(q[0] for q in axes), min(q[-1] for q in axes)
    edges = np.unique(np.concatenate([q[1:][np.diff(q) == 0] for q in axes]))
    edges = np.r_[low, edges[(edges > low) & (edges < high)], high]
    # Thresholds that differ only in their rounding are one.
    edges = np.r_[edges[:-1][np.diff(np.log(edges)) > 1e-9], high]
    q = np.concatenate([_merged(axes, *ends) for ends in pairwise(edges)])
    for _ in range(ROUNDS):
        new_x, new_q = _middles(x), _middles(q)[np.diff(q) > 0]
        new_x = new_x[misses(x, q, new_x, squared(q)).mean(0) > TOLERANCE**2]
        new_q = new_q[misses(x, q, x, new_q**2).mean(1) > TOLERANCE**2]
        if not len(new_x) + len(new_q):
            break
        x, q = np.sort(np.r_[x, new_x]), np.sort(np.r_[q, new_q])
    return x, q
