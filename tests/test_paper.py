import numpy as np
import pytest
import replicafit as rf
from samples import QUICK, SHORT, members, wave_data


@pytest.fixture(scope="module")
def genetic():
    return rf.fit(wave_data(), 20, method=SHORT)


def test_table_2_shows_the_pattern_of_the_paper(world):
    table = rf.paper.table2(world)
    for row in ("r[F]", "r[sigma]", "r[rho]", "r[cov]"):
        assert table.loc[row].is_monotonic_increasing and table.loc[row, 1000] > 0.97
    assert table.loc["PE[F] %", 10] / table.loc["PE[F] %", 1000] == pytest.approx(10, rel=0.5)


def test_network_estimators_follow_the_appendix(genetic):
    data, nets, replicas = genetic.data, members(genetic), genetic.data.replicas(20)
    factors = data.error_model.sampler(additive=False).draw(1, list(range(1, 21)), True)
    tilt = data.shifts()[:, 0]
    matrix = np.diag(data.uncorrelated**2) + np.outer(tilt, tilt)

    def mean_error(targets):
        parts = zip(nets - targets, factors, strict=True)
        return np.array([r @ np.linalg.solve(matrix * np.outer(d, d), r) / 60 for r, d in parts])

    total, by_experiment = rf.paper.table5(genetic)["total"], rf.paper.table6(genetic)
    np.testing.assert_allclose(
        genetic.training.records["chi2"] / 60, mean_error(replicas), rtol=1e-3
    )
    assert total["<E>"] == pytest.approx(mean_error(replicas).mean())
    assert total["R"] == pytest.approx(mean_error(data.values * factors).mean() / total["<E>"])
    assert total["<sigma>"] == pytest.approx(nets.std(0).mean())
    assert total["r[F]"] == pytest.approx(np.corrcoef(nets.mean(0), data.values)[0, 1])
    pairs = np.corrcoef(nets[:, data.experiment == "B"].T)[np.triu_indices(30, 1)]
    assert by_experiment.loc["<rho>", "B"] == pytest.approx(pairs.mean())


def test_the_r_ratio_of_the_default_method_is_near_a_half():
    t = np.linspace(0, 4, 300)
    data = rf.Dataset({"t": t}, np.sin(t) + np.random.default_rng(0).normal(0, 0.1, 300), 0.1)
    total = rf.paper.table5(rf.fit(data, 30, model=QUICK))["total"]
    assert total["R"] == pytest.approx(0.5, abs=0.06)


def test_the_history_ends_at_the_result(genetic):
    table = rf.paper.history(genetic).query("experiment == 'total'")
    assert table["epoch"].unique().tolist() == ["E1", "E2", "genetic"]
    assert table["chi2"].iloc[-1] == pytest.approx(genetic.chi2().total)
    assert table["E3"].iloc[-1] < table["E3"].iloc[0] / 2


@pytest.mark.parametrize("left_out", ["e1_cycles", "e2_cycles", "generations"])
def test_an_epoch_can_be_left_out(left_out):
    ensemble = rf.fit(wave_data(), 2, method=rf.Genetic(**dict(SHORT) | {left_out: 0}))
    assert rf.paper.history(ensemble)["epoch"].nunique() == 2


def test_the_genetic_epoch_can_minimise_e2():
    model = rf.Model(layers=(4, 2, 2), activation="tanh", positive=True)
    ensemble = rf.fit(
        wave_data(), 3, method=rf.Genetic(**dict(SHORT) | {"objective": "E2"}), model=model
    )
    pulls = (members(ensemble) - ensemble.training.data_replicas()) / ensemble.data.uncorrelated
    np.testing.assert_allclose(ensemble.training.records["chi2"], (pulls**2).sum(1), rtol=1e-3)


def test_a_shortened_schedule_fits_the_proton_and_vanishes_at_x_1(world):
    method = rf.Genetic(e1_cycles=10**6, e2_cycles=10**7, generations=3000, weight_interval=250_000)
    ensemble = rf.fit(world, 8, method=method)
    assert ensemble.chi2().total < 2.5
    assert np.abs(ensemble.predict(x=1, Q2=[1, 10, 100]).central).max() < 0.01
    assert "4-5-3-1 sigmoid" in ensemble.basis.describe()


def test_multiplicative_errors_with_a_shape_do_not_bias_the_genetic_fit():
    """Scaled by the measured values, this source would pull the fit far down."""
    t = np.linspace(0, 1, 60)
    y = 1 + 0.05 * np.random.default_rng(0).normal(size=60)
    data = rf.Dataset({"t": t}, y, 0.05, normalisation={"shape": 0.1 * y * (0.9 + 0.2 * t)})
    method = rf.Genetic(**dict(SHORT) | {"generations": 3000})
    ensemble = rf.fit(data, 8, method=method, model=rf.Model(layers=()), fluctuate=False)
    assert ensemble.predict(t=0.5).central == pytest.approx(1, abs=0.08)


def test_tables_3_and_4():
    data = wave_data()
    table = rf.paper.table3(data, SHORT)
    assert table.loc["total", ("B", "E3")] < table.loc["total", ("A", "E3")]
    central = rf.fit(data["A"], 1, model=QUICK, fluctuate=False).predict_data(data["B"]).central
    residual, tilt = central - data["B"].values, data["B"].shifts()[:, 0]
    matrix = np.diag(data["B"].uncorrelated ** 2) + np.outer(tilt, tilt)
    found = rf.paper.table4(data, "B", rf.GaussNewton(), model=QUICK).loc["B", "E3"]
    assert found == pytest.approx(residual @ np.linalg.solve(matrix, residual) / 30)


def test_the_pull_is_equation_19(fitted, genetic):
    new, old = fitted.predict(t=[1, 2]), genetic.predict(t=[1, 2])
    expected = (new.central - old.central) / np.sqrt(new.error**2 + old.error**2)
    np.testing.assert_allclose(rf.paper.pull(fitted, genetic, t=[1, 2]), expected)


def test_selection_starts_with_the_widest_experiment_and_ends_without_gain():
    t = np.concatenate([np.linspace(0, 4, 40), np.linspace(0, 0.5, 5), np.linspace(3, 4, 5)])
    names = ["wide"] * 40 + ["left"] * 5 + ["right"] * 5
    y = np.sin(t) + 0.05 * np.random.default_rng(0).normal(size=50)
    steps = rf.paper.select_experiments(
        rf.Dataset({"t": t}, y, 0.05, experiment=names), 0.2, model=QUICK
    )
    assert steps.index[0] == "wide" and steps["selected"].tolist() == [True, False]
