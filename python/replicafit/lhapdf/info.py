"""The info file of a set that is written."""

from collections.abc import Mapping

import numpy as np

from replicafit.lhapdf.reading import NAMES_KEY, ORIGIN_KEY
from replicafit.members.error_kinds import NoError, Replicas
from replicafit.members.grids import metadata, theory
from replicafit.members.grids.basis import RANGE_KEYS, Grids, error_type
from replicafit.members.grids.metadata import Metadata
from replicafit.members.grids.names import names_of
from replicafit.members.members import Members
from replicafit.support.errors import ArgumentError

# Keys that describe the set as a whole, which must not be inherited.
SET_KEYS = ("SetIndex", "SetDesc", "NumMembers", "ErrorType", "ErrorConfLevel")
# Keys that follow from the members, which a user cannot set.
FIXED_KEYS = (
    *("Format", "NumMembers", "Flavors", "ErrorType", "ErrorConfLevel", "Interpolator"),
    *("ForcePositive", NAMES_KEY, ORIGIN_KEY, *RANGE_KEYS),
)


def checked(given: Mapping[str, object]) -> Metadata:
    """A user's own keys, as text."""
    if fixed := [key for key in given if key in FIXED_KEYS]:
        raise ArgumentError(f"{fixed[0]} follows from the ensemble, and cannot be set")
    return {
        str(key): tuple(map(str, np.ravel(value).tolist())) if np.ndim(value) else str(value)  # type: ignore[call-overload, arg-type]
        for key, value in given.items()
    }


def _completed(info: Metadata, grids: Grids) -> Metadata:
    """With the keys that LHAPDF and the programs which use it insist on."""
    found: Metadata = {"Authors": "replicafit", "DataVersion": "1", "Extrapolator": "error"}
    if order := info.get("OrderQCD", info.get("AlphaS_OrderQCD")):
        found |= {"OrderQCD": order, "AlphaS_OrderQCD": order}
    if grids.holds_partons:
        found["NumFlavors"] = str(max((abs(n) for n in grids.ids if abs(n) <= 6), default=0))
    if alpha_s := theory.tabulated_alpha_s(info):
        found["AlphaS_MZ"] = f"{alpha_s:.6g}"
    stand_ins: Metadata = dict.fromkeys(("OrderQCD", "AlphaS_OrderQCD", "AlphaS_MZ"), "0")
    stand_ins |= {"FlavorScheme": "variable", "NumFlavors": "5"}
    if "AlphaS_Vals" in info:
        found["AlphaS_Type"] = "ipol" if "AlphaS_Lambda5" not in info else "analytic"
    elif "AlphaS_Type" not in info and "AlphaS_Lambda5" not in info:
        low, high = grids.rows.ranges["Q2"]
        scales = np.geomspace(low**0.5, high**0.5, 4).tolist()
        stand_ins |= {"AlphaS_Type": "ipol", "AlphaS_Qs": tuple(map(repr, scales))}
        stand_ins["AlphaS_Vals"] = ("0.0",) * len(scales)
    info |= {key: value for key, value in found.items() if key not in info}
    if missing := {key: value for key, value in stand_ins.items() if key not in info}:
        info |= missing | {theory.PLACEHOLDERS: tuple(missing)}
    return info


def info_of(ensemble: Members, grids: Grids, members: int, own: Metadata) -> Metadata:
    kind, origin = ensemble.kind, ensemble.origin
    description = metadata.text(grids.info, "SetDesc", grids.name, "")
    info: Metadata = {"SetDesc": origin.summary() if origin else description}
    info |= {key: value for key, value in theory.known(grids.info).items() if key not in SET_KEYS}
    info |= {"Format": "lhagrid1", "NumMembers": str(members)}
    info["Flavors"] = tuple(map(str, grids.ids))
    (x_low, x_high), (q2_low, q2_high) = grids.rows.ranges.values()
    info |= zip(RANGE_KEYS, map(repr, (x_low, x_high, q2_low**0.5, q2_high**0.5)), strict=True)
    if isinstance(kind, NoError):
        info["ErrorType"] = kind.declared or kind.name
        info |= {key: grids.info[key] for key in ["ErrorConfLevel"] if key in grids.info}
    else:
        info["ErrorType"] = "+".join([kind.name, *error_type(grids.info, grids.name)[1]])
        if not isinstance(kind, Replicas):
            info["ErrorConfLevel"] = repr(100 * kind.confidence)
    if grids.names != names_of(grids.ids):
        info[NAMES_KEY] = grids.names
    info = _completed(info | own, grids)
    return info | {ORIGIN_KEY: origin.model_dump_json(exclude_defaults=True)} if origin else info
