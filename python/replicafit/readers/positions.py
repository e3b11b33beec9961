"""Where each value was measured: at a point, or over a bin."""

import re
import warnings
from collections.abc import Mapping

import numpy as np

from replicafit.measurement import Bins
from replicafit.readers.measurements import Measurements, Variable
from replicafit.readers.options import BinRule, InputChoice, ReadOptions
from replicafit.support.errors import ReplicafitWarning
from replicafit.support.naming import find, without_units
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
        off = np.abs(2 * centre - low - high) > 2 * ROUNDING * (high - low)
        if bins.total is None and (off | np.isinf(high - low)).any():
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


def _totals(bins: Variable, rule: BinRule | None) -> Flags | bool:
    return bins.total if rule is None and bins.total is not None else rule == "total"


def _position(data: Measurements, name: str, bins: Variable, rule: BinRule | None) -> Floats | Bins:
    centre, low, high = bins[:3]
    if low is None or high is None:
        data.refuse(~np.isfinite(centre), f"{name} is not a finite number")
        return centre
    data.refuse(np.isinf(low) & (low == high), f"the bin of {name} lies at infinity")
    data.refuse(low > high, f"the bin of {name} is reversed: the low edge comes first")
    centre, ranged = np.where(np.isnan(centre) & (low == high), low, centre), low < high
    data.refuse(~np.isfinite(centre) & ~ranged, f"{name} is neither a finite number nor a range")
    if not ranged.any():
        return centre
    total, rule = ranged & _totals(bins, rule), rule or _default_rule(data, name, bins, ranged)
    if rule in ("average", "total"):
        data.refuse(np.isinf(low) & np.isinf(high), f"the bin of {name} is open at both ends")
        data.refuse(np.isinf(high - low) & ~total, f"the bin of {name} is open: it has no average")
        return Bins.unchecked(np.where(ranged, low, centre), np.where(ranged, high, centre), total)
    if bins.total is not None:
        data.refuse(bins.total, f"a total over a bin of {name} is not the function at a point")
    absent = np.isnan(centre)
    if rule == "geometric":
        data.refuse(absent & (low <= 0), f"a geometric centre of {name} needs positive edges")
        centre = np.where(absent, np.sqrt(np.abs(low)) * np.sqrt(np.abs(high)), centre)
    elif rule == "midpoint":
        centre = np.where(absent, low / 2 + high / 2, centre)
    data.refuse(~np.isfinite(centre), f"the bin of {name} has no centre")
    return centre


def _rules(
    data: Measurements, variables: Mapping[str, Variable], options: ReadOptions
) -> dict[str, BinRule | None]:
    if not isinstance(options.bins, dict):
        return dict.fromkeys(variables, options.bins)
    named = {find(name, variables, data.where, "input"): r for name, r in options.bins.items()}
    return {name: named.get(name) for name in variables}


def open_bins(data: Measurements, variables: Mapping[str, Variable], options: ReadOptions) -> Flags:
    """The bins that reach infinity and are not totals, and so say nothing of the function."""
    found = np.zeros(len(data.values), bool)
    for name, rule in _rules(data, variables, options).items():
        bins = variables[name]
        if bins.low is not None and bins.high is not None:
            total = _totals(bins, rule) if rule in (None, "total") else False
            at_centre = np.isfinite(bins.centre) & (rule not in ("average", "total"))
            found |= (np.isinf(bins.low) | np.isinf(bins.high)) & ~(at_centre | total)
    return found


def positions(
    data: Measurements, variables: Mapping[str, Variable], options: ReadOptions
) -> dict[str, Floats | Bins]:
    rules = _rules(data, variables, options)
    return {name: _position(data, name, bins, rules[name]) for name, bins in variables.items()}


def may_be_totals(label: str) -> bool:
    """Whether a quantity is a cross section or a count, with no sign of a division by a width."""
    extensive = r"(?<![a-z])([afpnum]b|mub|barn|events?|counts?|entries)(?![a-z])"
    per_width = r"/|frac|rac\{|\^\{?-|\*\*-"
    units = label.removeprefix(without_units(label))
    return bool(re.search(extensive, units, re.I)) and not re.search(per_width, label)
