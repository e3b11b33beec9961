"""Kernels that are not linear, against NumPy and against fits that condense nothing."""

import numpy as np
import pytest
import replicafit as rf
from replicafit.training import condensing
from replicafit.training.problem import Problem

W = np.linspace(0, 1, 6)
RNG = np.random.default_rng(3)
A, B = RNG.uniform(0.2, 1, (2, 40, 6)) * np.exp(-4 * abs(RNG.random((2, 40, 1)) - W))
Q = RNG.uniform(0, 1, (40, 6, 6)) * A[:, :, None]
KERNELS = {
    "linear": (rf.Kernel({"w": W}, {"f": A}), lambda f: f @ A.T),
    "ratio": (
        rf.KernelFormula(
            "a / b", a=rf.Kernel({"w": W}, {"f": A}), b=rf.Kernel({"w": W[::-1]}, {"f": B})
        ),
        lambda f: (f @ A.T) / (f[..., ::-1] @ B.T),
    ),
    "quadratic": (
        rf.QuadraticKernel({"w": W}, {("f", "f"): Q}),
        lambda f: np.einsum("ijk,...j,...k->...i", Q, f, f),
    ),
}


def measured(error):
    parts = []
    for name, (kernel, exact) in KERNELS.items():
        true = exact(2 + W)
        values = true * (1 + error * np.random.default_rng(len(name)).normal(size=40))
        options = {"measures": kernel, "experiment": name, "error_power": 0}
        parts.append(rf.Dataset({"i": np.arange(40)}, values, error * true, **options))
    return rf.combine(*parts)


def fit(data):
    return rf.fit(data, 300, model=rf.Model(layers=()))


def test_predictions_match_numpy_after_a_cut_and_an_archive(tmp_path):
    fit(measured(0.01)).save(tmp_path / "a.ensemble")
    ensemble = rf.load(tmp_path / "a.ensemble")
    f, kept = ensemble.predict(w=W).members, np.arange(120) % 3 > 0
    exact = np.hstack([formula(f) for _, formula in KERNELS.values()])
    found = ensemble.predict_data(ensemble.data[kept]).members
    np.testing.assert_allclose(found, exact[:, kept], rtol=1e-12)
    assert ensemble.data.fingerprint == measured(0.01).fingerprint


def test_the_tangent_gives_the_exact_fit_and_its_chi2(monkeypatch):
    data = measured(0.02)
    condensed = fit(data)
    monkeypatch.setattr(Problem, "condensable", False)
    exact = fit(data)
    assert condensed.training.plan.condensed and not exact.training.plan.condensed
    ours, theirs = condensed.predict(w=W), exact.predict(w=W)
    assert (abs(ours.central - theirs.central) < 0.3 * theirs.error).all()
    np.testing.assert_allclose(ours.error, theirs.error, rtol=0.2)
    chi2 = np.sum(data.whiten(condensed.predict_data(data).members - data.values) ** 2, axis=1)
    np.testing.assert_allclose(condensed.training.records["central_chi2"], chi2, atol=0.2)


def test_a_tangent_that_misses_is_not_used(monkeypatch):
    monkeypatch.setattr(condensing, "CURVATURE", 1e-12)
    ensemble = fit(measured(0.02))
    assert not ensemble.training.plan.condensed
    more = rf.extend(ensemble, 302)
    data = more.data
    chi2 = np.sum(data.whiten(more.predict_data(data).members - data.values) ** 2, axis=1)
    np.testing.assert_allclose(more.training.records["central_chi2"], chi2, rtol=1e-8)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rf.KernelFormula("a / c", a=KERNELS["linear"][0]), "must be the kernels'"),
        (lambda: rf.KernelFormula("a", a=A), "write KernelFormula"),
        (
            lambda: rf.KernelFormula(
                "a / b", a=KERNELS["linear"][0], b=rf.Kernel({"w": W}, {"f": B[:3]})
            ),
            "differ in their points",
        ),
        (lambda: rf.QuadraticKernel({"w": W}, {"f": Q}), "write QuadraticKernel"),
        (lambda: rf.QuadraticKernel({"w": W}, {("f", "g"): A}), "points, nodes, nodes"),
        (lambda: rf.QuadraticKernel({"w": W[1:]}, {("f", "g"): Q}), "5 nodes in w"),
        (lambda: rf.QuadraticKernel({"w": W}, {("f", "g"): 0 * Q}), "no weights but zero"),
    ],
)
def test_a_malformed_kernel_is_refused(make, message):
    with pytest.raises(rf.DataError, match=message):
        make()
