"""The ranges of the inputs over which an ensemble is reduced or tabulated."""

import math
from collections.abc import Mapping
from typing import TypeAlias

from replicafit.members.grids.basis import Grids
from replicafit.members.members import Members
from replicafit.support.errors import ArgumentError

Ranges: TypeAlias = Mapping[str, tuple[float, float]]


def ranges_of(ensemble: Members, chosen: Ranges | None) -> dict[str, tuple[float, float]]:
    """The user's ranges, and for the other inputs those of the parent, the grid or the data."""
    ranges: dict[str, tuple[float, float]] = {}
    if isinstance(ensemble.basis, Grids):
        ranges |= ensemble.basis.rows.ranges
    elif ensemble.training is not None:
        ranges |= {n: (float(v.min()), float(v.max())) for n, v in ensemble.data.inputs.items()}
    # A reduction may have been written to a grid that is smaller than its region.
    for name, (low, high) in (ensemble.origin.region if ensemble.origin else {}).items():
        ends = ranges.get(name, (low, high))
        ranges[name] = min(max(low, ends[0]), ends[1]), max(min(high, ends[1]), ends[0])
    for name, ends in (chosen or {}).items():
        if name not in ensemble.inputs:
            raise ArgumentError(f"the inputs are {', '.join(ensemble.inputs)}, and not {name!r}")
        try:
            low, high = map(float, ends)
        except (TypeError, ValueError):
            low = high = math.nan
        if not -math.inf < low <= high < math.inf:
            raise ArgumentError(f"the range of {name} must be (low, high), not {ends!r}")
        ranges[name] = low, high
    if missing := [name for name in ensemble.inputs if name not in ranges]:
        raise ArgumentError(f"give the range of {', '.join(missing)} with region=")
    return {name: ranges[name] for name in ensemble.inputs}
