"""A problem, linearised in the networks' outputs before their links."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import block_diag, csr_array

from replicafit import _core
from replicafit.model.forms import Form, linked
from replicafit.support.typing import Floats, Integers
from replicafit.training.problem import Problem


@dataclass(frozen=True, eq=False)
class Member:
    """One function for each of a problem's, with no prefactor."""

    forms: tuple[Form, ...]
    weights: tuple[Floats, ...]
    parameters: Floats

    @classmethod
    def unpacked(cls, forms: tuple[Form, ...], parameters: int, packed: Floats) -> Member:
        *weights, rest = np.split(packed, np.cumsum([form.size for form in forms]))
        return cls(forms, tuple(weights), rest[:parameters])

    def packed(self) -> Floats:
        return np.concatenate([*self.weights, self.parameters])

    def outputs(self, function: int, features: Floats) -> Floats:
        return self.forms[function].outputs(self.weights[function][None], features, False)[0]

    def about(self, problem: Problem) -> Linearised:
        features = (f.feature_values(p) for f, p in zip(self.forms, problem.points, strict=True))
        outputs = [self.outputs(index, at) for index, at in enumerate(features)]
        return Linearised(problem, self.forms, outputs, self.parameters)


@dataclass(frozen=True, eq=False)
class Linearised:
    """Its rows are the data, and then the constraints. Only the forms' outlines matter."""

    problem: Problem
    forms: Sequence[Form]
    outputs: Sequence[Floats]
    """For each function, at its nodes."""
    parameters: Floats
    _cells: dict[tuple[int, int], tuple[Integers, Floats, Floats]] = field(default_factory=dict)

    @cached_property
    def features(self) -> list[Floats]:
        return [f.feature_values(p) for f, p in zip(self.forms, self.problem.points, strict=True)]

    @cached_property
    def _parts(self) -> tuple[Floats, list[csr_array], Floats]:
        problem, count = self.problem, len(self.parameters)
        starts = np.cumsum([0, *(found.size for found in problem.maps)])
        variables, own = np.zeros(starts[-1]), []
        by_parameter = np.zeros((starts[-1], count))
        for start in starts[:-1]:
            variables[start : start + count] = self.parameters
            by_parameter[start : start + count] = np.eye(count)
        for index, (function, form) in enumerate(zip(problem.functions, self.forms, strict=True)):
            placed = zip(starts, problem.maps, strict=False)
            at = np.concatenate(
                [start + problem.nodes(m, function.name).variables for start, m in placed]
            )
            factors, by = function.factors(problem.points[index], problem.parameters).linearise(
                self.parameters
            )
            values, slopes = np.array(linked(form.link, self.outputs[index])) * form.factors(
                self.features[index]
            )
            variables[at] = factors * values
            by_parameter[at] = csr_array(by, shape=(len(at), count)).toarray() * values[:, None]
            own.append((at, factors * slopes))
        found = [
            m.linearise(variables[s : s + m.size])
            for s, m in zip(starts, problem.maps, strict=False)
        ]
        whole = (
            csr_array(block_diag([slopes for _, slopes in found]))
            if problem.bounds
            else found[0][1]
        )
        by_output = [csr_array(whole[:, at] * slopes) for at, slopes in own]
        return np.concatenate([values for values, _ in found]), by_output, whole @ by_parameter

    @property
    def predictions(self) -> Floats:
        return self._parts[0]

    @property
    def slopes(self) -> list[csr_array]:
        """For each function, (rows, nodes)."""
        return self._parts[1]

    @property
    def parameter_slopes(self) -> Floats:
        """(rows, parameters)"""
        return self._parts[2]

    @cached_property
    def finite(self) -> bool:
        arrays = (self.predictions, self._parts[2], *(slopes.data for slopes in self.slopes))
        return all((np.abs(array) < 1e150).all() for array in arrays)

    @cached_property
    def errors(self) -> Floats:
        """Each row's own. That of an inequality is infinite."""
        lower, upper = self.problem.ends
        return np.concatenate(
            [self.problem.own, np.where(lower == upper, self.problem.softness, np.inf)]
        )

    def whiten(self, moves: Floats) -> Floats:
        """Moves of the rows, (any, rows), so that their squares sum to their chi2."""
        count = len(self.problem.data)
        data = self.problem.covariance.whiten(np.ascontiguousarray(moves[:, :count]))
        bounds = moves[:, count:] / self.errors[count:]
        return np.hstack([data, bounds[:, np.isfinite(self.errors[count:])]])

    def seen(self, function: int, moves: Floats) -> Floats:
        """What the data and the equalities see of moves of an output, (any, nodes)."""
        return self.whiten((self.slopes[function] @ moves.T).T)

    def bounded(self, function: int, moves: Floats) -> Floats:
        """What the inequalities see of them, in units of their softness."""
        rows = np.flatnonzero(np.isinf(self.errors))
        softness = self.problem.softness[rows - len(self.problem.data)]
        return (self.slopes[function][rows] @ moves.T).T / softness

    @cached_property
    def by_parameter(self) -> Floats:
        """(parameters, whitened rows)"""
        return self.whiten(self._parts[2].T)

    @cached_property
    def misses(self) -> Floats:
        """The rows' targets less their predictions."""
        targets = np.concatenate([self.problem.errors.values, self.problem.ends[0]])
        return np.where(np.isinf(self.errors), 0.0, targets - self.predictions)

    @cached_property
    def precisions(self) -> list[Floats]:
        """For each function and node, the inverse variance that its data alone would give."""
        count = len(self.problem.data)
        weighted = (csr_array(slopes[:count] / self.problem.own[:, None]) for slopes in self.slopes)
        return [
            abs(rows).T @ abs(rows.sum(1)).clip(abs(rows).max(1).toarray().ravel())
            if rows.nnz
            else np.zeros(rows.shape[1])
            for rows in weighted
        ]

    def cells(self, function: int, count: int) -> tuple[Integers, Floats, Floats]:
        """The cell of each node, its weight in that cell, and the cells' centres."""
        if (function, count) not in self._cells:
            self._cells[function, count] = self._cut(function, count)
        return self._cells[function, count]

    def _cut(self, function: int, count: int) -> tuple[Integers, Floats, Floats]:
        features, precision = self.features[function], self.precisions[function]
        typical = np.median(precision[precision > 0]) if precision.any() else 1.0
        weights = (precision / typical).clip(1e-9, 1e9)
        near = features.clip(-FAR, FAR)
        cell = _core.cells(
            near, weights.clip(0.1, 1e4) ** 0.5, np.zeros(len(near), np.int64), count
        )
        weights /= np.bincount(cell, weights)[cell]
        return cell, weights, np.column_stack([np.bincount(cell, weights * u) for u in near.T])


# In units of a feature's spread. The last nodes of an open bin lie far beyond.
FAR = 30.0
