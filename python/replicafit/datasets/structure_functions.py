"""The world's measurements of deep inelastic scattering on protons, from nnpdf-data."""

from numbers import Real
from typing import NamedTuple

import numpy as np

from replicafit.data import Dataset, combine
from replicafit.readers.commondata import CommonData, read_commondata
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats

__all__ = ["proton_cross_sections", "proton_f2"]


class _Set(NamedTuple):
    experiment: str
    name: str
    variant: str | None
    cross_section: bool
    charge: int
    """Of the lepton, or 0 where the data are for photon exchange alone, and so hold no xF3."""

    def read(self) -> CommonData:
        return read_commondata(self.name, self.variant)

    def inelasticity(self) -> Floats:
        """F2 itself is the reduced cross section at y = 0."""
        return self.read().kinematics["y"] * self.cross_section

    def dataset(
        self,
        name: str,
        scale: Floats | float = 1.0,
        extra: dict[str, Floats] | None = None,
        coefficients: dict[str, Floats] | None = None,
    ) -> Dataset:
        table = self.read()
        uncorrelated, correlated, normalisation = (
            {key: error * scale for key, error in errors.items()}
            for errors in (table.uncorrelated, table.correlated, table.normalisation)
        )
        return Dataset(
            {key: table.kinematics[key] for key in ("x", "Q2")},
            table.values * scale,
            uncorrelated,
            correlated,
            normalisation | (extra or {}),
            experiment=self.experiment,
            name=name,
            coefficients=coefficients,
        )


# "EM" means electromagnetic in the fixed-target names, and an electron beam in HERA's.
_SETS = (
    # Extracted with R = 0, which makes it a reduced cross section despite its name.
    _Set("BCDMS", "BCDMS_NC_NOTFIXED_P_EM-F2", "legacy", True, 0),
    _Set("NMC", "NMC_NC_NOTFIXED_P_EM-SIGMARED", "legacy", True, 0),
    _Set("SLAC", "SLAC_NC_NOTFIXED_P_EM-F2", "legacy", False, 0),
    _Set("HERA", "HERA_NC_318GEV_EP-SIGMARED", None, True, +1),
    _Set("HERA", "HERA_NC_318GEV_EM-SIGMARED", None, True, -1),
    _Set("HERA", "HERA_NC_300GEV_EP-SIGMARED", None, True, +1),
    _Set("HERA", "HERA_NC_251GEV_EP-SIGMARED", None, True, +1),
    _Set("HERA", "HERA_NC_225GEV_EP-SIGMARED", None, True, +1),
)


def _longitudinal_weight(y: Floats) -> Floats:
    return y**2 / (1 + (1 - y) ** 2)


def proton_f2(
    *, y_max: float = 0.6, Q2_max: float = 1000.0, R: float = 0.25, R_error: float = 0.15
) -> Dataset:
    """The proton's F2(x, Q2) from BCDMS, NMC, SLAC and HERA: 1,553 points by default.

    Reduced cross sections become F2 through an assumed R = FL / (F2 - FL), and xF3 is neglected.

    Args:
        y_max: Cross sections are kept below this inelasticity, where FL matters little.
        Q2_max: Points are kept up to this Q2 in GeV^2, where xF3 matters little.
        R: The assumed ratio.
        R_error: Its error, which becomes one correlated source for each experiment.
    """
    arguments = {"y_max": y_max, "Q2_max": Q2_max, "R": R, "R_error": R_error}
    for label, value in arguments.items():
        if not isinstance(value, Real) or not value >= 0:
            raise ArgumentError(f"{label} must be a number that is not negative, not {value!r}")
    if not -1 < R - R_error < np.inf:
        raise ArgumentError("R must be finite, and R - R_error above -1")
    parts, kept = [], []
    for entry in _SETS:
        table, y = entry.read(), entry.inelasticity()
        low, scale, high = (
            1 / (1 - _longitudinal_weight(y) * ratio / (1 + ratio))
            for ratio in (R - R_error, R, R + R_error)
        )
        assumption = {f"R_{entry.experiment}": table.values * (high - low) / 2}
        parts.append(entry.dataset("F2", scale, assumption))
        kept.append((y < y_max) & (table.kinematics["Q2"] <= Q2_max))
    return combine(*parts)[np.concatenate(kept)]


def proton_cross_sections() -> Dataset:
    """All 2,079 points of the experiments in `proton_f2`, with no cut and no assumed R.

    Each is F2 - (y^2 / Y+) FL - charge (Y- / Y+) xF3, with Y+- = 1 +- (1 - y)^2.
    """
    parts = []
    for entry in _SETS:
        y = entry.inelasticity()
        coefficients = {
            "F2": np.ones_like(y),
            "FL": -_longitudinal_weight(y),
            "xF3": -entry.charge * (1 - (1 - y) ** 2) / (1 + (1 - y) ** 2),
        }
        parts.append(entry.dataset("sigma_r", coefficients=coefficients))
    return combine(*parts)[:]  # Selecting drops the sources that move no point.
