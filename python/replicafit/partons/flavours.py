"""The eight functions that are fitted, and the partons in terms of them."""

from collections.abc import Mapping

import numpy as np

from replicafit.measurement import Kernel
from replicafit.support.typing import Floats

Q0_SQUARED = 1.65**2
FLAVOURS: dict[str, dict[int, int]] = {
    "g": {21: 1},
    "u - ubar": {2: 1, -2: -1},
    "d - dbar": {1: 1, -1: -1},
    "ubar + dbar": {-2: 1, -1: 1},
    "dbar - ubar": {-1: 1, -2: -1},
    "s + sbar": {3: 1, -3: 1},
    "s - sbar": {3: 1, -3: -1},
    "c + cbar": {4: 1, -4: 1},
}
"""Each is x times this sum of partons at Q0. Its name is the formula by which a set gives it."""
SINGLET = {"u - ubar": 1, "d - dbar": 1, "ubar + dbar": 2, "s + sbar": 1, "c + cbar": 1}
PIDS = (-5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5)
# (partons, flavours). The least-squares inverse sets c = cbar and b = 0, and holds halves.
PARTONS = np.linalg.pinv([[own.get(n, 0) for n in PIDS] for own in FLAVOURS.values()]).round(9) + 0


def at_q0(partons: Mapping[int, float]) -> Floats:
    """A sum of partons as a sum of the flavours. There is no top and no photon."""
    return np.array([partons.get(pid, 0) for pid in PIDS]) @ PARTONS


def nodes(x: Floats) -> dict[str, Floats]:
    return {"x": x, "Q2": np.full(len(x), Q0_SQUARED)}


def kernel(x: Floats, weights: Floats) -> Kernel:
    """From weights (points, flavours, nodes)."""
    return Kernel(nodes(x), dict(zip(FLAVOURS, np.moveaxis(weights, -2, 0), strict=True)))
