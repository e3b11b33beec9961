"""Measuring how faithful a reduced ensemble is."""

from collections.abc import Callable

import numpy as np

from replicafit.members.error_kinds import Replicas
from replicafit.members.grids.basis import Grids
from replicafit.members.members import Members
from replicafit.members.origin import Faithfulness, Miss
from replicafit.reduce.sampling import Sampling
from replicafit.reduce.weights import weighted_moments
from replicafit.support.errors import ArgumentError
from replicafit.support.linalg import product
from replicafit.support.typing import Flags, Floats, Integers

# A spread below this fraction of the value is rounding.
CONSTANT = 1e-12
# How many of the values enter the matrix of correlations.
CORRELATED = 800

Moments = tuple[Floats, Floats]
"""A centre, and deviations whose outer products sum to the covariance."""


def _miss(errors: Floats, place: Callable[[int], str]) -> Miss:
    worst = int(abs(errors).argmax())
    typical = float(np.sqrt(np.mean(errors**2)))
    return Miss(typical=typical, worst=float(errors[worst]), where=place(worst))


def _compare(parent: Moments, reduced: Moments, place: Callable[[int], str]) -> list[Miss] | None:
    """The misses of the mean, of sigma and of the correlations, if the parent varies anywhere."""
    sigma, new_sigma = (np.linalg.norm(moments[1], axis=0) for moments in (parent, reduced))
    varying = np.flatnonzero(sigma > CONSTANT * abs(parent[0]))
    if not len(varying):
        return None
    some = np.random.default_rng(0).permutation(varying)[:CORRELATED]
    old = parent[1][:, some] / sigma[some]
    new = reduced[1][:, some] / new_sigma[some].clip(np.finfo(float).tiny)
    first, second = np.triu_indices(len(some), k=len(some) > 1)
    return [
        _miss((reduced[0] - parent[0])[varying] / sigma[varying], lambda i: place(varying[i])),
        _miss(new_sigma[varying] / sigma[varying] - 1, lambda i: place(varying[i])),
        _miss(
            (product(new.T, new) - product(old.T, old))[first, second],
            lambda i: f"{place(some[first[i]])} with {place(some[second[i]])}",
        ),
    ]


def _clipped(sampling: Sampling) -> Flags:
    """The test points at which `ForcePositive` acts on the parent: a kink that no combination of
    its members can follow between the knots."""
    grids, rows = sampling.parent.basis, sampling.unseen
    if not isinstance(grids, Grids) or sampling.parent.mixing is not None:
        return np.zeros(rows.shape[1], bool)
    return (rows == grids.floors[:, None]).any(0) & (rows != rows[0]).any(0)


def measure(sampling: Sampling, reduced: Members, weights: Floats | None = None) -> Faithfulness:
    """Against the parent, or against the parent with `weights` on its replicas."""
    kinds = sampling.parent.kind, reduced.kind
    whole = [sampling.unseen, sampling.rows(reduced, sampling.test_points)]
    # In units of each point's own size, so that no product or square leaves the range of floats.
    scale = np.maximum(*(abs(table).max(0) for table in whole)).clip(np.finfo(float).tiny)

    def compare(*factors: Integers) -> list[Miss] | None:
        """For the products of the values in these columns."""
        tables = [np.prod([t.take(c, axis=1) / scale[c] for c in factors], 0) for t in whole]
        old, new = ((k.central(t), k.deviations(t)) for k, t in zip(kinds, tables, strict=True))
        old = old if weights is None else weighted_moments(tables[0], weights)
        return _compare(old, new, lambda i: " * ".join(sampling.place(c[i]) for c in factors))

    clipped = _clipped(sampling)
    smooth, replicas = np.flatnonzero(~clipped), [isinstance(kind, Replicas) for kind in kinds]
    if not (misses := compare(smooth)):
        smooth, clipped = np.arange(len(scale)), clipped & False
        if not (misses := compare(smooth)):
            raise ArgumentError("the members are equal at every point of the region")
    products = all(replicas) and compare(smooth, np.random.default_rng(1).permutation(smooth))
    kinked = clipped.any() and compare(np.flatnonzero(clipped))
    negative = (whole[1] < 0) & (whole[0] >= 0).all(0)
    return Faithfulness(
        points=len(scale),
        mean=misses[0],
        sigma=misses[1],
        correlation=misses[2],
        product_sigma=products[1] if products else None,
        product_correlation=products[2] if products else None,
        negative=float(negative.mean()) if replicas[1] else 0.0,
        clipped=int(clipped.sum()),
        clipped_sigma=kinked[1] if kinked else None,
    )
