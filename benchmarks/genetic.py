"""A generation of the genetic algorithm beside a plain scalar one and one in JAX.

OPENBLAS_NUM_THREADS=1 python benchmarks/genetic.py [TABLE.csv ...]
"""

import subprocess
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import replicafit as rf
from baselines import inverse_modes
from timing import best_time


def cpu(job):
    return best_time(job, clock=time.process_time)


def in_jax(features, targets, errors, modes, generations=500):
    def chi2(weights):
        nodes = jax.nn.sigmoid(weights[:20].reshape(5, 4) @ features + weights[20:25, None])
        nodes = jax.nn.sigmoid(weights[25:40].reshape(3, 5) @ nodes + weights[40:43, None])
        pulls = (weights[43:46] @ nodes + weights[46] - targets) / errors
        return pulls @ pulls - jnp.sum((pulls @ modes) ** 2)

    def generation(parent, mutations):
        mutants = parent + mutations
        return mutants[jnp.argmin(jax.vmap(chi2)(mutants))], None

    rng = np.random.default_rng(0)
    mutations = np.eye(47)[rng.integers(47, size=(generations, 20))] * rng.uniform(
        -5e-3, 5e-3, (generations, 20, 1)
    )
    start, mutations = jnp.asarray(rng.uniform(-1, 1, 47)), jnp.asarray(mutations)
    evolve = jax.jit(lambda: jax.lax.scan(generation, start, mutations)[0])
    evolve().block_until_ready()
    return cpu(lambda: evolve().block_until_ready()) / generations


def in_scalar_rust(features, targets, errors, modes):
    rows = np.column_stack([features.T, targets, errors, modes])
    text = "\n".join(" ".join(map(str, row)) for row in rows)
    command = "cargo run --quiet --release -p replicafit-core --example scalar_generation"
    return float(
        subprocess.run(
            command.split(), input=text, text=True, stdout=subprocess.PIPE, check=True
        ).stdout
    )


if __name__ == "__main__":
    data = rf.read_data(*sys.argv[1:]) if sys.argv[1:] else rf.datasets.proton_f2()

    def fit(replicas=1, cycles=0, generations=0):
        method = rf.Genetic(e1_cycles=0, e2_cycles=cycles, generations=generations)
        return rf.fit(data, replicas, method=method, threads=1)

    setup = cpu(lambda: fit(generations=1))
    ours = (cpu(lambda: fit(generations=200_000)) - setup) / 200_000
    update = (cpu(lambda: fit(64, cycles=10**7)) - setup) / 64e7
    print(
        f"an update of back-propagation: {update * 1e9:.2f} ns; a generation: {ours * 1e6:.1f} us"
    )
    print(f"so one replica at the full schedule: {3e8 * update + 4e4 * ours:.2f} CPU s")
    (function,) = fit(generations=1).basis.spec.models[0]
    modes = inverse_modes(data.shifts()[:, ~data.contents.overall], data.uncorrelated)[0]
    arrays = function.feature_values(data.inputs).T, data.values, data.uncorrelated, modes
    for name, seconds in {
        "scalar Rust": in_scalar_rust(*arrays),
        "JAX": in_jax(*map(jnp.asarray, arrays)),
    }.items():
        print(f"{name}: {seconds * 1e6:.0f} us a generation, {seconds / ours:.1f} times ours")
