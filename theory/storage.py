"""Where the tables go, and the rounding that lets them compress."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from theory.grids import NODES
from theory.settings import Floats

TABLES = Path(__file__).parents[1] / "python" / "replicafit" / "partons" / "tables"
FK_BITS = 19
# At large x the sea is a small difference of the flavours.
FINE_BITS = 26


def rounded(weights: Floats, bits: int) -> NDArray[np.float32]:
    """Weights on the nodes, each kept only as precisely as its row's sum can show.

    For a typical xf, the error of a term is at most 2^-bits of the largest term in its row.
    """
    shapes = [NODES.x**power * (1 - NODES.x) ** 3 for power in (-0.1, 0.6)]  # sea and valence
    allowed = [np.abs(weights * xf).max(axis=-1, keepdims=True) / xf for xf in shapes]
    _, exponents = np.frexp(np.min(allowed, axis=0))
    steps = np.ldexp(1.0, exponents - bits)
    return (np.round(weights / steps) * steps + 0.0).astype(np.float32)  # Adding 0 turns -0 into 0.
