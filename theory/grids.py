"""The grids in x and Q, and the interpolation on them."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import BarycentricInterpolator, make_interp_spline
from scipy.optimize import brentq

from theory.settings import Q0, Q_MAX, QCD, X_MIN, Floats

DEGREE = 5
# For the subgrids below and above the bottom mass.
ANCHOR_COUNTS = (6, 11)
Q_KNOT_COUNTS = (12, 38)
STRUCTURE_SCALE_COUNTS = (9, 22)
STRUCTURE_Q_MAX = 230.0


class XGrid:
    """Rising points below 1, and the spline in `coordinate` through them that is 0 at x = 1."""

    def __init__(self, coordinate: Callable[[Floats], Floats], positions: Floats) -> None:
        """`coordinate` rises from 0 at x = 1 as x falls, and so do `positions`, from above 0."""
        self.coordinate = coordinate
        logs = [brentq(self._miss, -40, 0, args=(at,), xtol=1e-14) for at in positions[::-1]]
        self.x = np.exp(logs)
        values = np.eye(len(positions) + 1)[::-1, :-1]
        self.spline = make_interp_spline(np.append(0, positions), values, k=DEGREE)

    def _miss(self, log_x: float, position: float) -> float:
        return float(self.coordinate(np.exp(log_x))) - position

    def weights(self, x: Floats) -> Floats:
        """[..., point]: the weight of each point in the value at x, which is 0 from x = 1 on."""
        return self.spline(self.coordinate(np.minimum(x, 1))) * (x < 1)[..., None]


def _node_coordinate(x: Floats) -> Floats:
    return -np.log(x) + 5 * (1 - x)


def _knot_coordinate(x: Floats) -> Floats:
    # LHAPDF's slopes assume that the spacing changes slowly, so this is one smooth function.
    return -2.5 * np.log(x) + 24 * (1 - x**0.125) + 45 * (1 - x)


# The partons at Q0 are given on the nodes, which thin out below the data.
NODES = XGrid(_node_coordinate, np.interp(np.arange(1, 49), [0, 26, 40, 48], [0, 9, 16, 25.7]))
# Evolved partons and structure functions are given on the knots.
KNOTS = XGrid(_knot_coordinate, np.linspace(0, _knot_coordinate(np.array(X_MIN)), 120)[1:])


def sum_rule_weights() -> tuple[Floats, Floats]:
    """The weights of xf at the nodes in the integrals of f and of x f, from X_MIN to 1."""
    edges = np.log(np.r_[X_MIN, NODES.x, 1])
    log_x, widths = gauss_points(edges, 8)
    weights = NODES.weights(np.exp(log_x))
    return widths @ weights, (widths * np.exp(log_x)) @ weights


def gauss_points(edges: Floats, count: int) -> tuple[Floats, Floats]:
    """Points and weights of Gauss-Legendre quadrature, with `count` points between two edges."""
    points, weights = np.polynomial.legendre.leggauss(count)
    halves = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + halves * (1 + points)).ravel(), (halves * weights).ravel()


def evolution_time(q: Floats) -> Floats:
    """About -ln(alpha_s), in which evolution is smooth."""
    return np.log(np.log(q / 0.25))


def _spaced(low: float, high: float, fractions: Floats) -> Floats:
    start, end = evolution_time(np.array([low, high]))
    scales = 0.25 * np.exp(np.exp(start + (end - start) * fractions))
    scales[[0, -1]] = low, high
    return scales


def _ranges(qcd: QCD, highest: float) -> list[tuple[float, float]]:
    return [(Q0, qcd.bottom_mass), (qcd.bottom_mass, highest)]


def anchors(qcd: QCD) -> list[Floats]:
    """For each subgrid, the Chebyshev points at which the evolution is stored."""
    return [
        _spaced(*ends, (1 - np.cos(np.linspace(0, np.pi, count))) / 2)
        for ends, count in zip(_ranges(qcd, Q_MAX), ANCHOR_COUNTS, strict=True)
    ]


def anchor_weights(qcd: QCD, subgrid: int, q: Floats) -> Floats:
    """[q, anchor], over the anchors of both subgrids."""
    times = evolution_time(anchors(qcd)[subgrid])
    # The seed fixes the order of a product, and with it the last digits.
    polynomials = BarycentricInterpolator(times, np.eye(len(times)), rng=0)
    weights = [np.zeros((len(q), count)) for count in ANCHOR_COUNTS]
    weights[subgrid] = polynomials(evolution_time(q))
    return np.hstack(weights)


def _even(qcd: QCD, highest: float, counts: tuple[int, int]) -> list[Floats]:
    return [
        _spaced(*ends, np.linspace(0, 1, count))
        for ends, count in zip(_ranges(qcd, highest), counts, strict=True)
    ]


def q_knots(qcd: QCD) -> list[Floats]:
    """For each subgrid, the Q knots of an LHAPDF set."""
    return _even(qcd, Q_MAX, Q_KNOT_COUNTS)


def structure_scales(qcd: QCD) -> list[Floats]:
    """For each subgrid, the scales at which structure functions are computed."""
    return _even(qcd, STRUCTURE_Q_MAX, STRUCTURE_SCALE_COUNTS)


def structure_weights(qcd: QCD, q: Floats) -> Floats:
    """[q, scale], over the structure functions' scales of both subgrids."""
    if q.min() < Q0 or q.max() > STRUCTURE_Q_MAX:
        raise ValueError(f"structure functions need Q from {Q0} to {STRUCTURE_Q_MAX} GeV")
    blocks = []
    for subgrid, scales in enumerate(structure_scales(qcd)):
        spline = make_interp_spline(evolution_time(scales), np.eye(len(scales)), k=DEGREE)
        inside = (q >= qcd.bottom_mass) == bool(subgrid)
        blocks.append(spline(evolution_time(q)) * inside[:, None])
    return np.hstack(blocks)
