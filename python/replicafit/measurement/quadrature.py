"""Nodes and weights that stand for bins. Each bin has a level, which sets its number of nodes."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from replicafit.measurement.bins import Bins
from replicafit.support.errors import DataError
from replicafit.support.typing import Floats, Integers

NODE_LIMIT = 10_000_000
PANEL = 16
ORDERS = np.array([2, 3, 4, 6, 8, 12, *(PANEL * 2 ** np.arange(13))])
# A smooth function needs no more in a bin that touches 0. Beyond it, the nodes crowd toward 0.
PLAIN_ORDER = 16
LEAST_OPEN_LEVEL = 7
# How many e-folds the nodes reach toward 0, and toward infinity.
DEPTH, REACH = 230.0, 46.0


class Rule(NamedTuple):
    starts: Integers
    """Where each measurement's nodes start, and then their count."""
    points: dict[str, Floats]
    weights: Floats

    @property
    def owner(self) -> Integers:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


@cache
def _unit_rule(order: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre panels from 0 to 1."""
    panels = max(order // PANEL, 1)
    nodes, weights = np.polynomial.legendre.leggauss(order // panels)
    places = (np.arange(panels)[:, None] + (nodes + 1) / 2) / panels
    return places.ravel(), np.tile(weights / (2 * panels), panels)


def _nodes(bins: Bins, order: int) -> tuple[Floats, Floats]:
    """(bins, order) nodes and weights, even in the logarithm where the edges have one sign."""
    t, weights = _unit_rule(order)
    sign = np.where(bins.high <= 0, -1.0, 1.0) * np.where(
        np.isinf(bins.low) & (bins.high > 0), -1, 1
    )
    low, high = np.sort([sign * bins.low, sign * bins.high], axis=0)[..., None]
    folds, stretch = t / (1 - t), (1 - t) ** -2
    with np.errstate(all="ignore"):
        span, unit = np.log1p((high - low) / low), np.where(low == 0, 1.0, np.abs(low))
        inward, outward = np.exp(-folds.clip(0, DEPTH)), np.exp(folds.clip(0, REACH))
        cases = [np.isinf(high), (low == 0) & (order > PLAIN_ORDER), low > 0, True]
        places = [low + unit * (outward - 1), high * inward, low + low * np.expm1(span * t)]
        slopes = [unit * outward * (folds < REACH), places[1] * (folds < DEPTH), places[2] * span]
        nodes = np.select(cases, [*places, low + (high - low) * t])
        sizes = weights * np.select(
            cases, [slopes[0] * stretch, slopes[1] * stretch, slopes[2], 1.0]
        )
        # A constant then comes out exactly.
        width = np.where(bins.total[:, None], high - low, 1.0)
        sizes *= np.where(np.isinf(high), 1.0, width / sizes.sum(1, keepdims=True))
    return sign[:, None] * nodes, sizes


def rule(inputs: Mapping[str, Floats], bins: Mapping[str, Bins], levels: Integers) -> Rule:
    """The product rule over all the binned inputs."""
    owner, weights = np.arange(len(levels)), np.ones(len(levels))
    points = dict(inputs)
    for name, edges in bins.items():
        orders = ORDERS[np.maximum(levels, LEAST_OPEN_LEVEL * edges.open)]
        counts = np.where(edges.low < edges.high, orders, 1)[owner]
        if counts.sum() > NODE_LIMIT:
            raise DataError(f"the bins need {counts.sum()} nodes, and the limit is {NODE_LIMIT}")
        points = {key: np.repeat(values, counts) for key, values in points.items()}
        weights = np.repeat(weights, counts)
        for order in np.unique(counts[counts > 1]).tolist():
            nodes, sizes = _nodes(edges[owner[counts == order]], order)
            at = np.repeat(counts == order, counts)
            points[name][at] = nodes.ravel()
            weights[at] *= sizes.ravel()
        owner = np.repeat(owner, counts)
    return Rule(np.searchsorted(owner, np.arange(len(levels) + 1)), points, weights)
