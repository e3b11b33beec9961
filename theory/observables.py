"""From structure functions on the grids to the FK tables of measured points."""

import numpy as np
from yadism.esf.exs import xs_coeffs_unpolarized

from theory import grids
from theory.flavours import BASIS
from theory.grids import KNOTS
from theory.measurements import Observable
from theory.settings import FERMI_CONSTANT, MW, PROTON_MASS, STANDARD, Floats


def target_mass(x: float, q2: float) -> Floats:
    """[F2 FL xF3 with the target's mass, F2 FL xF3 without it, knot], after Georgi and Politzer."""
    ratio = PROTON_MASS**2 / q2
    r = np.sqrt(1 + 4 * ratio * x**2)
    nachtmann = 2 * x / (1 + r)
    log_u, widths = grids.gauss_points(np.linspace(np.log(nachtmann), 0, 13), 6)
    u = np.exp(log_u)
    at_u = KNOTS.weights(u)
    single = (widths / u) @ at_u  # the integral of F(u) / u^2
    double = (widths * (1 - nachtmann / u)) @ at_u  # and of (u - nachtmann) F(u) / u^2
    shifted = (x / nachtmann) ** 2 * KNOTS.weights(np.array(nachtmann))
    first, second = ratio * x**3 * single, ratio**2 * x**4 * double
    weights = np.zeros((3, 3, len(KNOTS.x)))
    weights[0, 0] = shifted / r**3 + 6 * first / r**4 + 12 * second / r**5
    weights[1, 0] = 4 * first / r**2 + 8 * second / r**3
    weights[1, 1] = shifted / r
    weights[2, 2] = shifted / r**2 + 2 * first / r**3
    return weights


def _coefficients(observable: Observable, x: float, q2: float, y: float) -> Floats:
    if observable.cross_section is None:
        return np.array([1.0, 0, 0])
    constants = {
        "projectilePID": observable.lepton,
        "M2target": PROTON_MASS**2,
        "M2W": MW**2,
        "GF": FERMI_CONSTANT,
    }
    return xs_coeffs_unpolarized(observable.cross_section, y, x, q2, constants)


def fk_table(observable: Observable, points: Floats, functions: Floats) -> Floats:
    """[point, flavour, node], from the current's functions[scale, F2 FL xF3, knot, ...]."""
    in_x = np.array(
        [
            np.tensordot(_coefficients(observable, x, q2, y), target_mass(x, q2), 1)
            for x, q2, y in points
        ]
    )
    in_q = grids.structure_weights(STANDARD, np.sqrt(points[:, 1]))
    table = sum(
        weights[:, None, None] * np.tensordot(in_x, at_scale, 2)
        for weights, at_scale in zip(in_q.T, functions, strict=True)
    )
    # A neutron is a proton with u and d swapped.
    isospin = np.where(np.isin(BASIS, ("T3", "V3")), 2 * observable.proton_fraction - 1, 1)
    return table * isospin[:, None]
