"""The inverse covariance of data about a fit that is itself free to move."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, cholesky, lapack, qr, solve_triangular
from scipy.sparse import csr_array

from replicafit import _core
from replicafit.data.error_model import Errors
from replicafit.support.typing import Flags, Floats, Integers

# Beyond this ratio of variances the normal equations lose so many digits that they are solved
# twice, and beyond the second not at all.
WELL_CONDITIONED, ILL_CONDITIONED = 1e8, 1e14
VALUES_AT_ONCE = 2**18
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
        return cls(np.maximum(own, LEAST_OWN * errors.correlated), tuple(roots))

    @cached_property
    def dense(self) -> Flags:
        dense = np.zeros(len(self.errors), bool)
        for points, _ in self.roots:
            dense[points] = True
        return dense

    def within(self, points: Integers) -> Own:
        """For sorted points that split no block."""
        kept = [(at, root) for at, root in self.roots if at[0] in points]
        return Own(self.errors[points], tuple((points.searchsorted(at), r) for at, r in kept))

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

    def squares(self, rows: Floats | csr_array) -> Floats:
        """`d^T D^-1 d` for each row."""
        if not isinstance(rows, csr_array):
            return _squares(self.whiten(rows).T)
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


class Modes(NamedTuple):
    """Rows that are zero but at some points."""

    points: Integers | slice
    rows: Floats


@dataclass(frozen=True, eq=False)
class Precision:
    """`Q = (D + U^T U)^-1 = D^-1 - M^T M`, where the rows of U are the sources' shifts and any
    shapes that the fit may take, each with a standard normal weight.

    For sound residuals r and any direction d, `d^T Q r / sqrt(d^T Q d)` is standard normal.
    """

    own: Own
    modes: tuple[Modes, ...]
    """The rows of M: those of each group of correlated points, and then the further ones."""
    diagonal: Floats
    watched: tuple[Floats | csr_array, ...]
    """Directions d, as rows: the sources' shifts, and then any others."""
    of_watched: Floats
    """Their `d^T D^-1 d` and `d^T Q d`."""
    volume: float
    """ln det(1 / Q), up to a constant of the correlations in D."""

    @classmethod
    def of(cls, errors: Errors, own: Own | None = None, shapes: Floats | None = None) -> Precision:
        """The rows of `(U whitened, 1)` are made orthonormal, in place and group by group."""
        own, (size, sources) = own or Own.of(errors), errors.shifts.shape
        seen = np.empty((0, size)) if shapes is None else own.whiten(shapes)
        free = np.hstack([seen, np.zeros((len(seen), sources)), np.eye(len(seen))])
        modes, of_sources, volume = [], np.zeros((2, sources)), np.log(own.errors).sum()
        for points, used in _core.groups(errors):
            if not len(used):
                continue
            part, basis = own.within(points), np.zeros((len(used), len(points) + len(used)))
            rows, tails = np.split(basis, [len(points)], axis=1)
            for strip in _strips(len(points), len(used)):
                rows[:, strip] = errors.shifts[points[strip]][:, used].T
            _apply(part.whiten, rows)
            np.fill_diagonal(tails, 1)
            whole = _squares(rows.T)
            volume += _orthonormalise(basis.T)
            of_sources[:, used] = whole, 1 - _squares(tails)
            moved = free[:, columns := np.append(points, size + used)]
            for _ in range(2):
                moved -= moved @ basis.T @ basis
            free[:, columns] = moved
            modes.append(Modes(points, _apply(part.weigh, rows)))
        volume += _orthonormalise(free.T)
        of_sources[1] -= _squares(free[:, size : size + sources])
        modes.append(Modes(slice(None), own.weigh(free[:, :size])))
        diagonal = own.diagonal.copy()
        for at, rows in modes:
            diagonal[at] -= _squares(rows)
        return cls(own, tuple(modes), diagonal, (errors.shifts.T,), of_sources.clip(0), 2 * volume)

    def __call__(self, rows: Floats) -> Floats:
        weighed = self.own.weigh(self.own.whiten(rows))
        for points, modes in self.modes:
            weighed[..., points] -= rows[..., points] @ modes.T @ modes
        return weighed

    def squares(self, rows: Floats | csr_array) -> Floats:
        """`d^T D^-1 d` and `d^T Q d`, for each row d."""
        whole = left = self.own.squares(rows)
        for points, modes in self.modes:
            within = rows if modes.shape[1] == rows.shape[1] else rows[:, points]
            # A sparse product copies its dense side.
            strips = _strips(*modes.shape) if isinstance(rows, csr_array) else [slice(None)]
            left = left - sum(_squares(modes[strip] @ within.T) for strip in strips)
        return np.array([whole, left.clip(0)])

    def watching(self, rows: csr_array) -> Precision:
        if not rows.shape[0]:
            return self
        squares = np.hstack([self.of_watched, self.squares(rows)])
        return replace(self, watched=(*self.watched, rows), of_watched=squares)

    def along(self, columns: Floats) -> Floats:
        """Their products with the watched directions."""
        return np.concatenate([rows @ columns for rows in self.watched])

    @cached_property
    def freedom(self) -> Floats:
        """Each point's share of the degrees of freedom: the diagonal of `D Q`."""
        freedom, every = self.diagonal * self.own.errors**2, np.arange(len(self.diagonal))
        freedom[self.own.dense] = 1
        for points, modes in self.modes if self.own.roots else ():
            if len(at := np.flatnonzero(self.own.dense[points])):
                inside, rows = every[points][at], modes[:, at]
                freedom[inside] -= np.einsum("ij,ij->j", self.own.within(inside).colour(rows), rows)
        return freedom

    def freed(self, rows: Floats) -> Precision:
        """With more rows of U."""
        weighed, (whole, left) = self(rows), self.of_watched
        gains, axes = np.linalg.eigh(rows @ weighed.T)
        modes = (axes / np.sqrt(1 + gains.clip(0))).T @ weighed
        return replace(
            self,
            modes=(*self.modes, Modes(slice(None), modes)),
            diagonal=self.diagonal - _squares(modes),
            of_watched=np.array([whole, (left - _squares(self.along(modes.T).T)).clip(0)]),
            volume=self.volume + np.log1p(gains.clip(0)).sum(),
        )


def _squares(rows: Floats) -> Floats:
    return np.einsum("ij,ij->j", rows, rows)


def _strips(length: int, width: int) -> Iterator[slice]:
    step = max(VALUES_AT_ONCE // width, 1)
    return (slice(first, first + step) for first in range(0, length, step))


def _apply(change: Callable[[Floats], Floats], rows: Floats) -> Floats:
    """In place, since the rows can be too large to copy."""
    for strip in _strips(*rows.shape):
        rows[strip] = change(rows[strip])
    return rows


def _orthonormalise(columns: Floats) -> float:
    """In place, for columns in Fortran's order. Returns the logarithm of their volume."""
    volume, size = 0.0, np.einsum("ij,ij", columns, columns)
    if size > ILL_CONDITIONED:
        columns[:], upper = qr(columns, overwrite_a=True, mode="economic", check_finite=False)
        return np.log(np.abs(upper.diagonal())).sum()
    for _ in range(int(size > 0) + int(size > WELL_CONDITIONED)):
        upper = cholesky(columns.T @ columns, check_finite=False)
        blas.dtrsm(1.0, upper, columns, side=1, overwrite_b=True)
        volume += np.log(upper.diagonal()).sum()
    return volume
