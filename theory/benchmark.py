"""The evolution against the Les Houches benchmark at NNLO, with variable flavours.

The benchmark has its own coupling and masses, so the tables are made anew with those.
"""

from importlib.metadata import distribution

import hoppet
import numpy as np
import yaml

from theory import evolution, flavours, grids, make
from theory.grids import KNOTS, NODES
from theory.settings import Q0, QCD, Floats

START, END = 2**0.5, 100.0
LES_HOUCHES = QCD(
    alphas=0.35, reference_scale=START, charm_mass=START * (1 + 1e-8), bottom_mass=4.5
)
X = np.array([1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 0.3, 0.5, 0.7])
COLUMNS = {
    "u_v": {2: 1, -2: -1},
    "d_v": {1: 1, -1: -1},
    "L_m": {-1: 1, -2: -1},
    "L_p": {-1: 2, -2: 2},
    "s_p": {3: 1, -3: 1},
    "c_p": {4: 1, -4: 1},
    "b_p": {5: 1, -5: 1},
    "g": {21: 1},
}


def _published() -> dict[str, list[float]]:
    """eko, which comes with yadism, carries the benchmark's tables."""
    path = distribution("eko").locate_file("ekomark/benchmark/external/LHA.yaml")
    return yaml.safe_load(path.read_text())["table15"]["part1"]


def deviations() -> dict[str, Floats]:
    """For each of the benchmark's columns, ours over the published, less 1, at X."""
    qcd = LES_HOUCHES
    evolution.start(qcd)
    tables = make.evolution_tables(qcd, evolution.at_anchors(qcd))
    hoppet.Evolve(qcd.alphas, START, evolution.LOOPS, 1.0, hoppet.BenchmarkPDFunpol, START)
    at_q0 = flavours.from_partons(evolution.evolved(np.array([Q0]), NODES.x)[0].T)
    weights = grids.anchor_weights(qcd, 1, np.array([END]))[0]
    operator = flavours.expand(np.tensordot(weights, tables["operators"][:, :, :-1], 1))
    partons = np.tensordot(operator, at_q0, 2) @ KNOTS.weights(X).T
    published = _published()
    return {
        name: [column.get(pid, 0) for pid in flavours.PIDS] @ partons / published[name][: len(X)]
        - 1
        for name, column in COLUMNS.items()
    }
