"""Coefficient functions as matrices on the knots.

yadism integrates adaptively for every x and every interpolating polynomial. But at one Q a
coefficient function depends on z alone, so one set of samples serves them all.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy.interpolate import BSpline
from scipy.sparse import csr_array, eye_array, kron

from theory import grids
from theory.grids import KNOTS
from theory.settings import ORDER, Q0, Floats

# In GeV^2, and 200 times HERA's. Further out the massive functions lose all their digits.
HIGHEST_W2 = 2e7
# Panels in ln(1/z), which crowd towards the largest z, where the functions are singular.
_EDGES = np.r_[
    0,
    np.geomspace(1e-8, 0.01, 12)[:-1],
    np.geomspace(0.01, 1.2, 20)[:-1],
    np.linspace(1.2, np.log(HIGHEST_W2 / Q0**2), 40),
]
_DEPTHS, _WIDTHS = grids.gauss_points(_EDGES, 5)


def matrix(channel: Any, coupling: float, virtual: bool = True) -> Floats:
    """[knot, knot]: from xf to a structure function, for one of yadism's partonic channels.

    `coupling` is alpha_s / (4 pi). Rows beyond HIGHEST_W2 lack the smallest z.
    """
    threshold = 0.0
    if hasattr(channel, "is_below_pair_threshold"):
        threshold = np.log1p(4 * channel.m2hq / channel.ESF.Q2)
    z = np.exp(-threshold - _DEPTHS)
    z = z[z > channel.ESF.Q2 / HIGHEST_W2]
    widths = z * _WIDTHS[: len(z)]
    weights, at_one = np.zeros(len(_DEPTHS)), 0.0
    for order in range(ORDER + 1):
        if (parts := channel[order]()) is None:
            continue
        regular, singular = (widths * _sample(parts, name, z) for name in ("reg", "sing"))
        weights[: len(z)] += coupling**order * (regular + singular)
        at_one += coupling**order * (_sample(parts, "loc", z[-1:])[0] - singular.sum())
    if not np.isfinite(weights.sum() + at_one):
        raise FloatingPointError(f"{type(channel)} is not finite at Q2 = {channel.ESF.Q2}")
    rescaling = channel.convolution_point() / channel.ESF.x
    integrate = kron(eye_array(len(KNOTS.x)), weights[None], format="csr")
    integral = (integrate @ _splines(rescaling * np.exp(threshold))).toarray() @ KNOTS.spline.c
    return integral + virtual * at_one * KNOTS.weights(rescaling * KNOTS.x)


def _sample(parts: Any, name: str, z: Floats) -> Floats:
    if (function := getattr(parts, name)) is None:
        return np.zeros(len(z))
    return np.array([function(one, parts.args[name]) for one in z], float)


@lru_cache(maxsize=8)
def _splines(rescaling: float) -> csr_array:
    """[(knot, z), B-spline], at the rescaled x / z."""
    x = np.minimum(rescaling * np.outer(KNOTS.x, np.exp(_DEPTHS)), 1).ravel()
    return BSpline.design_matrix(KNOTS.coordinate(x), KNOTS.spline.t, grids.DEGREE, True)
