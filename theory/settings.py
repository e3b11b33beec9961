"""The parameters of the theory, which are those of NNPDF4.0. Masses and scales are in GeV."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

Q0 = 1.65
Q_MAX = 1e5
X_MIN = 1e-9
ORDER = 2  # NNLO
MZ, MW, PROTON_MASS, TOP_MASS = 91.1876, 80.398, 0.938, 172.5
SIN2_WEAK = 0.23126
FERMI_CONSTANT = 1.1663787e-5
CKM = [0.97428, 0.2253, 0.00347, 0.2252, 0.97345, 0.041, 0.00862, 0.0403, 0.999152]
POSITIVITY_Q2 = 5.0


@dataclass(frozen=True)
class QCD:
    """The coupling at one scale, and the pole masses, which are also the thresholds."""

    alphas: float
    reference_scale: float
    charm_mass: float
    bottom_mass: float


STANDARD = QCD(alphas=0.118, reference_scale=MZ, charm_mass=1.51, bottom_mass=4.92)
