"""Functions that stand for a probability distribution, and what they predict."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from replicafit.data import Dataset, input_errors
from replicafit.data.chi2 import Chi2
from replicafit.measurement import Bins, Measurement
from replicafit.measurement.bins import plain_input, unpack_input
from replicafit.measurement.measurement import Inputs, Measures
from replicafit.members import calculus
from replicafit.members.basis import Basis
from replicafit.members.error_kinds import ErrorKind, Replicas
from replicafit.members.measuring import Measuring
from replicafit.members.origin import Origin
from replicafit.members.prediction import Prediction
from replicafit.members.record import Training
from replicafit.support.arguments import thread_count, whole_number
from replicafit.support.arrays import common_labels, unpack
from replicafit.support.errors import ArgumentError, DataError
from replicafit.support.typing import Flags, Floats, Integers
from replicafit.support.units import merged

OPTIONS = ("function", "measures", "threads")
type Asked = tuple[str, Measurement, tuple[int, ...], Measuring]
"""A name, what is measured, the shape of the answer, and how to find it."""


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

    def _check_inputs(self, given: Iterable[str]) -> None:
        if set(given) != set(self.inputs):
            names = ", ".join(given) or "none"
            raise ArgumentError(f"the inputs are {', '.join(self.inputs)}; the call gave {names}")

    def _plain(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """As arrays or bins, in the units of the data, and with pandas objects in one order."""
        units = {} if self.training is None else self.data.units
        try:
            given = {n: v if isinstance(v, Bins) else unpack(v, n) for n, v in inputs.items()}
            parts = [unpack_input(entry, name) for name, entry in given.items()]
            labels = common_labels(parts)
            return {n: plain_input(entry, labels, units.get(n), n) for n, entry in given.items()}
        except DataError as error:
            raise ArgumentError(str(error)) from None

    def _sorted(
        self, points: Inputs | None, keywords: Mapping[str, Any], **options: Any
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """A call's inputs and its options. A keyword that names an input is that input, unless
        the dictionary `points` has it."""
        if points is not None and not hasattr(points, "keys"):
            call = ", ".join(f"{name}=..." for name in self.inputs)
            raise ArgumentError(f"give the inputs by name: predict({call})")
        inputs = {} if points is None else {name: points[name] for name in points.keys()}  # noqa: SIM118
        options = dict.fromkeys(OPTIONS) | options
        for name, given in {**options, **keywords}.items():
            is_input = name in self.inputs and name not in inputs and given is not None
            if is_input or name not in options:
                inputs[name], given = given, None
            if name in options:
                options[name] = given
        if options["function"] is None:
            options["function"] = options["measures"]
        elif options["measures"] is not None:
            raise ArgumentError("give function= or measures=, and not both")
        return inputs, options

    def _measurement(
        self, inputs: Inputs, measures: Measures
    ) -> tuple[Measurement, tuple[int, ...]]:
        """What a call asks for, and the shape of its answer."""
        self._check_inputs(inputs)
        given = self._plain({name: inputs[name] for name in self.inputs})
        try:
            shapes = (np.shape(v.low if isinstance(v, Bins) else v) for v in given.values())
            shape = np.broadcast_shapes(*shapes)
        except ValueError as error:
            raise ArgumentError(f"the inputs must be numbers that broadcast: {error}") from None
        given = {
            n: v if isinstance(v, Bins) else np.broadcast_to(v, shape) for n, v in given.items()
        }
        measurement = Measurement.of(given, measures, shape)
        for name, values in measurement.inputs.items():
            if not np.isfinite(values).all():
                raise ArgumentError(f"{name} must be finite, and holds NaN or infinity")
        return measurement, shape

    def _measures(self, function: object) -> tuple[str, Measures]:
        """The name and the meaning of a function, or of a formula."""
        is_formula = isinstance(function, str) and not function.isidentifier()
        if (
            is_formula
            and not str(function).lstrip("-").isdigit()
            and not self.basis.resolve(function)
        ):
            return str(function), str(function)
        name = self._function(function)
        return name, {name: 1.0}

    def _measuring(self, measurement: Measurement, threads: int | None) -> Measuring:
        names = [name for name in measurement.unknowns if name not in self.basis.parameters]
        # A kernel's weights may belong to a formula of these functions.
        names = [name for name in names if name.isidentifier() or self.basis.resolve(name)] + [
            inner
            for name in names
            if not (name.isidentifier() or self.basis.resolve(name))
            for inner in measurement.formula_unknowns(name)
        ]
        if "f" in (*names, *self.functions) and len(names) == len(self.functions) == 1:
            functions = {names[0]: self.functions[0]}
        else:
            functions = {name: self._function(name) for name in names}
        functions = {name: name for name in self.functions} | functions
        return Measuring(self.basis, self.mixing, functions, thread_count(threads))

    def _predict(
        self, name: str, measurement: Measurement, shape: tuple[int, ...], measuring: Measuring
    ) -> Prediction:
        measurement.check()
        if measurement.pointwise:
            self.basis.check(measurement.inputs)
        levels = measuring.levels(measurement)

        def evaluate(chunk: slice) -> Floats:
            whole = len(levels[chunk]) == len(levels)
            return measuring.finite_values(
                measurement if whole else measurement[chunk], levels[chunk]
            )

        def outside() -> Flags:
            flags = measuring.outside(measurement)
            if self.origin is None:
                return flags
            used = [measuring.functions.get(name) for name in measurement.unknowns]
            ends = (
                {**measurement.inputs, **{n: b.arrays[end] for n, b in measurement.bins.items()}}
                for end in (0, 1)
            )
            for points in ends if measurement.local.all() else ():
                flags |= self.origin.outside(points, filter(None, used))
            for at, kernel in measurement.kernels:
                flags[at] |= self.origin.outside(kernel.nodes, filter(None, used)).any()
            return flags

        inputs = {key: values.reshape(shape) for key, values in measurement.inputs.items()}
        edges = {n: np.reshape([b.low, b.high], (2, *shape)) for n, b in measurement.bins.items()}
        prediction = Prediction(
            name, shape, self.kind, self.row_count, evaluate, outside, self._family, inputs, edges
        )
        if not measurement.pointwise:
            measuring.finite_values(measurement[:1], levels[:1])  # A mistake shows at once.
        return prediction

    def _asked(self, inputs: Inputs, options: Mapping[str, Any]) -> Asked:
        name, measures = self._measures(options["function"])
        measurement, shape = self._measurement(inputs, measures)
        return name, measurement, shape, self._measuring(measurement, options["threads"])

    def predict(
        self,
        points: Inputs | None = None,
        /,
        *,
        function: str | int | None = None,
        measures: str | None = None,
        threads: int | None = None,
        **inputs: ArrayLike | Bins,
    ) -> Prediction:
        """The function at some points: `predict(x=0.1, Q2=[10, 100])`. The inputs broadcast.

        They may also come as one dictionary or DataFrame, and each may be `Bins`. `function`
        picks one of several. It may be a formula such as `"d / p"`, as may `measures`.
        Quantities and dates are converted to the units of the data that were fitted.
        """
        call = self._sorted(points, inputs, function=function, measures=measures, threads=threads)
        return self._predict(*self._asked(*call))

    def predict_data(self, data: Dataset, *, threads: int | None = None) -> Prediction:
        """What a data set measures, at its points."""
        if not isinstance(data, Dataset):
            raise ArgumentError(f"the data must be a Dataset, not {type(data).__name__}")
        if self.training is not None:
            merged(self.data.units, data.units)
        self._check_inputs(data.measurement.variables)
        measuring = self._measuring(data.measurement, threads)
        return self._predict(data.name, data.measurement, (len(data),), measuring)

    @property
    def parameters(self) -> dict[str, Prediction]:
        """The physical parameters that were fitted, which are correlated with the functions."""
        mixed = Measuring(self.basis, self.mixing, {}).mixed

        def predict(name: str, rows: Floats) -> Prediction:
            return Prediction(
                name,
                (),
                self.kind,
                len(rows),
                lambda _: rows,
                lambda: np.zeros(1, bool),
                self._family,
            )

        return {
            n: predict(n, mixed(values[:, None])) for n, values in self.basis.parameters.items()
        }

    def chi2(self, data: Dataset | None = None) -> Chi2:
        """Chi2 per point of the centre, eq. (18); by default on the data that were fitted."""
        if data is None:
            return self._own_chi2

        def central(measurement: Measurement) -> Floats:
            measuring = self._measuring(measurement, None)
            return self._predict(data.name, measurement, (len(data),), measuring).central

        prediction = self.predict_data(data).central
        return Chi2.of(data, prediction, input_errors.smearing(data.contents, central))

    @cached_property
    def _own_chi2(self) -> Chi2:
        return self.chi2(self.fitted().judged)

    def derivative(
        self, by: str, points: Inputs | None = None, /, *, log: bool | None = None, **where: Any
    ) -> Prediction:
        """The derivative by an input or by its logarithm, with the arguments of `predict`."""
        inputs, options = self._sorted(points, where, log=log)
        inputs = self._plain(inputs)

        def rows(at: Floats) -> Floats:
            _, measurement, shape, measuring = self._asked({**inputs, by: at}, options)
            return measuring.values(measurement, measuring.levels(measurement)).reshape(-1, *shape)

        if isinstance(calculus.given(inputs, by), Bins):
            raise ArgumentError(f"for a slope averaged over bins, predict function='diff(f, {by})'")
        centre = self._predict(*self._asked(inputs, options))
        return calculus.derivative(centre, rows, by, self.basis.unit(by), bool(options["log"]))

    def integral(
        self,
        over: str,
        points: Inputs | None = None,
        /,
        *,
        power: float | None = None,
        weight: calculus.Weight = None,
        **where: Any,
    ) -> Prediction:
        """The integral of `over**power` times the function: `integral("x", x=(0.01, 1), Q2=10)`.

        `weight` is a further factor: a formula of the inputs, or a function of an array of `over`.
        A limit may be infinite. The other arguments are those of `predict`.
        """
        inputs, options = self._sorted(points, where, power=power, weight=weight)
        if not isinstance(power := options["power"] or 0, Real):
            raise ArgumentError(f"power must be a number, not {power!r}")
        bins, sign = calculus.limits(self._plain({over: calculus.given(inputs, over)}), over)
        name, measurement, shape, measuring = self._asked({**inputs, over: bins}, options)
        factor = calculus.weighting(over, sign, float(power), options["weight"])
        measuring = replace(measuring, weight=factor, slack=calculus.SLACK)
        label = f"integral of {f'{over}^{power:g} ' if power else ''}{name} d{over}"
        found = self._predict(label, measurement, shape, measuring)
        result = found.derived(label, found.rows, found.outside)
        others = {n: v for n, v in found.inputs.items() if n != over}
        return replace(result, inputs=others, edges=found.edges)

    def cautions(self) -> list[str]:
        """What a user of a fit must know before relying on it."""
        if self.training is None:
            return []
        return self.training.cautions()
