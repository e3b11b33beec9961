"""Turning an asymmetric error into a Gaussian one."""

from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from replicafit.data.contents import MOVED, Contents
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats

type AsymmetricRule = Literal["dagostini", "nnpdf", "xfitter"]
# In units of a point's total error.
NOTABLE_MOVE = 0.5
UNSIGNED = (
    "are never negative, and so look like sizes. They are signed shifts: write a downward one "
    "with its minus sign."
)


class Asymmetric(NamedTuple):
    """The signed shifts of the value when a source goes one sigma up, and one sigma down."""

    plus: Any
    minus: Any


def check_rule(rule: str) -> None:
    if rule not in get_args(AsymmetricRule.__value__):
        raise ArgumentError(
            f"asymmetric must be one of {get_args(AsymmetricRule.__value__)}, not {rule!r}"
        )


def look_like_sizes(plus: Floats, minus: Floats) -> bool:
    """As if the downward shift had been written without its sign."""
    return bool(min(plus.min(), minus.min()) >= 0 and np.minimum(plus, minus).any())


def symmetrise(plus: Floats, minus: Floats, rule: AsymmetricRule) -> tuple[Floats, Floats]:
    """The move of the centre, and the signed width.

    "dagostini" is eqs. (7)-(8) of hep-ph/0501067. "nnpdf" also widens the error, and "xfitter"
    leaves the centre where it is.
    """
    move, width = (plus + minus) / 2, (plus - minus) / 2
    if rule == "nnpdf":
        width = np.copysign(np.hypot(width, np.sqrt(2) * move), width)
    return np.zeros_like(move) if rule == "xfitter" else move, width


def moves(data: Contents, errors: Floats, least: float = NOTABLE_MOVE) -> list[str]:
    """A caution, if the rule has moved some values by more than `least` of their errors."""
    moved = data.detail(MOVED)
    sigmas = np.abs(moved) / np.where(errors > 0, errors, np.inf)
    if sigmas[worst := int(np.argmax(sigmas))] <= least:
        return []
    count = int(np.sum(sigmas > least))
    return [
        f"The rule for asymmetric errors moved {count} value{'s' * (count > 1)} by over {least:g} "
        f"sigma, and by {sigmas[worst]:.1f} sigma at {data.place(worst)}, from "
        f"{data.values[worst] - moved[worst]:.4g} to {data.values[worst]:.4g}. "
        "The rule 'xfitter' keeps the published values."
    ]
