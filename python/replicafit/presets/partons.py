"""The proton's partons at Q0: their forms, their sum rules and their positivity."""

from functools import cache
from typing import NamedTuple

import numpy as np

from replicafit.data import Dataset
from replicafit.model.choices import Model, Parameter
from replicafit.model.constraints import Constraint
from replicafit.partons import flavours, tables
from replicafit.partons.flavours import FLAVOURS, Q0_SQUARED
from replicafit.presets.preset import Preset


class _Shape(NamedTuple):
    """x f is `size x^a (1 - x)^b` times a field about `centre`."""

    label: str
    size: float
    centre: float
    a: Parameter
    b: Parameter


# Regge theory gives a near 1/2 for what has a quantum number and near 0 for what has none, and the
# counting rules give b near 3, 5 and 7. The valence a stays far from 0, where the sum rules diverge.
_REGGEON, _POMERON, _SEA = Parameter(0.65, 0.1), Parameter(-0.1, 0.1), Parameter(6.5, 1.5)
_SHAPES = {
    "g": _Shape("g", 2.0, 1, Parameter(0.0, 0.15), Parameter(5.0, 1.2)),
    "u - ubar": _Shape("uv", 2.5, 1, _REGGEON, Parameter(3.0, 0.6)),
    "d - dbar": _Shape("dv", 1.4, 1, _REGGEON, Parameter(3.5, 0.8)),
    "ubar + dbar": _Shape("sea", 0.3, 1, _POMERON, _SEA),
    "dbar - ubar": _Shape("delta", 0.4, 0, _REGGEON, _SEA),
    "s + sbar": _Shape("splus", 0.2, 1, _POMERON, _SEA),
    "s - sbar": _Shape("sminus", 0.15, 0, _REGGEON, _SEA),
    "c + cbar": _Shape("cplus", 0.04, 0, _POMERON, Parameter(4.0, 1.2)),
}
SPREAD = 0.6
# A share of F2c's typical size. At the largest x it is a small difference of its table's weights.
CHARM_TOLERANCE = 1e-3
# An archive's Q0 may differ in its last digits.
_AT_Q0 = Q0_SQUARED * (1 - 1e-9), Q0_SQUARED * (1 + 1e-9)


def measures_partons(data: Dataset) -> bool:
    measurement = data.measurement
    return {*measurement.variables} == {"x", "Q2"} and {*measurement.unknowns} >= {*FLAVOURS}


def _sum_rules() -> list[Constraint]:
    basis = tables.load("basis")
    rules = {
        "the momentum": (basis["momentum"], {"g": 1} | flavours.SINGLET, 1),
        "the number of u - ubar": (basis["number"], {"u - ubar": 1}, 2),
        "the number of d - dbar": (basis["number"], {"d - dbar": 1}, 1),
        "the number of s - sbar": (basis["number"], {"s - sbar": 1}, 0),
    }
    return [
        Constraint(
            {},
            measures=flavours.kernel(basis["x"], np.outer([parts.get(f, 0) for f in FLAVOURS], w)),
            equals=value,
            name=name,
        )
        for name, (w, parts, value) in rules.items()
    ]


def _positivity() -> list[Constraint]:
    basis, constraints = tables.load("basis"), []
    x, points = basis["x"], {"x": basis["positivity_x"], "Q2": basis["positivity_Q2"]}
    typical = np.array([s.size * x**s.a.value * (1 - x) ** s.b.value for s in _SHAPES.values()])
    for name, table in zip(basis["positivity_names"].tolist(), basis["positivity"], strict=True):
        weights = tables.rotated(table)
        slack = CHARM_TOLERANCE * np.tensordot(abs(weights), typical, 2) * (name == "F2c")
        kernel = flavours.kernel(x, weights)
        constraints.append(Constraint(points, measures=kernel, at_least=0 - slack, name=name))
    return constraints


@cache
def preset() -> Preset:
    models, parameters = {}, {}
    for name, (label, size, centre, a, b) in _SHAPES.items():
        parameters |= {f"a_{label}": a, f"b_{label}": b}
        models[name] = Model(
            prefactor=f"{size} * x^a_{label} * (1 - x)^b_{label}",
            features=("x", "log(x)"),
            field="gaussian",
            typical=(centre, SPREAD),
            domain={"x": (0, 1), "Q2": _AT_Q0},
        )
    return Preset(models, parameters, (*_sum_rules(), *_positivity()), evolved=True)
