"""Every public feature through Python and the command line, small and large, beside a baseline.

    OPENBLAS_NUM_THREADS=1 python benchmarks/features.py [WORD]

It prints the table of docs/performance.md; WORD picks the rows that contain it. Times are wall
times on all cores. The trainers' and the LHAPDF reader's peers have scripts of their own.
"""

import io
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import replicafit as rf
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from timing import best_time, process

rng = np.random.default_rng(0)
f2p, world = rf.load("f2p"), rf.datasets.proton_f2()
SHORT = rf.Genetic(e1_cycles=10**6, e2_cycles=4 * 10**6, generations=1000)


def curve(t):
    return 1 / (1 + (t - 1.5) ** 2) + 0.2 * np.sin(3 * t)


@cache
def table(points, sources=200):
    t = rng.uniform(0, 4, points)
    shifts = {f"s{k}": 0.003 * np.cos(k * t + k) / (1 + k / 20) for k in range(sources)}
    exact = rf.Dataset({"t": t}, curve(t), 0.05, shifts)
    return exact.with_values(exact.replicas(1)[0])


@cache
def csv(points):
    table(points).to_csv(name := f"table{points}.csv")
    return name


@cache
def dense(points):
    t = np.linspace(0, 4, points)
    exact = rf.Dataset(
        {"t": t}, curve(t), covariance=0.05**2 * np.exp(-100 * np.abs(t - t[:, None]))
    )
    return exact.with_values(exact.replicas(1)[0])


@cache
def spectrum(binned):
    edges = np.geomspace(20, 2000, 41)
    middle = np.sqrt(edges[:-1] * edges[1:])
    exact = 1e9 * middle**-5 * (1 - middle / 4000) ** 6
    inputs = {"pT": rf.Bins(edges[:-1], edges[1:]) if binned else middle}
    return rf.Dataset(inputs, exact * rng.normal(1, 0.03, 40), 0.03 * exact)


@cache
def smeared(points):
    nodes, t = np.linspace(0, 4, 100), np.linspace(0, 4, points)
    weights, error = np.exp(-(((t[:, None] - nodes) / 0.2) ** 2)) / 9, 0.002 * points**0.5
    kernel = rf.Kernel({"u": nodes}, {"f": weights})
    return rf.Dataset({"t": t}, rng.normal(weights @ curve(nodes), error), error, measures=kernel)


def counts():
    t = np.linspace(0, 4, 100)
    return rf.Dataset.from_counts({"t": t}, rng.poisson(1 + 10 * curve(t)))


def constrained(data):
    scaled = rf.Dataset(data.inputs, data.values, data.errors, measures="n * f")
    fixed = rf.Constraint({"t": 0}, measures="f", equals=curve(0))
    bounded = rf.Constraint({"t": np.linspace(0, 4, 20)}, measures="f", at_least=0)
    return rf.fit(scaled, parameters={"n": rf.Parameter(1)}, constraints=[fixed, bounded])


def looking():
    fresh = rf.load("f2p")
    return fresh.nuisances(), fresh.residuals(), fresh.budget(fresh.predict(x=0.1, Q2=10))


@cache
def grid(points):
    return {"x": 10 ** rng.uniform(-5, -0.1, points), "Q2": 10 ** rng.uniform(0, 3, points)}


def numpy_outputs(form, weights, features):
    """The networks of `f2p`, with their unseen field."""
    nodes, (radial, waves) = features.T, (np.array(units.rows) for units in form.units)
    for fan_in, units in form.shapes:
        layer, weights = np.hsplit(weights, [units * (fan_in + 1)])
        layer = layer.reshape(len(layer), units, -1)
        nodes = layer[..., :-1] @ nodes + layer[..., -1:]
        nodes = np.tanh(nodes) if units > 1 else nodes[:, 0]
    r = 5**0.5 * cdist(radial / form.units[0].lengths, features / form.units[0].lengths)
    field = (1 + r + r**2 / 3) * np.exp(-r), np.sin(waves[:, :-1] @ features.T + waves[:, -1:])
    return form.scale * np.logaddexp(0, nodes + weights @ np.vstack(field))


def numpy_predict(points):
    pairs = zip(f2p.basis.spec.models, f2p.basis.weights, strict=True)
    parts = [(form, rows, form.feature_values(points)) for (form,), (rows,) in pairs if len(rows)]
    moments = []
    for at in (slice(start, start + 64) for start in range(0, len(points["x"]), 64)):
        values = np.vstack([numpy_outputs(form, rows, u[at]) for form, rows, u in parts])
        moments.append((values.mean(0), values.std(0, ddof=1)))
    return np.hstack(moments) * (1 - points["x"])


def numpy_replicas(data, count):
    noise = rng.normal(size=(count, len(data))) * data.uncorrelated
    return data.values + noise + rng.normal(size=(count, len(data.sources))) @ data.shifts().T


def numpy_chi2():
    residual = numpy_predict(world.inputs)[0] - world.values
    return residual @ cho_solve(cho_factor(world.covariance()), residual)


def numpy_hessian(samples):
    return np.linalg.svd((samples - samples.mean(0)) / samples.std(0), full_matrices=False)


def numpy_load():
    with np.load("f2p.ensemble") as archive:
        return dict(archive)


def python(code):
    subprocess.run([sys.executable, "-c", code], check=True)


def picture(ax):
    ax.figure.savefig(io.BytesIO(), format="png")
    plt.close("all")


class Row(NamedTuple):
    job: str
    call: Callable
    command: str | None = None
    baseline: tuple[str, Callable] | None = None


def rows():
    past, future = world[world.experiment != "HERA"], world["HERA"]
    samples, arrays = f2p.predict(grid(4000)).members, numpy_load()
    bare = "import numpy, pydantic"
    yield Row(
        "Start, load `f2p`, predict one point",
        lambda: python("import replicafit as rf; rf.load('f2p').predict(x=0.1, Q2=10).error"),
        "predict f2p x=0.1 Q2=10",
        (f"`{bare}`", lambda: python(bare)),
    )
    yield Row(
        "Load `f2p`",
        lambda: rf.load("f2p"),
        "info f2p",
        ("`numpy.load`, with no checks", numpy_load),
    )
    yield Row(
        "Save `f2p`",
        lambda: f2p.save("copy"),
        None,
        ("`numpy.savez`, with no sync", lambda: np.savez("copy", **arrays)),
    )
    for n in (1500, 150_000):
        csv(n)
        yield Row(
            f"Read a CSV of {n:,} x 200 sources",
            lambda n=n: rf.read_data(csv(n)),
            None,
            (
                "pandas, with no checks",
                lambda n=n: pd.read_csv(csv(n)),
            ),
        )
    yield Row(
        "Sample 1,000 replicas of the proton data",
        lambda: world.replicas(1000),
        None,
        ("NumPy", lambda: numpy_replicas(world, 1000)),
    )
    yield Row(
        "Sample 200 replicas of 150,000 x 200",
        lambda: table(150_000).replicas(200),
        None,
        ("NumPy", lambda: numpy_replicas(table(150_000), 200)),
    )
    yield Row("Fit the proton data, 1,000 replicas", lambda: rf.fit(world), "fit -o fit.ensemble")
    for layers in ((20,), (16, 12, 8)):
        yield Row(
            f"Fit it with layers {layers}, 100 replicas",
            lambda layers=layers: rf.fit(world, 100, model=rf.Model(layers=layers)),
        )
    yield Row(
        "Fit the cross sections, 100 replicas",
        lambda: rf.fit(rf.datasets.proton_cross_sections(), 100),
    )
    yield Row("Fit 30 points, 1,000 replicas", lambda: rf.fit(table(30, 2)))
    for binned in (False, True):
        yield Row(
            f"Fit a steep spectrum of 40 {'bins' if binned else 'points'}, 1,000 replicas",
            lambda binned=binned: rf.fit(spectrum(binned)),
        )
    for n in (200, 20_000):
        yield Row(
            f"Fit {n:,} data through a kernel of 100 nodes, 1,000 replicas",
            lambda n=n: rf.fit(smeared(n)),
        )
    for n in (1500, 15_000, 150_000):
        yield Row(
            f"Fit {n:,} x 200 sources, 100 replicas",
            lambda n=n: rf.fit(table(n), 100),
            f"fit {csv(n)} --replicas 100 -o fit.ensemble",
        )
    yield Row("Fit 100 counts, 1,000 replicas", lambda: rf.fit(counts()))
    yield Row("Fit 30 points with `scatter=True`", lambda: rf.fit(table(30, 2), scatter=True))
    yield Row(
        "Fit 30 points with a parameter and 21 constraints", lambda: constrained(table(30, 2))
    )
    Path("partons.yaml").write_text("data: proton_dis")
    yield Row(
        "Fit the partons, 1,000 replicas",
        lambda: rf.fit(rf.datasets.proton_dis()),
        "fit partons.yaml -o fit.ensemble",
    )
    dense(5000)
    yield Row(
        "Fit 5,000 points with a dense matrix, 100 replicas", lambda: rf.fit(dense(5000), 100)
    )
    for layers in ((5, 3), (8, 4)):
        yield Row(
            f"Genetic fit with layers {layers}, 1/50 of the schedule, 128 replicas",
            lambda layers=layers: rf.fit(world, 128, method=SHORT, model=rf.Model(layers=layers)),
        )
    for n in (1, 10_000, 1_000_000):
        baseline = ("NumPy", lambda n=n: numpy_predict(grid(n))) if n < 10**6 else None
        pd.DataFrame(grid(n)).to_csv(f"points{n}.csv", index=False)
        yield Row(
            f"Predict 1,000 members at {n:,} point{'s' * (n > 1)}",
            lambda n=n: f2p.predict(grid(n)).error,
            f"predict f2p --points points{n}.csv -o out.csv",
            baseline,
        )
    yield Row(
        "Chi2 on the proton data", lambda: f2p.chi2(world).total, None, ("NumPy, dense", numpy_chi2)
    )
    yield Row(
        "Predict `partons` at 10,000 points, with loading",
        lambda: rf.load("partons").predict(x=grid(10_000)["x"], Q2=1e4, function="g").error,
        "predict partons x=0.01 Q2=1e4 --function g",
    )
    yield Row("Pulls, residuals and an error budget of `f2p`", looking)
    yield Row("Estimators: Table 2", lambda: rf.paper.table2(world))
    yield Row("Estimators: Table 6", lambda: rf.paper.table6(f2p))
    yield Row(
        "A moment at 10 values of Q2",
        lambda: f2p.integral("x", x=(1e-3, 1), Q2=np.geomspace(2, 90, 10)),
    )
    yield Row(
        "Closure test, 25 x 45",
        lambda: repr(rf.closure_test(world, f2p.member(250))),
        "closure --truth f2p --member 250",
    )
    yield Row("Future test on HERA", lambda: repr(rf.future_test(past, future)))
    yield Row("Gaussianity at 200 points", lambda: rf.gaussianity(f2p))
    yield Row(
        "Hessian matrix of 1,000 x 4,000 values",
        lambda: rf.reduce.hessian(samples, 100),
        None,
        ("NumPy's SVD", lambda: numpy_hessian(samples)),
    )
    yield Row(
        "Hessian form of `f2p`, with its report", f2p.to_hessian, "hessian f2p -o out.ensemble"
    )
    yield Row(
        "Compress `f2p` to 100",
        lambda: f2p.compress(100),
        "compress f2p --size 100 -o out.ensemble",
    )
    yield Row(
        "Synthesize 50 of `f2p`",
        lambda: f2p.synthesize(50),
        "compress f2p --size 50 --synthesize -o out.ensemble",
    )
    yield Row(
        "Pool `f2p` with `f2p-genetic`",
        lambda: rf.pool(f2p, rf.load("f2p-genetic")),
        "pool f2p f2p-genetic -o out.ensemble",
    )
    yield Row(
        "Export `f2p` as C", lambda: rf.export.to_c(f2p, "out.c"), "export f2p --to c -o out.c"
    )
    folders = map("set{}".format, range(99))
    yield Row(
        "Export `f2p` as LHAPDF",
        lambda: rf.lhapdf.write(f2p, next(folders)),
        "export f2p --to lhapdf -o whole",
    )
    yield Row(
        "Export `partons` as LHAPDF",
        lambda: rf.lhapdf.write(rf.load("partons"), next(folders)),
        "export partons --to lhapdf -o Partons",
    )
    yield Row(
        "Plot a band with its data",
        lambda: picture(rf.plots.band(f2p, Q2=[3.5, 90])),
        None,
        ("an empty log plot", lambda: picture(plt.semilogx([1e-6, 1], [0, 1])[0].axes)),
    )
    yield Row(
        "HTML report on `f2p`", lambda: rf.write_report(f2p, "out.html"), "report f2p -o out.html"
    )


def seconds(time):
    return (
        f"{time:.2g} s"
        if 1 <= time < 10
        else f"{time:.0f} s"
        if time >= 10
        else f"{time * 1e3:.3g} ms"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", rf.ReplicafitWarning)
    print("| Job | Python | Command line | Baseline | Baseline / ours |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        f2p.save("f2p.ensemble")
        for job, call, line, baseline in rows():
            if sys.argv[1:] and sys.argv[1] not in job:
                continue
            ours, cells = best_time(call), ["", "", ""]
            if line:
                wall, megabytes = process(sys.executable, "-m", "replicafit", *line.split())
                cells[0] = f"{seconds(wall)}, {megabytes:.0f} MB"
            if baseline:
                theirs = best_time(baseline[1])
                cells[1:] = f"{baseline[0]}: {seconds(theirs)}", f"{theirs / ours:.2g}"
            print("|", " | ".join([job, seconds(ours), *cells]), "|", flush=True)
