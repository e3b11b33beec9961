"""Gaussian random fields as a layer of fixed units with Gaussian weights.

Radial units at some centres give a field exactly there. Waves from its spectrum, less their own
interpolation, give the rest, so that the variance is right however far from the centres.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, lapack, qr, solve_triangular
from scipy.special import betaincinv, gammainccinv

from replicafit import _core
from replicafit.model.forms import Form, Part, Shape, Units
from replicafit.support.typing import Floats

# Twice the order of each Matern function.
ORDERS = {"matern3": 3, "matern5": 5}
WAVES_PER_FEATURE, MOST_WAVES = 24, 96
# The high frequencies hold little of the variance, and all of what lies between the centres.
TAIL = 4
JITTER = 1e-13
DECIMALS = 6


def radial(shape: Shape, centres: Floats, lengths: Floats) -> _core.Units:
    return _core.Units(shape, len(lengths), np.hstack([centres, 0 * centres + 1 / lengths]))


def _strata(count: int) -> tuple[Floats, Floats]:
    """The share of the spectrum above each wave, and the share that it stands for."""
    return ((np.arange(count) + 0.5) / count) ** TAIL, np.diff(np.linspace(0, 1, count + 1) ** TAIL)


@cache
def _frequencies(shape: Shape, features: int) -> Floats:
    count = min(WAVES_PER_FEATURE * features, MOST_WAVES)
    above = _strata(count)[0]
    if shape in ORDERS:
        fraction = betaincinv(ORDERS[shape] / 2, features / 2, above)
        squares = ORDERS[shape] * (1 - fraction) / fraction
    else:
        squares = 2 * gammainccinv(features / 2, above)
    # Each few neighbours in frequency are at right angles.
    draws = _core.normals(0, [0], ("field", "directions"), count * features * features)
    turns = np.linalg.qr(draws.reshape(count, features, features))[0]
    return turns.reshape(-1, features)[:count] * np.sqrt(squares)[:, None]


def field_units(
    part: Part, shape: Shape, lengths: Floats, places: Floats, tolerance: float
) -> tuple[Units, Units]:
    """With so many of `places` as centres that the field at the others is fixed to `tolerance`."""
    places, lengths = places.round(DECIMALS), np.array([float(f"{x:.4g}") for x in lengths])
    matrix = radial(shape, places, lengths).tabulate(places)
    _, order, rank, _ = lapack.dpstrf(matrix, tol=min(max(tolerance**2, 30 * JITTER), 1e-2))
    centres = places[order[:rank] - 1]
    frequencies = (_frequencies(shape, len(lengths)) / lengths).round(DECIMALS)
    phases = np.tile([0.0, round(np.pi / 2, DECIMALS)], len(frequencies))
    waves = np.column_stack([np.repeat(frequencies, 2, axis=0), phases])
    return (
        Units(part=part, kind=shape, rows=centres.tolist(), lengths=tuple(lengths.tolist())),
        Units(part=part, kind="wave", rows=waves.tolist()),
    )


class Layer(NamedTuple):
    """Some of a form's units."""

    units: list[_core.Units]
    span: slice
    """Their place among a member's weights."""
    weights: Floats
    """(standard normal numbers, units): what each number adds to the units' weights."""

    def values(self, features: Floats) -> Floats:
        """(numbers, points)"""
        chunks = np.array_split(features, 1 + len(features) // 4096)
        return np.hstack(
            [self.weights @ np.vstack([u.tabulate(at) for u in self.units]) for at in chunks]
        )

    def mixed(self, matrix: Floats) -> Layer:
        return self._replace(weights=matrix @ self.weights)


def layer(form: Form, part: Part, amplitude: float) -> Layer | None:
    """One part of a form, with its prior."""
    own = [units for units in form.units if units.part == part]
    if not own:
        return None
    before = form.units[: form.units.index(own[0])]
    start, count = form.weights + sum(len(u.rows) for u in before), sum(len(u.rows) for u in own)
    units, weights = [u.compiled(len(form.features)) for u in own], np.eye(count)
    if part != "trend":
        centres, known = np.array(own[0].rows), len(own[0].rows)
        upper = cholesky(units[0].tabulate(centres) + JITTER * np.eye(known), check_finite=False)
        weights[:known, :known] = inverse = lapack.dtrtri(upper)[0].T
        sizes = np.repeat(np.sqrt(_strata((count - known) // 2)[1]), 2)
        weights[known:, known:] = np.diag(sizes)
        weights[known:, :known] = (
            -(sizes[:, None] * units[1].tabulate(centres)) @ inverse.T @ inverse
        )
    return Layer(units, slice(start, start + count), amplitude * weights)


def conditioning(seen: Floats) -> Floats:
    """For standard normal numbers of which `seen`, (numbers, rows), is measured to be 0 +- 1: a
    matrix S, such that `normals @ S` draws them. It is the root of `1 / (1 + seen seen^T)`."""
    stacked = np.vstack([seen.T, np.eye(len(seen))])
    upper = qr(stacked, mode="r", check_finite=False, overwrite_a=True)[0][: len(seen)]
    return solve_triangular(upper, np.eye(len(seen)), trans="T", check_finite=False)


def visible(seen: Floats, least: float) -> Floats:
    """As rows, the orthonormal directions of the numbers in which `seen` is more than `least`."""
    if min(seen.shape) == 0:
        return np.empty((0, len(seen)))
    if seen.shape[1] >= len(seen):
        squares, vectors = np.linalg.eigh(seen @ seen.T)
        return vectors[:, squares > least**2].T
    squares, vectors = np.linalg.eigh(seen.T @ seen)
    return qr(seen @ vectors[:, squares > least**2][:, ::-1], mode="economic", check_finite=False)[
        0
    ].T


def least_squares(matrix: Floats, target: Floats) -> Floats:
    upper = qr(np.column_stack([matrix, target]), mode="r", check_finite=False, overwrite_a=True)[0]
    count = matrix.shape[1]
    return solve_triangular(upper[:count, :count], upper[:count, count], check_finite=False)
