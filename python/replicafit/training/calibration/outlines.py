"""How a function may see its inputs, and the links that its output may go through."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from replicafit.model.choices import Model, parse_feature
from replicafit.model.forms import Feature, Form, Link
from replicafit.support.errors import DataError
from replicafit.support.typing import Floats
from replicafit.training.calibration.guesses import Guess, useful
from replicafit.training.linear import Linearised
from replicafit.training.problem import Problem

# The range of a uniform variable of unit variance.
FEATURE_RANGE = (-(3**0.5), 3**0.5)
# A logarithm turns linear this far below the data, so that the function has a value at 0.
KNEE = 1 / 30
# Softplus turns linear this far above the typical value. A positive function varies by factors.
SOFTPLUS_BEND = 8.0
# An option whose prior costs more than this in -2 ln(probability) is not tried.
HOPELESS = 12.0
# Of any output but the plainest.
LINK_COST = 3.5
UNEVEN_COST = 4.0


def rounded(number: float, unit: float) -> float:
    """To four digits of `unit`, so that the last bits of a machine's logarithm do not matter."""
    return round(float(number), 3 - int(np.floor(np.log10(unit))))


def scaled(feature: Feature, values: Floats, onto: tuple[float, float] = FEATURE_RANGE) -> Feature:
    at = feature({feature.input: values[values > 0] if feature.log else values})
    scale = np.ptp(at) / (onto[1] - onto[0]) or abs(at[0]) or 1.0
    centre = (at.max() + at.min() - scale * sum(onto)) / 2
    return feature.model_copy(
        update={"centre": rounded(centre, scale), "scale": rounded(scale, scale)}
    )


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


def moments(values: Floats, errors: Floats) -> tuple[float, float]:
    """A centre and a spread, which points with huge errors leave alone."""
    reach = abs((values - 2 * errors).max() - (values + 2 * errors).min()) + 3 * np.median(errors)
    weights = 1 / (1 + (errors / reach) ** 4)
    centre = np.average(values, weights=weights)
    spread = np.sqrt(np.average((values - centre) ** 2, weights=weights))
    return float(centre), float(max(spread, np.median(errors)))


def _cost(ratio: float, full: float) -> float:
    """Of a logarithm of something that spans `ratio`. Over a narrow span it changes nothing."""
    return -8 * np.log(np.clip(np.log(ratio) / np.log(full), 1e-9, 1))


def _unevenness(feature: Feature, values: Floats) -> float:
    """How much further from the middle the median lies in a feature than in its input."""
    ways = (feature, Feature(input=feature.input))
    bent, plain = (abs(np.median(scaled(way, values)({way.input: values}))) for way in ways)
    return float(bent - plain)


class Output(NamedTuple):
    link: Link
    enveloped: bool = False
    """Whether the values' exponential trend is taken out as a factor."""


class Choice(NamedTuple):
    logs: frozenset[str]
    """The inputs that are taken by their logarithms, unless a model says otherwise."""
    outputs: tuple[Output, ...]


class Outline(NamedTuple):
    """Of one function: a form with no network yet, and the scales of its output."""

    form: Form
    centre: float
    spread: float
    level: float
    """How far the constant may be from the centre. It adds next to nothing to what the data say."""


@dataclass(frozen=True, eq=False)
class Options:
    problem: Problem
    guesses: list[Guess]

    @property
    def models(self) -> list[Model]:
        return [*self.problem.settings.model.values()]

    @cached_property
    def _covered(self) -> dict[str, Floats]:
        whole = self.problem.parent or self.problem
        return whole.data.measurement[np.flatnonzero(useful(whole))].coverage()

    @cached_property
    def logarithms(self) -> dict[str, tuple[Feature, float]]:
        """For the inputs that may have one, the feature and its cost."""
        found = {}
        bounds = self.problem.bounds.coverage() if self.problem.bounds else {}
        for name, values in self._covered.items():
            if values.min() < 0 or not values.any() or all(model.features for model in self.models):
                continue
            domains = [(model.domain or {}).get(name, (None, None))[0] for model in self.models]
            ends = [values.min(), bounds.get(name, values).min(initial=np.inf), *domains]
            least, touches = values[values > 0].min(), any(e is not None and e <= 0 for e in ends)
            knee = float(f"{least * (1 if touches else KNEE):.3g}")
            if (cost := _cost(values.max() / least, 10)) < HOPELESS / 2:
                feature = Feature(input=name, knee=knee)
                # Points are seldom laid out evenly in an input whose logarithm matters.
                found[name] = feature, cost + UNEVEN_COST * max(_unevenness(feature, values), 0)
        return found

    @cached_property
    def outputs(self) -> list[dict[Output, float]]:
        """For each function, its possible outputs and their costs."""
        return [self._outputs(*pair) for pair in zip(self.models, self.guesses, strict=True)]

    def _outputs(self, model: Model, guess: Guess) -> dict[Output, float]:
        plain = Output(model.link or ("softplus" if model.positive else "linear"))
        if model.link or model.typical:
            return {plain: 0.0}
        measurements = filter(None, (self.problem.data.measurement, self.problem.bounds))
        if not model.prefactor and any(b.open.any() for m in measurements for b in m.bins.values()):
            return {Output("exp"): 0.0}  # No other has a finite integral.
        if model.layers == ():
            return {plain: 0.0}
        if not len(guess.values):
            return {plain: 0.0, Output("exp"): 0.0} if model.positive else {plain: 0.0}
        sizes, pulls = np.hypot(guess.values, guess.errors), guess.values / guess.errors
        ratio = sizes.max() / sizes.min()
        # No sign is assumed beyond the probability that every point has it.
        sign = -2 * max(log_ndtr(pulls).sum(), log_ndtr(-pulls).sum()) * (not model.positive)
        costs = {
            plain: 0.0,
            Output("exp"): _cost(ratio, 3) + sign + 1e3 * (model.positive is False),
        }
        if not model.positive:
            signed = -2 * np.log(-np.expm1(-costs[Output("exp")] / 2 - 1e-9))
            # Near a zero any values span decades. The errors tell whether the scale does.
            scales = np.sqrt(ratio * guess.errors.max() / guess.errors.min())
            costs[Output("sinh")] = _cost(scales, 100) + signed
            low, high = np.quantile(sizes, [0.05, 0.95])
            costs[Output("linear", True)] = _cost(high / low, 100) + signed
        return {
            output: cost
            for output, cost in costs.items()
            if cost < HOPELESS / 2 or (output.link == "exp" and cost < HOPELESS)
        }

    def first(self) -> Choice:
        """A logarithm where the points are more even in it, and the steepest link that is free."""
        logs = {n for n, (f, _) in self.logarithms.items() if _unevenness(f, self._covered[n]) < 0}
        outputs = (
            Output("exp") if costs.get(Output("exp"), 9) < 1 else next(iter(costs))
            for costs in self.outputs
        )
        return Choice(frozenset(logs), tuple(outputs))

    def neighbours(self, choice: Choice) -> Iterator[Choice]:
        for index, costs in enumerate(self.outputs):
            for output in costs:
                yield choice._replace(
                    outputs=(*choice.outputs[:index], output, *choice.outputs[index + 1 :])
                )
        for name in self.logarithms:
            yield choice._replace(logs=choice.logs ^ {name})

    def cost(self, choice: Choice) -> float:
        own = (costs[output] for costs, output in zip(self.outputs, choice.outputs, strict=True))
        bent = sum(
            output != next(iter(costs))
            for costs, output in zip(self.outputs, choice.outputs, strict=True)
        )
        return (
            LINK_COST * bent
            + sum(own)
            + sum(self.logarithms[name][1] for name in sorted(choice.logs))
        )

    def _features(self, model: Model, logs: frozenset[str]) -> tuple[Feature, ...]:
        if model.features:
            features = [parse_feature(text, self._covered) for text in model.features]
        else:
            features = [
                self.logarithms[n][0] if n in logs else Feature(input=n) for n in self._covered
            ]
        return tuple(scaled(feature, self._covered[feature.input]) for feature in features)

    def _outline(self, index: int, choice: Choice) -> Outline:
        guess, (link, enveloped) = self.guesses[index], choice.outputs[index]
        form = Form(features=self._features(self.models[index], choice.logs), link=link)
        if typical := self.models[index].typical:
            return Outline(form, *typical, level=typical[1])
        values, errors = guess.values, guess.errors
        if not len(values):
            scale = rounded(guess.size, guess.size)
            return Outline(form.model_copy(update={"scale": scale}), 0.0, 1.0, 3.0)
        if enveloped:
            at = form.feature_values(self.problem.points[index])[guess.nodes]
            logs = np.log(np.hypot(values, errors))
            slopes = np.linalg.lstsq(at - at.mean(0), logs - logs.mean())[0].round(2)
            pairs = zip(form.features, slopes.tolist(), strict=True)
            features = tuple(f.model_copy(update={"envelope": slope}) for f, slope in pairs)
            form = form.model_copy(update={"features": features})
            values, errors = np.array([values, errors]) / form.factors(at)
        sizes = np.hypot(values, errors)
        scale = {
            "linear": moments(values, errors)[1],
            "softplus": SOFTPLUS_BEND * np.hypot(*moments(values, errors)),
            "exp": np.exp(np.mean(np.log(sizes))),
            "sinh": np.quantile(np.hypot(sizes, 3 * errors), 0.05),
        }[link]
        negative = np.sum(np.tanh(values / errors)) < 0 and not self.models[index].positive
        # The scale carries the sign, so that the fit of -f is minus that of f.
        scale = rounded(scale, scale) * (-1 if negative and not self.models[index].link else 1)
        centre, spread = moments(*unlink(link, values / scale, errors / abs(scale)))
        level = 10 * spread if link == "linear" else 2 * spread + 1
        return Outline(form.model_copy(update={"scale": scale}), centre, spread, level)

    def outlines(self, choice: Choice) -> tuple[Outline, ...]:
        return tuple(self._outline(index, choice) for index in range(len(self.models)))

    def about_guess(self, outlines: tuple[Outline, ...]) -> Linearised:
        outputs = []
        for (form, *_), guess, points in zip(
            outlines, self.guesses, self.problem.points, strict=True
        ):
            factors = form.factors(form.feature_values(points))
            values, errors = guess.everywhere
            outputs.append(unlink(form.link, values / factors, errors / np.abs(factors))[0])
        return Linearised(
            self.problem, [outline.form for outline in outlines], outputs, self.problem.start
        )


def check_defined(problem: Problem) -> None:
    """Refuse data or constraints at which a function has no value."""
    start = dict(zip(problem.parameters, problem.start, strict=True))
    for function, model in zip(problem.functions, problem.settings.model.values(), strict=True):
        logs = {
            f.input
            for text in model.features or ()
            if (f := parse_feature(text, problem.coverage)).log
        }
        for found, what in zip(problem.maps, ("the data", "a constraint"), strict=False):
            for points in found.visited:
                if trouble := function.undefined(points, logs, start):
                    whole = found is problem.maps[0] and len(next(iter(points.values()))) == len(
                        problem.data
                    )
                    place = problem.data.contents.place(trouble[0]) if whole else f"in {what}"
                    raise DataError(f"{place}: {trouble[1]}")
