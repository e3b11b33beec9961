"""Counts, errors on the inputs, published matrices and few samples."""

import numpy as np
import pytest
import replicafit as rf

LINE = rf.Model(layers=(), features=("x",), positive=False)


def test_counts_solve_the_poisson_likelihood(tmp_path):
    x, exposure = np.linspace(0, 1, 200), np.linspace(0.5, 2, 200)
    counts = np.random.default_rng(0).poisson(exposure * (0.3 + 2 * x) + 0.2)
    data = rf.Dataset.from_counts({"x": x}, counts, exposure, 0.2)
    design, best = np.column_stack([exposure, exposure * x]), np.ones(2)
    for _ in range(30):
        weighed = design.T / (design @ best + 0.2)
        best = np.linalg.solve(weighed @ design, weighed @ (counts - 0.2))
    errors = np.sqrt(np.diag(np.linalg.inv(weighed @ design)))
    fit = rf.fit(data, 1000, model=LINE)
    found = fit.predict(x=0), fit.derivative("x", x=0.5)
    assert (counts == 0).sum() > 30 and not fit.cautions()
    assert [f.central for f in found] == pytest.approx(best, abs=0.12 * errors[0] + 0.01)
    assert [f.error for f in found] == pytest.approx(errors, rel=0.08)
    fit.save(tmp_path / "a.ensemble")
    assert rf.load(tmp_path / "a.ensemble").data.fingerprint == data.fingerprint
    assert rf.combine(data[:50], data[50:]).fingerprint == data.fingerprint
    with pytest.raises(rf.ArgumentError, match="counts"):
        data.to_csv(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([1, -1, 2],), "negative"),
        (([1, 0.5, 2],), "whole number"),
        (([1, 0, 2], [1, 0, 1]), "exposure"),
        (([1, 0, 2], 1, -1), "background"),
        (([1, 0, 2], [1, 2]), "length 2"),
    ],
)
def test_bad_counts_are_refused(arguments, words):
    with pytest.raises(rf.DataError, match=words):
        rf.Dataset.from_counts({"x": [1, 2, 3]}, *arguments)


def test_an_empty_bin_with_no_error_points_to_counts():
    counts = np.array([9.0, 4, 0, 1])
    with pytest.raises(rf.DataError, match="from_counts"):
        rf.fit(rf.Dataset({"x": range(4)}, counts, counts**0.5))


def test_errors_on_the_inputs_spread_and_move_a_parabola():
    rng, x = np.random.default_rng(1), np.linspace(-1, 1, 300)
    seen = x + 0.03 * rng.normal(size=300)
    data = rf.Dataset(
        {"x": seen}, x**2 + 0.005 * rng.normal(size=300), 0.005, input_errors={"x": 0.03}
    )
    fit = rf.fit(data, 40)
    table = fit.residuals()[np.abs(seen) < 0.8]
    expected = np.sqrt(0.005**2 + (0.06 * table["x"]) ** 2 + 2 * 0.03**4)
    assert np.median(table["own_error"] / expected) == pytest.approx(1, abs=0.05)
    assert np.median(table["shift"]) == pytest.approx(-(0.03**2), rel=0.25)
    assert fit.chi2().total == pytest.approx(1, abs=0.2)
    for inputs, errors in (({"x": x}, {"y": 0.1}), ({"x": rf.Bins(x, x + 1)}, {"x": 0.1})):
        with pytest.raises(rf.DataError, match=r"'y'|a bin"):
            rf.Dataset(inputs, x, 0.1, input_errors=errors)


def spectrum(bins=12):
    x = np.linspace(0, 1, bins)
    values = np.random.default_rng(2).multinomial(50000, (1 + x) / (1 + x).sum()) / 50000
    return x, values, (np.diag(values) - np.outer(values, values)) / 50000


def correlations_to(digits, matrix):
    scale = np.outer(*[np.sqrt(np.diag(matrix))] * 2)
    return (matrix / scale).round(digits) * scale


def test_a_normalised_spectrum_is_the_same_however_it_is_printed():
    x, values, matrix = spectrum()
    printed = np.vectorize(lambda entry, digits: float(f"{entry:.{digits}g}"))
    forms = (
        printed(matrix, 6),
        printed(matrix, 3),
        matrix.astype(np.float32),
        correlations_to(2, matrix),
    )
    clean, *others = (
        rf.fit(rf.Dataset({"x": x}, values, covariance=form), 100, model=LINE)
        for form in (matrix, *forms)
    )
    expected = clean.predict(x=x)
    for fit in others:
        found = fit.predict(x=x)
        assert np.abs((found.central - expected.central) / expected.error).max() < 0.2
        assert found.error == pytest.approx(expected.error, rel=0.15)
    assert "singular within its rounding" in " ".join(repr(clean).split())


@pytest.mark.parametrize("bins", [5, 9, 14, 23, 40])
def test_rounding_never_refuses_and_never_narrows(bins):
    x, values, matrix = spectrum(bins)
    smooth = np.exp(-(np.subtract.outer(x, x) ** 2) / 0.1) + 1e-4 * np.eye(bins)
    for exact in (matrix, smooth):
        found = rf.Dataset({"x": x}, values, covariance=correlations_to(2, exact)).covariance()
        assert np.linalg.eigvals(np.linalg.solve(found, exact)).real.max() < 1.7


def test_other_matrices_are_kept_or_refused():
    x = np.linspace(0, 1, 9)
    for matrix in (0.99 + 0.01 * np.eye(9), np.exp(-np.abs(np.subtract.outer(x, x)) / 977)):
        assert np.array_equal(rf.Dataset({"x": x}, x, covariance=matrix).covariance(), matrix)
    with pytest.raises(rf.DataError, match="rounding of its entries cannot explain"):
        rf.Dataset({"x": x}, x, covariance=np.where(np.eye(9), 1, -0.15))
    with pytest.raises(rf.DataError, match="from_samples"):
        rf.Dataset({"x": x}, x, covariance=np.cov(np.random.default_rng(0).normal(size=(9, 4))))


@pytest.mark.slow
@pytest.mark.parametrize("count", [12, 35, 500])
@pytest.mark.parametrize("kind", ["falling", "waving"])
def test_few_samples_give_a_faithful_least_squares(count, kind):
    rng, x = np.random.default_rng(3), np.linspace(0, 1, 30)
    apart = np.abs(np.subtract.outer(x, x))
    matrix = np.exp(-apart / 0.1) if kind == "falling" else np.cos(7 * apart) + 0.3 * np.eye(30)
    design, squares = np.vander(x, 3), []
    for _ in range(100):
        samples = rng.multivariate_normal(0 * x, matrix, count, method="cholesky")
        data = rf.Dataset.from_samples({"x": x}, samples)
        weighed = np.linalg.solve(data.covariance(), design).T
        score = weighed @ data.values
        squares.append(score @ np.linalg.solve(weighed @ design, score) / 3)
    assert 0.75 < np.mean(squares) ** 0.5 < 1.25


def test_a_chance_cluster_of_few_counts_is_no_peak():
    counts = np.tile([0, 1, 0, 0, 0, 1, 0, 0, 0, 0], 12)
    counts[[31, 32, 84]] = 4, 2, 4
    x = np.linspace(0, 1, 120)
    assert np.ptp(rf.fit(rf.Dataset.from_counts({"x": x}, counts), 60).predict(x=x).central) < 0.3


def test_values_that_a_rule_moved_are_told():
    lopsided = {f"s{k}": rf.Asymmetric([0.3, 0.01], [0.0, -0.01]) for k in range(9)}
    with pytest.warns(rf.ReplicafitWarning, match="from 5 to 6.35"):
        data = rf.Dataset({"x": [1, 2]}, [5.0, 6.0], 0.1, lopsided)
    assert any("2.9 sigma" in caution for caution in rf.fit(data, 20).cautions())
    assert not rf.fit(data[1:], 20).cautions()
