"""What physics says about the functions that we know by name."""

from collections.abc import Mapping

from replicafit.data import Dataset
from replicafit.model.choices import Model, ModelChoice
from replicafit.model.forms import Range
from replicafit.support.errors import ArgumentError

Z_MASS_SQUARED = 8315.2
DIS_INPUTS = {"x", "Q2"}
DIS_DOMAIN = (Range(input="x", above=0, up_to=1), Range(input="Q2", above=0))
# Past this a preset network mostly adds scatter between its minima, so it takes a bad fit.
PRESET_ROUGHNESS = 1.5
# The data see these in a corner only. They would choose a smooth prior, and with it errors that
# are too small everywhere else, so these keep PRESET_ROUGHNESS.
FAINT_FUNCTIONS = ("FL", "xF3")


def _structure_function(layers: tuple[int, ...], prefactor: str, positive: bool) -> Model:
    features = ("x", "log(x)", "log(Q2)")
    return Model(
        layers=layers, activation="tanh", features=features, prefactor=prefactor, positive=positive
    )


PRESETS = {
    "F2": _structure_function((10, 6), "1 - x", positive=True),
    "FL": _structure_function((6,), "1 - x", positive=False),
    "xF3": _structure_function((4,), f"(1 - x) * Q2 / ({Z_MASS_SQUARED} + Q2)", positive=False),
}


def is_structure_function(data: Dataset, function: str) -> bool:
    """The inputs alone do not tell: an asymmetry has them too, and does not vanish at x = 1."""
    return function in PRESETS and set(data.inputs) == DIS_INPUTS and "F2" in data.coefficients


def preset(data: Dataset, function: str) -> Model:
    if not is_structure_function(data, function):
        return Model()
    signed = len(data.coefficients) == 1 and bool((data.values < -3 * data.errors).any())
    return Model(positive=False).over(PRESETS[function]) if signed else PRESETS[function]


def domain(data: Dataset, function: str) -> tuple[Range, ...]:
    return DIS_DOMAIN if is_structure_function(data, function) else ()


def models_by_function(data: Dataset, model: ModelChoice) -> dict[str, Model]:
    """The user's `model=`, with one entry for each function of the data."""
    if model is None or isinstance(model, Model):
        return {name: model or Model() for name in data.coefficients}
    if not isinstance(model, Mapping) or not all(isinstance(m, Model) for m in model.values()):
        raise ArgumentError("model must be an rf.Model, or a dictionary of one for each function")
    if unknown := set(model) - set(data.coefficients):
        known = ", ".join(data.coefficients)
        raise ArgumentError(f"there is a model for {unknown.pop()!r}, but the data measure {known}")
    return {name: model.get(name, Model()) for name in data.coefficients}
