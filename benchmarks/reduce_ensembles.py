"""Reductions of whole ensembles, on one thread. Sigma and correlations are in the reports.

python benchmarks/reduce_ensembles.py reports SOURCE
python benchmarks/reduce_ensembles.py {hessian,smpdf,many,derived} PARTON_SET
python benchmarks/reduce_ensembles.py fits
python benchmarks/reduce_ensembles.py pool PARTON_SET PARTON_SET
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
from replicafit.reduce.sampling import LIGHT_PARTONS
from replicafit.reduce.target import Target

USUAL = {"region": {"x": (1e-5, 0.9)}, "functions": LIGHT_PARTONS}


def show(name, reduce, parent):
    start = time.process_time()
    reduced = reduce()
    print(f"{name}: {len(reduced)} members, {time.process_time() - start:.1f} s")
    reports = {"whole": reduced.origin.faithfulness}
    if "g" in parent.functions:
        reports["light"] = measure(Target.of(parent, **USUAL), reduced)
    for scope, report in reports.items():
        listed = (*report, *report.derived.items())
        misses = ((key, miss) for key, miss in listed if hasattr(miss, "typical"))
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
    x, q = parent.basis.axes
    points = {"x": x[(x >= 1e-5) & (x <= 0.9)], "Q2": q[:, None] ** 2}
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


def worst_misses(parent, quantities):
    """Of the default Hessian set, by the public calls and not by the report's own probes."""
    hessian = parent.to_hessian()
    old, new = (quantities(ensemble) for ensemble in (parent, hessian))
    misses = {
        name: np.hstack(
            [np.ravel(b.error / a.error - 1) for a, b in zip(old[name], new[name], strict=True)]
        )
        for name in old
    }
    print(
        f"{len(hessian)} vectors:",
        *(f"{n} {abs(m).max():.2%}" for n, m in misses.items()),
        sep="  ",
    )


def derived(source):
    x, q2 = np.geomspace(1e-4, 0.25, 25), np.array([[4.0], [30], [1e4]])

    def quantities(ensemble):
        f = {n: ensemble.predict(x=x, Q2=q2, function=n) for n in LIGHT_PARTONS}
        far = {n: ensemble.predict(x=2 * x, Q2=q2, function=n) for n in "gud"}
        return {
            "ratios": [f["d"] / f["u"], f["dbar"] / f["ubar"], f["g"] / f["u"]],
            "ratios along x": [f[n] / far[n] for n in far],
            "strange ratios": [(f["s"] + f["sbar"]) / (f["ubar"] + f["dbar"])],
            "differences": [f[q] - f[f"{q}bar"] for q in "uds"]
            + [f["dbar"] - f["ubar"]]
            + [f[n] - far[n] for n in far],
            "derivatives": [
                ensemble.derivative(by, x=x, Q2=q2, function=n)
                for by in ("x", "Q2")
                for n in LIGHT_PARTONS
            ],
            "integrals": [
                ensemble.integral("x", x=(1e-3, 0.9), Q2=10, function=n) for n in LIGHT_PARTONS
            ],
        }

    worst_misses(rf.load(source), quantities)


def fits():
    """60 points with errors of 1%, and 100 replicas. The mean of the function is 2.4."""
    x, at = np.linspace(0, 1, 60), np.linspace(0.02, 0.58, 15)
    truth = 2 + np.sin(4 * x)

    def quantities(ensemble, data):
        where = {"function": ensemble.functions[0]}
        a, b = (ensemble.predict(x=at + shift, **where) for shift in (0, 0.4))
        # Of two functions, only the measured sum is known well enough to divide by.
        parts = [ensemble.predict_data(part) for part in (data[:30], data[30:])]
        return {
            "ratios": [parts[0] / parts[1]] + [a / b] * (len(ensemble.functions) == 1),
            "differences": [a - b],
            "derivatives": [ensemble.derivative("x", x=at, **where)],
            "data": parts,
        }

    for name, options in {
        "normalisation of 5%": {"normalisation": {"scale": 0.05 * truth}},
        "normalisation of 20%": {"normalisation": {"scale": 0.2 * truth}},
        "offset of 0.1": {"correlated": {"offset": 0.1 + 0 * x}},
        "offset of 0.2": {"correlated": {"offset": 0.2 + 0 * x}},
        "A + x B": {"coefficients": {"A": 1 + 0 * x, "B": x}},
    }.items():
        for seed in range(3):
            values = truth * (1 + 0.01 * np.random.default_rng(seed).normal(size=len(x)))
            data = rf.Dataset({"x": x}, values, 0.01 * truth, **options)
            print(f"{name}, seed {seed}", end=", ")
            worst_misses(
                rf.fit(data, 100, seed, progress=False), lambda e, d=data: quantities(e, d)
            )


def pool(*sources):
    """PDF4LHC's whole job, and the pool against the closed form of the mixture."""
    clocks = time.process_time(), time.perf_counter()
    sets = [rf.load(source) for source in sources]
    pooled = rf.pool(*sets, size=900)
    with tempfile.TemporaryDirectory() as scratch:
        for name, reduced in {
            "Few": pooled.compress(100),
            "Hessian": pooled.to_hessian(40),
        }.items():
            rf.lhapdf.write(reduced, Path(scratch, name))
        print(
            f"CPU {time.process_time() - clocks[0]:.1f} s,",
            f"wall {time.perf_counter() - clocks[1]:.1f} s",
        )
    points = {"x": np.geomspace(1e-5, 0.7, 60), "Q2": np.geomspace(2.5, 1e4, 12)[:, None]}
    means, variances = [], []
    for function in LIGHT_PARTONS:
        found, *parts = (e.predict(points, function=function) for e in (pooled, *sets))
        centres = np.array([part.central for part in parts])
        variance = np.mean([part.error**2 for part in parts], 0) + centres.var(0)
        squares = (found.members - found.central) ** 2
        means.append((found.central - centres.mean(0)) / np.sqrt(variance / len(pooled)))
        variances.append((found.error**2 - variance) / (squares.std(0) / np.sqrt(len(pooled))))
    for name, pulls in {"mean": means, "variance": variances}.items():
        rms, worst = np.sqrt(np.mean(np.square(pulls))), np.abs(pulls).max()
        print(f"{name}, in Monte Carlo errors: RMS {rms:.2f}, worst {worst:.2f}")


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
    jobs = {
        job.__name__: job for job in (reports, hessian, smpdf, many, derived, fits, pool, reweight)
    }
    jobs[sys.argv[1]](*sys.argv[2:])
