"""From the arguments of `fit` to its settings."""

from collections.abc import Iterable, Mapping

import numpy as np

from replicafit import presets
from replicafit.data import Dataset
from replicafit.data.contents import BACKGROUND
from replicafit.measurement import Measurement, formulas
from replicafit.model.choices import Model, ModelChoice, Parameter
from replicafit.model.constraints import CONSTRAINT_LIMIT, Constraint
from replicafit.model.methods import GaussNewton, Genetic
from replicafit.model.plan import FitSettings
from replicafit.support.arguments import whole_number
from replicafit.support.errors import ArgumentError

Parameters = Mapping[str, Parameter] | None
Constraints = Iterable[Constraint] | Constraint


def _check_functions(measurement: Measurement, functions: list[str], declared: set[str]) -> None:
    """One formula cannot give two new functions, so the second is a slip of the pen."""
    known = declared | set(measurement.coefficients)
    known |= {name for _, kernel in measurement.kernels for name in kernel.functions}
    given_by: dict[str, str] = {}

    def match(name: str, tried: set[str]) -> bool:
        for text in measurement.formulas:
            if name in measurement.formula_unknowns(text) and text not in tried:
                tried.add(text)
                if text not in given_by or match(given_by[text], tried):
                    given_by[text] = name
                    return True
        return False

    for name in sorted(set(functions) - known, key=lambda name: (name != "f", name)):
        twins = [other for other in functions if other.casefold() == name.casefold()]
        if len(twins) > 1 or not match(name, set()):
            text = next(t for t in measurement.formulas if name in measurement.formula_unknowns(t))
            unknown = ", ".join(n for n in measurement.formula_unknowns(text) if n in functions)
            raise ArgumentError(
                f"the formula {text!r} has an unknown name: the data cannot give all of {unknown} "
                f"as functions. Check the spelling of {name!r}; or declare it, with "
                f"parameters={{{name!r}: rf.Parameter(...)}} or model={{{name!r}: rf.Model()}}"
            )


def _is_rate(data: Dataset, name: str) -> bool:
    """Whether some counts, with no background, measure this function alone."""
    contents, none = data.contents, np.zeros(len(data))
    others = sum((np.abs(c) for other, c in data.coefficients.items() if other != name), none)
    alone = (data.coefficients.get(name, none) > 0) & (others == 0)
    return bool((alone & contents.counted & (contents.detail(BACKGROUND) == 0)).any())


def _models(
    data: Dataset,
    model: ModelChoice,
    parameters: Iterable[str],
    defaults: Mapping[str, Model],
    genetic: bool,
) -> dict[str, Model]:
    """One for each function of the data: the user's, over any preset."""
    functions = [name for name in data.measurement.unknowns if name not in parameters]
    if not functions:
        raise ArgumentError("the data measure no function: all their names are parameters")
    if model is None or isinstance(model, Model):
        _check_functions(data.measurement, functions, set())
        model = dict.fromkeys(functions, model or Model())
    elif isinstance(model, Mapping) and all(isinstance(m, Model) for m in model.values()):
        if unknown := set(model) - set(functions):
            known = ", ".join(functions)
            raise ArgumentError(
                f"there is a model for {unknown.pop()!r}, but the data measure {known}"
            )
        _check_functions(data.measurement, functions, set(model))
    else:
        raise ArgumentError("model must be an rf.Model, or a dictionary of one for each function")
    models = {}
    for name in functions:
        own, preset = model.get(name, Model()), defaults.get(name, Model())
        if _is_rate(data, name) and not genetic:
            preset = preset.over(Model(positive=True))
        if own.positive and own.link in ("linear", "sinh"):
            raise ArgumentError(f"Model: a {own.link} link cannot be positive")
        if own.positive is not None or own.link:  # The two go together.
            preset = preset.model_copy(update={"positive": None, "link": None})
        if own.field or own.layers is not None or own.activation:  # And so do these.
            cleared = {"layers": None, "activation": None} if own.field else {"field": None}
            preset = preset.model_copy(update=cleared)
        models[name] = own.over(preset)
    return models


def _check_names(data: Dataset, settings: FitSettings) -> None:
    inputs, parameters = data.measurement.variables, set(settings.parameters)
    used = set(data.measurement.unknowns)
    for name, model in settings.model.items():
        names = set(formulas.names(formulas.parse(model.prefactor or "1")))
        if unknown := (names - parameters - set(formulas.NUMBERS) | set(model.domain or ())) - set(
            inputs
        ):
            raise ArgumentError(
                f"the model of {name} has the unknown name {unknown.pop()!r}. The inputs are "
                f"{', '.join(inputs)}, and parameters= declares a parameter"
            )
        used |= names
    for constraint in settings.constraints:
        if set(constraint.measurement.variables) != set(inputs):
            raise ArgumentError(f"{constraint!r} needs the inputs {', '.join(inputs)}")
        if unknown := set(constraint.measurement.unknowns) - parameters - set(settings.model):
            known = ", ".join([*settings.model, *settings.parameters])
            raise ArgumentError(
                f"{constraint!r} has the unknown name {unknown.pop()!r}: the fit has {known}"
            )
        used |= set(constraint.measurement.unknowns)
    if taken := parameters & {*inputs, *data.measurement.constants, *data.coefficients}:
        raise ArgumentError(
            f"the parameter {taken.pop()!r} has the name of an input, a constant or a function"
        )
    if unused := parameters - used:
        raise ArgumentError(f"no formula and no prefactor uses the parameter {unused.pop()!r}")


def fit_settings(
    data: Dataset,
    method: GaussNewton | Genetic | None,
    model: ModelChoice,
    seed: int,
    training_seed: int | None = None,
    fluctuate: bool = True,
    parameters: Parameters = None,
    constraints: Constraints = (),
    scatter: bool = False,
) -> FitSettings:
    if not isinstance(data, Dataset):
        raise ArgumentError(f"the data must be a Dataset, not {type(data).__name__}; see read_data")
    if not isinstance(method, GaussNewton | Genetic | None):
        raise ArgumentError(f"method must be rf.GaussNewton() or rf.Genetic(), not {method!r}")
    if not isinstance(scatter, bool | np.bool_):
        raise ArgumentError(f"scatter must be True or False, not {scatter!r}")
    parameters = {} if parameters is None else parameters
    if not isinstance(parameters, Mapping) or not all(
        isinstance(name, str) and isinstance(p, Parameter) for name, p in parameters.items()
    ):
        raise ArgumentError("parameters must be a dictionary such as {'n': rf.Parameter(1, 0.05)}")
    listed = [*constraints] if isinstance(constraints, Iterable) else [constraints]
    if not all(isinstance(constraint, Constraint) for constraint in listed):
        raise ArgumentError("constraints must be a list of rf.Constraint")
    if (count := sum(len(constraint.lower) for constraint in listed)) > CONSTRAINT_LIMIT:
        raise ArgumentError(f"the constraints have {count} points; the limit is {CONSTRAINT_LIMIT}")
    genetic = isinstance(method, Genetic)
    preset = presets.find(data, genetic)
    models = _models(data, model, parameters, preset.models, genetic)
    if preset.evolved and (others := [name for name in models if name not in preset.models]):
        raise ArgumentError(
            f"the data measure {others[0]!r} beside the partons. Give what a point measures as a "
            f"kernel over {', '.join(preset.models)}, or declare it with parameters="
        )
    used = {n for m in models.values() for n in formulas.names(formulas.parse(m.prefactor or "1"))}
    absent = set(preset.parameters) - used
    given = [c for c in preset.constraints if not absent & set(c.measurement.unknowns)]
    named = (constraint.naming(tuple(models)) for constraint in listed)
    settings = FitSettings(
        method=method or GaussNewton(),
        model=models,
        parameters={n: p for n, p in preset.parameters.items() if n in used} | dict(parameters),
        constraints=(*given, *(c for c in named if c not in given)),
        evolved=preset.evolved,
        declared_errors=preset.declared_errors,
        seed=whole_number("seed", seed, 0),
        training_seed=whole_number(
            "training_seed", seed if training_seed is None else training_seed, 0
        ),
        fluctuate=fluctuate,
        scatter=bool(scatter),
    )
    _check_names(data, settings)
    return settings
