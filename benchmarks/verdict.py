"""The figures of docs/verdict.md: `python benchmarks/verdict.py [alarms] [faults] [pulls]`."""

import sys

import numpy as np
import replicafit as rf

SIGMAS = 6


def curve(rng):
    a, b, c = rng.uniform(size=3)
    return [
        lambda x: 1 + a + (b - 0.5) * x,
        lambda x: np.exp(-(1 + 3 * a) * x) + 0.3 + b,
        lambda x: 2 + np.sin((3 + 6 * a) * x + 6 * b),
        lambda x: 1 + b * x + 1 / (1 + ((x - 0.3 - 0.4 * a) / (0.08 + 0.1 * c)) ** 2),
    ][rng.integers(4)]


def problem(seed, correlated, fault=None):
    """Two or three experiments that overlap, and the words that should name the fault."""
    rng = np.random.default_rng([seed, 14])
    truth, count, size = curve(rng), rng.integers(2, 4), rng.choice([20, 40, 80])
    x, names = rng.random(count * size), np.repeat(list("ABC"[:count]), size)
    own = rng.choice([0.01, 0.03]) * rng.uniform(0.7, 1.4, len(x))
    shifts = {f"n{name}": 0.01 * truth(x) * (names == name) for name in "ABC"[:count]}
    shifts["tilt"] = 0.03 * (x - 0.5) * (names == "B")
    shifts = shifts if correlated or fault == "source" else {}
    matrix = np.diag(own**2) + sum(np.outer(s, s) for s in shifts.values())
    y = truth(x) + np.linalg.cholesky(matrix) @ rng.normal(size=len(x))

    def by_six_sigma(direction):
        """As seen beside a free function, for which a polynomial stands."""
        free = np.polynomial.legendre.legvander(2 * x - 1, 1 if fault == "structure" else 8)
        information = direction @ np.linalg.solve(matrix + 1e2 * free @ free.T, direction)
        return SIGMAS * rng.choice([-1, 1]) * direction / information**0.5

    words = []
    if fault == "outlier":
        y, words = y + by_six_sigma(1.0 * (np.arange(len(x)) == 4)), ["outlier", "point 5 of 'A'"]
    elif fault == "offset":
        y, words = y + by_six_sigma(1.0 * (names == "A")), ["disagree", "A "]
    elif fault == "source":
        y, words = y + by_six_sigma(shifts["tilt"]), ["sys_tilt", "pulled too far"]
    elif fault == "scatter":
        extra = np.sqrt(SIGMAS * np.sqrt(2 / len(x)))  # chi2 rises by six of its sigmas.
        y, words = y + extra * own * rng.normal(size=len(x)), ["scatter beyond"]
    elif fault == "structure":
        bump = np.exp(-(((x - rng.uniform(0.2, 0.8)) / 0.06) ** 2) / 2)
        y, words = y - truth(x) + 1 + x + by_six_sigma(bump), ["Structure is left"]
    return rf.Dataset({"x": x}, y, own, shifts, experiment=names), words


def alarms():
    for correlated in (False, True):
        fits = (rf.fit(problem(seed + 100 * correlated, correlated)[0], 20) for seed in range(100))
        raised = [cautions for fit in fits if (cautions := fit.cautions())]
        print(f"correlated={correlated}: {len(raised)} of 100 get a caution", *raised, sep="\n  ")


def faults():
    for fault in ("outlier", "offset", "source", "scatter", "structure"):
        named, model = 0, rf.Model(layers=()) if fault == "structure" else None
        for seed in range(1000, 1040):
            data, words = problem(seed, seed % 2, fault)
            cautions = rf.fit(data, 20, model=model).cautions()
            named += any(all(word in caution for word in words) for caution in cautions)
        print(f"{fault}: named in {named} of 40")


def fitted(rng, data, **options):
    """With a seed of its own, or the noise of one set of replicas would be in every run's band."""
    return rf.fit(data, 60, int(rng.integers(2**31)), **options)


def counts(mean):
    def case(rng):
        x, shape = np.linspace(0, 1, 100), curve(rng)
        truth = mean * shape(x) / shape(x).mean()
        return fitted(rng, rf.Dataset.from_counts({"x": x}, rng.poisson(truth))), x, truth

    return case


def scattered(rng, stated=True):
    x, truth, errors = np.linspace(0, 1, 60), curve(rng), rng.uniform(0.007, 0.014, 60)
    y = truth(x) + 3 * errors * rng.normal(size=60)
    return (
        fitted(rng, rf.Dataset({"x": x}, y, errors if stated else None), scatter=stated),
        x,
        truth(x),
    )


def blurred(rng):
    x, truth = np.linspace(0, 1, 80), curve(rng)
    y, seen = truth(x) + 0.002 * rng.normal(size=80), x + 0.02 * rng.normal(size=80)
    return fitted(rng, rf.Dataset({"x": seen}, y, 0.002, input_errors={"x": 0.02})), x, truth(x)


def normalised(rng):
    x = np.linspace(0, 1, rng.integers(8, 30))
    truth = curve(rng)(x)
    y = rng.multinomial(20000, truth / truth.sum()) / 20000
    matrix = (np.diag(y) - np.outer(y, y)) / 20000
    scale = np.outer(*[np.sqrt(np.diag(matrix))] * 2)
    data = rf.Dataset({"x": x}, y, covariance=(matrix / scale).round(2) * scale)
    return fitted(rng, data), x, truth / truth.sum()


def sampled(rng):
    x, apart = np.linspace(0, 1, 30), np.abs(np.subtract.outer(*[np.arange(30)] * 2))
    truth, lower = curve(rng)(x), np.linalg.cholesky(rng.uniform(0.3, 0.9) ** apart)
    samples = truth * (1 + 0.1 * rng.normal(size=(35, 30)) @ lower.T)
    return fitted(rng, rf.Dataset.from_samples({"x": x}, samples)), x, truth


def pulls(runs=60):
    cases = {f"counts, mean {mean}": counts(mean) for mean in (0.5, 3, 20)} | {
        "scatter=True": scattered,
        "no errors": lambda rng: scattered(rng, False),
        "input errors": blurred,
        "normalised, two digits": normalised,
        "35 samples": sampled,
    }
    for name, case in cases.items():
        squares, levels, cautioned = [], [], 0
        for seed in range(runs):
            fit, x, truth = case(np.random.default_rng([seed, 15]))
            found = fit.predict(x=x)
            squares.append(np.mean(((found.central - truth) / found.error) ** 2))
            levels.append((found.central - truth).mean() / found.members.mean(1).std())
            cautioned += bool(fit.cautions())
        print(
            f"{name}: RMS pull {np.mean(squares) ** 0.5:.2f}, level {np.mean(levels):+.2f} +- "
            f"{np.std(levels) / runs**0.5:.2f} sigma, {cautioned} of {runs} with a caution"
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("alarms", "faults", "pulls"):
        {"alarms": alarms, "faults": faults, "pulls": pulls}[part]()
