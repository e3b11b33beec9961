"""Measuring how faithful a reduced ensemble is."""

from collections.abc import Callable

import numpy as np

from replicafit._typing import Floats
from replicafit.ensemble import Ensemble
from replicafit.error_kinds import Replicas
from replicafit.errors import ArgumentError
from replicafit.origin import Faithfulness, Miss
from replicafit.reduce.sampling import Sampling
from replicafit.reduce.weights import weighted_moments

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


def _compare(parent: Moments, reduced: Moments, place: Callable[[int], str]) -> list[Miss]:
    """The misses of the mean, of sigma and of the correlations, where the parent varies."""
    sigma, new_sigma = (np.linalg.norm(moments[1], axis=0) for moments in (parent, reduced))
    varying = np.flatnonzero(sigma > CONSTANT * abs(parent[0]))
    if not len(varying):
        raise ArgumentError("the members are equal at every point of the region")
    some = np.random.default_rng(0).permutation(varying)[:CORRELATED]
    old = parent[1][:, some] / sigma[some]
    new = reduced[1][:, some] / new_sigma[some].clip(np.finfo(float).tiny)
    first, second = np.triu_indices(len(some), k=len(some) > 1)
    return [
        _miss((reduced[0] - parent[0])[varying] / sigma[varying], lambda i: place(varying[i])),
        _miss(new_sigma[varying] / sigma[varying] - 1, lambda i: place(varying[i])),
        _miss(
            (new.T @ new - old.T @ old)[first, second],
            lambda i: f"{place(some[first[i]])} with {place(some[second[i]])}",
        ),
    ]


def measure(sampling: Sampling, reduced: Ensemble, weights: Floats | None = None) -> Faithfulness:
    """Against the parent, or against the parent with `weights` on its replicas."""
    kinds = sampling.parent.kind, reduced.kind
    # In units of each point's own size, so that no product or square leaves the range of floats.
    scale = abs(sampling.unseen).max(0).clip(np.finfo(float).tiny)
    tables = [sampling.unseen / scale, sampling.rows(reduced, sampling.test_points) / scale]

    def compare(tables: list[Floats], place: Callable[[int], str]) -> list[Miss]:
        old, new = ((k.central(t), k.deviations(t)) for k, t in zip(kinds, tables, strict=True))
        return _compare(
            old if weights is None else weighted_moments(tables[0], weights), new, place
        )

    mean, sigma, correlation = compare(tables, sampling.place)
    products: list[Miss] | list[None] = [None] * 3
    if all(isinstance(kind, Replicas) for kind in kinds):
        partner = np.random.default_rng(1).permutation(len(scale))
        products = compare(
            [table * table[:, partner] for table in tables],
            lambda i: f"{sampling.place(i)} * {sampling.place(partner[i])}",
        )
    negative = (tables[1] < 0) & (tables[0] >= 0).all(0)
    return Faithfulness(
        points=len(scale),
        mean=mean,
        sigma=sigma,
        correlation=correlation,
        product_sigma=products[1],
        product_correlation=products[2],
        negative=float(negative.mean()) if isinstance(reduced.kind, Replicas) else 0.0,
    )
