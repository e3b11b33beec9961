"""Measuring how faithful a reduced ensemble is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import mul
from typing import Any

import numpy as np

from replicafit.members.basis import CONSTANT
from replicafit.members.error_kinds import Replicas
from replicafit.members.members import Members
from replicafit.members.origin import Faithfulness, Miss
from replicafit.reduce.probes import FULL_RATIOS, Quantities
from replicafit.reduce.target import Target
from replicafit.reduce.weights import weighted_moments
from replicafit.support.errors import ArgumentError
from replicafit.support.linalg import product
from replicafit.support.typing import Floats, Integers

# How many of the values enter the matrix of correlations.
CORRELATED = 800
TINY = np.finfo(float).tiny

Moments = tuple[Floats, Floats]
"""A centre, and deviations whose outer products sum to the covariance."""


def _miss(errors: Floats, place: Callable[[int], str], cap: float = np.inf) -> Miss:
    worst = int(abs(errors).argmax())
    # A sigma cannot be more than all too small, and one that is far too large counts no more.
    counted = errors.clip(max=cap)
    typical, average = float(np.sqrt(np.mean(counted**2))), float(counted.mean())
    return Miss(typical=typical, worst=float(errors[worst]), where=place(worst), average=average)


@dataclass(frozen=True, eq=False)
class _Comparison:
    """Of the same numbers from the parent and from a reduction."""

    old: Moments
    new: Moments
    resolution: Floats
    place: Callable[[int], str]

    @cached_property
    def sigmas(self) -> list[Floats]:
        return [np.sqrt(np.einsum("ij,ij->j", d, d)) for _, d in (self.old, self.new)]

    @cached_property
    def varying(self) -> Integers:
        return np.flatnonzero(self.sigmas[0] > CONSTANT * abs(self.old[0]))

    def _errors(self, change: Floats) -> Floats:
        return change[self.varying] / np.maximum(self.sigmas[0], self.resolution)[self.varying]

    @property
    def sigma_errors(self) -> Floats:
        return self._errors(self.sigmas[1] - self.sigmas[0])

    def where(self, index: int) -> str:
        return self.place(self.varying[index])

    def mean(self) -> Miss:
        return _miss(self._errors(self.new[0] - self.old[0]), self.where)

    def sigma(self) -> Miss:
        return _miss(self.sigma_errors, self.where, 1)

    def correlation(self) -> Miss:
        some = np.random.default_rng(0).permutation(self.varying)[:CORRELATED]
        old, new = (
            moments[1][:, some] / np.maximum(sigma, self.resolution)[some].clip(TINY)
            for moments, sigma in zip((self.old, self.new), self.sigmas, strict=True)
        )
        first, second = np.triu_indices(len(some), k=len(some) > 1)
        return _miss(
            (product(new.T, new) - product(old.T, old))[first, second],
            lambda i: f"{self.place(some[first[i]])} with {self.place(some[second[i]])}",
        )


def _sizes(tables: list[Floats]) -> Floats:
    """Units in which no product or square leaves the range of floats."""
    return np.max([np.maximum(t.max(0), -t.min(0)) for t in tables], axis=0).clip(TINY)


@dataclass(frozen=True, eq=False)
class _Pair:
    parent: Members
    reduced: Members
    weights: Floats | None

    def compare(
        self, tables: list[Floats], resolution: Floats, place: Callable[[int], str]
    ) -> _Comparison:
        kinds = self.parent.kind, self.reduced.kind
        old, new = ((k.central(t), k.deviations(t)) for k, t in zip(kinds, tables, strict=True))
        old = old if self.weights is None else weighted_moments(tables[0], self.weights)
        return _Comparison(old, new, resolution, place)

    def _of(self, quantities: Quantities) -> _Comparison:
        used = np.flatnonzero(quantities.usable)
        tables = [quantities.compute(e).take(used, axis=1) for e in (self.parent, self.reduced)]
        sizes = _sizes(tables)
        resolution = np.minimum(quantities.resolution[used], sizes / CONSTANT) / sizes
        scaled = [table / sizes for table in tables]
        return self.compare(scaled, resolution, lambda i: quantities.place(int(used[i])))

    def sigma(self, listed: list[Quantities]) -> Miss | None:
        parts = [self._of(quantities) for quantities in listed]
        if not (places := [(part, i) for part in parts for i in range(len(part.varying))]):
            return None
        errors = np.concatenate([part.sigma_errors for part in parts])
        return _miss(errors, lambda i: places[i][0].where(places[i][1]), 1)


def measure(target: Target, reduced: Members, weights: Floats | None = None) -> Faithfulness:
    """Against the parent, or against the parent with `weights` on its replicas."""
    pair = _Pair(target.parent, reduced, weights)
    whole = [target.unseen, target.rows(reduced, target.test_points)]
    sizes = _sizes(whole)
    resolution = np.minimum(target.unseen_resolution, sizes / CONSTANT) / sizes

    def compare(*factors: Integers) -> _Comparison:
        """For the products of the values in these columns."""
        tables = [reduce(mul, (t.take(c, axis=1) / sizes[c] for c in factors)) for t in whole]
        least = np.sum([resolution[c] for c in factors], axis=0)
        return pair.compare(
            tables, least, lambda i: " * ".join(target.place(c[i]) for c in factors)
        )

    clipped = target.clipped(target.unseen)
    smooth = np.flatnonzero(~clipped)
    if not len((values := compare(smooth)).varying):
        smooth, clipped = np.arange(len(sizes)), clipped & False
        if not len((values := compare(smooth)).varying):
            raise ArgumentError("the members are equal at every point of the region")
    replicas = [isinstance(ensemble.kind, Replicas) for ensemble in (target.parent, reduced)]
    further: dict[str, Any] = {}
    if all(replicas):
        products = compare(smooth, np.random.default_rng(1).permutation(smooth))
        if len(products.varying):
            further["product_sigma"] = products.sigma()
            further["product_correlation"] = products.correlation()
    if len((kinked := compare(np.flatnonzero(clipped))).varying):
        further["clipped_sigma"] = kinked.sigma()
    if replicas[1]:
        further["negative"] = float(((whole[1] < 0) & (whole[0] >= 0).all(0)).mean())
    kinds: dict[str, list[Quantities]] = {}
    for quantities in target.tests.quantities:
        kinds.setdefault(quantities.name, []).append(quantities)
    derived = {name: miss for name, listed in kinds.items() if (miss := pair.sigma(listed))}
    return Faithfulness(
        points=len(sizes),
        mean=values.mean(),
        sigma=values.sigma(),
        correlation=values.correlation(),
        full_ratios=derived.pop(FULL_RATIOS, None),
        derived=derived,
        clipped=int(clipped.sum()),
        **further,
    )
