"""The form of a fitted function, which is plain data."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from replicafit import _core
from replicafit.support.settings import Spec
from replicafit.support.typing import Floats

Activation: TypeAlias = Literal["tanh", "sigmoid", "softplus", "sin", "gaussian"]
Link: TypeAlias = Literal["linear", "softplus", "exp", "sinh"]
Layers: TypeAlias = Annotated[
    tuple[Annotated[int, Field(ge=1, le=1000)], ...], Field(max_length=32)
]


class Feature(Spec):
    """An input of the first layer: `(input - centre) / scale`, or the same of its logarithm."""

    input: str
    log: bool = False
    centre: float = 0.0
    scale: float = Field(default=1.0, gt=0)
    envelope: float = 0.0
    """The function has a factor `exp(envelope * feature)`."""

    def __str__(self) -> str:
        return f"log({self.input})" if self.log else self.input

    def __call__(self, points: Mapping[str, Floats]) -> Floats:
        values = points[self.input]
        return ((np.log(values) if self.log else values) - self.centre) / self.scale


class Factor(Spec):
    """`(offset + slope * input) ** power`"""

    input: str
    offset: float = 0.0
    slope: float = 1.0
    power: float = 1.0

    def __str__(self) -> str:
        term = self.input if abs(self.slope) == 1 else f"{abs(self.slope):g} {self.input}"
        if self.offset or self.slope < 0:
            term = f"({self.offset:g} {'-' if self.slope < 0 else '+'} {term})"
        return term if self.power == 1 else f"{term}^{self.power:g}"

    def __call__(self, points: Mapping[str, Floats]) -> Floats:
        with np.errstate(all="ignore"):
            return (self.offset + self.slope * points[self.input]) ** self.power


class Range(Spec):
    """An input is allowed where `above < input <= up_to`."""

    input: str
    above: float | None = None
    up_to: float | None = None


class Function(Spec):
    """`scale * prefactor * envelope * link(network(features) + frontier(features))`"""

    name: str
    features: tuple[Feature, ...] = Field(min_length=1, max_length=256)
    layers: Layers
    activation: Activation
    link: Link
    scale: float
    prefactor: tuple[Factor, ...] = Field(max_length=64)
    domain: tuple[Range, ...] = Field(max_length=256)
    planes: tuple[tuple[float, ...], ...] = Field(max_length=2048)
    """The frontier of the data: a point is `plane . (features, 1)` beyond each plane."""
    bends: tuple[Annotated[float, Field(ge=0)], ...] = ()
    """None, or one for each plane. A distance d becomes `d (1 - bend d)`, which spans a gap."""

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if any(len(plane) != len(self.features) + 1 for plane in self.planes):
            raise ValueError("each plane needs one number for each feature, and an offset")
        if len(self.bends) not in (0, len(self.planes)):
            raise ValueError("each plane needs one bend, if any has one")
        if self.weights > _core.PARAMETER_LIMIT:
            raise ValueError(f"{self.weights} weights are over the limit, {_core.PARAMETER_LIMIT}")
        return self

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """The fan-in and the number of units of each layer."""
        return list(pairwise([len(self.features), *self.layers, 1]))

    @property
    def weights(self) -> int:
        """The network's parameters. A member has one more for each plane."""
        return sum((fan_in + 1) * units for fan_in, units in self.shapes)

    def unlinked(self) -> Function:
        """The network's own output, with nothing around it."""
        features = tuple(f.model_copy(update={"envelope": 0.0}) for f in self.features)
        bare = {"link": "linear", "scale": 1.0, "prefactor": (), "planes": (), "bends": ()}
        return self.model_copy(update={"features": features, **bare})

    def network(self) -> _core.Network:
        return _core.Network(len(self.features), list(self.layers), self.activation, self.link)

    def frontier(self) -> Floats:
        """A row for each plane, with its bend last."""
        planes = np.array(self.planes, dtype=float).reshape(-1, len(self.features) + 1)
        return np.column_stack([planes, self.bends or np.zeros(len(planes))])

    def feature_values(self, points: Mapping[str, Floats]) -> Floats:
        return np.stack([feature(points) for feature in self.features], axis=1)

    def factors(self, points: Mapping[str, Floats]) -> Floats:
        factors = np.full(len(points[self.features[0].input]), self.scale)
        for factor in self.prefactor:
            factors *= factor(points)
        for feature in self.features:
            if feature.envelope:
                factors *= np.exp(feature.envelope * feature(points))
        return factors

    def undefined(self, points: Mapping[str, Floats]) -> tuple[int, str] | None:
        """The first point at which the function has no value, and why."""
        conditions = []
        logs = (Range(input=feature.input, above=0) for feature in self.features if feature.log)
        for allowed in (*self.domain, *logs):
            low = -np.inf if allowed.above is None else allowed.above
            high = np.inf if allowed.up_to is None else allowed.up_to
            values = points[allowed.input]
            rule = f"{low:g} < {allowed.input}" + ("" if high == np.inf else f" <= {high:g}")
            conditions.append((allowed.input, (values > low) & (values <= high), rule))
        conditions += [(f.input, np.isfinite(f(points)), f"a finite {f}") for f in self.prefactor]
        for name, met, rule in conditions:
            if not met.all():
                point = int(np.argmin(met))
                return point, f"{self.name} needs {rule}, and {name} is {points[name][point]:g}"
        return None

    def describe(self) -> str:
        sizes = "-".join(map(str, [len(self.features), *self.layers, 1]))
        output = "net" if self.link == "linear" else f"{self.link}(net)"
        scale = [] if self.scale == 1 else [f"{self.scale:.3g}"]
        envelope = [f"exp({f.envelope / f.scale:.3g} {f})" for f in self.features if f.envelope]
        if envelope:
            scale = ["constant"]
        formula = " ".join([*scale, *map(str, self.prefactor), *envelope, output])
        activation = self.activation if self.layers else "linear"
        return (
            f"{self.name} = {formula}, with a {sizes} {activation} network of "
            f"{', '.join(map(str, self.features))}, scaled to the data's range."
        )


class NetworksSpec(Spec):
    type: Literal["networks"] = "networks"
    inputs: tuple[str, ...] = Field(min_length=1, max_length=64)
    functions: tuple[Function, ...] = Field(min_length=1, max_length=64)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for names in (self.inputs, [function.name for function in self.functions]):
            if len(set(names)) < len(names):
                raise ValueError(f"a name is repeated in {names}")
        for f in self.functions:
            named = [p.input for part in (f.features, f.prefactor, f.domain) for p in part]
            if unknown := set(named) - set(self.inputs):
                raise ValueError(f"{f.name} uses {unknown.pop()!r}, which is not an input")
        return self
