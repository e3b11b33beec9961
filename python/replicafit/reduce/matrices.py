"""Mixing matrices from a table of samples."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from replicafit import _core
from replicafit.members.basis import CONSTANT
from replicafit.reduce.probes import tightest
from replicafit.support.arguments import thread_count, whole_number
from replicafit.support.errors import ArgumentError
from replicafit.support.linalg import product
from replicafit.support.typing import Floats, Integers

type Objective = Literal["sigma", "erf"]

HESSIAN_TOLERANCE, SMPDF_TOLERANCE = 0.01, 0.05
EIGENVECTOR_LIMIT, SUBSET_LIMIT, SYNTHESIS_LIMIT = 1500, 5000, 1000
# Vectors are tried so many at a time. So many columns of a plain array are tried in pairs.
BATCH, PAIRS = 64, 1000


def as_table(samples: ArrayLike, name: str = "samples") -> Floats:
    """(replicas, points)"""
    try:
        array = np.asarray(samples)
        if array.dtype.kind not in "fiub" or np.ma.is_masked(samples):
            raise ValueError("they are not all real numbers")
    except ValueError as error:
        raise ArgumentError(f"the {name} must be an array (replicas, ...): {error}") from None
    if array.ndim == 0 or len(array) < 2 or array.size == 0:
        raise ArgumentError(f"the {name} need 2 or more replicas, and have the shape {array.shape}")
    if not (finite := np.isfinite(array)).all():
        place = tuple(map(int, np.argwhere(~finite)[0]))
        raise ArgumentError(f"the {name} hold {array[place]} at index {place}")
    return np.ascontiguousarray(array, dtype=float).reshape(len(array), -1)


def check_size(name: str, size: object, low: int, exist: int, limit: int) -> int:
    size = whole_number(name, size, low)
    if size > exist:
        raise ArgumentError(f"{name} is {size}, and these replicas allow at most {exist}")
    if size > limit:
        raise ArgumentError(f"{name} is {size}, and the limit is {limit}")
    return size


def check_tolerance(tolerance: object) -> float:
    if not (isinstance(tolerance, Real) and 1e-9 <= float(tolerance) < 1):
        raise ArgumentError(f"the tolerance is a fraction from 1e-9 to below 1, not {tolerance!r}")
    return float(tolerance)


def along(directions: Floats) -> Floats:
    """The members one sigma from the mean along orthonormal directions in replica space."""
    replicas = directions.shape[1]
    return 1 / replicas + directions / np.sqrt(replicas - 1)


def selection(indices: Integers, replicas: int) -> Floats:
    mixing = np.zeros((len(indices), replicas))
    mixing[np.arange(len(indices)), indices] = 1
    return mixing


def _vectors_needed(
    vectors: Floats, rows: Floats, resolution: Floats, tolerance: float, threads: int | None
) -> int | None:
    """How many of the leading vectors give each column's sigma within the tolerance, if any do."""
    deviations = rows - rows.mean(0)
    unit = np.maximum(deviations.max(0), -deviations.min(0)).clip(np.finfo(float).tiny)
    deviations /= unit
    length = np.sqrt(np.einsum("ij,ij->j", deviations, deviations))
    least = np.minimum(resolution, 2 * unit / tolerance) / unit * np.sqrt(len(rows) - 1)
    lacking, count = (length - tolerance * np.maximum(length, least)).clip(0) ** 2, 0
    while (short := lacking > 0).any():
        if count == len(vectors):
            # All the directions give every sigma, but for rounding.
            return count if count == len(rows) - 1 else None
        if short.mean() < 0.5:
            deviations, lacking = deviations.compress(short, axis=1), lacking[short]
        left = lacking - np.cumsum(product(vectors[count:][:BATCH], deviations, threads) ** 2, 0)
        count, lacking = count + min((left > 0).any(1).sum() + 1, len(left)), left[-1]
    return int(count)


def components(
    table: Floats,
    eigenvectors: int | None,
    tolerance: float | None,
    threads: int | None,
    required: Callable[[], Sequence[tuple[Floats, Floats]]] = tuple,
) -> tuple[Floats, int, list[float]]:
    """Leading directions, how many of them to keep, and the spectrum. `required` gives further
    tables in which a tolerance must be met, each with its columns' resolutions."""
    threads, most = thread_count(threads), len(table) - 1
    if eigenvectors is not None:
        if tolerance is not None:
            raise ArgumentError("give the number of eigenvectors or a tolerance, not both")
        count = check_size("the number of eigenvectors", eigenvectors, 1, most, EIGENVECTOR_LIMIT)
        vectors, shares = _core.principal_components(table, count, threads)
        return vectors, count, shares
    tolerance = check_tolerance(HESSIAN_TOLERANCE if tolerance is None else tolerance)
    tables = [(table, CONSTANT / tolerance * abs(table[0])), *required()]
    for count in (150, 500, EIGENVECTOR_LIMIT):
        vectors, shares = _core.principal_components(table, count, threads)
        needs = [_vectors_needed(vectors, *pair, tolerance, threads) for pair in tables]
        if None not in needs:
            return vectors, max(filter(None, needs), default=1), shares
    raise ArgumentError(
        f"{EIGENVECTOR_LIMIT} eigenvectors, the limit, do not give every sigma within "
        f"{tolerance:g}. Loosen the tolerance or narrow the region."
    )


def _pairs(table: Floats) -> list[tuple[Floats, Floats]]:
    """The tightest combinations of columns with their neighbours, and with others at random."""
    rng, count = np.random.default_rng(0), table.shape[1]
    first = rng.permutation(count)[:PAIRS]
    second = np.r_[(first + 1) % count, rng.integers(count, size=len(first))]
    values = table[:, np.c_[np.r_[first, first], second]]
    resolution = CONSTANT * abs(values).max(0)
    weights = tightest(values, resolution)
    return [(np.einsum("rnt,nt->rn", values, weights), (abs(weights) * resolution).sum(1))]


def hessian(
    samples: ArrayLike,
    eigenvectors: int | None = None,
    *,
    tolerance: float | None = None,
    threads: int | None = None,
) -> Floats:
    """Symmetric Hessian members, without their centre, which is the mean of the replicas.

    Give the number of eigenvectors, or the fraction by which sigma may fall short, or neither for
    1%. That holds at any point, and for differences and ratios of two points.
    """
    table = as_table(samples)
    vectors, count, _ = components(table, eigenvectors, tolerance, threads, lambda: _pairs(table))
    return along(vectors[:count])


def _request(
    samples: ArrayLike, size: int, objective: Objective, effort: float, seed: int
) -> tuple[int, int | None, float, int]:
    if objective not in ("sigma", "erf"):
        raise ArgumentError(f"the objective is 'sigma' or 'erf', not {objective!r}")
    if objective == "erf" and np.ndim(samples) != 3:
        raise ArgumentError("objective 'erf' needs samples of shape (replicas, flavours, x)")
    if not isinstance(effort, Real):
        raise ArgumentError(f"the effort must be a number, not {effort!r}")
    flavours = np.shape(samples)[1] if objective == "erf" else None
    return size, flavours, float(effort), whole_number("seed", seed, 0)


def _not_negative(pool: Floats, guard: Floats, threads: int | None) -> Floats:
    """The rows that give no negative value at a point where no replica has one."""
    if pool.shape[1] != len(guard):
        raise ArgumentError("the pool needs one column, and the guarded values one row, a replica")
    guard, parts = (
        guard.compress(guard.min(0) >= 0, axis=1),
        np.array_split(pool, 1 + len(pool) // 200),
    )
    return np.concatenate([part[(product(part, guard, threads) >= 0).all(1)] for part in parts])


def compress(
    samples: ArrayLike,
    size: int,
    *,
    objective: Objective = "sigma",
    pool: ArrayLike | None = None,
    guarded: ArrayLike | None = None,
    effort: float = 1.0,
    seed: int = 1,
    threads: int | None = None,
) -> Floats:
    """Distinct replicas that keep the moments, the Kolmogorov bins and the correlations.

    Args:
        objective: "sigma" weighs errors in units of sigma, and the whole correlation matrix.
            "erf" is pycompressor's score, for samples of shape (replicas, flavours, x).
        pool: The mixing matrix of more candidates, such as `gan` gives. The score still compares
            with `samples` alone.
        guarded: A row of the pool is no candidate if it is negative where no replica is, among
            these values, (replicas, ...), or else among the samples.
        effort: Scales the length of the search.
    """
    table = candidates = as_table(samples)
    extra = np.empty((0, len(table)))
    if pool is not None:
        guard = table if guarded is None else as_table(guarded, "guarded values")
        extra = _not_negative(as_table(pool, "pool's rows"), guard, thread_count(threads))
        candidates = np.concatenate([table, product(extra, table, thread_count(threads))])
    size = check_size("the size", size, 2, len(table), SUBSET_LIMIT)
    request = _request(samples, size, objective, effort, seed)
    chosen = np.array(_core.compress(table, candidates, request, thread_count(threads)))
    own = chosen < len(table)
    return np.concatenate([selection(chosen[own], len(table)), extra[chosen[~own] - len(table)]])


def synthesize(
    samples: ArrayLike,
    size: int,
    *,
    objective: Objective = "sigma",
    guarded: ArrayLike | None = None,
    effort: float = 1.0,
    seed: int = 1,
    threads: int | None = None,
) -> Floats:
    """Linear combinations of the replicas, optimised for the score of `compress`.

    Each row sums to one. No member is negative at a point where no replica is, among the samples'
    points or else those of `guarded`, (replicas, ...).
    """
    table = as_table(samples)
    size = check_size("the size", size, 2, len(table), SYNTHESIS_LIMIT)
    request = _request(samples, size, objective, effort, seed)
    guard = table if guarded is None else as_table(guarded, "guarded values")
    return _core.synthesize(table, guard, request, thread_count(threads))


def smpdf(
    samples: ArrayLike,
    observables: ArrayLike,
    *,
    tolerance: float = SMPDF_TOLERANCE,
    threads: int | None = None,
) -> Floats:
    """Few Hessian members that give the sigma of each of the `observables`, (replicas, ...),
    within `tolerance`, as far as it is linear in the samples. Their centre is the mean."""
    tables = as_table(samples), as_table(observables, "observables")
    return along(_core.smpdf(*tables, check_tolerance(tolerance), thread_count(threads)))
