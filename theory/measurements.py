"""The data sets, what each measures, and the kinematics of their points in nnpdf-data."""

from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from theory.fonll import BOTTOM, CHARM, Current
from theory.settings import Floats

DEUTERON, LEAD, NUTEV_STEEL = 1 / 2, 82 / 208, 23.403 / 49.618
ELECTRON, POSITRON, NEUTRINO, ANTINEUTRINO = 11, -11, 12, -12


@dataclass(frozen=True)
class Observable:
    current: Current
    cross_section: str | None = None  # yadism's name for it, or None for F2
    lepton: int = ELECTRON
    proton_fraction: float = 1.0


_PHOTON, _NEUTRAL = Current("photon"), Current("neutral")
_W_PLUS, _W_MINUS = Current("W+"), Current("W-")

# The fixed-target experiments with charged leptons publish one-photon cross sections.
SETS = {
    "NMC_NC_NOTFIXED_EM-F2": Observable(_PHOTON, proton_fraction=DEUTERON),
    "NMC_NC_NOTFIXED_P_EM-SIGMARED": Observable(_PHOTON, "XSHERANCAVG"),
    "SLAC_NC_NOTFIXED_P_EM-F2": Observable(_PHOTON),
    "SLAC_NC_NOTFIXED_D_EM-F2": Observable(_PHOTON, proton_fraction=DEUTERON),
    # Extracted with R = 0, which makes them reduced cross sections despite their names.
    "BCDMS_NC_NOTFIXED_P_EM-F2": Observable(_PHOTON, "XSHERANCAVG"),
    "BCDMS_NC_NOTFIXED_D_EM-F2": Observable(_PHOTON, "XSHERANCAVG", proton_fraction=DEUTERON),
    "CHORUS_CC_NOTFIXED_PB_NU-SIGMARED": Observable(_W_PLUS, "XSCHORUSCC", NEUTRINO, LEAD),
    "CHORUS_CC_NOTFIXED_PB_NB-SIGMARED": Observable(_W_MINUS, "XSCHORUSCC", ANTINEUTRINO, LEAD),
    # nnpdf-data has divided the dimuons by their acceptance and by charm's branching ratio.
    "NUTEV_CC_NOTFIXED_FE_NU-SIGMARED": Observable(
        Current("W+", CHARM), "XSNUTEVCC", NEUTRINO, NUTEV_STEEL
    ),
    "NUTEV_CC_NOTFIXED_FE_NB-SIGMARED": Observable(
        Current("W-", CHARM), "XSNUTEVCC", ANTINEUTRINO, NUTEV_STEEL
    ),
    "HERA_NC_318GEV_EM-SIGMARED": Observable(_NEUTRAL, "XSHERANC", ELECTRON),
    "HERA_NC_225GEV_EP-SIGMARED": Observable(_NEUTRAL, "XSHERANC", POSITRON),
    "HERA_NC_251GEV_EP-SIGMARED": Observable(_NEUTRAL, "XSHERANC", POSITRON),
    "HERA_NC_300GEV_EP-SIGMARED": Observable(_NEUTRAL, "XSHERANC", POSITRON),
    "HERA_NC_318GEV_EP-SIGMARED": Observable(_NEUTRAL, "XSHERANC", POSITRON),
    "HERA_CC_318GEV_EM-SIGMARED": Observable(_W_MINUS, "XSHERACC", ELECTRON),
    "HERA_CC_318GEV_EP-SIGMARED": Observable(_W_PLUS, "XSHERACC", POSITRON),
    "HERA_NC_318GEV_EAVG_CHARM-SIGMARED": Observable(Current("neutral", CHARM), "XSHERANCAVG"),
    "HERA_NC_318GEV_EAVG_BOTTOM-SIGMARED": Observable(Current("neutral", BOTTOM), "XSHERANCAVG"),
}
# Further tables at the same points. NNPDF takes BCDMS for F2, so comparisons with it need that.
EXTRA_TABLES = {
    "NMC_NC_NOTFIXED_EM-F2": {"denominator": Observable(_PHOTON)},
    "BCDMS_NC_NOTFIXED_P_EM-F2": {"fk_as_F2": Observable(_PHOTON)},
    "BCDMS_NC_NOTFIXED_D_EM-F2": {"fk_as_F2": Observable(_PHOTON, proton_fraction=DEUTERON)},
}


def kinematics(name: str) -> Floats:
    """[row, x Q2 y] of all the set's points."""
    folder_name, _, observable = name.rpartition("_")
    root = Path(str(distribution("nnpdf-data").locate_file("nnpdf_data/commondata")))

    def load(file: str) -> Any:
        return yaml.load((root / folder_name / file).read_text(), yaml.CBaseLoader)

    entries = {
        one["observable_name"]: one for one in load("metadata.yaml")["implemented_observables"]
    }
    bins = load(entries[observable]["kinematics"]["file"])["bins"]
    # NMC's x only labels a bin, and its xraw is the measured one.
    keys = ("xraw" if "xraw" in bins[0] else "x", "Q2", "y")
    return np.array([[float(row[key]["mid"]) for key in keys] for row in bins])
