"""More replicas from a generative adversarial network, in the space of principal components."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from replicafit import _core
from replicafit.reduce.matrices import as_table, components
from replicafit.support.arguments import thread_count, whole_number
from replicafit.support.errors import ArgumentError
from replicafit.support.linalg import product
from replicafit.support.typing import Floats

STEPS = 4000
SIZE_LIMIT = 20_000
# The components given to the GAN hold every point's sigma within this fraction.
TOLERANCE = 0.005
# With fewer replicas a critic learns them by heart.
LEAST_REPLICAS = 50
CALIBRATION_DRAWS = 20_000


@dataclass(frozen=True, eq=False)
class Gan:
    """A trained generator."""

    directions: Floats
    """(components, replicas)"""
    generator: Any
    curves: dict[str, tuple[float, ...]]
    """By "step": the critic's "distance" between the two sets, its gradient "penalty", and the
    root mean square "sigma_error" of the generated components."""
    seed: int

    def mixing(self, size: int, *, calibrated: bool = True) -> Floats:
        """The mixing matrix of `size` new replicas.

        A critic leaves the widths some per cent off. Unless `calibrated` is false, one last linear
        layer gives the draws the replicas' own mean and covariance. A few draws cannot bear that,
        and are taken from many that have it.
        """
        size = whole_number("the size", size, 2, SIZE_LIMIT)
        enough = size > 4 * len(self.directions)
        draws = self.generator(self.seed, size if enough else CALIBRATION_DRAWS)
        if calibrated:
            draws = _core.whitened(draws, None)
        replicas = self.directions.shape[1]
        return 1 / replicas + product(draws[:size], self.directions) / np.sqrt(replicas - 1)


def train_gan(
    samples: ArrayLike, *, steps: int = STEPS, seed: int = 1, threads: int | None = None
) -> Gan:
    """Train a Wasserstein GAN on the replicas. It needs JAX."""
    try:
        from replicafit.reduce import adversarial
    except ImportError as error:
        raise ImportError('the GAN needs JAX: pip install "replicafit[gan]"') from error
    table, seed = as_table(samples), whole_number("seed", seed, 0, 2**31 - 1)
    steps = whole_number("steps", steps, adversarial.STEPS_PER_RECORD, 10**6)
    if len(table) < LEAST_REPLICAS:
        raise ArgumentError(f"a GAN needs {LEAST_REPLICAS} replicas or more, not {len(table)}")
    vectors, count, shares = components(table, None, TOLERANCE, thread_count(threads))
    directions = vectors[:count]
    scores = directions.T * np.sqrt(len(table) - 1)
    generator, curves = adversarial.train(scores, shares[:count], steps, seed)
    return Gan(directions, generator, curves, seed)


def gan(
    samples: ArrayLike, size: int, *, steps: int = STEPS, seed: int = 1, threads: int | None = None
) -> Floats:
    """The mixing matrix of `size` generated replicas, to give to `compress` as its `pool`."""
    whole_number("the size", size, 2, SIZE_LIMIT)
    return train_gan(samples, steps=steps, seed=seed, threads=threads).mixing(size)
