"""The names of the columns in our own tables."""

import re
from collections.abc import Iterable

EXPERIMENT, MEASURES, POWER = "experiment", "measures", "error_power"
COEFFICIENT, CONSTANT, COVARIANCE = "coefficient_", "constant_", "cov_"
LOW, HIGH, TOTAL = "_low", "_high", "_total"
_ENDS = {"low": "high", "lo": "hi", "lower": "upper", "min": "max", "left": "right"}
_LOW_EDGE = re.compile(
    rf"(?P<before>.*?)[ _]?(?P<end>{'|'.join(_ENDS)})(?:[ _](?P<after>.+))?", re.IGNORECASE
)


def edge_pairs(names: Iterable[str]) -> dict[str, tuple[str, str]]:
    """The columns that are a bin's two edges, such as E_low and E_high, by the bin's name."""
    spelled, pairs = {name.casefold(): name for name in names}, {}
    for name in spelled.values():
        if edge := _LOW_EDGE.fullmatch(name):
            start, stop = edge.span("end")
            high = f"{name[:start]}{_ENDS[edge['end'].lower()]}{name[stop:]}".casefold()
            if high in spelled:
                stem = " ".join(filter(None, [edge["before"], edge["after"]]))
                pairs[stem or "x"] = name, spelled[high]
    return pairs
