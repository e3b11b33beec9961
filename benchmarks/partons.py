"""The parton fit: python benchmarks/partons.py speed | closure [SET ...] | hadronic FOLDER

A SET is an LHAPDF set, whose centre is the truth; "toy" is the Les Houches input. FOLDER holds the
PineAPPL grids DYE866R_D and DYE866R_P of nnpdf-data's E866 ratio.
"""

import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import replicafit as rf
from replicafit.members.evolved import NAMES, evolve
from replicafit.partons import flavours, tables
from replicafit.partons.flavours import FLAVOURS, PIDS, Q0_SQUARED
from replicafit.training import engine
from replicafit.validation.closure_statistics import ClosureStatistics
from timing import process, timed

NODES = tables.load("basis")["x"]
LIGHT = ("g", "u", "d", "s", "ubar", "dbar", "sbar")
E866 = "DYE866_Z0_800GEV_DW_RATIO_PDXSECRATIO"


def cpu(job):
    return timed(job, time.process_time)


def replica_ms(ensemble, count=200):
    """Once the models are set up."""
    train = engine.prepare(ensemble.training.plan)
    train(list(range(1, 17)), 1, list)
    return 1e3 * cpu(lambda: train(list(range(1, count + 1)), 1, list))[0] / count


def speed():
    job = "import replicafit as rf; rf.fit(rf.datasets.proton_dis(), 1000, threads=2)"
    print(
        "1,000 replicas, cold: {:.1f} s and {:.0f} MB".format(*process(sys.executable, "-c", job))
    )
    partons = rf.fit(rf.datasets.proton_dis(), 100)
    print(f"{partons.chi2().table()}\nA replica: {replica_ms(partons):.1f} CPU ms")
    with tempfile.TemporaryDirectory() as folder:
        print(f"Writing 100: {timed(lambda: rf.lhapdf.write(partons, f'{folder}/Set'))[0]:.1f} s")


def toy(name, x):
    """The input of the Les Houches benchmark, with a little charm."""
    dbar = 0.1939875 * x**-0.1 * (1 - x) ** 6
    return {
        "g": 1.7 * x**-0.1 * (1 - x) ** 5,
        "u - ubar": 5.1072 * x**0.8 * (1 - x) ** 3,
        "d - dbar": 3.06432 * x**0.8 * (1 - x) ** 4,
        "ubar + dbar": (2 - x) * dbar,
        "dbar - ubar": x * dbar,
        "s + sbar": 0.4 * (2 - x) * dbar,
        "s - sbar": 0 * x,
        "c + cbar": 0.05 * (2 - x) * dbar,
    }[name]


def truth_of(source):
    """At Q0, held constant below a set's grid, and scaled to meet the sum rules exactly."""
    known = None if source == "toy" else rf.load(source)

    def raw(name, x):
        if known is None:
            return toy(name, x)
        inside = np.maximum(x, known.basis.domain()["x"][0])
        fall = 1 if "+" in name or name == "g" else np.sqrt(x / inside)
        return known.predict(x=inside, Q2=Q0_SQUARED, function=name).central * fall

    def integral(kind, name):
        return tables.load("basis")[kind] @ raw(name, NODES)

    scales = {
        f"{q} - {q}bar": n / integral("number", f"{q} - {q}bar") for q, n in (("u", 2), ("d", 1))
    }
    quarks = sum(
        n * scales.get(f, 1) * integral("momentum", f) for f, n in flavours.SINGLET.items()
    )
    scales["g"] = (1 - quarks) / integral("momentum", "g")
    return {f: lambda x, Q2, f=f: scales.get(f, 1) * raw(f, x) for f in FLAVOURS}


def figures(statistics):
    ratio, coverage = statistics.ratio, statistics.coverage()
    return (
        f"bias over spread {ratio.value:.2f} +- {ratio.error:.2f}, "
        f"coverage {coverage.value:.2f} +- {coverage.error:.2f}"
    )


def closure(*sources, data=None, runs=25):
    data, x = data or rf.datasets.proton_dis(), np.geomspace(1e-3, 0.6, 24)
    probes = {"x": x, "Q2": np.array([[Q0_SQUARED], [1e4]])}
    for source in sources or ["toy"]:
        options = {"runs": runs, "replicas": 40, "probes": probes, "functions": LIGHT}
        with ProcessPoolExecutor(2) as pool:
            start = time.perf_counter()
            result = rf.closure_test(data, truth_of(source), executor=pool, **options)
        print(f"{Path(source).name}: {time.perf_counter() - start:.0f} s")
        print(f"  held-out data: {figures(result.out_of_sample)}")
        misses = np.array([part.misses for part in result.function_space.values()])
        for label, part in zip(("Q0", "100 GeV"), np.split(misses, 2, axis=-1), strict=True):
            each = (
                f"{n} {ClosureStatistics(m).ratio.value:.2f}"
                for n, m in zip(LIGHT, part, strict=True)
            )
            whole = ClosureStatistics(np.concatenate(part, axis=-1))
            print(f"  partons at {label}: {figures(whole)} ({', '.join(each)})", flush=True)
    return result


def evolve_grid(path, target, lowest=5e-3):
    """A PineAPPL grid as an FK table, by the shipped evolution. It needs no x near `lowest`."""
    from pineappl import evolution, grid, pids

    found, kept = grid.Grid.read(str(path)), lowest < NODES
    orders = np.ones(len(found.orders()), bool)
    info, units = found.evolve_info(orders), np.eye(8 * len(NODES)).reshape(-1, 8, len(NODES))
    operator, x1 = evolve(units[np.tile(kept, 8)], None), np.array(info.x1)
    from_partons = np.array([[own.get(n, 0) for n in PIDS[1:-1]] for own in FLAVOURS.values()])

    def slices():
        for q2 in info.fac1:
            points = {"x": x1, "Q2": np.full(len(x1), q2)}
            rows = np.array([operator.evaluate(points, name) for name in NAMES])
            rows = np.einsum("pfnx,fq->pxqn", rows.reshape(11, 8, -1, len(x1)), from_partons)
            ends = Q0_SQUARED, PIDS[1:-1], NODES[kept], q2, PIDS, x1
            kind = found.convolutions[0].convolution_types
            yield (
                evolution.OperatorSliceInfo(*ends, pids.PidBasis.Pdg, kind),
                np.ascontiguousarray(rows * NODES[kept] / x1[:, None, None]),
            )

    stored = tables.load("evolution")
    alphas = np.interp(np.sqrt(info.ren1), stored["Q_knots"], stored["alphas"])
    found.evolve([slices()], orders, (1.0, 1.0, 1.0), info.ren1, alphas).write_lz4(str(target))


def hadronic(grids):
    with tempfile.TemporaryDirectory() as folder:
        for name in ("DYE866R_D.pineappl.lz4", "DYE866R_P.pineappl.lz4"):
            evolve_grid(Path(grids, name), Path(folder, name))
        ratio = rf.datasets.from_fk_tables(E866, folder)
    dis = rf.datasets.proton_dis()
    both = rf.combine(dis, ratio)
    partons = rf.fit(both, 40)
    print(partons.chi2().table().tail(2), "condensed:", partons.training.plan.condensed)
    print(f"A replica: {replica_ms(partons, 20):.0f} CPU ms")
    print(closure("toy", data=both, runs=8).by_experiment(out_of_sample=False).tail(1).T)

    # The proton's table a hundred times, with pseudo-data of 5% errors.
    table = ratio.measurement.kernels[0].kernel.terms["t1"].rows(np.arange(1500) % len(ratio))
    many = rf.Dataset({}, np.ones(1500), 1.0, measures=table)
    true = partons.member(1).predict_data(many).central
    noisy = true * (1 + 0.05 * np.random.default_rng(0).normal(size=1500))
    many = rf.Dataset({}, noisy, 0.05 * true, measures=table, error_power=0, experiment="many")
    seconds, partons = cpu(lambda: rf.fit(rf.combine(dis, many), 16, threads=1))
    print(f"1,500 points of {table.weights.shape[1]} products: 16 replicas in {seconds:.0f} CPU s")
    print(partons.chi2().table().tail(2), "condensed:", partons.training.plan.condensed)
    print(f"A replica: {replica_ms(partons, 16):.0f} CPU ms")


if __name__ == "__main__":
    {"speed": speed, "closure": closure, "hadronic": hadronic}[sys.argv[1]](*sys.argv[2:])
