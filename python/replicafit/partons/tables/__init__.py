"""The shipped NNLO tables, which docs/theory.md lays out."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from replicafit.partons.flavours import PARTONS
from replicafit.support.typing import Array, Floats

FOLDER = Path(__file__).parent


@cache
def load(name: str) -> Mapping[str, Array]:
    with np.load(FOLDER / f"{name}.npz") as stored:
        arrays = dict(stored)
    for array in arrays.values():
        array.flags.writeable = False
    return arrays


@cache
def rotation() -> Floats:
    """(the tables' flavours, the fitted ones), which holds whole numbers."""
    return np.linalg.lstsq(load("basis")["partons"], PARTONS)[0].round() + 0


def rotated(table: Array) -> Floats:
    """Weights (..., the tables' flavours, nodes), as weights of the fitted flavours."""
    return rotation().T @ table
