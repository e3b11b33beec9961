"""Subsets, synthesized members and the GAN on an array (replicas, flavours, x), in CPU seconds.

python benchmarks/reduce_samples.py SAMPLES.npy [subsets] [synthesized] [gan]
"""

import sys
import time
from pathlib import Path

import numpy as np
from replicafit import reduce
from scipy.spatial.distance import cdist

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from erf_score import erf_norm, erf_terms

SEEDS = range(1, 6)
prior = np.load(sys.argv[1])
flat = prior.reshape(len(prior), -1)
sigma = flat.std(0, ddof=1)
norms = {size: erf_norm(prior, size, 1000) for size in (50, 100)}


def judge(mixing, norm_size):
    members = mixing @ flat
    terms = erf_terms([members.reshape(-1, *prior.shape[1:])], prior)
    return {
        "erf": (terms / norms[norm_size]).mean(),
        "sigma": np.sqrt(np.mean((members.std(0, ddof=1) / sigma - 1) ** 2)),
        "correlation": np.sqrt(np.mean((np.corrcoef(members.T) - np.corrcoef(flat.T)) ** 2)),
        "negative": (members[:, flat.min(0) >= 0] < 0).sum(),
    }


def run(method, size, norm_size, seeds=SEEDS, **options):
    """The median and the worst over the seeds."""
    rows = []
    for seed in seeds:
        start = time.process_time()
        mixing = method(prior, size, seed=seed, threads=1, **options)
        rows.append({"seconds": time.process_time() - start} | judge(mixing, norm_size))
    label = " ".join(f"{k}={v if np.isscalar(v) else len(v)}" for k, v in options.items())
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    figures = (f"{key} {np.median(v):.3g} ({max(v):.3g})" for key, v in columns.items())
    print(f"{method.__name__} {size} {label}:", *figures, flush=True)


def subsets():
    for size in (50, 100):
        run(reduce.compress, size, size, objective="erf")
        run(reduce.compress, size, size, SEEDS[:2], objective="erf", effort=10)
        run(reduce.compress, size, size)


def synthesized():
    for size in (30, 50):
        run(reduce.synthesize, size, 100, objective="erf")


def gan():
    start = time.process_time()
    trained = reduce.train_gan(prior, threads=1)
    print(f"trained in {time.process_time() - start:.1f} s")
    for calibrated in (False, True):
        pool = trained.mixing(3000, calibrated=calibrated)
        errors = abs((pool @ flat).std(0, ddof=1) / sigma - 1)
        print(
            f"calibrated={calibrated}: sigma {np.sqrt(np.mean(errors**2)):.3f} ({errors.max():.3f})"
        )
    for name, table, rank in (("replica", flat, 1), ("generated", pool @ flat, 0)):
        nearest = np.sort(cdist(table / sigma, flat / sigma))[:, rank] / np.sqrt(len(sigma))
        print(
            f"{name} to nearest replica: median {np.median(nearest):.2f}, least {nearest.min():.2f}"
        )
    for objective in ("sigma", "erf"):
        for size in (50, 70, 100):
            for extra in ({}, {"pool": pool}):
                run(reduce.compress, size, 100, SEEDS[:3], objective=objective, **extra)


for job in sys.argv[2:] or ("subsets", "synthesized", "gan"):
    {"subsets": subsets, "synthesized": synthesized, "gan": gan}[job]()
