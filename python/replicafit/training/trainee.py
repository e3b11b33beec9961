"""One model of a problem, set up for the core's trainer.

Only those directions of a field that the data see are trained. The others are drawn.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from replicafit import _core
from replicafit.data import Dataset
from replicafit.data.error_model import ErrorModel
from replicafit.measurement.maps import Map
from replicafit.model.forms import Form
from replicafit.model.plan import Prior
from replicafit.support.typing import Flags, Floats, Integers, Record
from replicafit.training import fields
from replicafit.training.fields import Layer
from replicafit.training.linear import Linearised, Member
from replicafit.training.problem import Problem
from replicafit.training.unseen import Unseen

# A direction that moves the data by less than this many sigmas keeps its prior.
LEAST_SEEN = 0.1
WARM_UP_CELLS, WARM_UP_ERROR = 256, 0.02
ATTEMPTS = 8
# A network's prior: the inner weights' width times the root of their number, and the first biases'
# width over that of the first weights.
INNER, BIAS = 1.5, 0.4
OFFSETS_AT_ONCE = 2**22


class Widths(NamedTuple):
    mean: Floats
    width: Floats
    flat: Flags


class _Function(NamedTuple):
    network: _core.Network
    inputs: Floats
    variables: Integers
    factors: _core.Expression


class _Constraints(NamedTuple):
    theory: _core.Theory
    lower: Floats
    upper: Floats
    softness: Floats


def network_widths(form: Form, prior: Prior) -> Floats:
    first, layers = np.array(prior.roughness), []
    for index, (fan_in, units) in enumerate(form.shapes):
        weight: Floats | float
        if not form.layers:
            weight, bias = prior.trend, prior.level
        elif index == len(form.layers):
            weight, bias = prior.height / np.sqrt(fan_in), prior.level
        elif index > 0:
            weight, bias = INNER / np.sqrt(fan_in), 1.0
        elif form.activation == "sin":
            weight, bias = first, np.pi
        else:
            # The units' bends are spread over the data, however sharp they are.
            weight, bias = first, np.hypot(0.7, BIAS * np.linalg.norm(first))
        layers.append(np.tile(np.append(np.broadcast_to(weight, fan_in), bias), units))
    return np.concatenate(layers)


@dataclass(frozen=True, eq=False)
class Trainee:
    """The core's weights are, for each function, its network's with those of the trained layers
    just before the last bias; and then the physical parameters."""

    problem: Problem
    linear: Linearised
    """Of the same problem, or of a small form of it."""
    forms: tuple[Form, ...]
    priors: tuple[Prior, ...]
    unseen: Unseen | None = None

    @cached_property
    def _layers(self) -> tuple[list[list[Layer]], list[Layer | None]]:
        """For each function: the trained layers, and the rest of its field."""
        trained, drawn = [], []
        for index, (form, prior) in enumerate(zip(self.forms, self.priors, strict=True)):
            layers, rest = (
                [fields.layer(form, "trend", prior.trend)],
                fields.layer(form, "field", prior.field),
            )
            if rest is not None:
                values = rest.values(self.linear.features[index])
                rows = np.hstack(
                    [
                        self.linear.seen(index, values),
                        LEAST_SEEN * self.linear.bounded(index, values),
                    ]
                )
                directions = fields.visible(rows, LEAST_SEEN)
                layers.append(rest.mixed(directions))
                rest = rest._replace(
                    weights=rest.weights - directions.T @ (directions @ rest.weights)
                )
            layers.append(self.unseen and self.unseen.trained[index])
            trained.append([layer for layer in layers if layer is not None])
            drawn.append(rest)
        return trained, drawn

    def _inputs(self, function: int, features: Floats) -> Floats:
        return np.vstack(
            [features.T, *(layer.values(features) for layer in self._layers[0][function])]
        ).T

    @cached_property
    def _skips(self) -> list[int]:
        return [sum(len(layer.weights) for layer in layers) for layers in self._layers[0]]

    def widths(self, priors: Sequence[Prior] | None = None) -> Widths:
        """`priors` may differ from the trainee's own in the networks."""
        means, widths = [], []
        for form, prior, skips in zip(self.forms, priors or self.priors, self._skips, strict=True):
            widths.append(np.insert(network_widths(form, prior), -1, np.ones(skips)))
            means.append(np.append(np.zeros(len(widths[-1]) - 1), prior.centre))
        width, flat = np.concatenate([*widths, self.problem.steps]), self.problem.flat
        flags = np.append(np.zeros(len(width) - len(flat), bool), flat)
        return Widths(np.concatenate([*means, self.problem.start]), width, flags)

    def _theory(self, problem: Problem, found: Map, linked: bool = True) -> _core.Theory:
        functions = []
        for index, (function, form) in enumerate(zip(problem.functions, self.forms, strict=True)):
            points, variables = problem.nodes(found, function.name)
            features = form.feature_values(points)
            factors = _core.Expression.constant(
                form.factors(features) if linked else np.ones(len(features))
            )
            if linked:
                factors = factors.binary("*", function.factors(points, problem.parameters))
            functions.append(
                _Function(form.network(linked), self._inputs(index, features), variables, factors)
            )
        return _core.Theory(functions, len(problem.parameters), found.expression)

    @cached_property
    def _theories(self) -> list[_core.Theory]:
        return [self._theory(self.problem, found) for found in self.problem.maps]

    def _trainer(
        self, purpose: Literal["search", "finish"], warm_up: _core.GaussNewton | None
    ) -> _core.GaussNewton:
        problem, (theory, *bounds) = self.problem, self._theories
        open_bins = any(edges.open.any() for edges in problem.data.bins.values())
        return _core.GaussNewton(
            problem.sampler,
            problem.covariance,
            theory,
            constraints=_Constraints(bounds[0], problem.ends[0], problem.ends[1], problem.softness)
            if bounds
            else None,
            purpose=purpose,
            exact=problem.maps[0].differences or open_bins,
            warm_up=warm_up,
        )

    def _warm_up(self) -> _core.GaussNewton | None:
        """A network that starts decades off, or on the wrong side of a pole, barely moves. On the
        outputs of an earlier fit, before their links, it is at ease."""
        if self.problem.maps[0].expression.affine and all(
            f.link in ("linear", "softplus") for f in self.forms
        ):
            return None
        linear, parts = self.linear, []
        for index, name in enumerate(self.problem.settings.model):
            cell, weights, _ = linear.cells(index, WARM_UP_CELLS)
            nodes = np.lexsort((weights, cell))[np.cumsum(np.bincount(cell)) - 1]
            errors = (
                np.bincount(cell, linear.precisions[index]) + 1e-12 / self.priors[index].level ** 2
            ) ** -0.5
            errors = np.hypot(errors, WARM_UP_ERROR * min(self.priors[index].height or 1, 1))
            points = {key: values[nodes] for key, values in linear.problem.points[index].items()}
            parts.append((points, linear.outputs[index][nodes], errors, np.full(len(nodes), name)))
        points_of, outputs, errors, names = zip(*parts, strict=True)
        data = Dataset(
            {key: np.concatenate([points[key] for points in points_of]) for key in points_of[0]},
            np.concatenate(outputs),
            np.concatenate(errors),
            coefficients={
                name: np.concatenate(names) == name for name in self.problem.settings.model
            },
        )
        model = ErrorModel(data.contents)
        problem = replace(self.problem, data=data, errors=model, size=None, parent=self.problem)
        theory = self._theory(
            problem, problem.compile(data.measurement, np.zeros(len(data), np.int64)), False
        )
        return _core.GaussNewton(
            problem.sampler,
            problem.covariance,
            theory,
            constraints=None,
            purpose="search",
            exact=False,
            warm_up=None,
        )

    @cached_property
    def searcher(self) -> _core.GaussNewton:
        return self._trainer("search", self._warm_up())

    @cached_property
    def finisher(self) -> _core.GaussNewton:
        return self._trainer("finish", None)

    def start(self, networks: Sequence[Floats] | None = None) -> Floats:
        """The minimum of the linearised problem over the output layers and the parameters.

        A form's one hidden layer, if it has one, is taken from `networks`.
        """
        linear, (mean, width, flat) = self.linear, self.widths()
        columns, moves, free, at = [], linear.misses.copy(), np.ones(len(mean), bool), 0
        for index, form in enumerate(self.forms):
            inputs, count = self._inputs(index, linear.features[index]).T, len(form.features)
            if form.layers:
                assert networks is not None
                hidden = form.layers[0] * (count + 1)
                mean[at : at + hidden], free[at : at + hidden] = networks[index][:hidden], False
                alone = np.hstack(
                    [
                        np.tile(networks[index][:hidden], (form.layers[0], 1)),
                        np.eye(form.layers[0], form.layers[0] + 1),
                    ]
                )
                units = form.network(False).evaluate([], alone, linear.features[index], None)
                inputs = np.vstack([units, inputs[count:]])
            columns.append(linear.seen(index, np.vstack([inputs, np.ones(inputs.shape[1])])))
            moves += linear.slopes[index] @ (linear.outputs[index] - self.priors[index].centre)
            at += form.weights + self._skips[index]
        target = (
            linear.whiten(moves[None])[0]
            + (linear.parameters - self.problem.start) @ linear.by_parameter
        )
        seen = np.vstack([*columns, linear.by_parameter]) * width[free, None]
        stacked = np.vstack([seen.T, np.diag(np.where(flat[free], 1e-4, 1.0))])
        mean[free] += width[free] * fields.least_squares(
            stacked, np.append(target, np.zeros(len(seen)))
        )
        return mean

    def member(self, weights: Floats) -> Member:
        """From the core's weights, with nothing drawn."""
        rows, at = [], 0
        for form, layers, skips in zip(self.forms, self._layers[0], self._skips, strict=True):
            row, at = np.zeros(form.size), at + form.weights - 1
            row[: form.weights] = np.append(
                weights[at - form.weights + 1 : at], weights[at + skips]
            )
            for layer in layers:
                row[layer.span] += weights[at : (at := at + len(layer.weights))] @ layer.weights
            rows.append(row)
            at += 1
        return Member(self.forms, tuple(rows), weights[at:])

    def _draws(self, seed: int, numbers: list[int]) -> Floats:
        """What adds to each member's packed weights."""
        drawn = np.zeros(
            (len(numbers), sum(form.size for form in self.forms) + len(self.problem.steps))
        )
        starts = np.cumsum([0, *(form.size for form in self.forms)])
        for index, rest in enumerate(self._layers[1]):
            unseen = self.unseen and self.unseen.drawn[index]
            for layer, key in ((rest, ("field", str(index))), (unseen, ("unseen", ""))):
                if layer is not None:
                    normals = _core.normals(seed, numbers, key, len(layer.weights))
                    # Row by row, so that no member's last digits depend on the others.
                    drawn[:, starts[index] :][:, layer.span] = [
                        row @ layer.weights for row in normals
                    ]
        return drawn

    def _offsets(self, draws: Floats) -> Floats:
        """The draws at the nodes of each map. Values at points cannot see them."""
        if self.problem.plain or not draws.any():
            return np.empty((len(draws), 0))
        rows = np.split(draws, np.cumsum([form.size for form in self.forms]), axis=1)
        own = zip(self.problem.settings.model, self.forms, rows, strict=False)
        # With a network of zeros, only the units count.
        bare = {
            name: (
                flat := form.model_copy(update={"layers": ()}),
                np.hstack([np.zeros((len(part), flat.weights)), part[:, form.weights :]]),
            )
            for name, form, part in own
        }

        def values(name: str, points: dict[str, Floats]) -> Floats:
            form, weights = bare[name]
            return form.outputs(weights, form.feature_values(points), False)

        return np.hstack([found.gather(values, rows[-1]) for found in self.problem.maps])

    def train(
        self,
        numbers: list[int],
        receive: Callable[[list[Record]], None],
        *,
        start: Floats | None,
        seeds: tuple[int | None, int],
        limit: float,
        threads: int | None,
    ) -> None:
        """Each record's `weights` are those of a `Member`, packed."""
        trainer, widths = self.searcher if start is None else self.finisher, self.widths()
        nodes = 0 if self.problem.plain else sum(found.size for found in self.problem.maps)
        step = max(OFFSETS_AT_ONCE // (nodes + sum(form.size for form in self.forms)), 16)
        for first in range(0, len(numbers), step):
            batch = numbers[first : first + step]
            draws = self._draws(seeds[1], batch)
            by_number = dict(zip(batch, draws, strict=True))

            def finish(records: list[Record], drawn: dict[int, Floats] = by_number) -> None:
                for record in records:
                    record["weights"] = (
                        self.member(record["weights"]).packed() + drawn[record["number"]]
                    )
                receive(records)

            trainer.train(
                widths,
                batch,
                finish,
                start=start,
                offsets=self._offsets(draws),
                seeds=seeds,
                limit=limit,
                attempts=ATTEMPTS,
                threads=threads,
            )
