"""The default fit's own problem, solved in NumPy/SciPy and in JAX."""

import time

import numpy as np
from replicafit.training.trainee import network_widths
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit


def inverse_modes(shifts, errors):
    """B and its columns' strengths, with 1 - B B^T the inverse covariance in units of `errors`."""
    left, strength, _ = np.linalg.svd(shifts / errors[:, None], full_matrices=False)
    return left * strength / np.hypot(1, strength), strength


class Problem:
    """The data, the network and the prior of a fitted F2 ensemble, as plain arrays."""

    def __init__(self, ensemble):
        plan, data = ensemble.training.plan, ensemble.data
        model = np.argmax([candidate.share for candidate in plan.posterior.candidates])
        (form,), (prior,) = plan.networks.models[model], plan.posterior.candidates[model].priors
        own, shifts, _ = plan.errors.errors
        self.shapes, self.width = form.shapes, network_widths(form, prior)
        self.features = form.feature_values(data.inputs).T.astype(np.float32)
        self.factors = (form.scale * (1 - data.inputs["x"]) / own).astype(np.float32)
        self.modes, strength = inverse_modes(shifts, own)
        self.strong = self.modes[:, strength > 0.7].astype(np.float32)
        self.targets = ensemble.training.data_replicas() / own

    def layers(self, weights):
        start = 0
        for fan_in, units in self.shapes:
            yield weights[start : (start := start + units * (fan_in + 1))].reshape(units, -1)

    def forward(self, weights, xp=np):
        nodes = [self.features]
        for layer in self.layers(weights):
            output = layer[:, :-1] @ nodes[-1] + layer[:, -1:]
            nodes.append(xp.tanh(output) if len(layer) > 1 else output[0])
        return self.factors * xp.logaddexp(0, nodes[-1]), nodes

    def jacobian(self, weights, nodes):
        delta, rows = (self.factors * expit(nodes[-1]))[None], []
        for layer, below in zip([*self.layers(weights)][::-1], nodes[-2::-1], strict=True):
            inputs = np.vstack([below, np.ones_like(below[:1])])
            rows.append((delta[:, None] * inputs).reshape(layer.size, -1))
            delta = layer[:, :-1].T @ delta * (1 - below**2)
        return np.vstack(rows[::-1]) * self.width[:, None].astype(np.float32)

    def weigh(self, residual):
        return residual - self.modes @ (self.modes.T @ residual)


def levenberg_marquardt(problem, target, anchor):
    """One replica's chi2. Each step gets one second-order correction."""

    def look(moved):
        weights = (anchor + problem.width * moved).astype(np.float32)
        prediction, nodes = problem.forward(weights)
        weighted = problem.weigh(prediction - target)
        return (prediction - target) @ weighted + moved @ moved, moved, weighted, weights, nodes

    here, damping, losses = look(0 * anchor), 1e3, []
    while len(losses) < 400 and (len(losses) < 6 or losses[-6] - losses[-1] > 0.7):
        jacobian = problem.jacobian(*here[3:])
        along = jacobian @ problem.strong
        curvature = (jacobian @ jacobian.T - along @ along.T).astype(float)
        while damping < 1e12:
            try:
                factor = cho_factor(
                    curvature + (1 + damping) * np.eye(len(anchor)), check_finite=False
                )
                tries = [here]
                for _ in range(2):
                    _, moved, weighted, *_ = tries[-1]
                    slope = (
                        jacobian @ weighted.astype(np.float32) + moved + damping * (moved - here[1])
                    )
                    tries.append(look(moved - cho_solve(factor, slope, check_finite=False)))
                if (best := min(tries, key=lambda trial: trial[0])) is not here:
                    here, damping = best, damping / 2
                    break
            except np.linalg.LinAlgError:
                pass
            damping = 2 * damping + 0.1
        losses.append(here[0])
    return here[0] - here[1] @ here[1]


def nadam(problem, anchors, goal, seconds):
    """All the replicas in one batch, until their mean chi2 is at `goal` or the time is up.

    Returns the CPU seconds a replica, without compilation, and the mean chi2.
    """
    import jax
    import jax.numpy as jnp

    modes, stride = jnp.asarray(problem.modes, jnp.float32), 500
    targets = jnp.asarray(problem.targets[: len(anchors)], jnp.float32)

    def mean_chi2(weights):
        residuals = jax.vmap(lambda w: problem.forward(w, jnp)[0])(weights) - targets
        return (jnp.sum(residuals**2) - jnp.sum((residuals @ modes) ** 2)) / len(weights)

    def step(count, state):
        weights, mean, square = state
        gradient = jax.grad(mean_chi2)(weights)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        ahead = (0.9 * mean + 0.1 * gradient) / (1 - 0.9**count)
        rate = 1e-2 / jnp.sqrt(1 + count / 1000)
        return weights - rate * ahead / (jnp.sqrt(square / (1 - 0.999**count)) + 1e-7), mean, square

    @jax.jit
    def advance(first, state):
        state = jax.lax.fori_loop(first, first + stride, step, state)
        return state, mean_chi2(state[0])

    weights = jnp.asarray(anchors, jnp.float32)
    state, first, chi2 = (weights, 0 * weights, 0 * weights), 1, np.inf
    float(advance(first, state)[1])
    start = time.process_time()
    while chi2 > goal and time.process_time() - start < seconds * len(anchors):
        state, chi2 = advance(first, state)
        first, chi2 = first + stride, float(chi2)
    return (time.process_time() - start) / len(anchors), chi2
