"""Trained networks as a basis."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from replicafit.measurement import formulas
from replicafit.members.basis import Basis
from replicafit.model.forms import Form, NetworksSpec
from replicafit.support.arrays import expect
from replicafit.support.errors import ArgumentError
from replicafit.support.settings import Spec
from replicafit.support.typing import Array, Flags, Floats, Integers


@dataclass(frozen=True, eq=False)
class Networks(Basis):
    spec: NetworksSpec
    models: Integers
    """The model that each member follows."""
    weights: tuple[tuple[Floats, ...], ...]
    """For each model and each function, (its members, weights)."""
    values: Floats
    """(members, physical parameters)"""
    markers: tuple[Floats | None, ...]
    """For each function, the weights of its marker's draws."""

    def __post_init__(self) -> None:
        if not (self.size and 0 <= self.models.min() <= self.models.max() < len(self.spec.models)):
            raise ArgumentError("there must be members, and each needs one of the models")
        counts = np.bincount(self.models, minlength=len(self.spec.models))
        for count, forms, weights in zip(counts, self.spec.models, self.weights, strict=True):
            for name, form, rows in zip(self.functions, forms, weights, strict=True):
                if rows.shape != (count, form.size):
                    raise ArgumentError(f"the weights of {name} do not match its network")
                rows.flags.writeable = False
        self.values.flags.writeable = False

    @classmethod
    def alike(cls, spec: NetworksSpec, weights: tuple[Floats, ...]) -> Networks:
        """Members of one model, with no parameters and no markers."""
        count = len(weights[0])
        return cls(
            spec,
            np.zeros(count, np.int64),
            (weights,),
            np.empty((count, 0)),
            (None,) * len(weights),
        )

    @property
    def size(self) -> int:
        return len(self.models)

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.spec.inputs

    @property
    def functions(self) -> tuple[str, ...]:
        return tuple(function.name for function in self.spec.functions)

    @property
    def parameters(self) -> dict[str, Floats]:
        return dict(zip(self.spec.parameters, self.values.T, strict=True))

    def unit(self, name: str) -> float | None:
        features = [f for forms in self.spec.models for form in forms for f in form.features]
        features = [feature for feature in features if feature.input == name]
        if any(feature.log for feature in features):
            return None
        if any(
            formulas.singular_at_zero(formulas.parse(f.prefactor), name)
            for f in self.spec.functions
        ):
            return None
        return min((feature.knee or feature.scale for feature in features), default=None)

    def check(self, points: Mapping[str, Floats]) -> None:
        first = dict(zip(self.spec.parameters, self.values[0], strict=True))
        for index, function in enumerate(self.spec.functions):
            if problem := function.undefined(points, self.spec.logs(index), first):
                raise ArgumentError(problem[1])

    def evaluate(
        self, points: Mapping[str, Floats], function: str, threads: int | None = None
    ) -> Floats:
        index, parts = self.functions.index(function), []
        shared = self.spec.functions[index]
        varies = set(formulas.names(formulas.parse(shared.prefactor))) & set(self.spec.parameters)
        prefactors = shared.factors(points, self.spec.parameters).apply(
            self.values if varies else self.values[:1], threads
        )
        for forms, weights in zip(self.spec.models, self.weights, strict=True):
            if len(weights[index]):
                with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
                    features = forms[index].feature_values(points)
                    parts.append(forms[index].outputs(weights[index], features, True, threads))
                    parts[-1] *= forms[index].factors(features) * (1.0 if varies else prefactors)
        if len(parts) > 1:
            parts[0] = np.concatenate(parts)[np.argsort(np.argsort(self.models, kind="stable"))]
        return parts[0] * prefactors if varies else parts[0]

    def unseen(self, points: Mapping[str, Floats], function: str) -> Floats:
        index = self.functions.index(function)
        form, draws = self.spec.functions[index].marker, self.markers[index]
        if form is None or draws is None:
            return np.zeros((1, len(points[self.inputs[0]])))
        with np.errstate(invalid="ignore", divide="ignore"):
            return form.outputs(draws, form.feature_values(points), False)

    def outside(self, points: Mapping[str, Floats], function: str) -> Flags:
        return ~(np.mean(self.unseen(points, function).clip(-1e9, 1e9) ** 2, axis=0) <= 1)

    def take(self, indices: Integers) -> Networks:
        models, weights = self.models[indices], []
        for model, held in enumerate(self.weights):
            rows = (np.cumsum(self.models == model) - 1)[indices][models == model]
            weights.append(tuple(table[rows] for table in held))
        return replace(self, models=models, weights=tuple(weights), values=self.values[indices])

    def describe(self) -> str:
        sentences = []
        for index, function in enumerate(self.spec.functions):
            counts = Counter(outline(self.spec.models[model][index]) for model in self.models)
            prefactor = "" if function.prefactor == "1" else f"({function.prefactor}) times "
            kinds = [
                text if len(counts) == 1 else f"{text} in {count} of {self.size} members"
                for text, count in counts.most_common(SHOWN_FORMS)
            ]
            others = "; or others" * (len(counts) > SHOWN_FORMS)
            sentences.append(f"{function.name} is {prefactor}{'; or '.join(kinds)}{others}.")
        return " ".join(sentences)

    def to_archive(self) -> tuple[Spec, dict[str, Array]]:
        arrays: dict[str, Array] = {"models": self.models, "parameters": self.values}
        for model, weights in enumerate(self.weights):
            arrays |= {f"weights_{model}_{index}": rows for index, rows in enumerate(weights)}
        markers = enumerate(self.markers)
        return self.spec, arrays | {f"markers_{i}": rows for i, rows in markers if rows is not None}

    @classmethod
    def from_archive(cls, spec: NetworksSpec, arrays: Mapping[str, Array]) -> Networks:
        models = expect(arrays, "models", "<i8", None)
        weights = tuple(
            tuple(
                expect(arrays, f"weights_{model}_{i}", "<f8", None, None) for i in range(len(forms))
            )
            for model, forms in enumerate(spec.models)
        )
        values = expect(arrays, "parameters", "<f8", len(models), len(spec.parameters))
        return cls(spec, models, weights, values, read_markers(spec, arrays))


SHOWN_FORMS = 3
KINDS = {
    "matern3": "a Matern 3/2 field",
    "matern5": "a Matern 5/2 field",
    "gaussian": "a smooth field",
    "constant": "a constant function",
    "line": "a linear function",
    "flat": "a linear function",
    "parabola": "a quadratic function",
}


def read_markers(spec: NetworksSpec, arrays: Mapping[str, Array]) -> tuple[Floats | None, ...]:
    return tuple(
        expect(arrays, f"markers_{index}", "<f8", None, function.marker.size)
        if function.marker
        else None
        for index, function in enumerate(spec.functions)
    )


def outline(form: Form, kind: str | None = None) -> str:
    """A form in words. `kind` stands in for the kind of its field or its polynomial."""
    sizes = "-".join(map(str, [len(form.features), *form.layers, 1]))
    parts = [f"a {sizes} {form.activation} network"] if form.layers else []
    shapes = (units.kind for units in form.units if units.part == "field" and units.lengths)
    kind = kind or next(
        shapes, "parabola" if form.units and form.units[0].part == "trend" else "line"
    )
    parts += [KINDS[kind]] if kind not in ("line", "flat", "parabola") or not parts else []
    body = " and ".join(parts)
    text = f"{body} of {', '.join(map(str, form.features))}"
    if any(feature.envelope for feature in form.features):
        text += " in an exponential envelope"
    return text if form.link == "linear" else f"{form.link} of {text}"
