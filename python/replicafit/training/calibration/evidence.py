"""The evidence for Gaussian random fields, on a linearised problem in a few hundred cells.

It costs one factorisation, so that amplitudes and lengths can be found by gradient descent.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, pairwise
from operator import itemgetter
from typing import Literal, get_args

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular
from scipy.optimize import minimize
from scipy.sparse import csr_array

from replicafit.model.forms import Shape
from replicafit.support.typing import Floats
from replicafit.training.calibration.outlines import Outline
from replicafit.training.fields import JITTER, radial
from replicafit.training.linear import Linearised

type Kind = Shape | Literal["constant", "line", "parabola", "flat"]
"""What a function is made of. "flat" is a line with a flat prior, for those who ask for one."""
SHAPES: tuple[Shape, ...] = get_args(Shape.__value__)
# The width of each term's prior, in units of the output's spread.
TRENDS = {"constant": 1e-6, "line": 1.5, "parabola": 1.0, "flat": 100.0}
FLAT_STEPS = 300.0
# Student's t priors on the logarithms of a field's amplitude, its trend and its lengths.
CENTRES, WIDTHS, DEGREES = np.log([1.0, 0.5, 1.5]), np.array([1.3, 1.0, 1.2]), 5
LOWEST, HIGHEST = np.log([1e-6, 1e-3, 2e-3]), np.log([300, 30, 300])
FAILED = 1e30


def products(features: Floats) -> Floats:
    pairs = combinations_with_replacement(features.T, 2)
    return np.column_stack([a * b for a, b in pairs])


def level(outline: Outline, kind: Kind) -> float:
    return max(outline.level, TRENDS["flat"] * outline.spread * (kind == "flat"))


@dataclass(frozen=True, eq=False)
class Cells:
    """`values = matrix @ outputs + noise`, for the outputs in each function's cells and then the
    physical parameters, all less their priors' centres."""

    outlines: tuple[Outline, ...]
    places: list[Floats]
    averaging: list[csr_array]
    """For each function, (cells, nodes)."""
    matrix: Floats | None
    """None for the identity."""
    values: Floats
    noise: Floats
    widths: Floats
    """Of the parameters."""
    templates: tuple[tuple[int, Floats], ...] = ()
    """Shapes that a function may hold with standard normal weights."""

    @classmethod
    def of(cls, linear: Linearised, outlines: tuple[Outline, ...], count: int) -> Cells:
        problem, places, averaging, columns, known = linear.problem, [], [], [], []
        for index, outline in enumerate(outlines):
            cell, weights, centres = linear.cells(index, count)
            nodes = np.arange(len(cell))
            places.append(centres)
            averaging.append(csr_array((weights, (cell, nodes))))
            together = linear.slopes[index] @ csr_array((np.ones(len(cell)), (nodes, cell)))
            columns.append(linear.whiten(together.T.toarray()))
            known.append(averaging[-1] @ linear.outputs[index] - outline.centre)
        matrix = np.vstack([*columns, linear.by_parameter]).T
        now = np.concatenate([*known, linear.parameters - problem.start])
        values, size = linear.whiten(linear.misses[None])[0] + matrix @ now, matrix.shape[1]
        widths = problem.steps * np.where(problem.flat, FLAT_STEPS, 1.0)
        if len(values) >= size:
            upper = qr(np.column_stack([matrix, values]), mode="r", check_finite=False)[0][:size]
            matrix, values = upper[:, :-1], upper[:, -1]
            if (np.abs(np.diag(matrix)) > 1e-3 * np.linalg.norm(matrix, axis=0) + 1e-100).all():
                root = solve_triangular(matrix, np.eye(size), check_finite=False)
                return cls(outlines, places, averaging, None, root @ values, root @ root.T, widths)
        return cls(outlines, places, averaging, matrix, values, np.eye(len(values)), widths)

    def holding(self, function: int, shapes: Floats) -> Cells:
        """With templates, (any, nodes)."""
        return replace(
            self, templates=(*self.templates, (function, self.averaging[function] @ shapes.T))
        )


class Evidence:
    """-2 ln(evidence times prior), up to a constant of the cells, by the fields' logarithms: for
    each function its amplitude and its trend, in units of its spread, and its lengths."""

    def __init__(self, cells: Cells, kinds: Sequence[Kind]) -> None:
        self.cells, self.kinds = cells, tuple(kinds)
        ends = np.cumsum([0, *map(len, cells.places)])
        self.shapes: dict[int, Shape] = {
            i: s for i, k in enumerate(kinds) for s in SHAPES if s == k
        }
        self._blocks = [slice(*pair) for pair in pairwise(ends)]
        self._fixed = np.diag(np.append(np.zeros(ends[-1]), cells.widths**2))
        self.spans: dict[int, slice] = {}
        roles: list[int] = []
        centres = []
        for index, (kind, outline, places) in enumerate(
            zip(kinds, cells.outlines, cells.places, strict=True)
        ):
            block, count = self._fixed[self._blocks[index], self._blocks[index]], places.shape[1]
            block += level(outline, kind) ** 2
            if kind in SHAPES:
                self.spans[index] = slice(len(roles), len(roles) + 2 + count)
                roles += [0, 1, *[2] * count]
                centres += [*CENTRES[:2], *[CENTRES[2] + np.log(count) / 2] * count]
            else:
                terms = np.hstack([places, products(places)]) if kind == "parabola" else places
                block += (TRENDS[kind] * outline.spread) ** 2 * (terms @ terms.T)
        for index, shapes in cells.templates:
            self._fixed[self._blocks[index], self._blocks[index]] += shapes @ shapes.T
        self.roles, self.centres = np.array(roles, int), np.array(centres)

    def prior(self, logs: Floats) -> tuple[float, Floats]:
        widths = WIDTHS[self.roles]
        pulls = (logs - self.centres) / widths
        cost = (DEGREES + 1) * np.log1p(pulls**2 / DEGREES) + np.log(2.2 * np.pi * widths**2)
        return float(cost.sum()), 2 * (DEGREES + 1) * pulls / (DEGREES + pulls**2) / widths

    def _measured(self, prior: Floats) -> Floats:
        """The prior's covariance in the space of the values. No two functions share any of it."""
        if (matrix := self.cells.matrix) is None:
            return prior
        blocks = [*self._blocks, slice(self._blocks[-1].stop, None)]
        return np.hstack([matrix[:, block] @ prior[block, block] for block in blocks]) @ matrix.T

    def _weights(self, lower: Floats, solved: Floats) -> list[Floats]:
        """For each field, the cost's derivative by its covariance."""
        blocks = [self._blocks[index] for index in self.spans]
        if (matrix := self.cells.matrix) is None:
            inverse = lapack.dpotri(lower, lower=1, overwrite_c=1)[0]
            weights = inverse + inverse.T - np.outer(solved, solved)
            weights.flat[:: len(weights) + 1] -= inverse.diagonal()
            return [weights[block, block] for block in blocks]
        white = solve_triangular(lower, matrix, lower=True, check_finite=False)
        pulls = solved @ matrix
        return [white[:, b].T @ white[:, b] - np.outer(pulls[b], pulls[b]) for b in blocks]

    def __call__(self, logs: Floats, gradient: bool = True) -> tuple[float, Floats]:
        cells, prior, parts = self.cells, self._fixed.copy(), []
        for index, span in self.spans.items():
            places, spread, kind = (
                cells.places[index],
                cells.outlines[index].spread,
                self.shapes[index],
            )
            (amplitude, trend), lengths = spread * np.exp(logs[span][:2]), np.exp(logs[span][2:])
            units = radial(kind, places, lengths)
            field = units.tabulate(places)
            field.flat[:: len(field) + 1] += JITTER
            field *= amplitude**2
            prior[self._blocks[index], self._blocks[index]] += (
                field + (trend**2 * places) @ places.T
            )
            parts.append((span, places, amplitude, trend, lengths, units, field))
        whole = self._measured(prior)
        whole += cells.noise
        whole.flat[:: len(whole) + 1] *= 1 + 1e-14
        lower, failed = lapack.dpotrf(whole.T, lower=1, overwrite_a=1)
        cost, slopes = self.prior(logs)
        if failed:
            return FAILED, slopes
        solved = lapack.dpotrs(lower, cells.values, lower=1)[0]
        cost += solved @ cells.values + 2 * np.log(lower.diagonal()).sum()
        if not (gradient and parts):
            return cost, slopes
        weights = self._weights(lower, solved)
        for own, (span, places, amplitude, trend, lengths, units, field) in zip(
            weights, parts, strict=True
        ):
            bent = units.tabulate(places, True)
            bent *= own
            # The sum of bent[i, j] (u[i] - u[j])^2, for each feature u.
            apart = 2 * (bent.sum(0) @ places**2 - np.sum(places * (bent @ places), axis=0))
            by_size = [2 * np.vdot(own, field), 2 * trend**2 * np.vdot(places, own @ places)]
            slopes[span] += np.append(by_size, amplitude**2 * apart / lengths**2)
        return cost, slopes

    def ladder(self) -> list[Floats]:
        """Starts with lengths from the data's range down to their spacing."""
        count, features = max(map(len, self.cells.places)), self.cells.places[0].shape[1]
        rungs = np.arange(1.0, np.log(3.5 * count ** (-1 / features)) - 1, -1.0)
        amplitudes = (0.0, -2.0) if features == 1 else (0.0,)
        return [
            self.centres
            + np.where(self.roles == 2, rung - CENTRES[2], amplitude * (self.roles == 0))
            for rung in rungs
            for amplitude in amplitudes
        ]

    def best(self, starts: Sequence[Floats]) -> tuple[float, Floats]:
        """The lowest cost, from the best of these starts."""
        if not self.spans:
            return self(self.centres, False)[0], self.centres
        base, start = min(((self(logs, False)[0], logs) for logs in starts), key=itemgetter(0))
        if base >= FAILED:
            return base, start

        def relative(logs: Floats) -> tuple[float, Floats]:
            cost, slopes = self(logs)
            return min(cost - base, 1e6), slopes

        bounds = np.column_stack([LOWEST[self.roles], HIGHEST[self.roles]])
        options = {"maxfun": 30 + 2 * len(start), "gtol": 0.3, "ftol": 1e-4}
        found = minimize(
            relative, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return base + float(found.fun), found.x

    def spread(self, logs: Floats) -> Floats:
        """As columns, the axes of the posterior about its peak, at one sigma."""
        here, step = self(logs)[1], 0.2
        curvature = np.reshape(
            [(self(logs + step * e)[1] - here) / step for e in np.eye(len(logs))], (len(logs),) * 2
        )
        values, vectors = np.linalg.eigh((curvature + curvature.T) / 4)
        return vectors / np.sqrt(values.clip(1 / WIDTHS.max() ** 2, 1e4))
