"""Small data sets with known truths."""

import numpy as np
import replicafit as rf

QUICK = rf.Model(layers=(5,), activation="tanh")
SHORT = rf.Genetic(
    e1_cycles=20_000, e2_cycles=20_000, generations=60, weight_interval=5000, snapshots=3
)


def wave(t):
    return 2 + np.sin(2 * t) * np.exp(-t / 3)


def wave_data(points=60, seed=0):
    """Two experiments, with a source that they share and a normalisation of their own."""
    t = np.linspace(0, 4, points)
    first, y = np.arange(points) % 2 == 0, wave(t)
    exact = rf.Dataset(
        {"t": t},
        y,
        0.03 + 0.01 * t,
        correlated={"tilt": 0.01 * (t - 2)},
        normalisation={"a": 0.02 * y * first, "b": 0.03 * y * ~first},
        experiment=np.where(first, "A", "B"),
    )
    noise = np.linalg.cholesky(exact.covariance()) @ np.random.default_rng(seed).normal(size=points)
    return exact.with_values(y + noise)


def structure_function(x, Q2):
    log = np.log(1 + Q2)
    return (
        (0.2 * x ** (-0.1 - 0.035 * log) * (1 - x) ** 5 + x**0.7 * (1 - x) ** 3) * Q2 / (Q2 + 0.4)
    )


def members(ensemble):
    return ensemble.predict_data(ensemble.data).members


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def rms_pull(prediction, truth):
    return np.sqrt(np.mean(((prediction.central - truth) / prediction.error) ** 2))
