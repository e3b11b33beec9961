"""What users compute from an ensemble, beyond single values.

A reduction can be right at every point and wrong for all of these. Under a large normalisation
error, one vector gives each value's sigma, and leaves a ratio with none.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from replicafit.members.basis import CONSTANT
from replicafit.members.members import Members
from replicafit.reduce.sampling import Sampling
from replicafit.support.linalg import product
from replicafit.support.typing import Flags, Floats, Integers

# The two points of a pair lie from this fraction of an input's range to all of it apart. A
# derivative is taken over the second fraction.
NEAREST, STEP = 0.01, 0.002
INTEGRAL_NODES = 12
# So many functions at one point are combined at most.
GROUP = 3
# So many times as many of a fit's data are taken as of any other kind.
DATA_SHARE = 5
# A ratio has an error only if its divisor is so many sigmas from zero.
CLEAR_OF_ZERO = 2
# A ratio is also taken in full where every member's divisor is within this factor of the centre's.
SAFE_DIVISOR = 3
FULL_RATIOS = "ratios in full"


@dataclass(frozen=True, eq=False)
class Quantities:
    """Numbers of one kind, which can be computed from the parent or from a reduction."""

    name: str
    compute: Callable[[Members], Floats]
    """(rows, numbers)"""
    resolution: Floats
    """The least sigma that means anything."""
    usable: Flags
    place: Callable[[int], str]
    terms: Terms | None = None
    """For ratios in full, the dividends and the divisors."""


class Terms:
    """For each of some numbers, the values that it is made from: arrays (numbers, terms)."""

    def __init__(self, sampling: Sampling, functions: Integers, points: dict[str, Floats]) -> None:
        self.sampling, self.functions = sampling, functions
        self.points = {n: np.broadcast_to(v, functions.shape) for n, v in points.items()}
        self._values: dict[Members, Floats] = {}
        self.parent = self.values(sampling.parent)
        flat = self.parent.reshape(len(self.parent), -1)
        self.smooth = np.asarray(~sampling.clipped(flat).reshape(functions.shape).any(1))
        at = {name: values.ravel() for name, values in self.points.items()}
        resolution = sampling.parent.basis.resolution(at, flat)
        self.resolution = resolution.reshape(functions.shape)

    def values(self, ensemble: Members) -> Floats:
        """(rows, numbers, terms)"""
        if ensemble not in self._values:
            parts, threads = [], self.sampling.threads
            for index, name in enumerate(self.sampling.functions):
                if (own := self.functions == index).any():
                    at = {key: column[own] for key, column in self.points.items()}
                    parts.append(ensemble.predict(at, function=name, threads=threads).rows)
            order = np.argsort(np.argsort(self.functions, axis=None, kind="stable"))
            values = np.hstack(parts).take(order, axis=1)
            self._values[ensemble] = values.reshape(-1, *self.functions.shape)
        return self._values[ensemble]

    def label(self, number: int, term: int) -> str:
        inputs = ", ".join(f"{name}={v[number, term]:.3g}" for name, v in self.points.items())
        return f"{self.sampling.functions[self.functions[number, term]]}({inputs})"

    def joined(self, sign: str) -> Callable[[int], str]:
        return lambda i: sign.join(self.label(i, term) for term in range(self.functions.shape[1]))

    def weighted(
        self, name: str, weights: Floats, place: Callable[[int], str], rounding: Floats | float = 1
    ) -> Quantities:
        """`rounding` is the share of the terms' resolution that does not cancel."""

        def compute(ensemble: Members) -> Floats:
            return np.einsum("rnt,nt->rn", self.values(ensemble), weights)

        resolution = rounding * (abs(weights) * self.resolution).sum(1)
        return Quantities(name, compute, resolution, self.smooth, place)


def tightest(values: Floats, resolution: Floats) -> Floats:
    """The weights of the combination of least variance, with each term in its own sigma.

    `values` is (rows, numbers, terms). If any combination of the terms suffers from a reduction,
    this one does.
    """
    deviations = values - values.mean(0)
    unit = np.maximum(abs(deviations).max(0), resolution).clip(np.finfo(float).tiny)
    deviations /= unit
    moments = np.einsum("rns,rnt->nst", deviations, deviations) / len(values)
    # Rounding counts as noise, so that a term which is constant does not make it all.
    moments += np.eye(unit.shape[1]) * np.maximum(resolution / unit, CONSTANT)[..., None] ** 2
    sigma = np.sqrt(np.einsum("ntt->nt", moments))
    weights = np.linalg.eigh(moments / sigma[..., None] / sigma[:, None])[1][..., 0] / sigma
    return weights * (unit.min(1, keepdims=True) / unit)


@dataclass(frozen=True, eq=False)
class Probes:
    """About `count` random quantities of each kind."""

    sampling: Sampling
    count: int
    stream: int

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.stream)

    @cached_property
    def _free(self) -> list[str]:
        return [name for name, axis in self.sampling.axes.items() if not axis.is_point]

    def _points(self, count: int) -> dict[str, Floats]:
        return {n: v[:, None] for n, v in self.sampling.points(count, self._rng).items()}

    def _along(self, lengths: Floats, nodes: Floats) -> tuple[Terms, list[str]]:
        """One function on a stretch of one input, at `nodes` from 0 to 1. Also those inputs."""
        count, points = len(lengths), self._points(len(lengths))
        along = self._rng.choice(self._free, count)
        for name in self._free:
            axis = self.sampling.axes[name]
            start = axis.fraction(points[name]) - lengths * self._rng.random((count, 1))
            moved = axis.at(start.clip(0, 1 - lengths) + lengths * nodes)
            points[name] = np.where(along[:, None] == name, moved, points[name])
        functions = self._rng.integers(len(self.sampling.functions), size=(count, 1))
        return Terms(self.sampling, functions.repeat(len(nodes), 1), points), along.tolist()

    def _across(self, count: int, size: int) -> Terms:
        """Several functions at one point."""
        order = self._rng.random((count, len(self.sampling.functions))).argsort(1)
        return Terms(self.sampling, order[:, :size], self._points(count))

    def _of_pairs(self, pairs: Terms) -> Iterator[Quantities]:
        signs = np.broadcast_to([1.0, -1.0], pairs.functions.shape)
        yield pairs.weighted("differences", signs, pairs.joined(" - "))
        # To first order, the error of a / b is that of a b0 - b a0, over b0 squared.
        kind = self.sampling.parent.kind
        centre = kind.central(pairs.parent)
        size = abs(centre).max(1, keepdims=True).clip(np.finfo(float).tiny)
        linear = pairs.weighted("ratios", signs * centre[:, ::-1] / size, pairs.joined(" / "))
        spread = np.hypot.reduce(kind.deviations(pairs.parent[..., 1]), axis=0)
        yield replace(linear, usable=pairs.smooth & (abs(centre[:, 1]) > CLEAR_OF_ZERO * spread))
        divisor, members = abs(centre[:, 1]), pairs.parent[..., 1] * np.sign(centre[:, 1])
        safe = (SAFE_DIVISOR * members.min(0) > divisor) & (members.max(0) < SAFE_DIVISOR * divisor)
        divisor = np.where(safe, divisor, 1.0)

        def in_full(ensemble: Members) -> Floats:
            above, below = np.moveaxis(pairs.values(ensemble), -1, 0)
            return above / np.where(safe & (below != 0), below, divisor)

        resolution = linear.resolution / divisor * size[:, 0] / divisor
        yield Quantities(FULL_RATIOS, in_full, resolution, safe & pairs.smooth, linear.place, pairs)

    def _of_each_function(self, count: int) -> Iterator[Quantities]:
        ends = np.array([0.0, 1.0])
        yield from self._of_pairs(self._along(NEAREST ** self._rng.random((count, 1)), ends)[0])

        close, by = self._along(np.full((self.count, 1), STEP), ends)
        # Between two knots, the rounding of a table is much the same at both points.
        cells = np.array([len(self.sampling.axes[name].marks) - 1 for name in by])
        yield close.weighted(
            "derivatives",
            np.broadcast_to([-1.0, 1.0], close.functions.shape),
            lambda i: f"{close.label(i, 0)} by {by[i]}",
            np.minimum(STEP * cells, 1) if self.sampling.parent.basis.knots() else 1,
        )

        lengths = self._rng.uniform(0.1, 1.3, (max(self.count // 6, 1), 1)).clip(max=1)
        strips, over = self._along(lengths, np.linspace(0, 1, INTEGRAL_NODES))
        nodes = np.array([strips.points[name][i] for i, name in enumerate(over)])
        widths = np.gradient(nodes, axis=1) * np.r_[0.5, np.ones(INTEGRAL_NODES - 2), 0.5]
        yield strips.weighted(
            "integrals",
            widths / widths.sum(1, keepdims=True).clip(np.finfo(float).tiny),
            lambda i: f"{strips.label(i, 0)} up to {over[i]}={nodes[i, -1]:.3g}",
        )

    def _of_several_functions(self, count: int) -> Iterator[Quantities]:
        yield from self._of_pairs(self._across(count, 2))
        groups = self._across(count, GROUP)
        weights = tightest(groups.parent, groups.resolution)
        yield groups.weighted("combinations of functions", weights, groups.joined(" with "))

    def _plain(
        self, name: str, compute: Callable[[Members], Floats], place: Callable[[int], str]
    ) -> Quantities:
        known = {self.sampling.parent: compute(self.sampling.parent)}
        sizes = abs(known[self.sampling.parent]).mean(0)

        def once(ensemble: Members) -> Floats:
            return known[ensemble] if ensemble in known else compute(ensemble)

        return Quantities(name, once, CONSTANT * sizes, np.ones(len(sizes), bool), place)

    def _of_the_data(self) -> Iterator[Quantities]:
        """Those that the scope covers. The rest were given up with it."""
        sampling, whole = self.sampling, self.sampling.parent.data
        rows = np.flatnonzero(sampling.covered_data())
        if len(rows):
            rows = np.sort(self._rng.permutation(rows)[: DATA_SHARE * self.count])
            data = whole if len(rows) == len(whole) else whole[rows]
            yield self._plain(
                "the fitted data",
                lambda ensemble: ensemble.predict_data(data, threads=sampling.threads).rows,
                lambda i: f"point {rows[i] + 1} of the data, in {data.experiment[i]}",
            )

    def _of_parameters(self) -> Iterator[Quantities]:
        names = list(self.sampling.parent.basis.parameters)

        def compute(ensemble: Members) -> Floats:
            basis, mixing = ensemble.basis, ensemble.mixing
            # A set lists only those in which its members differ from the info file.
            values = np.transpose([basis.parameters.get(n, np.zeros(basis.size)) for n in names])
            return values if mixing is None else product(mixing, values)

        yield self._plain("parameters", compute, names.__getitem__)

    @cached_property
    def quantities(self) -> list[Quantities]:
        parent = self.sampling.parent
        found: list[Quantities] = []
        several = len(self.sampling.functions) > 1
        share = self.count // 2 if several and self._free else self.count
        found += self._of_each_function(share) if self._free else ()
        found += self._of_several_functions(share) if several else ()
        found += self._of_the_data() if parent.training is not None else ()
        found += self._of_parameters() if parent.basis.parameters else ()
        return found

    @cached_property
    def safe_pairs(self) -> Floats:
        """(rows, ratios, 2): the parent's terms of the ratios in full whose sigma is resolved."""
        parts = [np.empty((self.sampling.parent.row_count, 0, 2))]
        for ratios in self.quantities:
            if ratios.terms:
                rows = ratios.compute(self.sampling.parent)
                resolved = abs(rows - rows.mean(0)).mean(0) > ratios.resolution
                parts.append(ratios.terms.parent.compress(ratios.usable & resolved, axis=1))
        return np.hstack(parts)

    @cached_property
    def linear(self) -> tuple[Floats, Floats]:
        """The parent's rows and the resolutions, of all that enough members can get right."""
        parent = self.sampling.parent
        kept = [q for q in self.quantities if q.name != FULL_RATIOS]
        rows = [q.compute(parent).compress(q.usable, axis=1) for q in kept]
        resolutions = np.concatenate([[], *(q.resolution[q.usable] for q in kept)])
        return np.hstack([np.empty((parent.row_count, 0)), *rows]), resolutions
