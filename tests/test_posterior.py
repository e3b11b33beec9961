"""The default fit finds what is there, says what it cannot see, and is steady."""

import numpy as np
import pytest
import replicafit as rf
from hypothesis import given, settings
from hypothesis import strategies as st
from replicafit.data.scaling import estimate
from samples import noise, rms_pull


def fit(x, y, errors, replicas=40, **options):
    return rf.fit(rf.Dataset({"x": x}, y, errors, **options), replicas)


@pytest.mark.slow
def test_a_faint_narrow_peak_is_found_among_many_points():
    x = np.random.default_rng(0).uniform(2, 5, 30_000)
    truth = 3 - 0.2 * x + 0.08 * np.exp(-(((x - 2.9) / 0.02) ** 2) / 2)
    top = fit(x, truth + 0.1 * noise(len(x)), 0.1).predict(x=2.9)
    assert rms_pull(top, 2.5) < 3 and top.error < 0.01


@pytest.mark.parametrize(("cycles", "height"), [(11, 0.09), (37, 1)])
def test_faint_and_fast_waves_are_found(cycles, height):
    x = np.linspace(0, 1, 350)
    truth = 2 + height * np.cos(2 * np.pi * cycles * x + 1)
    ensemble = fit(x, truth + 0.12 * noise(350, 3), 0.12)
    assert rms_pull(ensemble.predict(x=x), truth) < 1.7 and ensemble.chi2().good


def test_a_line_extrapolates_as_a_line():
    x = np.linspace(1, 2, 50)
    ensemble = fit(x, 5 - 3 * x + 0.02 * noise(50, 2), 0.02, 100)
    far = ensemble.predict(x=[0.5, 2.5])
    assert np.abs(far.median - [3.5, -2.5]).max() < 0.05 and far.outside.all()
    assert ensemble.training.trials()["model"][0] == "a linear function of x"
    assert ensemble.training.trials()["share"].sum() == pytest.approx(1)


@pytest.mark.slow
def test_few_of_many_inputs_matter():
    points = np.random.default_rng(1).random((8, 320))
    truth = np.cos(3 * points[2]) + points[5] * points[7]
    seen, new = ({f"u{k}": u for k, u in enumerate(part)} for part in np.hsplit(points, [120]))
    found = rf.fit(rf.Dataset(seen, truth[:120] + 0.04 * noise(120), 0.04), 40).predict(new)
    assert 0.5 < rms_pull(found, truth[120:]) < 1.5 and np.median(found.error) < 0.04


def test_functions_that_the_data_cannot_separate_are_named_and_marked():
    x = np.linspace(1, 2, 30)
    data = rf.Dataset(
        {"x": x}, 3 + np.sin(4 * x) + 0.03 * noise(30), 0.03, coefficients={"s": 1, "b": 2}
    )
    ensemble = rf.fit(data, 30)
    assert "cannot tell s and b apart" in " ".join(ensemble.cautions())
    alone, measured = ensemble.predict(x=1.5, function="b"), ensemble.predict_data(data)
    assert alone.outside and alone.error > 10 * measured.error.max()
    assert rms_pull(measured, 3 + np.sin(4 * x)) < 1.6


def test_the_band_grows_steadily_with_a_gap_and_a_useless_point_leaves_it_alone():
    def in_gap(half, *useless):
        x = np.r_[np.linspace(-1, -half, 25), np.linspace(half, 1, 25)]
        y, errors = np.cos(2 * x) + 0.02 * noise(50, 1), np.full(50, 0.02)
        columns = [np.append(column, useless[k : k + 1]) for k, column in enumerate((x, y, errors))]
        return fit(*columns, 4000).predict(x=0)  # The bands have long tails.

    bands = np.array([in_gap(half).error for half in (0.2, 0.24, 0.28, 0.5)])
    assert (np.diff(bands) > 0).all() and bands[2] < 1.8 * bands[0]
    filled = in_gap(0.5, 0, -40, 300)
    assert filled.outside and filled.error == pytest.approx(bands[3], rel=0.25)


def test_a_hole_in_two_inputs_is_marked_and_covered():
    x, y = np.random.default_rng(2).uniform(-1, 1, (2, 500))
    x, y = x[np.hypot(x, y) > 0.65], y[np.hypot(x, y) > 0.65]
    truth = np.exp(-(x**2) - y**2) + x
    ensemble = rf.fit(rf.Dataset({"x": x, "y": y}, truth + 0.01 * noise(len(x)), 0.01), 60)
    middle, ring = ensemble.predict(x=0, y=0), ensemble.predict(x=x, y=y)
    assert middle.outside and not ring.outside.any()
    assert middle.error > 3 * np.median(ring.error) and rms_pull(middle, 1) < 3


def test_three_points_give_an_honest_band():
    x, between = np.array([0, 0.4, 1]), np.linspace(0, 1, 50)
    fits = (fit(x, np.cos(4 * x) + 0.03 * noise(3, seed), 0.03, 1000) for seed in range(4))
    assert 0.4 < np.mean([rms_pull(e.predict(x=between), np.cos(4 * between)) for e in fits]) < 1.6


@pytest.mark.parametrize("tiny", [1e-9, 1e-16])
def test_a_pinned_point_gives_the_band_of_a_constraint(tiny):
    x = np.linspace(0, 1, 30)
    y = 2 / (1 + 3 * x) + 0.02 * noise(30) * (x > 0)
    pinned = fit(x, y, np.where(x > 0, 0.02, tiny), 200).predict(x=x)
    data = rf.Dataset({"x": x[1:]}, y[1:], 0.02)
    exact = rf.fit(data, 200, constraints=rf.Constraint({"x": 0}, equals=2)).predict(x=x)
    assert pinned.error[0] < 1e-6 and pinned.error.mean() == pytest.approx(
        exact.error.mean(), rel=0.2
    )


def errors_from_values(seed):
    rng, x = np.random.default_rng(seed), np.linspace(0, 1, 400)
    truth, exposure = 15 + 10 * x**2, rng.uniform(0.6, 1.5, 400)
    counts, exposed, gross = (
        rng.poisson(mean) + 0.0 for mean in (truth, truth * exposure, truth + 8)
    )
    y, second = truth * (1 + (0.2 - 0.1 * x) * rng.normal(size=400)), np.arange(400) % 3 == 0
    stat = 0.03 * truth
    precise = truth + stat * rng.normal(size=400)
    several = np.diag(stat**2) + sum(
        np.outer(*[0.05 * precise * own] * 2) for own in (second, ~second)
    )
    return truth, {
        "rounded roots": rf.Dataset({"x": x}, counts, np.round(counts**0.5)),
        "a diagonal matrix": rf.Dataset({"x": x}, counts, covariance=np.diag(counts)),
        "an exposure": rf.Dataset({"x": x}, exposed / exposure, exposed**0.5 / exposure),
        "a background": rf.Dataset({"x": x}, gross - 8, gross**0.5),
        "percentages": rf.Dataset({"x": x}, y, (0.2 - 0.1 * x) * y)[rng.permutation(400)],
        "normalisations in a matrix": rf.Dataset({"x": x}, precise, covariance=several),
    }


@pytest.mark.slow
@pytest.mark.parametrize("form", errors_from_values(0)[1])
def test_errors_that_follow_the_values_leave_the_level_unbiased(form):
    """Taken as they stand, each of these pulls the level down by 3 sigma or more."""
    pulls = []
    for seed in range(6):
        truth, forms = errors_from_values(seed)
        ensemble = rf.fit(forms[form], 30, model=rf.Model(layers=(), prefactor="15 + 10 * x^2"))
        levels = (ensemble.predict(x=np.linspace(0, 1, 400)).members / truth).mean(1)
        pulls.append((levels.mean() - 1) / levels.std())
    assert (
        abs(np.mean(pulls)) < 1.1 and "worked out from the measured" in ensemble.training.describe()
    )


def test_a_declared_power_is_kept_and_honest_errors_are_left_alone():
    x = np.linspace(0, 1, 50)
    y, errors = 2 + 0.2 * noise(50), np.random.default_rng(1).uniform(0.15, 0.25, 50)
    for declared, power in ((None, 0), (1, 1)):
        assert (
            fit(x, y, errors, 2, error_power=declared).training.plan.scaling.uncorrelated == power
        ).all()


def test_a_steep_spectrum_stays_of_its_own_order_just_beyond_its_data():
    x = np.linspace(0.3, 1.8, 150)
    truth = 1200 / (1 + ((x - 0.8) / 0.07) ** 2) * np.exp(-2 * x**2 + 1.3)
    errors = 0.01 * truth + 0.1 * truth**0.5
    beyond = fit(x, truth + errors * noise(150), errors, 60).predict(x=[0.25, 1.9])
    assert (beyond.central < 10 * truth[[0, -1]]).all() and (
        beyond.error < 10 * truth[[0, -1]]
    ).all()


def test_data_over_decades_of_an_input_reach_zero():
    q = np.geomspace(0.003, 3, 35)
    at_zero = fit(q, (1 + q) ** -3 + 0.01 * noise(35), 0.01).predict(x=0)
    assert rms_pull(at_zero, 1) < 3 and at_zero.error < 0.3


@pytest.mark.slow
@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from(["order", "units", "sign", "useless point", "move"]))
def test_the_result_is_steady(seed, change):
    rng = np.random.default_rng(seed)
    x, at = np.sort(rng.uniform(1, 4, 25)), np.linspace(0.6, 4.4, 20)
    errors = rng.uniform(0.03, 0.06, 25)
    y = rng.normal() + np.sin(rng.uniform(1, 4) * x) / x + errors * rng.normal(size=25)
    before, order, scale, size = fit(x, y, errors, 400).predict(x=at), rng.permutation(25), 1, 1
    if change == "order":
        x, y, errors = x[order], y[order], errors[order]
    elif change == "useless point":
        x, y, errors = np.append(x, rng.uniform(1, 9)), np.append(y, 500), np.append(errors, 1e4)
    elif change == "move":
        x, y = x + 1e-3 * (order == 0), y + 3e-3 * (order == 1)
    else:
        scale, size = (3e-7, 2e11) if change == "units" else (1, -1)
    after = fit(scale * x, size * y, abs(size) * errors, 400).predict(x=scale * at) / size
    assert (np.abs(after.central - before.central) < 0.35 * before.error).all()
    assert np.abs(np.log(after.error / before.error)).max() < 0.3


def test_many_points_with_sources_are_averaged_for_the_search_and_keep_their_common_error():
    rng, t = np.random.default_rng(3), np.linspace(0, 3, 6000)
    data = rf.Dataset({"t": t}, rng.normal(np.sin(t), 0.1), 0.1, {"offset": np.full(6000, 0.05)})
    found = rf.fit(data, 200).predict(t=[0.5, 2.5])
    assert found.central == pytest.approx(np.sin([0.5, 2.5]), abs=0.02)
    assert found.error == pytest.approx(0.05, rel=0.15)


@pytest.mark.parametrize("points", [400, 6000])
def test_sources_with_shapes_are_not_taken_to_scale_with_the_values(points):
    t = np.random.default_rng(points).uniform(0, 3, points)
    truth, shapes = np.cos(t) ** 2, {f"s{k}": 0.004 * np.sin(k * t + k) for k in range(1, 80)}
    values = rf.Dataset({"t": t}, truth, 0.04, shapes).replicas(1)[0]
    data = rf.Dataset({"t": t}, values, 0.04, shapes | {"share": 0.02 * values})
    *others, share = estimate(data.contents, truth).sources[0]
    assert not any(others) and share > 0.8


def test_a_table_too_large_to_copy_has_the_same_chi2_and_replicas():
    rng = np.random.default_rng(0)
    shifts, own = rng.normal(size=(30_000, 80)) / 50, rng.uniform(1, 2, 30_000)
    named = {f"s{k}": column for k, column in enumerate(shifts.T)}
    data = rf.Dataset({"t": np.arange(30_000)}, 0 * own, own, named)
    alone = rf.Dataset(data.inputs, 0 * own, own).replicas(1)[0]
    replica, scaled = data.replicas(1)[0], shifts / own[:, None]
    assert np.linalg.lstsq(shifts, replica - alone)[1] < 1e-12 < np.ptp(replica - alone)
    along = scaled.T @ (replica / own)
    chi2 = np.sum((replica / own) ** 2) - along @ np.linalg.solve(
        np.eye(80) + scaled.T @ scaled, along
    )
    assert np.sum(data.whiten(replica) ** 2) == pytest.approx(chi2, rel=1e-10)
