"""How errors scale with the values.

An error that was worked out from the measured value carries that point's noise. A fit that took it
as it stands would come out low, by a number of sigmas that grows with the points (D'Agostini's
bias). So each error has a power p, and with `g = ln(value / t0)` a fit uses `error * exp(-p g)`.
"""

from dataclasses import dataclass

import numpy as np

from replicafit.data.contents import Contents
from replicafit.support.typing import Floats, Integers

# The prior on p is flat, plus masses at 0, 1/2 and 1 for honest errors, counts and percentages.
POWERS = np.linspace(0, 1, 101)
PRIOR = np.full(101, 0.2 / 101) + np.bincount([0, 50, 100], [0.5, 0.15, 0.15])
# An error is left as stated while its chance of scaling is below the first, and no more above the
# second. The prior alone gives a half.
DOUBT = (0.6, 0.95)
# A value that is this many e-folds from the fit is an outlier, and its g is no noise.
MOST_LOG = 1.5
MOST_POINTS, COMMON_MODES = 4000, 8
SHOWN_POWER, SHOWN_ERRORS = 0.25, 5


@dataclass(frozen=True, eq=False)
class Scaling:
    """The power of each error that is not declared to be multiplicative."""

    uncorrelated: Floats
    """For each point."""
    sources: Floats
    """(experiments, sources)"""
    dense: Floats
    """For each matrix, that of the points' own variances and that of the rest."""

    def describe(self, contents: Contents) -> str:
        found = []
        for index, experiment in enumerate(contents.experiments):
            own = self.uncorrelated[contents.experiment_index == index].mean()
            powers = zip(
                ("the uncorrelated errors", *contents.sources),
                (own, *self.sources[index]),
                strict=True,
            )
            where = f" of {experiment}" if len(contents.experiments) > 1 else ""
            found += [(power, name + where) for name, power in powers]
        for own, common in self.dense:
            found += [(own, "a matrix's diagonal"), (common, "a matrix's common errors")]
        names = [f"{name} ({power:.1f})" for power, name in found if power > SHOWN_POWER]
        more = f" and {len(names) - SHOWN_ERRORS} more" if len(names) > SHOWN_ERRORS else ""
        return bool(names) * (
            "These errors were worked out from the measured values, and so were scaled with the "
            "fit, by the power in brackets: "
            f"{', '.join(names[:SHOWN_ERRORS])}{more}."
        )


def ranks(values: Floats) -> Floats:
    """From -1 to 1, and equal for equal values."""
    ordered = np.sort(values)
    middle = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")
    return middle / len(values) - 1


def places(contents: Contents, at: Integers) -> Floats:
    """(points, inputs), as ranks."""
    columns = (ranks(np.nan_to_num(v[at])) for v in contents.measurement.inputs.values())
    return np.column_stack([*columns])


def neighbours(where: Floats, count: int) -> Integers:
    """(points, count or fewer): the nearest other points. Their order breaks no tie of distance."""
    from scipy.spatial import KDTree

    order, count = np.lexsort(where.T), min(count, len(where) - 1)
    near = order[KDTree(where[order]).query(where, [*range(1, count + 2)])[1]]
    # Among points at one place, a point need not come first in its own list.
    return np.where(near[:, 1:] == np.arange(len(where))[:, None], near[:, :1], near[:, 1:])


def _smooth(contents: Contents, t0: Floats, at: Integers) -> Floats:
    """Functions that know nothing of the noise, as columns. There are fewer for few points."""
    size = np.log(np.maximum(np.abs(t0[at]), contents.own_errors[at] / 1e3 + 1e-300))
    where = places(contents, at).T
    columns = [np.ones(len(at)), size - size.mean(), *(r**k for k in (1, 2, 3) for r in where)]
    return np.column_stack(columns[: max(len(at) // 3, 1)])


def _unexplained(smooth: Floats, values: Floats) -> Floats:
    return values - smooth @ np.linalg.lstsq(smooth, values, rcond=1e-9)[0]


def noise_logs(contents: Contents, t0: Floats) -> Floats:
    """g for each point, with the value and t0 kept above half a typical error."""
    logs = np.zeros(len(t0))
    for at in contents.experiment_points:
        errors = np.log(contents.own_errors[at] + 1e-300)
        typical = errors - _unexplained(_smooth(contents, t0, at), errors)
        # Where an error is far below its neighbours', its value is too, or it is just precise.
        floor = np.exp(np.minimum(typical, errors + 2)) / 2
        sign = np.where(t0[at] < 0, -1, 1)
        logs[at] = np.log(
            np.maximum(sign * contents.values[at], floor) / np.maximum(sign * t0[at], floor)
        )
    return logs.clip(-MOST_LOG, MOST_LOG)


def _products(a: Floats, b: Floats) -> Floats:
    """Of `ln size - p g` in a and in b, (powers, columns). Their first columns are g."""
    p, mixed = POWERS[:, None], a[:, 0] @ b[:, 1:] + b[:, 0] @ a[:, 1:]
    return np.einsum("ij,ij->j", a[:, 1:], b[:, 1:]) - p * mixed + p**2 * (a[:, 0] @ b[:, 0])


def _likelihoods(own: Floats, near: Integers, freedom: int) -> Floats:
    """ln L(p), (powers, columns), from g and the sizes' logarithms less their smooth parts."""
    from scipy.sparse import csr_array

    count = near.shape[1]
    starts = np.arange(0, near.size + 1, count)
    mean = csr_array((np.full(near.size, 1 / count), near.ravel(), starts), (len(own),) * 2)
    nearby, least = mean @ own, 1e-14 * len(own)
    shared = _products(own, nearby).clip(0)
    shares = shared / np.maximum(_products(nearby, nearby), shared).clip(1e-300)
    squares = (_products(own, own) - shares * shared).clip(least)
    # Neighbours count each other twice, and the scatter may be large just where g is. So the
    # likelihood is as wide as the noise of g makes the estimate.
    best, columns = squares.argmin(0), np.arange(squares.shape[1])
    share, g = shares[best, columns], own[:, :1]
    slopes = g - share * nearby[:, :1]
    left = own[:, 1:] - share * nearby[:, 1:] - POWERS[best] * slopes
    actual = np.sum((g * (left - share * (mean.T @ left))) ** 2, axis=0)
    assumed = np.sum(slopes**2, axis=0) * squares.min(0) / freedom + 1e-300
    # With the scatter's size integrated out.
    return -freedom / 2 * np.log(squares) / np.maximum(actual / assumed, 1)


def _among(chances: Floats) -> Floats:
    """The chances that errors scale, when the share of those that do is itself unknown."""
    share = np.linspace(0, 1, 202)[1:-1, None]
    scaling = share * chances
    either = scaling + (1 - share) * (1 - chances)
    weights = np.exp((logs := np.log(either).sum(1)) - logs.max())
    return weights @ (scaling / either) / weights.sum()


def _powers(sizes: Floats, logs: Floats, smooth: Floats, where: Floats) -> Floats:
    """For each column, the posterior mean of p in `ln size = p g + smooth functions + scatter`.

    The scatter may be shared with a point's neighbours, as that of a source with a shape is.
    """
    posterior, used = np.tile(PRIOR[:, None], sizes.shape[1]), sizes != 0
    groups: dict[bytes, list[int]] = {}
    for column, pattern in enumerate(np.packbits(used, axis=0).T):
        groups.setdefault(pattern.tobytes(), []).append(column)
    for columns in groups.values():
        rows = np.flatnonzero(used[:, columns[0]])
        if len(rows) < 2:
            continue
        known = smooth[rows, : max(len(rows) // 3, 1)]
        both = np.column_stack([logs[rows], np.log(np.abs(sizes[rows][:, columns]))])
        weights = 1.01 - (both[:, :1] / MOST_LOG) ** 4
        own, near = _unexplained(known * weights, both * weights), neighbours(where[rows], 2)
        likelihood = _likelihoods(own, near, len(rows) - known.shape[1])
        posterior[:, columns] *= np.exp(likelihood - likelihood.max(0))
    posterior /= posterior.sum(0)
    # Among many errors, some seem to scale by chance.
    chances = np.minimum(1 - posterior[0], _among(1 - posterior[0]))
    return np.round(np.interp(chances, DOUBT, (0, 1)) * (POWERS @ posterior), 3)


def _dense_powers(contents: Contents, index: int, t0: Floats, logs: Floats) -> list[float]:
    block, own = contents.dense[index], contents.dense_variances[index]
    whole = block.whole(contents.uncorrelated)
    common, at = whole - np.diag(own), block.points
    sizes = np.sqrt(np.diag(common))
    smooth, where = _smooth(contents, t0, at), places(contents, at)
    # Points under different normalisations differ in their correlations, whatever their values.
    modes = np.cos(
        np.outer(np.arange(len(at)), 1 + np.arange(min(COMMON_MODES, len(at) // 6))) ** 1.5
    )
    for _ in range(4):
        modes = np.linalg.qr(common @ (modes / sizes[:, None]) / sizes[:, None])[0]
    off_diagonal = np.sqrt(np.sum((whole - np.diag(np.diag(whole))) ** 2 / np.diag(whole), axis=1))
    return [
        _powers(np.sqrt(own)[:, None], logs[at], smooth, where)[0],
        _powers(off_diagonal[:, None], logs[at], np.column_stack([smooth, modes]), where)[0],
    ]


def declared(contents: Contents) -> Scaling:
    """With no power but those that the data state."""
    sources = np.zeros((len(contents.experiments), len(contents.sources)))
    return Scaling(np.nan_to_num(contents.power), sources, np.zeros((len(contents.dense), 2)))


def estimate(contents: Contents, t0: Floats) -> Scaling:
    """By experiment, and whatever the order of the points. A declared power is kept."""
    logs, additive = noise_logs(contents, t0), np.flatnonzero(~contents.multiplicative)
    own, sources = np.zeros(len(t0)), np.zeros((len(contents.experiments), len(contents.sources)))
    for index, points in enumerate(contents.experiment_points):
        order = np.lexsort((np.abs(contents.values[points]), *places(contents, points).T))
        at = points[order[:: 1 + len(points) // MOST_POINTS]]
        given = logs[at], _smooth(contents, t0, at), places(contents, at)
        own[points] = _powers(contents.uncorrelated[at, None], *given)[0]
        sources[index, additive] = _powers(contents.sizes[np.ix_(at, additive)], *given)
    dense = [_dense_powers(contents, index, t0, logs) for index in range(len(contents.dense))]
    powers = np.where(np.isnan(contents.power), own, contents.power)
    return Scaling(powers, sources, np.reshape(dense, (-1, 2)))
