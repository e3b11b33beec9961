"""Which of yadism's coefficient functions make up a structure function in FONLL.

It is the massless one with the active flavours, plus what the masses add: the massive terms of
charm and bottom, less their limits at large Q2 where the quark is active.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from yadism.coefficient_functions import asy, heavy, intrinsic, kernels, light
from yadism.coefficient_functions.asy.f2_nc import AsyNLLIntrinsicMatching
from yadism.coefficient_functions.coupling_constants import CouplingConstants
from yadism.coefficient_functions.partonic_channel import EmptyPartonicChannel
from yadism.observable_name import ObservableName

from theory import settings
from theory.settings import ORDER, QCD

CHARM, BOTTOM = 4, 5
KINDS = ("F2", "FL", "F3")  # yadism's F3 is x F3.
BOSONS = {
    "photon": ("EM", "electron"),
    "neutral": ("NC", "electron"),
    "W+": ("CC", "neutrino"),
    "W-": ("CC", "antineutrino"),
}


@dataclass(frozen=True)
class Current:
    """A boson, and the heavy quark that it must couple to, if any."""

    boson: str
    tagged: int | None = None

    @property
    def name(self) -> str:
        return f"{self.boson}{self.tagged or ''}"


@dataclass(frozen=True)
class Term:
    channel: Any
    weights: dict[int, float]  # by PDG id
    heavy_quark: int | None = None
    on_intrinsic_charm: bool = False
    virtual: bool = True  # whether the channel's part at z = 1 counts


def _point(qcd: QCD, boson: str, kind: str, q2: float) -> SimpleNamespace:
    """What yadism's kernels ask of a kinematic point. Its x is below every threshold."""
    process, projectile = BOSONS[boson]
    couplings = CouplingConstants.from_dict(
        {"CKM": settings.CKM, "MZ": settings.MZ, "MW": settings.MW, "SIN2TW": settings.SIN2_WEAK},
        {
            "prDIS": process,
            "ProjectileDIS": projectile,
            "PolarizationDIS": 0.0,
            "PropagatorCorrection": 0.0,
            "NCPositivityCharge": None,
        },
    )
    info = SimpleNamespace(
        obs_name=ObservableName(f"{kind}_total"),
        coupling_constants=couplings,
        m2hq=(qcd.charm_mass**2, qcd.bottom_mass**2),
        theory={"pto": ORDER, "n3lo_cf_variation": (0, 0, 0, 0)},
    )
    return SimpleNamespace(x=settings.X_MIN, Q2=q2, process=process, info=info)


def terms(qcd: QCD, current: Current, kind: str, q2: float, active: int) -> list[Term]:
    """With `active` flavours in the partons and in alpha_s."""
    point = _point(qcd, current.boson, kind, q2)
    massless = []
    if current.tagged is None:
        massless = light.kernels.generate(point, active)
    elif current.tagged <= active:
        massless = kernels.generate_single_flavor_light(point, active, current.tagged)
    found = [Term(kernel.coeff, kernel.partons) for kernel in massless]
    # A W makes bottom through Vub and Vcb only, so its mass does not matter there.
    for quark in (CHARM,) if point.process == "CC" else (CHARM, BOTTOM):
        if current.tagged in (None, quark):
            found += _mass_terms(point, quark, active, inclusive=current.tagged is None)
    return [
        term
        for term in found
        if any(term.weights.values()) and not isinstance(term.channel, EmptyPartonicChannel)
    ]


def _mass_terms(point: SimpleNamespace, quark: int, active: int, inclusive: bool) -> Iterator[Term]:
    # The gluon's matching cancels that of alpha_s, so to this order the terms that were derived
    # with fewer flavours may take the active scheme's partons and coupling as they are.
    lighter = quark - 1
    for kernel in heavy.kernels.generate(point, lighter, quark):
        yield Term(kernel.coeff, kernel.partons, quark)
    if quark <= active:
        for kernel in asy.kernels.generate_heavy_asy(point, lighter, ORDER, quark):
            yield Term(kernel.coeff, (-kernel).partons, quark)
    if inclusive:
        yield from _radiated_pair(point, quark, active)
    if quark == CHARM:
        limits = asy.kernels.generate_intrinsic_asy(point, lighter, ORDER, quark)
        for kernel in (*intrinsic.kernels.generate(point, quark), *(-limit for limit in limits)):
            yield Term(kernel.coeff, kernel.partons, quark, on_intrinsic_charm=True)


def _radiated_pair(point: SimpleNamespace, quark: int, active: int) -> Iterator[Term]:
    """The boson strikes a light quark, which radiates the heavy pair.

    As yadism has them, these terms do not vanish at large Q2. Three changes make them do so.
    """
    kind, lighter = point.info.obs_name.kind, quark - 1
    if kind == "F3":  # Its limit does not match, and the true term is of order m^2 / MZ^2.
        return
    for kernel in heavy.kernels.generate_missing(point, lighter, quark):
        # A loop at the vertex of a massless quark gives no FL.
        yield Term(kernel.coeff, kernel.partons, quark, virtual=kind != "FL")
        if quark <= active:
            for limit in asy.kernels.generate_missing_asy(point, lighter, quark, ORDER):
                # The limit's own weights leave out one of the light flavours.
                yield Term(limit.coeff, (-kernel).partons, quark)


def charm_matching(qcd: QCD) -> Any:
    """The channel by which charm changes at its own threshold, at first order."""
    mass2 = qcd.charm_mass**2
    return AsyNLLIntrinsicMatching(_point(qcd, "photon", "F2", mass2), CHARM - 1, m2hq=mass2)
