"""Functions that stand for a probability distribution, and what they predict."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from replicafit.data import Dataset
from replicafit.data.chi2 import Chi2
from replicafit.members import calculus
from replicafit.members.basis import Basis
from replicafit.members.error_kinds import ErrorKind, Replicas
from replicafit.members.origin import Origin
from replicafit.members.prediction import Prediction
from replicafit.members.record import Training
from replicafit.support.arguments import thread_count, whole_number
from replicafit.support.errors import ArgumentError
from replicafit.support.linalg import product
from replicafit.support.typing import Flags, Floats, Integers

M = TypeVar("M", bound="Members")
"""What is made from a user's ensemble is of the same class."""


@dataclass(frozen=True, eq=False, repr=False)
class Members:
    """Basis functions, a matrix that mixes them into rows, and the rule for the rows' error."""

    basis: Basis
    kind: ErrorKind = field(default_factory=Replicas)
    mixing: Floats | None = None
    """(rows, basis functions). With none, the basis functions are the rows."""
    training: Training | None = None
    """The data, the settings and each replica's record, if the rows are fitted replicas."""
    origin: Origin | None = None
    """The parent, the method and the report of faithfulness, if this is a reduction."""
    _family: str = field(default_factory=secrets.token_hex, init=False)

    def __post_init__(self) -> None:
        if self.mixing is not None:
            if self.mixing.ndim != 2 or self.mixing.shape[1] != self.basis.size:
                raise ArgumentError("the mixing matrix needs one column for each basis function")
            self.mixing.flags.writeable = False
        if not self.kind.accepts(self.row_count):
            raise ArgumentError(f"{self.row_count} rows cannot be {self.kind.noun}")
        if self.origin is not None and set(self.origin.region) != set(self.inputs):
            raise ArgumentError("the origin's region does not match the inputs")
        if self.training is not None and len(self.training.numbers) != self.row_count:
            raise ArgumentError("the training record does not match the members")

    @classmethod
    def of(cls, members: Members) -> Self:
        return cls(members.basis, members.kind, members.mixing, members.training, members.origin)

    @property
    def row_count(self) -> int:
        return self.basis.size if self.mixing is None else len(self.mixing)

    def __len__(self) -> int:
        """The number of members, without a Hessian set's centre."""
        return self.row_count - self.kind.first_member

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.basis.inputs

    @property
    def functions(self) -> tuple[str, ...]:
        return self.basis.functions

    def fitted(self) -> Training:
        """`training`, for the analyses that cannot do without it."""
        if self.training is None:
            raise ArgumentError("this ensemble is not the direct result of a fit: it has no data")
        return self.training

    @property
    def data(self) -> Dataset:
        """The data that the ensemble was fitted to."""
        return self.fitted().plan.data

    @property
    def partial(self) -> bool:
        """Whether the fit stopped before it had all the replicas asked for."""
        return self.training is not None and bool(self.training.missing)

    def take(self, indices: ArrayLike | slice) -> Self:
        """Some of the replicas, by their positions from 0."""
        if not isinstance(self.kind, Replicas):
            raise ArgumentError("a part of a Hessian set would give too small an error")
        try:
            at = indices if isinstance(indices, slice) else np.asarray(indices)
            rows = np.atleast_1d(np.arange(len(self))[at])
        except IndexError as error:
            raise ArgumentError(
                f"take needs positions from 0 to {len(self) - 1}: {error}"
            ) from None
        return replace(self._rows(rows), origin=self.origin and self.origin.part(rows))

    def member(self, number: int) -> Self:
        """One member alone, counting from 1: a function with no uncertainty."""
        row = whole_number("a member's number", number, 1, len(self)) - 1 + self.kind.first_member
        return self._rows(np.array([row]))

    def _rows(self, rows: Integers) -> Self:
        if self.mixing is None:
            return type(self)(self.basis.take(rows))
        return type(self)(self.basis, mixing=self.mixing[rows])

    def _function(self, function: object) -> str:
        if function is None and len(self.functions) == 1:
            return self.functions[0]
        if function is None or (name := self.basis.resolve(function)) is None:
            problem = "say which with function=" if function is None else f"not {function!r}"
            raise ArgumentError(f"the ensemble holds {', '.join(self.functions)}: {problem}")
        return name

    def _points(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Floats]:
        if set(inputs) != set(self.inputs):
            given = ", ".join(inputs) or "none"
            raise ArgumentError(f"the inputs are {', '.join(self.inputs)}; the call gave {given}")
        try:
            arrays = np.broadcast_arrays(*(np.array(inputs[n], dtype=float) for n in self.inputs))
        except (TypeError, ValueError) as error:
            raise ArgumentError(f"the inputs must be numbers that broadcast: {error}") from None
        for name, values in zip(self.inputs, arrays, strict=True):
            if not np.isfinite(values).all():
                raise ArgumentError(f"{name} must be finite, and holds NaN or infinity")
        return dict(zip(self.inputs, arrays, strict=True))

    def _outside(
        self, points: Mapping[str, Floats], coefficients: Mapping[str, Floats | None]
    ) -> Flags:
        flags = [
            self.basis.outside(points, function) & (factors is None or factors != 0)
            for function, factors in coefficients.items()
        ]
        if self.origin is not None:
            flags.append(self.origin.outside(points, coefficients))
        return np.logical_or.reduce(flags)

    def _predict(
        self,
        name: str,
        points: dict[str, Floats],
        coefficients: Mapping[str, Floats | None],
        threads: int | None,
    ) -> Prediction:
        flat, threads = {key: v.ravel() for key, v in points.items()}, thread_count(threads)
        self.basis.check(flat)

        def evaluate(chunk: slice) -> Floats:
            at, total = {key: values[chunk] for key, values in flat.items()}, None
            for function, factors in coefficients.items():
                values = self.basis.evaluate(at, function, threads)
                if factors is not None:
                    values *= factors[chunk]
                total = values if total is None else np.add(total, values, out=total)
            assert total is not None
            return total if self.mixing is None else product(self.mixing, total, threads)

        shape, outside = points[self.inputs[0]].shape, lambda: self._outside(flat, coefficients)
        return Prediction(
            name, shape, self.kind, self.row_count, evaluate, outside, self._family, points
        )

    def predict(
        self,
        points: Mapping[str, ArrayLike] | None = None,
        /,
        *,
        function: str | int | None = None,
        threads: int | None = None,
        **inputs: ArrayLike,
    ) -> Prediction:
        """The function at some points: `predict(x=0.1, Q2=[10, 100])`. The inputs broadcast.

        They may also come as one dictionary or DataFrame. `function` picks one of several.
        """
        if points is not None and not hasattr(points, "keys"):
            call = ", ".join(f"{name}=..." for name in self.inputs)
            raise ArgumentError(f"give the inputs by name: predict({call})")
        name, given = self._function(function), {**({} if points is None else points), **inputs}
        return self._predict(name, self._points(given), {name: None}, threads)

    def predict_data(self, data: Dataset, *, threads: int | None = None) -> Prediction:
        """What a data set measures, at its points."""
        coefficients = dict(data.coefficients)
        unnamed = "f" in (*coefficients, *self.functions)
        if unnamed and len(coefficients) == len(self.functions) == 1:
            coefficients = dict(zip(self.functions, coefficients.values(), strict=True))
        terms = {self._function(name): factors for name, factors in coefficients.items()}
        return self._predict(data.name, self._points(data.inputs), terms, threads)

    def chi2(self, data: Dataset | None = None) -> Chi2:
        """Chi2 per point of the centre, eq. (18); by default on the data that were fitted."""
        if data is None:
            return self._own_chi2
        return Chi2(data, self.predict_data(data).central - data.values)

    @cached_property
    def _own_chi2(self) -> Chi2:
        return self.chi2(self.data)

    def derivative(self, by: str, /, *, log: bool = False, **where: Any) -> Prediction:
        """The derivative by an input or by its logarithm, with the arguments of `predict`."""
        return calculus.derivative(self.predict, by, self.basis.unit(by), log, where)

    def integral(self, over: str, /, *, power: float = 0, **where: Any) -> Prediction:
        """The integral of `over**power` times the function: `integral("x", x=(0.01, 1), Q2=10)`.

        The other arguments are those of `predict`. A power gives a moment.
        """
        return calculus.integral(self.predict, over, power, where)

    def cautions(self) -> list[str]:
        """What a user of a fit must know before relying on it."""
        if self.training is None:
            return []
        return self.training.cautions(self.chi2().residuals + self.data.values)
