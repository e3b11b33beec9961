"""The ranges of the inputs over which an ensemble is reduced or tabulated."""

import math
from collections.abc import Mapping, Sequence

from replicafit.members.members import Members
from replicafit.support.errors import ArgumentError

type Ranges = Mapping[str, tuple[float, float]]


def _own_ranges(ensemble: Members) -> dict[str, tuple[float, float]]:
    ranges = dict(ensemble.basis.domain())
    if ensemble.training is not None:
        ranges |= {
            n: (float(v.min()), float(v.max()))
            for n, v in ensemble.data.measurement.coverage().items()
            if n not in ranges
        }
    # A reduction may have been written to a grid that is smaller than its region.
    for name, (low, high) in (ensemble.origin.region if ensemble.origin else {}).items():
        ends = ranges.get(name, (low, high))
        ranges[name] = min(max(low, ends[0]), ends[1]), max(min(high, ends[1]), ends[0])
    return ranges


def common_ranges(
    ensembles: Sequence[Members], chosen: Ranges | None = None
) -> dict[str, tuple[float, float]]:
    """The user's ranges, and for the other inputs what every parent, grid or data set covers."""
    inputs, ranges = ensembles[0].inputs, {}
    for ensemble in ensembles:
        if set(ensemble.inputs) != set(inputs):
            names = (", ".join(listed) for listed in (inputs, ensemble.inputs))
            raise ArgumentError("the ensembles differ in their inputs: {} and {}".format(*names))
    for name, ends in (chosen or {}).items():
        if name not in inputs:
            raise ArgumentError(f"the inputs are {', '.join(inputs)}, and not {name!r}")
        try:
            low, high = map(float, ends)
        except TypeError, ValueError:
            low = high = math.nan
        if not -math.inf < low <= high < math.inf:
            raise ArgumentError(f"the range of {name} must be (low, high), not {ends!r}")
        ranges[name] = low, high
    covered = [_own_ranges(ensemble) for ensemble in ensembles]
    for name in (name for name in inputs if name not in ranges):
        if known := [own[name] for own in covered if name in own]:
            ranges[name] = max(low for low, _ in known), min(high for _, high in known)
            if ranges[name][0] > ranges[name][1]:
                raise ArgumentError(f"the ensembles have no range of {name} in common")
    if missing := [name for name in inputs if name not in ranges]:
        raise ArgumentError(f"give the range of {', '.join(missing)} with region=")
    return {name: ranges[name] for name in inputs}


def ranges_of(ensemble: Members, chosen: Ranges | None = None) -> dict[str, tuple[float, float]]:
    return common_ranges([ensemble], chosen)
