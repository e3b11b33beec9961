"""The closure and future tests of docs/validation.md.

    python benchmarks/calibration.py [genetic]

The price of a determined weight was tuned on the closed forms, and on no member of this `f2p`.
"""

import sys

import numpy as np
import replicafit as rf


def regge(x, Q2):
    """Soft and hard pomerons and a reggeon, each with its own form factor."""
    hard = 0.02 * x**-0.38 * (Q2 / (Q2 + 8)) ** 1.38 * (1 + Q2 / 8) ** 0.16 * (1 - x) ** 9
    soft = 0.33 * x**-0.08 * (Q2 / (Q2 + 0.7)) ** 1.08 * (1 - x) ** 5
    return hard + soft + 1.3 * x**0.7 * Q2 / (Q2 + 0.3) * (1 - x) ** (2.4 + 0.12 * np.log(1 + Q2))


def double_scaling(x, Q2):
    """The rise that QCD evolution gives at small x, over a valence bump that softens with Q2."""
    evolution = np.log(np.log((Q2 + 0.6) / 0.06) / np.log(10))
    sea = 0.085 * np.exp(1.05 * np.sqrt(evolution * np.log(1 + 1 / x))) * (1 - x) ** 8
    valence = 1.9 * x ** (0.75 - 0.1 * evolution) * (1 - x) ** (2.4 + 0.9 * evolution)
    return (sea + valence) * Q2 / (Q2 + 0.25)


def closure_row(name, result):
    out, inside = result.out_of_sample, result.function_space["F2"]
    estimates = (out.ratio, out.coverage(1), out.normalised_bias, inside.ratio)
    cells = [f"{e.value:.2f} +- {e.error:.2f}" for e in estimates]
    chi2 = f"{result.replica_chi2:.2f}, {result.mean_chi2:.2f}"
    print("|", " | ".join([name, *cells, chi2]), "|", flush=True)


def three_functions():
    data, proton = rf.datasets.proton_cross_sections(), rf.load("proton")
    for k in (250, 500, 750):
        result = rf.closure_test(data, proton.member(k), 2, 12, 16)
        parts = [result.out_of_sample, *result.function_space.values()]
        cells = (f"{part.ratio.value:.2f}, {part.coverage(1).value:.2f}" for part in parts)
        print(f"| member {k} of `proton` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    data, f2p = rf.datasets.proton_f2(), rf.load("f2p")
    truths = {
        **{f"member {k} of `f2p`": f2p.member(k) for k in (250, 500, 750)},
        "Regge form": regge,
        "double scaling": double_scaling,
    }
    if sys.argv[1:] == ["genetic"]:
        result = rf.closure_test(data, regge, 2, 6, 32, method=rf.Genetic())
        closure_row("Regge form, `Genetic()`, 6 runs of 32", result)
        sys.exit()
    for name, truth in truths.items():
        closure_row(name, rf.closure_test(data, truth))
    for level in (0, 1):
        print(rf.closure_test(data, regge, level, 5, 20).verdict)
    for fault in ({"error_scale": 0.5}, {"model": rf.Model(layers=(2,))}, {"shift": {"NMC": 0.1}}):
        print(fault, rf.closure_test(data, regge, 2, 10, 20, **fault).verdict)
    q2 = data.inputs["Q2"]
    for name, mask in {
        "HERA": data.experiment == "HERA",
        "Q2 < 2": q2 < 2,
        "Q2 > 200": q2 > 200,
    }.items():
        future = rf.future_test(data[~mask], data[mask])
        chi2 = f"{future.without_ensemble.total:.1f} | {future.chi2:.2f}"
        within = f"{future.coverage(1):.0%} | {future.coverage(2):.1%}"
        band = future.prediction.error / data.values[mask]
        within += f" | {np.median(band):.0%}, {band.mean():.0%}"
        print(f"| {name} | {mask.sum()} | {chi2} | {within} |")
    far = {
        "x": np.array([1e-4, 2e-5, 1e-6, 1e-5, 0.1, 0.95]),
        "Q2": np.array([15, 15, 15, 90, 1e4, 10]),
    }
    for truth in (regge, double_scaling):
        exact = data.with_values(truth(**data.inputs))
        found = rf.fit(exact.with_values(exact.replicas(1)[0])).predict(far)
        print(
            "pulls far outside the data:", ((found.central - truth(**far)) / found.error).round(1)
        )
    three_functions()
