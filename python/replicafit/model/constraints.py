"""Conditions that every member obeys."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from replicafit.measurement import Bins, Measurement
from replicafit.measurement.kernels import AnyKernel
from replicafit.measurement.measurement import Inputs
from replicafit.support.arrays import numbers
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats

CONSTRAINT_LIMIT = 2000
UNNAMED = "the function"


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Constraint:
    """A measurement with no error: `Constraint({"Q2": 0}, equals=1)`.

    `inputs`, `measures` and `constants` are as for a `Dataset`, and broadcast. Give `equals`, or
    one or both of `at_least` and `at_most`. It holds at the given points, and not between them.
    `name` stands for what it measures in messages.
    """

    measurement: Measurement
    lower: Floats
    upper: Floats
    name: str | None

    def __init__(
        self,
        inputs: Inputs,
        *,
        measures: str | AnyKernel | None = None,
        equals: ArrayLike | None = None,
        at_least: ArrayLike | None = None,
        at_most: ArrayLike | None = None,
        constants: Mapping[str, ArrayLike] | None = None,
        name: str | None = None,
    ) -> None:
        if (equals is None) == (at_least is None and at_most is None):
            raise ArgumentError("a constraint has equals=, or else at_least= or at_most=")
        if not isinstance(inputs, Mapping) or not (inputs or isinstance(measures, AnyKernel)):
            raise ArgumentError("a constraint's inputs are a dictionary, as in {'x': 0}")
        lower, upper = (
            numbers(next(end for end in (equals, given, far) if end is not None), "the bound")
            for given, far in ((at_least, -np.inf), (at_most, np.inf))
        )
        shapes = [np.shape(v.low if isinstance(v, Bins) else v) for v in inputs.values()]
        shapes += [(len(measures),)] if isinstance(measures, AnyKernel) else []
        try:
            shape = np.broadcast_shapes(lower.shape, upper.shape, *shapes)
        except ValueError:
            raise ArgumentError("a constraint's inputs and bounds do not broadcast") from None
        what = {UNNAMED: 1.0} if measures is None else measures
        bounds = (np.broadcast_to(end, shape).ravel() for end in (lower, upper))
        self._set(Measurement.of(inputs, what, shape, constants), next(bounds), next(bounds), name)

    def _set(
        self, measurement: Measurement, lower: Floats, upper: Floats, name: str | None
    ) -> None:
        if not 1 <= len(lower) <= CONSTRAINT_LIMIT:
            raise ArgumentError(
                f"a constraint has 1 to {CONSTRAINT_LIMIT} points, not {len(lower)}"
            )
        measurement.check()
        if not all(np.isfinite(values).all() for values in measurement.inputs.values()):
            raise ArgumentError("a constraint's inputs must be finite")
        if not ((lower <= upper) & (lower < np.inf) & (upper > -np.inf)).all():
            raise ArgumentError("a constraint's bounds are NaN, infinite, or contradict each other")
        self.__dict__.update(measurement=measurement, lower=lower, upper=upper, name=name)

    @classmethod
    def of(
        cls, measurement: Measurement, lower: Floats, upper: Floats, name: str | None = None
    ) -> Constraint:
        constraint = cls.__new__(cls)
        constraint._set(measurement, lower, upper, name)
        return constraint

    def naming(self, functions: tuple[str, ...]) -> Constraint:
        """With no `measures`, it is about the fit's only function."""
        if UNNAMED in self.measurement.coefficients and len(functions) > 1:
            raise ArgumentError(
                f"say with measures= which of {', '.join(functions)} {self} is about"
            )
        renamed = self.measurement.renamed({}, {UNNAMED: functions[0]})
        return Constraint.of(renamed, self.lower, self.upper, self.name)

    def describe(self, point: int) -> str:
        measurement, lower, upper = self.measurement, self.lower[point], self.upper[point]
        what = self.name or next(iter(measurement.formulas), ", ".join(measurement.unknowns))
        signs = {">=": lower, "<=": upper} if lower < upper else {"=": lower}
        bounds = " and ".join(f"{sign} {end:g}" for sign, end in signs.items() if np.isfinite(end))
        # A lone kernel's place is only a label.
        whole = self.name and measurement.kernels and len(self.lower) == 1
        return f"{what} {bounds}" + ("" if whole else f" at {measurement.place(point)}")

    def __str__(self) -> str:
        more = f" and {len(self.lower) - 1} more points" if len(self.lower) > 1 else ""
        return self.describe(0) + more

    def __repr__(self) -> str:
        return f"Constraint({self})"

    def _key(self) -> tuple[object, ...]:
        m = self.measurement
        arrays = (array.tobytes() for array in (*m.arrays(), self.lower, self.upper))
        return (*m.inputs, *m.bins, *m.formulas, *m.unknowns, *arrays)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constraint) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())
