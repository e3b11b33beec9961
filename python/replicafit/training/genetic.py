"""Sets up the training of hep-ph/0501067: its network, its scaling and its artificial points."""

from functools import partial

import numpy as np

from replicafit import _core
from replicafit.data import Dataset, combine
from replicafit.data.proportional import noisy_errors
from replicafit.model.choices import Model, parse_feature
from replicafit.model.forms import Function, NetworksSpec
from replicafit.model.methods import GaussNewton, Genetic
from replicafit.model.plan import FitSettings, Plan
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats, Train
from replicafit.training import presets
from replicafit.training.calibration import calibrate
from replicafit.training.design import (
    Design,
    make_function,
    rounded,
    scale_feature,
    terms,
    with_frontier,
)

# Inputs and target are scaled to this range.
LOW, HIGH = 0.1, 0.9
PAPER_E2_RATE = 9e-9
# The median uncorrelated error of the paper's data, in the scaled target's units.
PAPER_ERROR = 0.0076
# In E2 a point's rate goes as 1/error^2. Past this it would throw the network off.
HIGHEST_POINT_RATE = 0.1
ARTIFICIAL_FRACTION, ARTIFICIAL_ERROR = 0.02, 0.1


def _target_range(design: Design) -> tuple[float, float]:
    values = design.direct[0]
    # Structure functions reach zero at x = 1; one of several functions may be anywhere.
    ends = np.append(values, 0) if design.known or len(design.data.coefficients) > 1 else values
    span = (np.ptp(ends) or np.abs(ends).max() or 1.0) / (HIGH - LOW)
    return rounded(ends.min() - LOW * span, span), rounded(span, span)


def _design(data: Dataset, name: str, model: Model) -> Design:
    """The user's model, with none of the default method's presets but the domain."""
    return Design.of(data, name, model.over(Model(prefactor="", positive=False)))


def _function(data: Dataset, name: str, model: Model) -> Function:
    design = _design(data, name, model)
    defaults = [way for ways in design.feature_options() for way in sorted(ways, key=len)]
    if design.known:
        defaults = ["x", "log(x)", "Q2", "log(Q2)"]
    features = [parse_feature(text, data.inputs) for text in model.features or defaults]
    fields = dict(design.bare) | {
        "features": [scale_feature(feature, data, (LOW, HIGH)) for feature in features],
        "layers": (5, 3) if model.layers is None else model.layers,
        "activation": model.activation or "sigmoid",
        "link": model.link or ("softplus" if model.positive else "linear"),
        "scale": _target_range(design)[1],
    }
    return with_frontier(make_function(data, **fields), data)


def _t0(data: Dataset, settings: FitSettings, threads: int | None) -> Floats | None:
    """The paper's rescaling keeps overall normalisations from biasing the fit, but knows no other
    errors that follow the values. Those scale with the default method's pilots."""
    default = {"method": GaussNewton(), "model": presets.models_by_function(data, None)}
    t0 = calibrate(data, settings.model_copy(update=default), threads).t0
    assert t0 is not None
    shaped = (data.contents.multiplicative & ~data.overall).any()
    return t0 if shaped or noisy_errors(data.contents, t0) else None


def make_plan(data: Dataset, settings: FitSettings, threads: int | None) -> Plan:
    data.factorise()
    data.contents.refuse(data.own_errors == 0, "the paper's method needs an uncorrelated error")
    functions = tuple(_function(data, name, model) for name, model in settings.model.items())
    networks = NetworksSpec(inputs=tuple(data.inputs), functions=functions)
    return Plan(data, settings, networks, t0=_t0(data, settings, threads))


def _with_artificial_points(plan: Plan) -> Dataset:
    """Section 4 of the paper: each structure function is measured to be zero at x = 1."""
    data = plan.data
    count = max(int(ARTIFICIAL_FRACTION * len(data)), 2)
    parts = [
        Dataset(
            {"x": 1.0, "Q2": np.geomspace(data.inputs["Q2"].min(), data.inputs["Q2"].max(), count)},
            np.zeros(count),
            ARTIFICIAL_ERROR * data.own_errors.mean(),
            experiment=f"{function.name} at x = 1",
            coefficients={function.name: 1.0},
        )
        for function in plan.networks.functions
        if presets.is_structure_function(data, function.name) and not function.prefactor
    ]
    for part in parts:
        data = combine(data, part)
    return data


def _origin(plan: Plan, function: Function) -> Floats:
    """The output's bias takes up the offset of the scaled target."""
    low, span = _target_range(_design(plan.data, function.name, plan.settings.model[function.name]))
    return np.append(np.zeros(function.weights - 1), low / span if function.link == "linear" else 0)


def prepare(plan: Plan) -> Train:
    method, functions = plan.settings.method, plan.networks.functions
    if not isinstance(method, Genetic):
        raise ArgumentError("this plan is not for the genetic method")
    data = _with_artificial_points(plan)
    at_data = terms(data, functions)
    unit = float(np.max(np.sum([np.abs(coefficients) for _, _, coefficients in at_data], axis=0)))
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
    t0 = data.values.copy()
    if plan.t0 is not None:
        t0[: len(plan.data)] = plan.t0
    masks = (data.experiment == name for name in plan.data.experiments)
    experiments = [data[mask].factorise(t0[mask], overall=False) for mask in masks]
    return partial(
        _core.train_genetic,
        plan.sampler(),
        at_data,
        (minimised.factorise(t0, overall=False), experiments),
        (unit, np.concatenate([_origin(plan, function) for function in functions]).tolist()),
        schedule,
        plan.settings.seeds,
    )
