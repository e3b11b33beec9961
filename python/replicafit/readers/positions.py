"""Where each value was measured: at a point, or over a bin."""

import re
import warnings
from collections.abc import Mapping

import numpy as np

from replicafit.measurement import Bins
from replicafit.readers.measurements import Measurements, Variable
from replicafit.readers.options import BinRule, InputChoice, ReadOptions, find, without_units
from replicafit.support.errors import ReplicafitWarning
from replicafit.support.typing import Flags, Floats

# A printed midpoint is rounded by up to this share of its bin.
ROUNDING = 0.02
# By the field's custom these are corrected to the stated centre of their bin.
_AT_CENTRE = re.compile(r"(?<![a-z])(x?f_?\{?[123l]|g_?\{?[12])(?![a-z0-9])|red(uced|\b)", re.I)


def chosen_variable(data: Measurements, choice: InputChoice) -> Variable:
    def named(label: str) -> Variable:
        return data.variables[find(label, data.variables, data.where, "variable")]

    if isinstance(choice, str):
        return named(choice)
    if isinstance(choice, tuple):
        low, high = (named(edge).centre for edge in choice)
        return Variable(np.full_like(low, np.nan), low, high)
    return Variable(np.full_like(data.values, choice))


def _warn(data: Measurements, problem: str) -> None:
    warnings.warn(f"{data.where}: {problem}", ReplicafitWarning, stacklevel=2)


def _default_rule(data: Measurements, name: str, bins: Variable, ranged: Flags) -> BinRule:
    """An average, unless the file states a centre that is more than a label of the bin."""
    centre, low, high = (np.asarray(array)[ranged] for array in bins[:3])
    if not np.isnan(centre).any():
        if _AT_CENTRE.search(data.name):
            return "centre"
        if (np.abs(2 * centre - low - high) > 2 * ROUNDING * (high - low)).any():
            _warn(
                data,
                f"{name} has both edges and centres of its own, and each value is taken to be the "
                "function at the centre. Confirm it with bins='centre', or give bins='average' "
                "or bins='total'.",
            )
            return "centre"
    if data.may_be_totals and bins.total is None:
        _warn(
            data,
            f"{data.name} is taken to be an average over each bin of {name}, but nothing says that "
            "it was divided by the width. Confirm it with bins='average', or give bins='total'.",
        )
    return "average"


def _position(data: Measurements, name: str, bins: Variable, rule: BinRule | None) -> Floats | Bins:
    centre = bins.centre
    low, high = (np.full_like(centre, np.nan) if e is None else e for e in (bins.low, bins.high))
    data.refuse(low > high, f"the bin of {name} is reversed: the low edge comes first")
    centre, ranged = np.where(np.isnan(centre) & (low == high), low, centre), low < high
    data.refuse(~np.isfinite(centre) & ~ranged, f"{name} is neither a finite number nor a range")
    if not ranged.any():
        return centre
    rule = rule or _default_rule(data, name, bins, ranged)
    if rule in ("average", "total"):
        total = ranged & (rule == "total" or (bins.total is not None and bins.total))
        data.refuse(
            ranged & np.isinf(high - low) & ~total | np.isinf(low) & np.isinf(high),
            f"the bin of {name} is open, and so has no average",
        )
        return Bins.unchecked(np.where(ranged, low, centre), np.where(ranged, high, centre), total)
    absent = np.isnan(centre)
    if rule == "geometric":
        data.refuse(absent & (low <= 0), f"a geometric centre of {name} needs positive edges")
        centre = np.where(absent, np.sqrt(np.abs(low)) * np.sqrt(np.abs(high)), centre)
    elif rule == "midpoint":
        centre = np.where(absent, low / 2 + high / 2, centre)
    data.refuse(~np.isfinite(centre), f"the bin of {name} has no centre")
    return centre


def positions(
    data: Measurements, variables: Mapping[str, Variable], options: ReadOptions
) -> dict[str, Floats | Bins]:
    rules: dict[str, BinRule | None] = dict.fromkeys(variables)
    if isinstance(options.bins, dict):
        rules |= {find(n, variables, data.where, "input"): r for n, r in options.bins.items()}
    else:
        rules = dict.fromkeys(variables, options.bins)
    return {name: _position(data, name, bins, rules[name]) for name, bins in variables.items()}


def may_be_totals(label: str) -> bool:
    """Whether a quantity is a cross section or a count, with no sign of a division by a width."""
    extensive = r"(?<![a-z])([afpnum]b|mub|barn|events?|counts?|entries)(?![a-z])"
    per_width = r"/|frac|rac\{|\^\{?-|\*\*-"
    units = label.removeprefix(without_units(label))
    return bool(re.search(extensive, units, re.I)) and not re.search(per_width, label)
