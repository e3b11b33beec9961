"""Structure functions at one scale, as weights on the flavours at Q0."""

from dataclasses import dataclass

import numpy as np

from theory import convolution, evolution, flavours, fonll, grids
from theory.fonll import BOTTOM, CHARM, Current
from theory.settings import QCD, Floats

CURRENTS = (
    *(Current(boson) for boson in fonll.BOSONS),
    *(Current(boson, CHARM) for boson in fonll.BOSONS),
    Current("neutral", BOTTOM),
)


def _coupling(q: float) -> float:
    return float(evolution.alphas(np.array([q]))[0]) / (4 * np.pi)


def three_flavour_charm(qcd: QCD) -> Floats:
    """[knot, flavour, node]: the charm quarks in the massive scheme, where they do not evolve."""
    charm = evolution.intrinsic_charm(qcd)
    coupling = _coupling(qcd.charm_mass * (1 + evolution.NUDGE))
    return charm - np.tensordot(convolution.matrix(fonll.charm_matching(qcd), coupling), charm, 1)


@dataclass(frozen=True)
class Partons:
    """What the coefficient functions act on. hoppet must have been started with `qcd`."""

    qcd: QCD
    operators: Floats  # from evolution.at_anchors
    intrinsic_charm: Floats  # from three_flavour_charm

    def at(self, q: float) -> Floats:
        """[parton, knot, flavour, node]."""
        weights = grids.anchor_weights(self.qcd, int(q > self.qcd.bottom_mass), np.array([q]))
        return flavours.expand(np.tensordot(weights[0], self.operators, 1))


def structure_functions(partons: Partons, q: float) -> dict[str, Floats]:
    """For each current, [F2 FL xF3, knot, flavour, node] of a proton without mass."""
    evolved, coupling = partons.at(q), _coupling(q)
    active = BOTTOM if q > partons.qcd.bottom_mass else CHARM
    matrices: dict[tuple[type, int | None], Floats] = {}

    def contribution(term: fonll.Term) -> Floats:
        # The currents differ in their weights, but share most of their channels.
        if (key := (type(term.channel), term.heavy_quark)) not in matrices:
            matrices[key] = convolution.matrix(term.channel, coupling, term.virtual)
        weights = np.array([term.weights.get(pid, 0.0) for pid in flavours.PIDS])
        if term.on_intrinsic_charm:
            return np.tensordot(matrices[key], weights.sum() * partons.intrinsic_charm, 1)
        return np.tensordot(matrices[key], np.tensordot(weights, evolved, 1), 1)

    result = {current.name: np.zeros((3, *evolved.shape[1:])) for current in CURRENTS}
    for current in CURRENTS:
        for total, kind in zip(result[current.name], fonll.KINDS, strict=True):
            for term in fonll.terms(partons.qcd, current, kind, q * q, active):
                total += contribution(term)
    return result
