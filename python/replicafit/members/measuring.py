"""What some functions give for a measurement."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from replicafit.measurement import Measurement, maps, quadrature
from replicafit.measurement.maps import Map, Points
from replicafit.members.basis import Basis
from replicafit.support.errors import ArgumentError, ReplicafitWarning
from replicafit.support.linalg import product
from replicafit.support.typing import Flags, Floats, Integers

# So many rows decide how finely the bins are integrated.
TRIAL_ROWS = 48
# A bin is integrated to this fraction of its integrand's size, and `slack` of the rows' spread.
TOLERANCE = 1e-8
# Rounding noise, as a heavy quark's below its threshold, never settles further than this.
LAST_SLACK = 0.01
# In several inputs a rough field converges slowly, and each level costs four times the last.
CELL_SLACK = 3e-3
# A first rule is fine enough not to step over a peak, on which two coarse ones would agree.
NODES_PER_UNIT, MOST_FIRST_NODES = 40, 128
VALUES_AT_ONCE = 2**23


@dataclass(frozen=True, eq=False)
class Measuring:
    basis: Basis
    mixing: Floats | None
    functions: Mapping[str, str]
    """The function that each of a measurement's names stands for."""
    threads: int | None = None
    slack: float = 1e-4
    weight: Callable[[Points], Floats] | None = None
    """A factor inside the bins."""
    quiet: bool = False

    @property
    def row_count(self) -> int:
        return self.basis.size if self.mixing is None else len(self.mixing)

    def _steps(self, name: str, at: Floats) -> Floats:
        return maps.STEP * (self.basis.unit(name) or np.where(at == 0, 1.0, np.abs(at))) + 0 * at

    def map(self, measurement: Measurement, levels: Integers) -> Map:
        compiler = maps.Compiler(
            self.functions, tuple(self.basis.parameters), self._steps, self.weight
        )
        return compiler.map(measurement, levels)

    def mixed(self, values: Floats) -> Floats:
        return values if self.mixing is None else product(self.mixing, values, self.threads)

    def _function(self, name: str, points: Points) -> Floats:
        return self.mixed(self.basis.evaluate(points, name, self.threads))

    def variables(self, of: Map) -> Floats:
        for points in of.visited:
            self.basis.check(points)
        parameters = np.reshape([*self.basis.parameters.values()], (-1, self.basis.size)).T
        return of.gather(
            self._function,
            self.mixed(parameters) if parameters.size else np.empty((self.row_count, 0)),
        )

    def values(self, measurement: Measurement, levels: Integers) -> Floats:
        """(rows, points)"""
        if measurement.pointwise and len(measurement.coefficients) == 1:
            ((name, factors),) = measurement.coefficients.items()
            values = self._function(self.functions[name], measurement.inputs)
            return values if (factors == 1).all() else values * factors
        found = self.map(measurement, levels)
        halves = measurement.local.any() and len(measurement) > 1
        if found.size * self.row_count > VALUES_AT_ONCE and halves:
            parts = slice(len(levels) // 2), slice(len(levels) // 2, None)
            return np.hstack([self.values(measurement[part], levels[part]) for part in parts])
        variables = self.variables(found)
        for text, divisor in () if self.quiet else found.divisors:
            self._check_divisor(text, divisor.apply(variables, self.threads))
        return found.expression.apply(variables, self.threads)

    @staticmethod
    def _check_divisor(text: str, values: Floats) -> None:
        if ((values.min(0) <= 0) & (values.max(0) >= 0)).any():
            warnings.warn(
                f"the divisor {text} crosses zero within its uncertainty, so the ratio has no "
                "mean and no error there. Use its median and its interval.",
                ReplicafitWarning,
                stacklevel=2,
            )

    @cached_property
    def _trial(self) -> Measuring:
        if self.mixing is not None:
            return replace(self, mixing=self.mixing[:TRIAL_ROWS], quiet=True)
        return replace(
            self, basis=self.basis.take(np.arange(min(self.basis.size, TRIAL_ROWS))), quiet=True
        )

    def _sizes(self, measurement: Measurement, levels: Integers) -> Floats:
        """What each number would be if nothing in it cancelled."""
        found = self.map(measurement, levels)
        first = self._trial.variables(found)[0]
        return abs(found.linearise(first)[1]) @ np.abs(first)

    def levels(self, measurement: Measurement) -> Integers:
        """How finely these functions need each bin to be integrated."""
        levels = np.ones(len(measurement), np.int64)
        if not measurement.bins:
            return levels
        for name, edges in measurement.bins.items():
            unit = self.basis.unit(name)
            with np.errstate(all="ignore"):
                span = (
                    (edges.high - edges.low) / unit if unit else np.log(edges.high / edges.low) / 3
                )
            nodes = (NODES_PER_UNIT * np.nan_to_num(span, nan=0, posinf=4)).clip(
                0, MOST_FIRST_NODES
            )
            levels = np.maximum(
                levels, np.searchsorted(quadrature.ORDERS, nodes ** (1 / len(measurement.bins)))
            )

        slack = self.slack if len(measurement.bins) == 1 else CELL_SLACK

        def tolerance(at: Integers, values: Floats, last: bool) -> Floats:
            return TOLERANCE * sizes[at] + (LAST_SLACK if last else slack) * values.std(0)

        sizes = self._sizes(measurement, levels)
        levels = maps.refined(measurement, levels, self._trial.values, tolerance)
        # One more level is a cheap margin, but not in several inputs.
        return np.minimum(levels + (len(measurement.bins) == 1), len(quadrature.ORDERS) - 1)

    def finite_values(self, measurement: Measurement, levels: Integers) -> Floats:
        values = self.values(measurement, levels)
        if not measurement.pointwise and not (finite := np.isfinite(values).all(0)).all():
            place = measurement.place(int(np.argmin(finite)))
            raise ArgumentError(f"at {place}, the result is not finite for some members")
        return values

    def outside(self, measurement: Measurement) -> Flags:
        """Which numbers rest on what the data have not seen of some function."""
        if measurement.pointwise:
            flags = [
                self.basis.outside(measurement.inputs, self.functions[name]) & (factors != 0)
                for name, factors in measurement.coefficients.items()
            ]
            return np.logical_or.reduce(flags)
        outside = self._unseen(measurement, 3, False)
        if measurement.bins and len(at := np.flatnonzero(outside)):
            # A weight takes no range out of the data, and under a curved link the data hold
            # averages that go with the function.
            level = 7 if len(measurement.bins) == 1 else 4
            for curved in (False, True):
                outside[at] &= replace(self, weight=None)._unseen(measurement[at], level, curved)
        return outside

    def _unseen(self, measurement: Measurement, level: int, curved: bool) -> Flags:
        """Whether the data leave the average over each number's nodes free."""
        found = self.map(measurement, np.full(len(measurement), level))
        # The weights of the nodes, for functions near 1 that nowhere cancel.
        slopes = abs(found.linearise(1 + np.arange(found.size) / found.size / 7)[1])
        if curved:
            slopes = (slopes * np.abs(self._trial.variables(found)[0])).tocsr()
        outside = np.zeros(len(measurement), bool)
        for name, nodes in found.nodes.items():
            weights = slopes[:, nodes.variables]
            totals = np.maximum(weights.sum(1), np.finfo(float).tiny)
            draws = weights @ self.basis.unseen(nodes.points, name).T / totals[:, None]
            outside |= np.mean(draws**2, axis=1) > 1
        return outside
