"""The networks and priors that a data set allows, for the calibration to choose among."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pydantic import ValidationError

from replicafit import _core
from replicafit.data import Dataset
from replicafit.model.choices import Model, parse_feature, parse_prefactor
from replicafit.model.forms import Activation, Feature, Function, Link
from replicafit.support.errors import ArgumentError, DataError
from replicafit.support.settings import explain
from replicafit.support.typing import Flags, Floats
from replicafit.training import presets
from replicafit.training.frontier import enclose

# The range of a uniform variable of unit variance.
FEATURE_RANGE = (-(3**0.5), 3**0.5)
# An input may be taken by its logarithm if it spans this ratio; the values likewise.
LOG_SPAN = 5.0
ROUGHNESS_RANGE = (0.05, 100.0)
RUNG = 1.5
SEARCHED_WEIGHTS = 700
LINEAR_WIDTH = 100.0


def rounded(number: float, unit: float) -> float:
    """To four digits of `unit`, so that the last bits of a machine's logarithm do not matter."""
    return round(float(number), 3 - int(np.floor(np.log10(unit))))


def scale_feature(
    feature: Feature, data: Dataset, onto: tuple[float, float] = FEATURE_RANGE
) -> Feature:
    if feature.log:
        problem = f"{feature} needs {feature.input} > 0"
        data.contents.refuse(data.inputs[feature.input] <= 0, problem)
    values = feature(data.inputs)
    scale = np.ptp(values) / (onto[1] - onto[0]) or abs(values[0]) or 1.0
    centre = (values.max() + values.min() - scale * sum(onto)) / 2
    return feature.model_copy(
        update={"centre": rounded(centre, scale), "scale": rounded(scale, scale)}
    )


def make_function(data: Dataset, **fields: object) -> Function:
    """A function, once it is found to have a value at every point of the data."""
    try:
        function = Function.model_validate({"planes": (), **fields})
    except ValidationError as error:
        raise ArgumentError(f"Model: {explain(error)}") from None
    if problem := function.undefined(data.inputs):
        raise DataError(f"{data.contents.place(problem[0])}: {problem[1]}")
    return function


def measured(function: Function, data: Dataset) -> Floats:
    """The features of the points that the function enters."""
    return function.feature_values(data.inputs)[data.coefficients[function.name] != 0]


def with_frontier(function: Function, data: Dataset) -> Function:
    planes = enclose(function.features, measured(function, data))
    return function.model_copy(update={"planes": planes})


def terms(data: Dataset, functions: tuple[Function, ...]) -> list[_core.Term]:
    return [
        (
            f.network(),
            f.feature_values(data.inputs),
            f.factors(data.inputs) * data.coefficients[f.name],
        )
        for f in functions
    ]


def unlink(link: Link, values: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Values and errors as they are before the link, with doubtful ones kept above zero."""
    if link == "linear":
        return values, errors
    if link == "sinh":
        return np.arcsinh(values), errors / np.hypot(1, values)
    values = np.maximum(values, errors / 2)
    if link == "exp":
        return np.log(values), errors / values
    slopes = -np.expm1(-values)
    return values + np.log(slopes), errors / slopes


@dataclass(frozen=True)
class Choice:
    """One network and prior for one function."""

    features: tuple[str, ...]
    link: Link
    activation: Activation
    enveloped: bool = False
    """Whether the values' exponential trend is taken out as a factor."""
    deep: bool = False
    capacity: int = 0
    """Each step adds half as many units again."""
    roughness: float = 1.0
    """The width of the first layer's weights: about the inverse of a correlation length."""
    stretch: tuple[float, ...] = ()
    """A factor on the roughness for each feature."""
    amplitude: float = 1.0
    """A factor on the width of the output's weights."""


@dataclass(frozen=True)
class Design:
    """The choices that are open for one function."""

    data: Dataset
    name: str
    model: Model
    known: bool
    """Whether it has a preset, which leaves only the roughness to choose."""

    @classmethod
    def of(cls, data: Dataset, name: str, model: Model) -> Design:
        if not data.coefficients[name].any():
            raise DataError(f"no point measures {name}: all its coefficients are zero")
        if model.positive and model.link in ("linear", "sinh"):
            raise ArgumentError(f"Model: a {model.link} link cannot be positive")
        known = presets.is_structure_function(data, name)
        return cls(data, name, model.over(presets.preset(data, name)), known)

    @cached_property
    def bare(self) -> Function:
        """The function's prefactor and domain, with a network yet to be chosen."""
        return make_function(
            self.data,
            name=self.name,
            features=[Feature(input=name) for name in self.data.inputs],
            layers=(),
            activation="tanh",
            link="linear",
            scale=1.0,
            prefactor=parse_prefactor(self.model.prefactor or "", self.data.inputs),
            domain=presets.domain(self.data, self.name),
        )

    @cached_property
    def _measuring(self) -> tuple[Flags, Floats]:
        """The points that measure the function, and its factor at them."""
        factors = self.bare.factors(self.data.inputs) * self.data.coefficients[self.name]
        shared = len(self.data.coefficients) > 1
        points = np.abs(factors) > (0.3 * np.abs(factors).max() if shared else 0)
        if not points.any():
            raise DataError(f"the prefactor of {self.name} is zero at every point")
        return points, factors[points]

    @cached_property
    def direct(self) -> tuple[Floats, Floats]:
        """The function's values and errors, at the points that measure it.

        With several functions, this takes each for the whole of the measurement.
        """
        points, factors = self._measuring
        return self.data.values[points] / factors, self.data.errors[points] / np.abs(factors)

    def outputs(self) -> list[tuple[Link, bool]]:
        """The links worth trying, each with or without an envelope."""
        if self.model.link:
            return [(self.model.link, False)]
        values, errors = self.direct
        sizes = np.maximum(np.abs(values), errors)
        # The values tell a link only if they are this function's alone.
        open_ = len(self.data.coefficients) == 1 and not self.known and self.model.layers != ()
        wide = open_ and sizes.max() > LOG_SPAN * sizes.min()
        if self.model.positive:
            return [("softplus", False), ("exp", False)] if wide else [("softplus", False)]
        if not wide:
            return [("linear", False)]
        # No sign is assumed unless nearly every point shows it.
        if (
            (values > -errors).all()
            and np.mean(values > 2 * errors) > 0.9
            and self.model.positive is None
        ):
            return [("linear", False), ("exp", False)]
        if np.ptp(np.log(np.quantile(sizes, [0.05, 0.95]))) < np.log(100):
            return [("linear", False), ("sinh", False)]
        return [("linear", False), ("sinh", False), ("linear", True)]

    def feature_options(self) -> list[list[str]]:
        """For each input, the ways in which it may enter, the likelier first."""
        options = []
        for name, values in self.data.inputs.items():
            low, middle, high = np.quantile(values, [0, 0.5, 1])
            if low > 0 and high > LOG_SPAN * low:
                even = abs(middle - (low + high) / 2) / (high - low)
                even_in_log = abs(np.log(middle / np.sqrt(low * high))) / np.log(high / low)
                options.append([name, f"log({name})"][:: 1 if even < even_in_log else -1])
            else:
                options.append([name])
        return options

    def starts(self) -> list[Choice]:
        """One choice of each family."""
        features = self.model.features or tuple(ways[0] for ways in self.feature_options())
        families: list[tuple[Activation, bool]] = [
            ("tanh", True),
            ("sin", False),
            ("gaussian", False),
        ]
        if self.model.activation or self.model.layers == ():
            families = [(self.model.activation or "tanh", True)]
        stretch = (1.0,) * len(features)
        faint = self.known and self.name in presets.FAINT_FUNCTIONS
        roughness = presets.PRESET_ROUGHNESS if faint else 1.0
        return [
            Choice(
                features, link, activation, enveloped, deep, roughness=roughness, stretch=stretch
            )
            for link, enveloped in self.outputs()
            for activation, deep in families
        ]

    def roughened(self, choice: Choice, factor: float) -> Choice | None:
        roughness = float(f"{choice.roughness * factor:.3g}")
        allowed = ROUGHNESS_RANGE[0] <= roughness <= ROUGHNESS_RANGE[1] and self.model.layers != ()
        return replace(choice, roughness=roughness) if allowed else None

    def finer(self, choice: Choice) -> Iterator[Choice | None]:
        """Choices one step away that can follow more detail."""
        yield self.roughened(choice, RUNG)
        if self.model.layers is None:
            larger = replace(choice, capacity=choice.capacity + 1)
            most = min(SEARCHED_WEIGHTS, 100 + 2 * len(self.data))
            yield larger if self.function(larger).weights <= most else None

    def neighbours(self, choice: Choice) -> Iterator[Choice | None]:
        """All the choices one step away."""
        if self.model.layers == ():
            return
        yield from self.finer(choice)
        yield self.roughened(choice, 1 / RUNG)
        for factor in (2.5, 0.4):
            if 0.02 < choice.amplitude * factor < 100:
                yield replace(choice, amplitude=float(f"{choice.amplitude * factor:.3g}"))
        for index, stretch in enumerate(choice.stretch if len(choice.stretch) > 1 else ()):
            for new in (stretch * 2, stretch / 2):
                changed = (*choice.stretch[:index], new, *choice.stretch[index + 1 :])
                yield replace(choice, stretch=changed) if 0.01 < new < 20 else None
        for index, ways in enumerate([] if self.model.features else self.feature_options()):
            for way in set(ways) - {choice.features[index]}:
                features = (*choice.features[:index], way, *choice.features[index + 1 :])
                yield replace(choice, features=features)

    def _layers(self, choice: Choice) -> tuple[int, ...]:
        if self.model.layers is not None:
            return self.model.layers
        growth, inputs = 1.5**choice.capacity, min(len(choice.features), 4)
        if choice.deep:
            return round((6 + 2 * inputs) * growth), round(6 * growth**0.5)
        return (round((8 + 8 * inputs) * growth),)

    def _features(self, choice: Choice) -> tuple[list[Feature], Floats | float]:
        """The features, and the envelope at the points that measure the function."""
        parsed = (parse_feature(text, self.data.inputs) for text in choice.features)
        features = [scale_feature(feature, self.data) for feature in parsed]
        if not choice.enveloped:
            return features, 1.0
        at = np.stack([feature(self.data.inputs)[self._measuring[0]] for feature in features], 1)
        logs = np.log(np.hypot(*self.direct))
        slopes = np.linalg.lstsq(at - at.mean(0), logs - logs.mean())[0].round(2)
        sloped = zip(features, slopes.tolist(), strict=True)
        return [f.model_copy(update={"envelope": slope}) for f, slope in sloped], np.exp(
            at @ slopes
        )

    def _output(self, choice: Choice) -> tuple[float, float, float]:
        """The function's scale, and the centre and the spread of the network's output."""
        link = choice.link
        if self.known and link != "exp":
            return {"FL": 0.2, "xF3": 0.5}.get(self.name, 1.0), 0.0, 1.0
        values, errors = np.array(self.direct) / self._features(choice)[1]
        sizes = np.maximum(np.abs(values), errors)
        scale = {
            "linear": max(np.std(values), np.median(errors)),
            "softplus": np.sqrt(np.mean(sizes**2)),
            "exp": np.exp(np.mean(np.log(sizes))),
            "sinh": np.quantile(np.maximum(sizes, 3 * errors), 0.05),
        }[link]
        if link == "linear" and len(self.data.coefficients) > 1:
            return rounded(*[np.sqrt(np.mean(sizes**2))] * 2), 0.0, 1.0
        scale = rounded(scale, scale)
        outputs, errors = unlink(link, values / scale, errors / scale)
        spread = float(max(np.std(outputs), np.median(errors)))
        return scale, rounded(outputs.mean(), spread), rounded(spread, spread)

    def function(self, choice: Choice) -> Function:
        fields = dict(self.bare) | {
            "features": self._features(choice)[0],
            "layers": self._layers(choice),
            "activation": choice.activation,
            "link": choice.link,
            "scale": self._output(choice)[0],
        }
        return make_function(self.data, **fields)

    def prior(self, choice: Choice, function: Function) -> tuple[Floats, Floats]:
        """The mean and the width of each weight."""
        _, centre, spread = self._output(choice)
        # The prior is centred on the data, and must not add to what they say of the overall level.
        level = (
            2 * spread if self.known else 10 * spread if choice.link == "linear" else 2 * spread + 1
        )
        first = choice.roughness * np.array(choice.stretch) / np.sqrt(len(choice.stretch))
        layers = []
        for index, (fan_in, units) in enumerate(function.shapes):
            weight: Floats | float
            if not function.layers:
                weight = bias = LINEAR_WIDTH * spread
            elif index == len(function.layers):
                weight, bias = 2 * choice.amplitude * spread / np.sqrt(fan_in), level
            elif index > 0:
                weight, bias = (choice.roughness if self.known else 1.0) / np.sqrt(fan_in), 1.0
            elif choice.activation == "sin":
                weight, bias = first, np.pi
            else:
                # The units' bends are spread over the data, however sharp they are.
                weight, bias = (
                    first,
                    1.0 if self.known else np.hypot(0.7, 1.2 * np.linalg.norm(first)),
                )
            layers.append(np.tile(np.append(np.broadcast_to(weight, fan_in), bias), units))
        width = np.concatenate(layers)
        return np.append(np.zeros(len(width) - 1), centre), width
