"""Compute the theory tables: python -m theory.make CACHE_FOLDER"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np

from theory import evolution, flavours, grids, measurements, observables, settings, structure
from theory.cache import Cache, versions
from theory.fonll import CHARM, KINDS, Current
from theory.grids import KNOTS, NODES
from theory.settings import STANDARD, Floats
from theory.storage import FINE_BITS, FK_BITS, TABLES, rounded

Arrays = dict[str, Any]

POSITIVITY_X = np.r_[np.geomspace(5e-7, 0.1, 10), np.linspace(0.1, 0.9, 11)[1:]]
POSITIVE_PARTONS = {"g": 21, "d": 1, "u": 2, "s": 3, "dbar": -1, "ubar": -2, "sbar": -3}
POSITIVE_FUNCTIONS = {"FL": (Current("photon"), "FL"), "F2c": (Current("photon", CHARM), "F2")}


def _functions(cache: Cache, partons: structure.Partons, q: float) -> dict[str, Floats]:
    return cache.get(f"structure-{q:.10f}", lambda: structure.structure_functions(partons, q))


def data_tables(cache: Cache, partons: structure.Partons) -> Arrays:
    scales = evolution.inside(grids.structure_scales(STANDARD))
    functions = [_functions(cache, partons, q) for q in scales]

    def table(observable: measurements.Observable, points: Floats) -> Any:
        of_current = np.array([at_scale[observable.current.name] for at_scale in functions])
        return rounded(observables.fk_table(observable, points, of_current), FK_BITS)

    arrays: Arrays = {"names": list(measurements.SETS)}
    for name, observable in measurements.SETS.items():
        points = measurements.kinematics(name)
        rows = np.flatnonzero(points[:, 1] >= settings.Q0**2)
        arrays[f"{name}.rows"] = rows.astype(np.int32)
        arrays[f"{name}.kinematics"] = points[rows]
        arrays[f"{name}.fk"] = table(observable, points[rows])
        for key, extra in measurements.EXTRA_TABLES.get(name, {}).items():
            arrays[f"{name}.{key}"] = table(extra, points[rows])
    return arrays


def basis_tables(cache: Cache, partons: structure.Partons) -> Arrays:
    q = settings.POSITIVITY_Q2**0.5
    evolved, functions = partons.at(q), _functions(cache, partons, q)
    positive = [evolved[flavours.PIDS.index(pid)] for pid in POSITIVE_PARTONS.values()]
    positive += [functions[of.name][KINDS.index(kind)] for of, kind in POSITIVE_FUNCTIONS.values()]
    positivity = np.einsum("xk,okfn->oxfn", KNOTS.weights(POSITIVITY_X), np.array(positive))
    number, momentum = grids.sum_rule_weights()
    return {
        "Q0": settings.Q0,
        "x": NODES.x,
        "flavours": flavours.BASIS,
        "pids": flavours.PIDS,
        "partons": flavours.PARTONS_AT_Q0,
        "number": number,
        "momentum": momentum,
        "positivity_Q2": settings.POSITIVITY_Q2,
        "positivity_x": POSITIVITY_X,
        "positivity_names": [*POSITIVE_PARTONS, *POSITIVE_FUNCTIONS],
        "positivity": rounded(positivity, FINE_BITS),
        "made_with": versions(),
    }


def evolution_tables(qcd: settings.QCD, operators: Floats) -> Arrays:
    """hoppet must have been started with `qcd`."""
    knots = grids.q_knots(qcd)
    at_one = np.zeros_like(operators[:, :, :1])
    return {
        "x_knots": np.r_[settings.X_MIN, KNOTS.x[1:], 1],
        "Q_knots": np.concatenate(knots),
        "subgrid_sizes": [len(subgrid) for subgrid in knots],
        "pids": flavours.PIDS,
        "operator_names": list(flavours.OPERATORS),
        "operators": rounded(np.concatenate([operators, at_one], axis=2), FINE_BITS),
        "mixing": flavours.MIXING,
        "anchors": np.concatenate(grids.anchors(qcd)),
        "anchor_weights": np.vstack([grids.anchor_weights(qcd, *one) for one in enumerate(knots)]),
        "alphas": evolution.alphas(evolution.inside(knots)),
        "alphas_MZ": evolution.alphas(np.array([settings.MZ]))[0],
        "order": settings.ORDER,
        "MZ": settings.MZ,
        "charm_mass": qcd.charm_mass,
        "bottom_mass": qcd.bottom_mass,
        "top_mass": settings.TOP_MASS,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="a folder for intermediate results")
    parser.add_argument("--output", type=Path, default=TABLES, help="the folder of the tables")
    arguments = parser.parse_args()
    cache = Cache(arguments.cache)
    evolution.start(STANDARD)
    operators = cache.get("evolution", lambda: {"operators": evolution.at_anchors(STANDARD)})
    charm = cache.get("charm", lambda: {"charm": structure.three_flavour_charm(STANDARD)})
    partons = structure.Partons(STANDARD, operators["operators"], charm["charm"])
    files = {
        "basis": basis_tables(cache, partons),
        "dis": data_tables(cache, partons),
        "evolution": evolution_tables(STANDARD, partons.operators),
    }
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name, arrays in files.items():
        path = arguments.output / f"{name}.npz"
        np.savez_compressed(path, allow_pickle=False, **arrays)
        print(f"{path.name}: {path.stat().st_size / 1e6:.2f} MB")
    print(f"{time.process_time():.0f} CPU s")


if __name__ == "__main__":
    main()
