"""The structure functions of deep-inelastic scattering."""

from replicafit.data import Dataset
from replicafit.model.choices import Model

Z_MASS_SQUARED = 8315.2
DOMAIN: dict[str, tuple[float | None, float | None]] = {"x": (0, 1), "Q2": (0, None)}
PAPER_FEATURES = ("x", "log(x)", "Q2", "log(Q2)")
# For F2, new regimes begin just beyond the data: this covers HERA's rise from fixed targets.
UNSEEN = 10.0
# The hidden layers, the prefactor, and whether it is positive.
FORMS = {
    "F2": ((10, 6), "1 - x", True),
    "FL": ((6,), "1 - x", False),
    "xF3": ((4,), f"(1 - x) * Q2 / ({Z_MASS_SQUARED} + Q2)", False),
}


def is_structure_function(data: Dataset, function: str) -> bool:
    """The inputs alone do not tell: an asymmetry has them too, and does not vanish at x = 1."""
    measurement = data.measurement
    return (
        function in FORMS
        and set(measurement.variables) == {*DOMAIN}
        and "F2" in measurement.unknowns
    )


def models(data: Dataset, genetic: bool) -> dict[str, Model]:
    signed = data.measurement.unknowns == ("F2",) and (data.values < -3 * data.errors).any()
    return {
        name: Model(features=PAPER_FEATURES, domain=DOMAIN)
        if genetic
        else Model(
            layers=layers,
            activation="tanh",
            features=("x", "log(x)", "log(Q2)"),
            prefactor=prefactor,
            positive=positive and not signed,
            link="softplus" if positive and not signed else "linear",
            domain=DOMAIN,
            unseen=UNSEEN if name == "F2" else None,
        )
        for name, (layers, prefactor, positive) in FORMS.items()
        if name in data.measurement.unknowns and is_structure_function(data, name)
    }
