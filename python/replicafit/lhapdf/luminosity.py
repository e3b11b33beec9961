"""Parton luminosities at a hadron collider."""

import warnings
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from replicafit.members.basis import OUTSIDE_SHARE
from replicafit.members.grids.names import QUARKS
from replicafit.members.members import Members
from replicafit.members.prediction import Prediction
from replicafit.support.errors import ArgumentError, ReplicafitWarning

Channel = Literal["gg", "qg", "qq", "qqbar"]
NODES = 48
# The share of a luminosity that may lie beyond the end of a grid without a warning.
NEGLECTED = 0.01


def luminosity(
    ensemble: Members, channel: Channel, mass: ArrayLike, energy: float = 13600.0
) -> Prediction:
    """`1/s * integral of dx/x f(x, M) f(M^2/(s x), M)` in 1/GeV^2, with M and `energy` in GeV.

    "q" is the sum of all quarks and antiquarks, and "qqbar" pairs each with its antiparticle.
    Both orders of two different partons count. Partons are zero beyond the largest x of a grid.
    """
    quarks = [name for name in ensemble.functions if name.removesuffix("bar") in QUARKS]
    conjugate = {q: q.removesuffix("bar") if q.endswith("bar") else f"{q}bar" for q in quarks}
    pairs = {
        "gg": [(["g"], ["g"])],
        "qg": [(quarks, ["g"]), (["g"], quarks)],
        "qq": [(quarks, quarks)],
        "qqbar": [([quark], [conjugate[quark]]) for quark in quarks],
    }
    masses = np.asarray(mass, dtype=float)[..., None]
    if channel not in pairs:
        raise ArgumentError(f"the channel is one of {', '.join(pairs)}, not {channel!r}")
    if "g" not in ensemble.functions or not quarks:
        raise ArgumentError("luminosities need a set of parton distributions")
    top = min(ensemble.basis.domain().get("x", (0, 1))[1], 1.0)
    if not ((masses > 0) & (masses < top * energy)).all():
        raise ArgumentError(f"the masses must lie between 0 and {top * energy:g} GeV")
    tau = (masses / energy) ** 2
    # The nodes are symmetric in ln x, so the second parton's values are the first's in reverse.
    nodes, weights = np.polynomial.legendre.leggauss(NODES)
    span = np.log(top**2 / tau)
    points = {"x": top * np.exp(-span * (1 + nodes) / 2), "Q2": masses**2}
    needed = {name for pair in pairs[channel] for side in pair for name in side}
    xf = {name: ensemble.predict(points, function=name) for name in needed}
    integrand = sum(
        np.sum([xf[a].rows for a in first], 0) * np.sum([xf[b].rows for b in second], 0)[..., ::-1]
        for first, second in pairs[channel]
    )
    terms = np.asarray(integrand) * weights * span / 2
    sizes, beyond = abs(terms).mean(0), np.any([part.outside for part in xf.values()], axis=0)
    outside = (sizes * (beyond | beyond[..., ::-1])).sum(-1) > OUTSIDE_SHARE * sizes.sum(-1)
    # What lies beyond the grid, if the integrand falls from each end to zero at x = 1.
    neglected = abs(np.asarray(integrand)[..., [0, -1]]).mean(0).sum(-1) * -np.log(top) / 2
    if (cut := neglected > NEGLECTED * sizes.sum(-1)).any():
        warnings.warn(
            f"the grid ends at x = {top:g}, which may cut more than {NEGLECTED:.0%} off the "
            f"luminosity at a mass of {masses[..., 0][cut].min():g} GeV",
            ReplicafitWarning,
            stacklevel=2,
        )
    rows = terms.sum(-1) / masses[..., 0] ** 2
    return xf[min(needed)].derived(f"L_{channel}", rows, outside | cut)
