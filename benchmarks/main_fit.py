"""The main job beside NumPy/SciPy and JAX, and its threads, checkpoints and cluster.

OPENBLAS_NUM_THREADS=1 python benchmarks/main_fit.py [TABLE.csv ...]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import replicafit as rf
from baselines import Problem, levenberg_marquardt, nadam
from timing import timed


def beside_baselines(data):
    seconds, ensemble = timed(lambda: rf.fit(data, 1000, threads=1), time.process_time)
    ours, points, problem = seconds / 1000, len(data), Problem(ensemble)
    chi2, anchors = (
        ensemble.training.records["chi2"],
        np.random.default_rng(0).normal(size=(32, len(problem.width))),
    )
    anchors *= problem.width
    print(f"{points} points; the ensemble has chi2 {ensemble.chi2().total:.3f}")
    print(f"replicafit   {ours * 1e3:7.1f} CPU ms a replica, chi2 {chi2[:32].mean() / points:.3f}")
    seconds, found = timed(
        lambda: [
            levenberg_marquardt(problem, *pair)
            for pair in zip(problem.targets, anchors, strict=False)
        ],
        time.process_time,
    )
    for name, (each, reached) in {
        "NumPy/SciPy": (seconds / 32, np.mean(found)),
        "JAX Nadam": nadam(problem, anchors, chi2[:32].mean(), seconds=150 * ours),
    }.items():
        print(
            f"{name:12} {each * 1e3:7.1f} CPU ms a replica, chi2 {reached / points:.3f}: "
            f"{each / ours:.1f} times ours"
        )


def scaling(data):
    from distributed import Client

    cluster = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with tempfile.TemporaryDirectory() as folder, cluster:
        rf.fit(data, 32, seed=2, executor=cluster)
        # In turns, so that a change in the machine's speed touches all alike.
        rounds = [
            [
                timed(lambda options=options: rf.fit(data, 1000, **options))[0]
                for options in (
                    {"threads": 1},
                    {"threads": 2},
                    {"threads": 2, "checkpoint": Path(folder, str(index))},
                    {"executor": cluster},
                )
            ]
            for index in range(2)
        ]
    one, two, kept, remote = np.min(rounds, axis=0)
    print(f"1000 replicas: {one:.2f} s on one thread, {two:.2f} s on two: {one / two:.2f} times")
    print(f"checkpoints add {kept / two - 1:.1%}")
    print(f"two Dask workers: {remote:.2f} s, {two / remote:.0%} of the speed of two threads")


if __name__ == "__main__":
    measurements = rf.read_data(*sys.argv[1:]) if sys.argv[1:] else rf.datasets.proton_f2()
    if not sys.argv[1:]:
        scaling(measurements)
    beside_baselines(measurements)
