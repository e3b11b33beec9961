"""The proton's partons at Q0: their forms, their sum rules and their positivity."""

from functools import cache
from typing import NamedTuple

import numpy as np

from replicafit.data import Dataset
from replicafit.model.choices import Model, Parameter
from replicafit.model.constraints import Constraint
from replicafit.partons import evolution, flavours, tables
from replicafit.partons.flavours import FLAVOURS, Q0_SQUARED
from replicafit.presets.preset import Preset


class _Shape(NamedTuple):
    """x f is `size x^a (1 - x)^b` times a field about `centre`."""

    size: float
    centre: float
    a: str
    b: str


# Regge theory gives a near 1/2 for what has a quantum number and near 0 for what has none, and the
# counting rules give b near 3, 5 and 7.
EXPONENTS = {
    **{f"a_{name}": Parameter(0.65, 0.1) for name in ("uv", "dv", "delta", "sminus")},
    **{f"a_{name}": Parameter(-0.1, 0.1) for name in ("sea", "splus", "c")},
    **{f"b_{name}": Parameter(6.0, 1.5) for name in ("sea", "s")},
    "a_g": Parameter(0.0, 0.15),
    "b_g": Parameter(5.0, 1.2),
    "b_uv": Parameter(3.0, 0.6),
    "b_dv": Parameter(3.5, 0.8),
    "b_c": Parameter(4.0, 1.2),
}
# A difference of two positive partons cannot outlast their sum, so it shares the sum's b.
_SHAPES = {
    "g": _Shape(2.0, 1, "a_g", "b_g"),
    "u - ubar": _Shape(2.5, 1, "a_uv", "b_uv"),
    "d - dbar": _Shape(1.4, 1, "a_dv", "b_dv"),
    "ubar + dbar": _Shape(0.3, 1, "a_sea", "b_sea"),
    "dbar - ubar": _Shape(0.4, 0, "a_delta", "b_sea"),
    "s + sbar": _Shape(0.2, 1, "a_splus", "b_s"),
    "s - sbar": _Shape(0.2, 0, "a_sminus", "b_s"),
    "c + cbar": _Shape(0.04, 0, "a_c", "b_c"),
}
SPREAD = 0.6
# Beyond these, a parton would not vanish at x = 1, or a sum rule would rest on x below the tables.
LEAST_B, LEAST_VALENCE_A, LEAST_SEA_A = 1.0, 0.3, -0.5
# So much of a valence number may have left the grid, at its lowest x, by 1 TeV.
LOST_NUMBER = 1e-3
# Positivity holds to this share of the largest quark's typical size at the same x. Near x = 1 the
# sea is far smaller than that, and a strict bound there would fix a smooth field everywhere.
TOLERANCE = 1e-3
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
    basis = tables.load("basis")
    x, valence = basis["positivity_x"], _SHAPES["u - ubar"]
    a, b = (EXPONENTS[name].value for name in valence[2:])
    return [
        Constraint(
            {"x": x, "Q2": basis["positivity_Q2"]},
            measures=flavours.kernel(basis["x"], tables.rotated(table)),
            at_least=-TOLERANCE * valence.size * x**a * (1 - x) ** b,
            name=name,
        )
        for name, table in zip(basis["positivity_names"].tolist(), basis["positivity"], strict=True)
    ]


def _limits() -> list[Constraint]:
    least = {name: LEAST_B for name in EXPONENTS if name.startswith("b_")}
    least |= dict.fromkeys(("a_uv", "a_dv", "a_sminus"), LEAST_VALENCE_A)
    least |= dict.fromkeys(("a_g", "a_sea", "a_splus", "a_c"), LEAST_SEA_A)
    anywhere = {"x": 0.5, "Q2": Q0_SQUARED}
    x = tables.load("basis")["x"]
    return [Constraint(anywhere, measures=name, at_least=end) for name, end in least.items()] + [
        Constraint(
            {},
            measures=flavours.kernel(x, evolution.number(quark, 1000.0)),
            at_least=count - LOST_NUMBER,
            at_most=count + LOST_NUMBER,
            name=f"the number of {name} at 1 TeV",
        )
        for name, quark, count in (("u - ubar", 2, 2), ("d - dbar", 1, 1), ("s - sbar", 3, 0))
    ]


@cache
def preset() -> Preset:
    models = {
        name: Model(
            prefactor=f"{size} * x^{a} * (1 - x)^{b}",
            features=("x", "log(x)"),
            field="matern5",
            typical=(centre, SPREAD),
            domain={"x": (0, 1), "Q2": _AT_Q0},
        )
        for name, (size, centre, a, b) in _SHAPES.items()
    }
    return Preset(models, EXPONENTS, (*_sum_rules(), *_positivity(), *_limits()), evolved=True)
