"""The inverse covariance of data about a fit that is itself free to move."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, lapack, qr, solve_triangular
from scipy.sparse import csr_array

from replicafit.data.error_model import Errors
from replicafit.support.typing import Flags, Floats, Integers

# Beyond this ratio of variances the normal equations lose too many digits.
WELL_CONDITIONED = 1e8
# A point with only correlated errors counts as having this share of them as its own.
LEAST_OWN = 1e-5


@dataclass(frozen=True, eq=False)
class Own:
    """D, the part of a covariance that is no source: a diagonal and some dense blocks."""

    errors: Floats
    roots: tuple[tuple[Integers, Floats], ...]
    """For each block, the inverse Cholesky factor of its correlations."""

    @classmethod
    def of(cls, errors: Errors) -> Own:
        own, roots = errors.uncorrelated.copy(), []
        for points, matrix in errors.dense:
            whole = matrix + np.diag(own[points] ** 2)
            own[points] = np.sqrt(np.diag(whole))
            lower = cholesky(whole / np.outer(own[points], own[points]), lower=True)
            roots.append((points, lapack.dtrtri(lower, lower=1)[0]))
        return cls(np.maximum(own, LEAST_OWN * np.linalg.norm(errors.shifts, axis=1)), tuple(roots))

    @cached_property
    def dense(self) -> Flags:
        dense = np.zeros(len(self.errors), bool)
        for points, _ in self.roots:
            dense[points] = True
        return dense

    def whiten(self, rows: Floats) -> Floats:
        rows = rows / self.errors
        for points, root in self.roots:
            rows[..., points] = rows[..., points] @ root.T
        return rows

    def weigh(self, whitened: Floats) -> Floats:
        """After `whiten`, this completes the product with the inverse of D."""
        rows = whitened / self.errors
        for points, root in self.roots:
            rows[..., points] = whitened[..., points] @ root / self.errors[points]
        return rows

    def colour(self, weighed: Floats) -> Floats:
        """Rows times D. The noise that D describes is that part of residuals `r`: `D C^-1 r`."""
        rows = weighed * self.errors
        for points, root in self.roots:
            half = solve_triangular(root, rows[..., points].T, lower=True, trans="T")
            rows[..., points] = solve_triangular(root, half, lower=True).T
        return rows * self.errors

    def squares(self, rows: csr_array) -> Floats:
        """`d^T D^-1 d` for each row."""
        squares = rows.power(2) @ (~self.dense / self.errors**2)
        for points, root in self.roots:
            within = csr_array(rows[:, points] / self.errors[points])
            used = np.flatnonzero(np.diff(within.indptr))
            squares[used] += np.sum((within[used].toarray() @ root.T) ** 2, axis=1)
        return squares

    @cached_property
    def diagonal(self) -> Floats:
        """Of the inverse."""
        diagonal = np.ones(len(self.errors))
        for points, root in self.roots:
            diagonal[points] = np.einsum("ij,ij->j", root, root)
        return diagonal / self.errors**2


@dataclass(frozen=True, eq=False)
class Precision:
    """`Q = (D + U^T U)^-1 = D^-1 - modes^T modes`, where the rows of U are the sources' shifts and
    any shapes that the fit may take, each with a standard normal weight.

    For sound residuals r and any direction d, `d^T Q r / sqrt(d^T Q d)` is standard normal.
    """

    own: Own
    modes: Floats
    volume: float
    """ln det(1 / Q), up to a constant of the correlations in D."""

    @classmethod
    def of(cls, own: Own, shapes: Floats) -> Precision:
        seen, count = own.whiten(shapes), len(shapes)
        gram = seen @ seen.T + np.eye(count)
        if gram.trace() < WELL_CONDITIONED:
            upper = cholesky(gram, check_finite=False)
            basis = solve_triangular(upper, seen, trans="T", check_finite=False)
        else:
            basis, upper = qr(np.vstack([seen.T, np.eye(count)]), mode="economic")
            basis = basis[:-count].T
        volume = 2 * (np.log(np.abs(upper.diagonal())).sum() + np.log(own.errors).sum())
        return cls(own, own.weigh(basis), float(volume))

    def __call__(self, rows: Floats) -> Floats:
        return self.own.weigh(self.own.whiten(rows)) - rows @ self.modes.T @ self.modes

    @cached_property
    def diagonal(self) -> Floats:
        return self.own.diagonal - np.einsum("ij,ij->j", self.modes, self.modes)

    @cached_property
    def freedom(self) -> Floats:
        """Each point's share of the degrees of freedom: the diagonal of `D Q`."""
        return 1 - np.einsum("ij,ij->j", self.own.colour(self.modes), self.modes)

    def freed(self, direction: Floats, variance: float) -> Precision:
        """With one more row of U."""
        weighed = self(direction)
        gain = 1 + variance * max(float(weighed @ direction), 0.0)
        modes = np.vstack([self.modes, weighed * np.sqrt(variance / gain)])
        return replace(self, modes=modes, volume=self.volume + np.log(gain))
