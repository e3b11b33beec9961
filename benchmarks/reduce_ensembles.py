"""Reductions of whole ensembles, on one thread. Sigma and correlations are in the reports.

python benchmarks/reduce_ensembles.py reports SOURCE
python benchmarks/reduce_ensembles.py {hessian,smpdf,many} PARTON_SET
python benchmarks/reduce_ensembles.py reweight TABLE.csv [REPLICAS]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import replicafit as rf
from replicafit.reduce.report import measure
from replicafit.reduce.sampling import LIGHT_PARTONS, Sampling

USUAL = {"region": {"x": (1e-5, 0.9)}, "functions": LIGHT_PARTONS}


def show(name, reduce, parent):
    start = time.process_time()
    reduced = reduce()
    print(f"{name}: {len(reduced)} members, {time.process_time() - start:.1f} s")
    reports = {"whole": reduced.origin.faithfulness}
    if "g" in parent.functions:
        reports["light"] = measure(Sampling.of(parent, **USUAL), reduced)
    for scope, report in reports.items():
        misses = ((key, miss) for key, miss in report if hasattr(miss, "typical"))
        print(f"  {scope}:", *(f"{key} {m.typical:.4f} ({m.worst:+.3f})" for key, m in misses))


def reports(source):
    parent = rf.load(source)
    show("hessian", lambda: parent.to_hessian(threads=1), parent)
    for method in (parent.to_hessian, parent.compress, parent.synthesize):
        show(method.__name__, lambda method=method: method(50, threads=1), parent)
    show("compress", lambda: parent.compress(100, threads=1), parent)


def hessian(source):
    """The whole command on all cores, and the worst sigma at the knots of the light partons."""
    parent = rf.load(source)
    table = parent.basis.table
    points = {"x": table.x[(table.x >= 1e-5) & (table.x <= 0.9)], "Q2": table.q[:, None] ** 2}
    for count in (50, 100, len(parent) - 1):
        with tempfile.TemporaryDirectory() as scratch:
            output, start = Path(scratch, "Hessian"), time.perf_counter()
            line = ["hessian", source, "--eigenvectors", str(count), "-o", output]
            subprocess.run(
                [sys.executable, "-m", "replicafit", *line], check=True, capture_output=True
            )
            seconds, reduced = time.perf_counter() - start, rf.load(output)
        pairs = [[e.predict(points, function=f) for e in (parent, reduced)] for f in LIGHT_PARTONS]
        ratio = min((new.error / old.error).min() for old, new in pairs)
        centre = max((abs(new.central - old.central) / old.error).max() for old, new in pairs)
        covariance = max(
            (abs(new.covariance() - old.covariance()) / np.outer(old.error, old.error)).max()
            for old, new in pairs
        )
        print(f"{count}: {seconds:.2f} s, sigma {ratio:.6f}, {centre=:.0e}, {covariance=:.0e}")


def smpdf(source):
    parent, luminosity = rf.load(source), rf.lhapdf.luminosity
    print(f"the general set at 5%: {len(parent.to_hessian(tolerance=0.05))} vectors")
    for channels, masses in (
        (["gg"], [80, 91, 110]),
        (["gg", "qg", "qqbar"], [30, 60, 80, 91, 110]),
    ):

        def observables(ensemble, channels=channels, masses=masses):
            return np.hstack([luminosity(ensemble, c, masses).rows for c in channels])

        reduced = parent.smpdf(observables)
        worst = max(
            abs(
                luminosity(reduced, c, masses).error / luminosity(parent, c, masses).error - 1
            ).max()
            for c in channels
        )
        print(f"{channels} at {masses} GeV: {len(reduced)} vectors, sigma within {worst:.3f}")


def many(source):
    """10,000 replicas, each a random blend of three of the set's."""
    parent, rng = rf.load(source), np.random.default_rng(0)
    blend = np.zeros((10_000, len(parent)))
    for share in rng.dirichlet([1, 1, 1], len(blend)).T:
        blend[np.arange(len(blend)), rng.integers(len(parent), size=len(blend))] += share
    large = rf.Ensemble(parent.basis.combine(blend, clip=True))
    for method in (large.to_hessian, large.compress, large.synthesize):
        show(method.__name__, lambda method=method: method(100, threads=1), large)


def reweight(table, replicas="1000"):
    """The proton fit, reweighted by one more table, against the refit, at that table's points.
    Those outside the old data are left out: a refit would change the prior there."""
    old, new, replicas = rf.datasets.proton_f2(), rf.read_data(table), int(replicas)
    before = rf.fit(old, replicas=replicas, seed=1)
    new = new[~before.predict_data(new).outside]
    refit = rf.fit(rf.combine(old, new), replicas=replicas, seed=2).predict_data(new)
    print(len(new), "points.", weighted := before.reweight(new))
    noise = np.sqrt(1 / weighted.effective_replicas + 1 / replicas)
    for name, ensemble in (("before", before), ("reweighted", weighted.unweight())):
        found = ensemble.predict_data(new)
        mean = np.sqrt(np.mean(((found.central - refit.central) / refit.error) ** 2))
        sigma = np.sqrt(np.mean((found.error / refit.error - 1) ** 2))
        print(f"{name}: the mean is off by {mean:.3f} sigma, and sigma by {sigma:.3f}")
    print(f"Monte Carlo errors: {noise:.3f} and {noise / 2**0.5:.3f}")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (reports, hessian, smpdf, many, reweight)}
    jobs[sys.argv[1]](*sys.argv[2:])
