"""The cautions, the choice of model beside a fault, and the tools to look."""

import numpy as np
import pytest
import replicafit as rf
from replicafit.data.contents import DenseBlock
from replicafit.data.error_model import Errors
from replicafit.verdict.precision import Precision
from scipy.sparse import csr_array

X = np.linspace(0.2, 3, 60)
TRUTH = 2 + np.cos(1.5 * X)
NAMES = np.where(np.arange(60) % 2, "south", "north")


def noise(seed, size=60):
    return np.random.default_rng(seed).normal(size=size)


def rms_pull(fit, truth=TRUTH, x=X):
    found = fit.predict(x=x)
    return np.sqrt(np.mean(((found.central - truth) / found.error) ** 2))


def in_tension(factors=(1.06, 0.94), name="north"):
    parts = [
        rf.Dataset(
            {"x": X},
            factor * TRUTH + 0.02 * noise(seed),
            0.02,
            normalisation={label: "1.5%"},
            experiment=label,
        )
        for seed, (label, factor) in enumerate(zip((name, "south"), factors, strict=True))
    ]
    return rf.combine(*parts)


@pytest.fixture(scope="module")
def tense():
    return rf.fit(in_tension(), 40)


@pytest.mark.parametrize("width", [1.0, 1e5, 3e7])
def test_the_precision_is_the_dense_inverse(width):
    rng, at = np.random.default_rng(0), np.array([7, 1, 4])
    own, root, shapes = rng.uniform(1, 2, 9), rng.normal(size=(3, 3)), rng.normal(size=(4, 9))
    shapes[0] *= width
    matrix = np.diag(own**2)
    matrix[np.ix_(at, at)] += root @ root.T
    shifts = rng.normal(size=(9, 3)) * (np.arange(9)[:, None] % 4 == [0, 0, 2])
    errors = Errors(own, shifts, (DenseBlock(at, root @ root.T),))
    offset = np.arange(9.0)[None] % 2
    precision = Precision.of(errors, shapes=shapes[:3]).watching(csr_array(offset))
    precision = precision.freed(2 * shapes[3:])
    inverse = np.linalg.inv(matrix + shifts @ shifts.T + shapes[1:].T * [1, 1, 4] @ shapes[1:])
    wide = inverse @ shapes[0]
    inverse -= np.outer(wide, wide) / (1 + wide @ shapes[0])
    watched = np.vstack([shifts.T, offset])
    assert precision.of_watched[1] == pytest.approx(np.diag(watched @ inverse @ watched.T))
    assert precision(np.eye(9)) == pytest.approx(inverse, abs=1e-5)
    assert precision.diagonal == pytest.approx(np.diag(inverse), abs=1e-5)
    assert precision.freedom == pytest.approx(np.diag(matrix @ inverse), abs=1e-4)


def test_normalisations_in_tension_are_named_first(tense, tmp_path):
    (caution,) = tense.cautions()
    assert all(
        words in caution for words in ("north and south disagree", "norm_north", "norm_south")
    )
    assert " ".join(repr(tense).split()).startswith(caution) and "describes" not in repr(tense)
    assert tense.nuisances()["pull"].to_numpy() == pytest.approx([4, -4], abs=0.3)
    tense.save(tmp_path / "a.ensemble")
    again = rf.load(tmp_path / "a.ensemble")
    assert again.cautions() == [caution] and again.nuisances().equals(tense.nuisances())


def test_pulls_and_shifted_data_are_those_of_dense_algebra():
    shifts = {"tilt": 0.02 * (X - 1) * (NAMES == "north"), "step": 0.03 * (NAMES == "south")}
    matrix = 1e-4 * 0.5 ** np.abs(np.subtract.outer(np.arange(60), np.arange(60)))
    values = TRUTH + 0.022 * noise(3) + 1.5 * shifts["tilt"]
    data = rf.Dataset({"x": X}, values, 0.02, shifts, covariance=matrix, experiment=NAMES)
    fit = rf.fit(data, 400, model=rf.Model(layers=(), features=("x", "log(x)")))
    at_data, sources = fit.predict_data(data), np.array([*shifts.values()])
    weighed = np.linalg.solve(data.covariance(), sources.T).T
    pulls, table = weighed @ (values - at_data.central), fit.nuisances()
    assert table["pull"].to_numpy() == pytest.approx(pulls)
    assert fit.residuals()["shifted"].to_numpy() == pytest.approx(values - pulls @ sources)
    left = 1 - np.diag(weighed @ (sources.T - at_data.covariance() @ weighed.T))
    assert table["constraint"].to_numpy() == pytest.approx(np.sqrt(left), rel=0.1)


def test_a_budget_is_that_of_least_squares():
    own, north = np.where(NAMES == "north", 0.03, 0.05), 0.01 * (NAMES == "north")
    data = rf.Dataset({"x": X}, 1 + X + own * noise(1), own, {"n": north}, experiment=NAMES)
    fit = rf.fit(data, 2000, model=rf.Model(layers=()))
    design = np.column_stack([np.ones(60), X - 1.6])
    weighed = np.linalg.solve(data.covariance(), design)
    response = np.linalg.solve(design.T @ weighed, weighed.T)[0]
    expected = {f"own errors of {n}": np.linalg.norm((response * own)[n == NAMES]) for n in NAMES}
    expected["sys_n"] = response @ north
    errors = fit.budget(fit.predict(x=1.6))["error"]
    assert errors[list(expected)].to_dict() == pytest.approx(expected, rel=0.08)
    assert np.linalg.norm(errors.iloc[:-1]) == pytest.approx(fit.predict(x=1.6).error)
    grouped = fit.budget(fit.predict(x=1.6), by="experiment")["error"]
    assert grouped["north"] == pytest.approx(
        np.hypot(errors["sys_n"], errors["own errors of north"])
    )
    with pytest.raises(rf.ArgumentError, match="one number"):
        fit.budget(fit.predict(x=X))


def test_leaving_one_out_gives_the_other_alone(tense):
    table = rf.leave_one_out(tense, lambda fit: fit.integral("x", x=(0.2, 3)))
    exact = 5.6 + (np.sin(4.5) - np.sin(0.3)) / 1.5
    assert table["value"].to_numpy() / exact == pytest.approx([0.94, 1.06], abs=0.008)
    with pytest.raises(rf.ArgumentError, match="lambda"):
        rf.leave_one_out(tense, tense.predict(x=1))


@pytest.mark.parametrize("offset", [0.08, 1.0])
def test_interleaved_experiments_keep_a_smooth_curve(offset):
    values = TRUTH + 0.04 * noise(2) + offset * ((NAMES == "north") - 0.5)
    fit, fine = (
        rf.fit(rf.Dataset({"x": X}, values, 0.04, experiment=NAMES), 20),
        np.linspace(0.3, 2.9, 300),
    )
    assert "north and south disagree" in fit.cautions()[0] and len(fit.cautions()) == 1
    assert np.abs(fit.predict(x=fine).central - 2 - np.cos(1.5 * fine)).max() < 0.08


@pytest.mark.parametrize(("sigmas", "rows"), [(7, [33]), (-40, [33]), (15, [12, 30, 45])])
def test_outliers_are_named_in_any_order_and_not_chased(sigmas, rows):
    values = TRUTH + 0.02 * (noise(4) + sigmas * np.isin(np.arange(60), rows))
    for order in (np.arange(60), np.arange(60)[::-1]):
        fit = rf.fit(rf.Dataset({"x": X[order]}, values[order], 0.02), 20)
        (caution,) = fit.cautions()
        assert all(f"point {order[row] + 1} of 'data'" in caution for row in rows)
        assert caution.count("point ") == len(rows) and fit.training.determined < 9


def test_a_narrow_peak_is_no_outlier():
    truth = 1 + X + 0.4 * np.exp(-(((X - 1.51) / 0.05) ** 2) / 2)
    fit = rf.fit(rf.Dataset({"x": X}, truth + 0.02 * noise(5), 0.02), 30)
    assert not fit.cautions() and rms_pull(fit, truth) < 1.6


def test_structure_is_found_where_a_model_is_too_stiff():
    values = 1 + X + 0.06 * np.exp(-(((X - 2) / 0.15) ** 2) / 2) + 0.015 * noise(6)
    (caution,) = rf.fit(
        rf.Dataset({"x": X}, values, 0.015), 20, model=rf.Model(layers=())
    ).cautions()
    low, high = map(float, caution.split("between x = ")[1].split(" (")[0].split(" and "))
    assert caution.startswith("Structure is left") and 1.3 < low < 2 < high < 2.7


def test_scatter_is_named_or_carried_into_the_band(tmp_path):
    real = np.where(NAMES == "north", 0.06, 0.02)
    data = rf.Dataset({"x": X}, TRUTH + real * noise(7), 0.02, experiment=NAMES)
    (caution,) = rf.fit(data, 20).cautions()
    assert "scatter beyond" in caution and "north" in caution and "south" not in caution
    fit = rf.fit(data, 20, scatter=True)
    assert not fit.cautions() and "estimated from the scatter" in repr(fit)
    assert fit.residuals()["own_error"].to_numpy() == pytest.approx(real, rel=0.3)
    fit.save(tmp_path / "a.ensemble")
    longer, whole = rf.extend(rf.load(tmp_path / "a.ensemble"), 24), rf.fit(data, 24, scatter=True)
    assert np.array_equal(longer.predict(x=X).members, whole.predict(x=X).members)


@pytest.mark.parametrize("relative", [False, True])
def test_data_with_no_errors_get_them_from_their_scatter(relative):
    truth = np.exp(-3 * X) if relative else TRUTH
    real = 0.05 * (truth if relative else np.ones(60))
    fit = rf.fit(rf.Dataset({"x": X}, truth + real * noise(8)), 30)
    assert fit.residuals()["own_error"].to_numpy() == pytest.approx(real, rel=0.3)
    assert not fit.cautions() and not fit.data.errors.any()
    with pytest.raises(rf.DataError, match="too few"):
        rf.fit(rf.Dataset({"x": X[:3]}, truth[:3]))


def test_guessed_errors_do_not_leak_the_noise():
    """On nearly level data the first guess may go as the values, and so hold their noise."""
    for seed in range(4):
        fit = rf.fit(rf.Dataset({"x": X}, (1 + X / 3) * (1 + 0.03 * noise(seed))), 20)
        assert np.median(fit.residuals()["own_error"] / (1 + X / 3)) == pytest.approx(0.03, rel=0.3)


@pytest.mark.slow
def test_sound_data_seldom_get_a_caution():
    cautioned = 0
    for seed in range(30):
        factors = 1 + 0.015 * noise(seed + 50, 2)[(NAMES == "north") * 1]
        norms = (
            {n: rf.Relative(0.015 * (n == NAMES)) for n in ("north", "south")} if seed % 2 else {}
        )
        values = (factors if norms else 1) * TRUTH + 0.03 * noise(seed + 100)
        data = rf.Dataset({"x": X}, values, 0.03, normalisation=norms, experiment=NAMES)
        cautioned += bool(rf.fit(data, 20).cautions())
    assert cautioned <= 2


@pytest.mark.slow
def test_the_plots_and_the_report_show_the_tables(tmp_path):
    fit = rf.fit(in_tension(name="<b>$"), 20)
    drawn = rf.plots.nuisances(fit).containers[0].lines[0].get_xdata()
    assert sorted(drawn) == pytest.approx(sorted(fit.nuisances()["pull"]))
    table = fit.residuals()[60:]
    ratios = rf.plots.data_over_fit(fit, experiment="south").containers[0].lines[0].get_ydata()
    assert np.array(ratios, float) == pytest.approx(table["shifted"] / table["fit"])
    bars = rf.plots.impacts(fit, fit.predict(x=1)).patches
    assert np.linalg.norm([bar.get_width() for bar in bars]) == pytest.approx(
        fit.predict(x=1).error
    )
    rf.write_report(fit, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.index("pulled too far") < page.index("<h2>Pulls") < page.index("<h2>Error budgets")
    assert "<b>" not in page


def test_the_genetic_method_carries_the_scatter_too():
    method = rf.Genetic(**dict.fromkeys(["e1_cycles", "e2_cycles", "generations"], 20))
    fit = rf.fit(
        rf.Dataset({"x": X}, TRUTH + 0.06 * noise(9), 0.02), 2, method=method, scatter=True
    )
    assert fit.residuals()["own_error"].to_numpy() == pytest.approx(0.06, rel=0.3)


@pytest.mark.parametrize("seed", range(3))
def test_sources_that_a_steep_spectrum_can_mimic_are_no_faults(seed):
    rng, edges = np.random.default_rng(seed), np.geomspace(100, 3000, 21)
    middle = np.sqrt(edges[:-1] * edges[1:])
    u, truth = np.log(middle / 500), middle**-5 * (1 - middle / 3500) ** 7
    values = truth * (1 + 0.003 * rng.normal(size=20))
    shares = {f"s{k}": 0.01 * np.polyval(rng.normal(size=3), u) * values for k in range(25)}
    data = rf.Dataset({"pT": middle}, values, 0.003 * values, normalisation=shares)
    ensemble = rf.fit(data, 30)
    assert not ensemble.cautions()
    assert (abs(ensemble.predict(pT=middle).central - truth) < data.errors).all()
