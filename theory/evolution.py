"""hoppet's NNLO evolution of each node's spline."""

from collections.abc import Callable

import hoppet
import numpy as np

from theory import flavours, grids
from theory.grids import KNOTS, NODES
from theory.settings import ORDER, Q0, Q_MAX, QCD, X_MIN, Floats

LOOPS = ORDER + 1
# At a threshold itself, hoppet's coupling and its partons may take different sides.
NUDGE = 1e-9
# Flavours that do not mix share a run.
RUNS = (("Sigma", "V", "V3", "T3"), ("g",))

Partons = Callable[[float], Floats]


def start(qcd: QCD) -> None:
    """Set up hoppet, whose state is global. The top quark is never active."""
    hoppet.SetPoleMassVFN(qcd.charm_mass, qcd.bottom_mass, 1e3 * Q_MAX)
    lowest, depth = 0.95 * qcd.charm_mass, 0.5 - np.log(X_MIN)
    hoppet.StartExtended(depth, 0.05, lowest, 1.1 * Q_MAX, 0.01, LOOPS, -6, hoppet.factscheme_MSbar)
    _begin_at(qcd, Q0)


def _begin_at(qcd: QCD, scale: float) -> None:
    hoppet.PreEvolve(qcd.alphas, qcd.reference_scale, LOOPS, 1.0, scale)


def evolve(partons: Partons) -> None:
    """Evolve xf[parton], given as a function of x."""
    hoppet.CachedEvolve(lambda x, _: [0.0, *partons(x).tolist(), 0.0])


def evolved(scales: Floats, xs: Floats) -> Floats:
    """xf[Q, x, parton] of the last evolution."""
    return np.array([[hoppet.Eval(x, q)[1:-1] for x in xs.tolist()] for q in scales.tolist()])


def inside(subgrids: list[Floats]) -> Floats:
    """The scales of both subgrids, with each copy of the bottom mass on its own side."""
    below, above = subgrids
    return np.r_[below[:-1], below[-1] * (1 - NUDGE), above[0] * (1 + NUDGE), above[1:]]


def alphas(scales: Floats) -> Floats:
    return np.array([hoppet.AlphaS(q) for q in scales.tolist()])


def _response(partons: Floats, scales: Floats, xs: Floats) -> Floats:
    """xf[Q, x, parton, node] that grows from `partons` times each node's spline."""
    at_x: dict[float, Floats] = {}

    def splines(x: float) -> Floats:
        if x not in at_x:
            at_x[x] = NODES.weights(np.array(x))
        return at_x[x]

    def one(node: int) -> Floats:
        evolve(lambda x: partons * splines(x)[node])
        return evolved(scales, xs)

    return np.stack([one(node) for node in range(len(NODES.x))], axis=-1)


def operators(scales: Floats, xs: Floats = KNOTS.x) -> Floats:
    """[Q, operator, x, node], from Q0."""
    responses: dict[str, Floats] = {}
    for run in RUNS:
        partons = flavours.PARTONS_AT_Q0 @ np.isin(flavours.BASIS, run)
        responses |= dict.fromkeys(run, _response(partons, scales, xs))
    pairs = [pairs[0] for pairs in flavours.OPERATORS.values()]
    return np.stack([flavours.COMBINATIONS[to] @ responses[source] for to, source in pairs], axis=1)


def intrinsic_charm(qcd: QCD) -> Floats:
    """[knot, flavour, node]: the charm just above its mass, less what matching gives it there."""
    below, above = qcd.charm_mass * (1 - NUDGE), qcd.charm_mass * (1 + NUDGE)
    charm, gluon = flavours.PIDS.index(4), flavours.PIDS.index(21)
    total = flavours.expand(operators(np.array([above]))[0])[charm]
    # Below its mass hoppet drops the charm, so only the partons that stay can be read there.
    quarks = flavours.COMBINATIONS["Sigma"]
    light = np.zeros((2, len(NODES.x), *total.shape[1:]))
    for flavour in map(flavours.BASIS.index, ("Sigma", "g", "T15")):
        response = _response(flavours.PARTONS_AT_Q0[:, flavour], np.array([below]), NODES.x)[0]
        light[:, :, flavour] = quarks @ response, response[:, gluon]
    _begin_at(qcd, below)
    sources = (np.isin(np.abs(flavours.PIDS), (1, 2, 3)) / 6, flavours.COMBINATIONS["g"])
    matching = [_response(partons, np.array([above]), KNOTS.x)[0, :, charm] for partons in sources]
    _begin_at(qcd, Q0)
    return total - np.einsum("sxm,smfn->xfn", matching, light)


def at_anchors(qcd: QCD) -> Floats:
    """[anchor, operator, knot, node]."""
    return operators(inside(grids.anchors(qcd)))
