"""Sets up the training of hep-ph/0501067: its network, its scaling and its artificial points."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from replicafit import _core, presets
from replicafit.data import Dataset, combine
from replicafit.model.choices import Model, parse_feature
from replicafit.model.forms import Form, Function
from replicafit.model.methods import Genetic
from replicafit.model.plan import WIDENING, FitSettings, Plan
from replicafit.support.errors import ArgumentError, DataError
from replicafit.support.typing import Floats, Train
from replicafit.training.calibration import survey
from replicafit.training.calibration.outlines import rounded, scaled
from replicafit.training.calibration.trials import with_network

# Inputs and target are scaled to this range.
LOW, HIGH = 0.1, 0.9
# An input that spans this ratio enters by its logarithm too.
LOG_SPAN = 5.0
PAPER_E2_RATE = 9e-9
# The median uncorrelated error of the paper's data, in the scaled target's units.
PAPER_ERROR = 0.0076
# In E2 a point's rate goes as 1/error^2. Past this it would throw the network off.
HIGHEST_POINT_RATE = 0.1
ARTIFICIAL_FRACTION, ARTIFICIAL_ERROR = 0.02, 0.1


class Term(NamedTuple):
    """Point i gets `coefficients[i] * network(features[i])`."""

    network: _core.Network
    features: Floats
    coefficients: Floats


def _coefficients(data: Dataset, function: Function) -> Floats:
    prefactors = function.factors(data.inputs, ()).apply(np.empty((1, 0)), None)[0]
    return prefactors * data.coefficients[function.name]


def _target_range(data: Dataset, function: Function) -> tuple[float, float]:
    factors, shared = _coefficients(data, function), len(data.coefficients) > 1
    strong = np.abs(factors) > 0.3 * shared * np.abs(factors).max()
    ends = data.values[strong] / factors[strong]
    # Structure functions reach zero at x = 1; one of several functions may be anywhere.
    if shared or presets.is_structure_function(data, function.name):
        ends = np.append(ends, 0)
    span = (np.ptp(ends) or np.abs(ends).max() or 1.0) / (HIGH - LOW)
    return rounded(ends.min() - LOW * span, span), rounded(span, span)


def _form(data: Dataset, function: Function, model: Model) -> Form:
    defaults = [
        way
        for name, values in data.inputs.items()
        for way in [name, f"log({name})"][: 1 + (0 < LOG_SPAN * values.min() < values.max())]
    ]
    features = (parse_feature(text, data.inputs) for text in model.features or defaults)
    form = Form(
        features=tuple(scaled(f, data.inputs[f.input], (LOW, HIGH)) for f in features),
        link=model.link or ("softplus" if model.positive else "linear"),
        scale=_target_range(data, function)[1],
    )
    return with_network(
        form, (5, 3) if model.layers is None else model.layers, model.activation or "sigmoid"
    )


def make_plan(
    data: Dataset, settings: FitSettings, threads: int | None, tick: Callable[[], object]
) -> Plan:
    if not data.measurement.pointwise or settings.parameters or settings.constraints:
        raise DataError(
            "the genetic method fits values at points, with no bins, kernels, formulas, parameters "
            "or constraints. The default method fits all of these."
        )
    data.contents.refuse(data.own_errors == 0, "the paper's method needs an uncorrelated error")
    # The paper's rescaling keeps overall normalisations from biasing the fit, but knows no other
    # errors that follow the values. Those scale with a smooth fit.
    smooth = {
        name: Model(prefactor=m.prefactor, domain=m.domain) for name, m in settings.model.items()
    }
    plan = survey(data, settings.model_copy(update={"model": smooth}), threads)
    functions = plan.networks.functions
    forms = tuple(map(partial(_form, data), functions, settings.model.values(), strict=True))
    for function, form in zip(functions, forms, strict=True):
        if trouble := function.undefined(
            data.inputs, {f.input for f in form.features if f.log}, {}
        ):
            raise DataError(f"{data.contents.place(trouble[0])}: {trouble[1]}")
    return replace(
        plan,
        settings=settings,
        networks=plan.networks.model_copy(update={"models": (forms,)}),
        posterior=None,
        arrays={
            name: array
            for name, array in plan.arrays.items()
            if name.startswith(("markers", WIDENING))
        },
    )


def _artificial_points(plan: Plan) -> list[Dataset]:
    """Section 4 of the paper: each structure function is measured to be zero at x = 1."""
    data = plan.data
    count = max(int(ARTIFICIAL_FRACTION * len(data)), 2)
    return [
        Dataset(
            {"x": 1.0, "Q2": np.geomspace(data.inputs["Q2"].min(), data.inputs["Q2"].max(), count)},
            np.zeros(count),
            ARTIFICIAL_ERROR * data.own_errors.mean(),
            experiment=f"{function.name} at x = 1",
            coefficients={function.name: 1.0},
        )
        for function in plan.networks.functions
        if presets.is_structure_function(data, function.name) and function.prefactor == "1"
    ]


def _origin(plan: Plan, function: Function, form: Form) -> Floats:
    """The output's bias takes up the offset of the scaled target."""
    low, span = _target_range(plan.data, function)
    return np.append(np.zeros(form.weights - 1), low / span if form.link == "linear" else 0)


def prepare(plan: Plan) -> Train:
    method, functions, (forms,) = (
        plan.settings.method,
        plan.networks.functions,
        plan.networks.models,
    )
    if not isinstance(method, Genetic):
        raise ArgumentError("this plan is not for the genetic method")
    data = measured = Dataset.from_contents(plan.errors.without_overall())
    for part in _artificial_points(plan):
        data = combine(data, part)
    terms = []
    for function, form in zip(functions, forms, strict=True):
        features = form.feature_values(data.inputs)
        terms.append(
            Term(form.network(), features, form.factors(features) * _coefficients(data, function))
        )
    unit = float(np.max(np.sum([np.abs(term.coefficients) for term in terms], axis=0)))
    errors = data.own_errors / unit
    is_paper = presets.is_structure_function(plan.data, functions[0].name)
    e2_rate = method.e2_rate or PAPER_E2_RATE * (
        1 if is_paper else (np.median(errors) / PAPER_ERROR) ** 2
    )
    rates = {
        "E1": np.full(len(data), method.e1_rate),
        "E2": np.minimum(e2_rate / errors**2, HIGHEST_POINT_RATE),
    }
    marks = {
        epoch: [n for name, n in method.history_marks() if name == epoch]
        for epoch in (*rates, "genetic")
    }
    schedule = dict(method) | {
        "epochs": [(rates[epoch].tolist(), marks[epoch]) for epoch in rates if marks[epoch]],
        "generation_marks": marks["genetic"],
        "rescale": method.objective == "E3",
    }
    minimised = (
        data if method.objective == "E3" else Dataset(data.inputs, data.values, data.own_errors)
    )
    experiments = [measured[name].error_model.covariance() for name in measured.experiments]
    return partial(
        _core.train_genetic,
        plan.errors.sampler(additive=False),
        terms,
        (minimised.error_model.covariance(), experiments),
        (
            unit,
            np.concatenate([*map(partial(_origin, plan), functions, forms, strict=True)]).tolist(),
        ),
        schedule,
        plan.settings.seeds,
    )
