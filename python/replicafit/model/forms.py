"""The form of a fitted function, which is plain data."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from replicafit import _core
from replicafit.measurement import formulas
from replicafit.measurement.maps import Compiler
from replicafit.support.settings import Spec
from replicafit.support.typing import Floats

type Activation = Literal["tanh", "sigmoid", "softplus", "sin", "gaussian"]
type Link = Literal["linear", "softplus", "exp", "sinh"]
type Shape = Literal["matern3", "matern5", "gaussian"]
type Part = Literal["trend", "field", "unseen"]
type Layers = Annotated[tuple[Annotated[int, Field(ge=1, le=1000)], ...], Field(max_length=32)]
type Positive = Annotated[float, Field(gt=0)]


def linked(link: Link, outputs: Floats) -> tuple[Floats, Floats]:
    """The values and their slopes."""
    if link == "linear":
        return outputs, np.ones_like(outputs)
    tame = outputs.clip(-700, 300)
    if link == "sinh":
        return np.sinh(tame.clip(-300)), np.cosh(tame.clip(-300))
    if link == "exp":
        return np.exp(tame), np.exp(tame)
    return np.logaddexp(0, outputs), 1 / (1 + np.exp(-tame))


class Feature(Spec):
    """An input of the first layer: `(input - centre) / scale`, or the same of its logarithm."""

    input: str
    log: bool = False
    knee: Positive | None = None
    """With one, it takes `asinh(input / knee)`: a logarithm that is linear through 0."""
    centre: float = 0.0
    scale: Positive = 1.0
    envelope: float = 0.0
    """The function has a factor `exp(envelope * feature)`."""

    def __str__(self) -> str:
        if self.knee:
            return f"asinh({self.input}/{self.knee:.2g})"
        return f"log({self.input})" if self.log else self.input

    def __call__(self, points: Mapping[str, Floats]) -> Floats:
        values = points[self.input]
        if self.knee:
            values = np.arcsinh(values / self.knee)
        return ((np.log(values) if self.log else values) - self.centre) / self.scale


class Units(Spec):
    """Fixed functions of the features, which add to a network's output with a member's weights.

    docs/archive.md defines the kinds.
    """

    part: Part
    kind: Shape | Literal["wave", "product", "plane"]
    rows: tuple[tuple[float, ...], ...] = Field(min_length=1, max_length=4096)
    lengths: tuple[Positive, ...] = ()
    """Of radial units, whose rows are their centres."""

    def table(self) -> Floats:
        rows = np.array(self.rows, dtype=float)
        inverse = np.tile(1 / np.array(self.lengths), (len(rows), 1))
        return np.hstack([rows, inverse])

    def compiled(self, features: int) -> _core.Units:
        return _core.Units(self.kind, features, self.table())


class Form(Spec):
    """`scale * envelope * link(network(features) + units(features))`"""

    features: tuple[Feature, ...] = Field(min_length=1, max_length=256)
    layers: Layers = ()
    activation: Activation = "tanh"
    link: Link = "linear"
    scale: float = 1.0
    units: tuple[Units, ...] = Field(default=(), max_length=16)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.weights > _core.PARAMETER_LIMIT:
            raise ValueError(f"{self.weights} weights are over the limit, {_core.PARAMETER_LIMIT}")
        count = len(self.features)
        widths = {"wave": count + 1, "product": 2 * count + 2, "plane": count + 2}
        for units in self.units:
            found = {*map(len, units.rows)}, len(units.lengths)
            if found != ({widths.get(units.kind, count)}, 0 if units.kind in widths else count):
                raise ValueError(f"the {units.kind} units do not match the features")
        return self

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """The fan-in and the number of units of each layer."""
        return list(pairwise([len(self.features), *self.layers, 1]))

    @property
    def weights(self) -> int:
        """The network's own."""
        return sum((fan_in + 1) * units for fan_in, units in self.shapes)

    @property
    def size(self) -> int:
        """A member's weights: the network's, and then one for each of the units."""
        return self.weights + sum(len(units.rows) for units in self.units)

    def network(self, linked: bool = True) -> _core.Network:
        link = self.link if linked else "linear"
        return _core.Network(len(self.features), list(self.layers), self.activation, link)

    def feature_values(self, points: Mapping[str, Floats]) -> Floats:
        return np.stack([feature(points) for feature in self.features], axis=1)

    def factors(self, features: Floats) -> Floats:
        exponents = sum(
            f.envelope * features[:, k] for k, f in enumerate(self.features) if f.envelope
        )
        return self.scale * np.exp(np.zeros(len(features)) + np.clip(exponents, -700, 300))

    def outputs(
        self, weights: Floats, features: Floats, linked: bool, threads: int | None = None
    ) -> Floats:
        """(members, points), before or after the link, and without the factors."""
        units = [units.compiled(len(self.features)) for units in self.units]
        return self.network(linked).evaluate(units, weights, features, threads)


class Range(Spec):
    """An input is allowed from `low` to `high`."""

    input: str
    low: float | None = None
    high: float | None = None


class Function(Spec):
    """What all the members have in common. Each is the prefactor times a `Form`."""

    name: str
    prefactor: str = "1"
    """A formula of the inputs and the physical parameters."""
    domain: tuple[Range, ...] = Field(default=(), max_length=256)
    marker: Form | None = None
    """The form of the draws that tell which points are outside the data."""

    def factors(
        self, points: Mapping[str, Floats], parameters: tuple[str, ...]
    ) -> _core.Expression:
        """The prefactor at each point, as it depends on the parameters."""
        return Compiler({}, parameters).formula(formulas.parse(self.prefactor), dict(points))

    def undefined(
        self, points: Mapping[str, Floats], logs: set[str], parameters: Mapping[str, float]
    ) -> tuple[int, str] | None:
        """The first point at which the function has no value, and why."""
        ranges = {allowed.input: allowed for allowed in self.domain}
        for name, values in points.items():
            allowed = ranges.get(name) or Range.model_construct(input=name)
            low = -np.inf if allowed.low is None else allowed.low
            high = np.inf if allowed.high is None else allowed.high
            strict = name in logs and low <= 0
            met = (values > 0 if strict else values >= low) & (values <= high)
            if not met.all():
                rule = "0 < " if strict else "" if low == -np.inf else f"{low:g} <= "
                rule += name + ("" if high == np.inf else f" <= {high:g}")
                point = int(np.argmin(met))
                return point, f"{self.name} needs {rule}, and {name} is {values[point]:g}"
        if self.prefactor == "1":
            return None
        at = np.array([[*parameters.values()]], dtype=float)
        finite = np.isfinite(self.factors(points, tuple(parameters)).apply(at, None)[0])
        if finite.all():
            return None
        point = int(np.argmin(finite))
        place = ", ".join(f"{name}={values[point]:g}" for name, values in points.items())
        return point, f"{self.name} needs a finite {self.prefactor}, and that is not so at {place}"


class NetworksSpec(Spec):
    type: Literal["networks"] = "networks"
    inputs: tuple[str, ...] = Field(min_length=1, max_length=64)
    parameters: tuple[str, ...] = Field(default=(), max_length=1000)
    functions: tuple[Function, ...] = Field(min_length=1, max_length=64)
    models: tuple[tuple[Form, ...], ...] = Field(min_length=1, max_length=1024)
    """Each has a form for each function. A member follows one of them."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for names in ((*self.inputs, *self.parameters), [f.name for f in self.functions]):
            if len(set(names)) < len(names):
                raise ValueError(f"a name is repeated in {names}")
        if any(len(forms) != len(self.functions) for forms in self.models):
            raise ValueError("each model needs one form for each function")
        for index, function in enumerate(self.functions):
            forms = [model[index] for model in self.models] + [function.marker] * bool(
                function.marker
            )
            named = {f.input for form in forms if form for f in form.features}
            named |= {allowed.input for allowed in function.domain}
            used = set(formulas.names(formulas.parse(function.prefactor)))
            if unknown := (named | (used - {*self.parameters, *formulas.NUMBERS})) - set(
                self.inputs
            ):
                raise ValueError(f"{function.name} uses {unknown.pop()!r}, which is not an input")
        return self

    def logs(self, function: int) -> set[str]:
        """The inputs whose logarithm some member takes."""
        return {f.input for model in self.models for f in model[function].features if f.log}
