"""A Wasserstein GAN with a gradient penalty (arXiv:1704.00028), in JAX."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.example_libraries.optimizers import adam

from replicafit.support.typing import Floats

type Layers = list[tuple[Any, Any]]

WIDTH, BATCH, CRITIC_STEPS = 96, 128, 3
RATE, PENALTY = 1e-3, 1.0
# Steps run in compiled runs of this many, between which Ctrl-C is heard.
STEPS_PER_RECORD = 50


def _layers(rng: np.random.Generator, sizes: list[int], last_scale: float) -> Layers:
    weights = [rng.normal(0, (2 / a) ** 0.5, (a, b)) for a, b in pairwise(sizes)]
    weights[-1] *= last_scale
    return [(jnp.asarray(w, "float32"), jnp.zeros(w.shape[1], "float32")) for w in weights]


def _network(layers: Layers, values: Any) -> Any:
    for weights, biases in layers[:-1]:
        values = jax.nn.leaky_relu(values @ weights + biases, 0.2)
    return values @ layers[-1][0] + layers[-1][1]


def _generate(layers: Layers, key: Any, count: int) -> Any:
    """The noise passes round the network too: training starts from the Gaussian approximation,
    and the output cannot collapse onto the replicas."""
    noise = jax.random.normal(key, (count, len(layers[0][0])), "float32")
    return noise + _network(layers, noise)


def train(
    components: Floats, shares: Sequence[float], steps: int, seed: int
) -> tuple[Callable[[int, int], Floats], dict[str, tuple[float, ...]]]:
    """From the replicas' components, each of unit variance: a function of a seed and a count that
    draws more, and the training curves."""
    real, size = jnp.asarray(components, "float32"), components.shape[1]
    # The critic looks harder at the components that matter more.
    emphasis = jnp.asarray((np.array(shares) / shares[0]) ** 0.25, "float32")
    start, update, parameters = adam(lambda step: RATE * (1 - step / steps), b1=0.5, b2=0.9)

    def critic_loss(critic: Layers, generator: Layers, key: Any) -> Any:
        picks, noise, blend = jax.random.split(key, 3)
        true = jax.random.choice(picks, real, (BATCH,)) * emphasis
        false = _generate(generator, noise, BATCH) * emphasis
        between = true + jax.random.uniform(blend, (BATCH, 1), "float32") * (false - true)
        slopes = jax.grad(lambda points: _network(critic, points).sum())(between)
        penalty = jnp.mean(jax.nn.relu(jnp.sqrt((slopes**2).sum(1) + 1e-12) - 1) ** 2)
        distance = _network(critic, true).mean() - _network(critic, false).mean()
        return PENALTY * penalty - distance, jnp.stack([distance, penalty])

    def generator_loss(generator: Layers, critic: Layers, key: Any) -> Any:
        return -_network(critic, _generate(generator, key, BATCH) * emphasis).mean()

    def step(state: Any, number: Any) -> Any:
        generator, critic = state
        *keys, last = jax.random.split(
            jax.random.fold_in(jax.random.key(seed), number), 1 + CRITIC_STEPS
        )
        for key in keys:
            slope, record = jax.grad(critic_loss, has_aux=True)(
                parameters(critic), parameters(generator), key
            )
            critic = update(number, slope, critic)
        slope = jax.grad(generator_loss)(parameters(generator), parameters(critic), last)
        return (update(number, slope, generator), critic), record

    def draw(draw_seed: int, count: int) -> Floats:
        key = jax.random.fold_in(jax.random.key(draw_seed), steps)
        return np.asarray(_generate(parameters(state[0]), key, count), dtype=float)

    rng = np.random.default_rng(seed)
    shapes = ([size, WIDTH, WIDTH, size], 0.01), ([size, WIDTH, WIDTH, 1], 1.0)
    state = tuple(start(_layers(rng, sizes, scale)) for sizes, scale in shapes)
    run = jax.jit(lambda state, numbers: jax.lax.scan(step, state, numbers))
    records = []
    for end in range(STEPS_PER_RECORD, steps + 1, STEPS_PER_RECORD):
        state, record = run(state, np.arange(end - STEPS_PER_RECORD, end))
        sigma_error = np.average((draw(seed, 4096).std(0) - 1) ** 2, weights=shares) ** 0.5
        records.append([end, *np.asarray(record).mean(0), sigma_error])
    names = "step", "distance", "penalty", "sigma_error"
    columns = np.array(records, dtype=float).T.round(4).tolist()
    return draw, dict(zip(names, map(tuple, columns), strict=True))
