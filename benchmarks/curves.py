"""Default fits of made-up curves, beside a tuned Gaussian process from scikit-learn.

    python benchmarks/curves.py [DRAWS]

The defaults were tuned on other curves.
"""

import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import replicafit as rf
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern


@dataclass
class Curve:
    truth: Callable
    ranges: list[tuple[float, float]]
    points: int
    absolute: float = 0.0
    relative: float = 0.0
    log_input: bool = False
    log_output: bool = False

    def place(self, unit):
        low, high = np.array(self.ranges).T
        return low * (high / low) ** unit if self.log_input else low + (high - low) * unit

    def error(self, values):
        return np.hypot(self.absolute, self.relative * values)


def resonance(m, mass, width):
    return 1 / (1 + ((m - mass) / (width / 2)) ** 2)


CURVES = {
    "signed, smooth": Curve(lambda t: (t - 0.3) * np.exp(-t), [(0, 4)], 40, 0.01),
    "ten decades": Curve(lambda p: 1e4 * (1 + p / 6) ** -7.0, [(1, 200)], 50, 0, 0.05, True, True),
    "narrow peak": Curve(lambda m: 40 * resonance(m, 91, 2.5) + 400 / m, [(60, 120)], 150, 0.5),
    "oscillations": Curve(lambda t: np.sin(5 * t) * np.exp(-t / 4), [(0, 5)], 80, 0.05),
    "eight points": Curve(lambda q: (1 + q / 0.71) ** -2, [(0.05, 1)], 8, 0.015),
    "two inputs": Curve(
        lambda a, b: np.sin(3 * a) * np.cos(b / 400) + a, [(0, 2), (0, 1000)], 200, 0.05
    ),
    "three inputs": Curve(
        lambda a, b, c: a * b + np.exp(-2 * c) * (1 + a), [(0, 1)] * 3, 300, 0.03
    ),
    "signed, step": Curve(lambda t: np.tanh(3e6 * (t - 1e-6)) + 2e5 * t, [(0, 3e-6)], 60, 0.04),
    "falling spectrum": Curve(
        lambda e: e**-2.7 * np.exp(-e / 900), [(2, 3000)], 60, 0, 0.08, True, True
    ),
    "two peaks": Curve(
        lambda m: 3 * np.exp(-0.5 * ((m - 3.1) / 0.04) ** 2) + resonance(m, 3.69, 0.12) + 1 / m,
        [(2.5, 4.5)],
        200,
        0.05,
    ),
    "diffraction": Curve(lambda q: np.sinc(q), [(0.1, 6)], 70, 0.015),
    "eight points, rising": Curve(
        lambda s: 30 + 0.3 * np.log(s) ** 2, [(10, 1e4)], 8, 0.5, 0, True
    ),
    "ridge, two inputs": Curve(
        lambda a, b: resonance(a - 0.3 * b, 0.4, 0.12) + b, [(0, 1)] * 2, 500, 0.03
    ),
    "wave, three inputs": Curve(
        lambda a, b, c: np.sin(2 * a + b) * (1 + c / 20), [(0, 2), (-1, 1), (1, 9)], 400, 0.05
    ),
}


def gaussian_process(curve, unit, values, errors, probes):
    """The better of two kernels by evidence, told which axes are logarithmic."""
    if curve.log_output:
        values, errors = np.log(values), errors / values
    centre, spread, ones = values.mean(), values.std(), np.ones(unit.shape[1])
    fits = [
        GaussianProcessRegressor(
            ConstantKernel() * kernel,
            alpha=(errors / spread) ** 2,
            n_restarts_optimizer=1,
            random_state=0,
        ).fit(unit, (values - centre) / spread)
        for kernel in (RBF(0.2 * ones, (3e-3, 1e2)), Matern(0.2 * ones, (3e-3, 1e2), nu=2.5))
    ]
    mean = max(fits, key=lambda fit: fit.log_marginal_likelihood_value_).predict(probes)
    return np.exp(centre + spread * mean) if curve.log_output else centre + spread * mean


def draw(curve, seed):
    rng, axes = np.random.default_rng(seed), len(curve.ranges)
    unit = (
        np.linspace(0, 1, curve.points)[:, None] if axes == 1 else rng.random((curve.points, axes))
    )
    truth = curve.truth(*curve.place(unit).T)
    errors = curve.error(truth)
    return (
        unit,
        truth + errors * rng.normal(size=len(truth)),
        errors,
        rng.uniform(0.03, 0.97, (300, axes)),
    )


def measure(curve, seed):
    """Mean squares of our pull, our miss and the process's miss; the misses in data errors."""
    unit, values, errors, probes = draw(curve, seed)
    data = rf.Dataset(dict(zip("abc", curve.place(unit).T, strict=False)), values, errors)
    start = time.process_time()
    ensemble = rf.fit(data, 60, seed, threads=1)
    seconds = time.process_time() - start
    ours = ensemble.predict(dict(zip("abc", curve.place(probes).T, strict=False)))
    truth = curve.truth(*curve.place(probes).T)
    theirs = gaussian_process(curve, unit, values, errors, probes)
    misses = [(central - truth) / curve.error(truth) for central in (ours.central, theirs)]
    return *np.mean(np.square([(ours.central - truth) / ours.error, *misses]), axis=1), seconds**2


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")
    print(
        "| Curve | Points | RMS pull | Miss | Process's miss | Ratio | CPU seconds |\n"
        + "| --- " * 7
        + "|"
    )
    draws = int(sys.argv[1]) if sys.argv[1:] else 8
    for name, curve in CURVES.items():
        squares = [measure(curve, seed) for seed in range(draws)]
        pull, ours, theirs, seconds = np.sqrt(np.mean(squares, axis=0))
        figures = " | ".join(f"{f:.2f}" for f in (pull, ours, theirs, ours / theirs, seconds))
        print(f"| {name} | {curve.points} | {figures} |", flush=True)
