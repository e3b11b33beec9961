"""Reductions of ensembles, their reports, their commands and their plots."""

import subprocess
import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
import replicafit as rf
from replicafit.plots import reduction as plots
from toy_sets import SUBGRIDS, X, draws, inside, write_set

QUICK = {"effort": 0.2}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("sets") / "Toy", draws(201))


@pytest.fixture(scope="module")
def partons(folder):
    return rf.load(folder)


def measurements(t, error, experiment, shift=0.0):
    values = np.sin(3 * t) + 2 + shift + error * np.random.default_rng(len(t)).normal(size=len(t))
    data = rf.Dataset(
        inputs={"t": t}, values=values, uncorrelated=error + 0 * t, experiment=experiment
    )
    return data


OLD = measurements(np.linspace(0, 1, 25), 0.1, "old")
MODEL = rf.Model(layers=(4,))


@pytest.fixture(scope="module")
def networks():
    return rf.fit(OLD, replicas=600, seed=1, model=MODEL)


def test_the_report_is_what_other_points_show(partons):
    with pytest.warns(rf.ReplicafitWarning, match="NOT faithful.*too small, at "):
        hessian = partons.to_hessian(5, functions=["g", "u", "d"], region={"x": (1e-3, 0.5)})
    rng, knots = np.random.default_rng(5), np.r_[1e-3, X[(X > 1e-3) & (X < 0.5)], 0.5]
    x = np.exp(np.interp(np.linspace(0, len(knots) - 1, 300), range(len(knots)), np.log(knots)))
    points = {"x": x.clip(1e-3, 0.5), "Q2": np.exp(rng.uniform(0.6, 13.8, 300))}
    old, new = ([e.predict(points, function=f) for f in "gud"] for e in (partons, hessian))
    errors = np.concatenate([b.error / a.error - 1 for a, b in zip(old, new, strict=True)])
    report = hessian.origin.faithfulness
    assert report.sigma.typical == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.35)
    assert report.sigma.worst == pytest.approx(errors.min(), rel=0.25)
    np.testing.assert_allclose(new[0].central, old[0].central, 1e-12)
    assert hessian.predict(x=[1e-3, 0.5, 0.6], Q2=9, function=21).outside.tolist() == [0, 0, 1]
    name, place = report.sigma.where.rstrip(")").split("(")
    at = {key: float(value) for key, value in (part.split("=") for part in place.split(", "))}
    there = hessian.predict(at, function=name).error / partons.predict(at, function=name).error
    assert there - 1 == pytest.approx(report.sigma.worst, rel=0.02)
    assert (
        repr(hessian).startswith("NOT faithful") and "200 replicas of Toy" in hessian.origin.parent
    )


def test_the_default_hessian_set_holds_sigma_to_one_per_cent(partons, networks):
    for parent, points in ((partons, inside(300)), (networks, {"t": np.linspace(0, 1, 300)})):
        hessian, function = parent.to_hessian(), parent.functions[0]
        old, new = (e.predict(points, function=function) for e in (parent, hessian))
        assert (new.error >= 0.985 * old.error).all() and len(hessian) < len(parent) / 3


def test_replicas_of_a_hessian_set_have_its_centre_and_covariance(tmp_path):
    hessian = rf.load(write_set(tmp_path / "Toy", draws(13), "hessian", ErrorConfLevel=90))
    old, new = (e.predict(inside(20), function="g") for e in (hessian, hessian.to_replicas(50)))
    steps = (old.members[::2] - old.members[1::2]) / 2 / 1.6448536269514722
    np.testing.assert_allclose(np.cov(new.members.T), steps.T @ steps, 1e-8, 1e-13)
    np.testing.assert_allclose(new.members.mean(0), old.central, 1e-11)


def test_a_subset_holds_the_parents_own_members(partons, networks):
    for parent, at in ((partons, {"x": 0.01, "Q2": 50, "function": "u"}), (networks, {"t": 0.3})):
        subset = parent.compress(150, **QUICK)
        kept = parent.predict(**at).members[np.array(subset.origin.chosen) - 1]
        np.testing.assert_allclose(subset.predict(**at).members, kept, 1e-13)
        assert subset.origin.fitted and subset.origin.faithfulness.faithful


def test_synthesized_members_say_what_they_are_and_stay_positive_at_every_knot(partons):
    synthesized = partons.synthesize(30, region={"x": (1e-3, 0.1)}, functions=["g"], **QUICK)
    for function in partons.functions:
        at = {"x": X[:, None], "Q2": np.concatenate(SUBGRIDS) ** 2, "function": function}
        assert synthesized.predict(**at).members.min() >= 0
    again = synthesized.compress(20, **QUICK)
    for ensemble in (synthesized, again):
        assert "NOT fitted replicas" in ensemble.origin.description and not ensemble.origin.fitted
    assert again.origin.region["x"] == (1e-3, 0.1) and "200 replicas of Toy" in again.origin.parent


def test_reductions_of_networks_survive_an_archive_and_stack(networks, tmp_path):
    networks.synthesize(30, **QUICK).save(tmp_path / "few.ensemble")
    few, t = rf.load(tmp_path / "few.ensemble"), np.linspace(0, 1, 50)
    assert few.origin.method == "synthesize"
    for reduced in (few, few.to_hessian(), few.to_hessian().to_replicas(100)):
        np.testing.assert_allclose(reduced.predict(t=t).error, networks.predict(t=t).error, 0.03)


def test_a_gan_adds_candidates_and_keeps_its_curves(partons):
    reduced = partons.compress(30, gan=500, **QUICK)
    assert not reduced.origin.fitted and "GAN" in reduced.origin.description
    assert reduced.predict(x=X[:, None], Q2=SUBGRIDS[1] ** 2, function="g").members.min() >= 0
    assert len(plots.gan_training(reduced).lines) == 3
    plt.close("all")


def test_smpdf_meets_its_tolerance_on_observables_that_are_not_linear(partons):
    def observables(ensemble):
        return rf.lhapdf.luminosity(ensemble, "gg", [150, 200, 300])

    minimal = partons.smpdf(observables, tolerance=0.05)
    np.testing.assert_allclose(observables(minimal).error, observables(partons).error, 0.05)
    assert len(minimal) < len(partons.to_hessian(tolerance=0.05)) / 2
    assert "3 observables ONLY" in repr(minimal).splitlines()[0]
    with pytest.raises(rf.ArgumentError, match="too far from linear"):
        partons.smpdf(lambda e: np.exp(8 * e.predict(x=0.1, Q2=10, function="g")))


def test_reweighting_agrees_with_the_refit(networks):
    new, t = measurements(np.array([0.45, 0.5, 0.55]), 0.06, "new", 0.03), np.array([0.2, 0.5, 0.8])
    weighted = networks.reweight(new)
    refit = rf.fit(rf.combine(OLD, new), replicas=600, seed=2, model=MODEL).predict(t=t)
    before, after = networks.predict(t=t), weighted.unweight().predict(t=t)
    noise = np.sqrt(1 / weighted.effective_replicas + 1 / 600)
    assert abs(before.central - refit.central)[1] > 6 * noise * refit.error[1]
    for mean, sigma in (weighted.moments(before), (after.central, after.error)):
        assert (abs(mean - refit.central) < 3 * noise * refit.error).all()
        np.testing.assert_allclose(sigma, refit.error, 3 * noise / np.sqrt(2))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda e: e.to_hessian().compress(5), "cannot compress a Hessian set"),
        (lambda e: e.to_hessian().to_hessian(), "Hessian set"),
        (lambda e: e.to_hessian().reweight(OLD), "Hessian set"),
        (lambda e: e.to_hessian(39).to_replicas(39), "need 40 replicas"),
        (lambda e: e.to_replicas(), "replicas already"),
        (lambda e: e.compress(601), "at most 600"),
        (lambda e: e.compress(9, objective="erf"), "x and Q2"),
        (lambda e: e.to_hessian(region={"x": (0, 1)}), "the inputs are t"),
        (lambda e: e.to_hessian(region={"t": (1, 0)}), "low, high"),
        (lambda e: e.to_hessian(functions=["g"]), "some of f"),
        (lambda e: e.reweight(OLD[:3]), "would count twice"),
        (lambda e: e.reweight(measurements(np.linspace(0, 1, 9), 1e-3, "new")), "survive.*Refit"),
    ],
)
def test_bad_requests_name_their_cause(networks, call, cause):
    with pytest.raises(rf.ArgumentError, match=cause):
        call(networks)


def test_reweighting_refuses_data_that_share_an_error_with_the_fit():
    t = np.linspace(0, 1, 12)
    data = rf.Dataset({"t": t}, 2 + t, 0.1 + 0 * t, correlated={"scale": 0.1 * t})
    with pytest.raises(rf.ArgumentError, match=r"share the error \w*scale"):
        rf.fit(data[::2], replicas=40, model=MODEL).reweight(data[1::2])


def test_reweighting_counts_copies_once_and_knows_renamed_data(networks):
    vague = rf.Dataset({"t": [0.5]}, [1.0], 100.0, name=networks.functions[0])
    assert networks.take([*range(40)] * 5).reweight(vague).effective_replicas == pytest.approx(
        40, 0.01
    )
    renamed = rf.Dataset(OLD.inputs, OLD.values, OLD.uncorrelated, experiment="copy", name=OLD.name)
    with pytest.raises(rf.ArgumentError, match="count twice"):
        networks.reweight(renamed)


def test_what_a_reduction_did_not_cover_stays_marked():
    scope = {"functions": ["F2"], "region": {"x": (1e-3, 1e-2), "Q2": (10, 30)}}
    hessian = rf.load("proton").take(slice(100)).to_hessian(**scope)
    for reduced in (hessian, hessian.to_replicas(200).take(slice(50))):
        assert reduced.predict(x=[3e-3, 0.1], Q2=20, function="F2").outside.tolist() == [
            False,
            True,
        ]
        assert reduced.predict(x=3e-3, Q2=20, function="xF3").outside


def command(*arguments):
    line = [sys.executable, "-m", "replicafit", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True)


def test_commands_write_the_kind_that_they_read(folder, networks, tmp_path):
    run = command(
        "hessian", folder, "--eigenvectors", 25, "--region", "x=1e-3:0.7", "-o", tmp_path / "H"
    )
    assert run.stdout.startswith("Faithful") and "0.001 <= x <= 0.7" in " ".join(run.stdout.split())
    command("replicas", tmp_path / "H", "--size", 60, "-o", tmp_path / "R")
    command(
        "compress",
        tmp_path / "R",
        "--size",
        30,
        "--objective",
        "erf",
        "--functions",
        "g",
        "-o",
        tmp_path / "C",
    )
    assert [len(rf.load(tmp_path / name)) for name in "HRC"] == [25, 60, 30]
    networks.save(tmp_path / "fit.ensemble")
    run = command(
        "compress",
        tmp_path / "fit.ensemble",
        "--size",
        20,
        "--synthesize",
        "--effort",
        0.1,
        "-o",
        tmp_path / "few",
    )
    assert "NOT fitted" in " ".join(run.stdout.split()) and (tmp_path / "few").is_file()
    assert len(rf.load(tmp_path / "few")) == 20


@pytest.mark.parametrize(
    ("size", "inner", "cause"),
    [(9, "", "input"), (9, "Sub", "input"), (999, "../New", "at most 200")],
)
def test_a_refused_command_changes_nothing(folder, size, inner, cause):
    before = sorted(folder.parent.rglob("*"))
    run = command("compress", folder, "--size", size, "-o", folder / inner)
    assert run.returncode == 1 and run.stderr.startswith("error: ") and cause in run.stderr
    assert sorted(folder.parent.rglob("*")) == before


def test_plots_show_the_numbers_and_leave_the_style_alone(partons):
    style, hessian = dict(matplotlib.rcParams), partons.to_hessian(20)
    axes = plt.subplots(5)[1]
    assert plots.ratio_bands(partons, hessian, function="g", Q2=100, ax=axes[0]) is axes[0]
    x, top = axes[0].lines[1].get_data()
    gluon = hessian.predict(x=x, Q2=100, function="g")
    np.testing.assert_allclose(top, 1 + gluon.error / abs(gluon.central), 1e-9)
    plots.luminosity_bands(partons, {"a $ b": hessian}, "qq", ax=axes[1])
    plots.correlation_difference(partons, hessian, Q2=100, ax=axes[2])
    assert 0 < abs(axes[2].images[0].get_array()).max() < 0.1
    assert len(plots.spectrum(hessian, ax=axes[3]).lines[0].get_xdata()) == 20
    line = plots.accuracy({"Hessian": [hessian]}, ax=axes[4]).lines[0]
    assert line.get_ydata()[0] == hessian.origin.faithfulness.sigma.typical
    axes[0].figure.canvas.draw()
    plt.close("all")
    assert {**matplotlib.rcParams, "backend": ""} == {**style, "backend": ""}


def test_a_reduction_on_a_smaller_grid_can_be_reduced_again(tmp_path):
    region = {"x": (1e-3, 0.1), "Q2": (5.0, 50.0)}
    rf.lhapdf.write(rf.load("f2p-100"), tmp_path / "Few", region=region)
    hessian = rf.load(tmp_path / "Few").to_hessian()
    assert hessian.origin.region["x"] == pytest.approx(region["x"])
    errors = [e.predict(x=0.01, Q2=20).error for e in (hessian, rf.load("f2p-100"))]
    assert errors[0] == pytest.approx(errors[1], rel=0.02)
