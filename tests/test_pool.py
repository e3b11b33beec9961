"""Pools of ensembles, and arithmetic between independent ones."""

import numpy as np
import pytest
import replicafit as rf
from replicafit.cli import app
from samples import QUICK, wave_data
from scipy.stats import norm
from toy_sets import X, draws, inside, member_text, write_set
from typer.testing import CliRunner

OTHER_KNOTS = {
    "x": np.r_[np.geomspace(5e-5, 0.1, 17), np.linspace(0.16, 1, 12)],
    "subgrids": [np.geomspace(1.0, 4.9, 5), np.geomspace(4.9, 2000, 9)],
}
OTHER_TABLE = {
    "AlphaS_Qs": [1, 4.5, 30, 300, 1e3],
    "AlphaS_Vals": [0.45, 0.22, 0.14, 0.1009, 0.088],
}
AT = {"x": 0.02, "Q2": 30.0, "function": "u"}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root, steps = tmp_path_factory.mktemp("sets"), draws(6, 1) / 2
    pairs = [
        member_text(0.8 + p, **OTHER_KNOTS) for p in (0 * steps[0], *np.kron(steps, [[1], [-1]]))
    ]
    paired = write_set(root / "Paired", pairs, "hessian", ErrorConfLevel=90, **OTHER_TABLE)
    return write_set(root / "Replicas", draws(101)), paired


@pytest.fixture(scope="module")
def sets(folders):
    return tuple(map(rf.load, folders))


@pytest.fixture(scope="module")
def pooled(sets):
    return rf.pool(*sets)


def assert_is_the_mixture(pool, parts, points, tolerance):
    found, *own = (ensemble.predict(**points) for ensemble in (pool, *parts))
    centres = np.array([part.central for part in own])
    sigma = np.sqrt(np.mean([part.error**2 for part in own], 0) + centres.var(0))
    assert (abs(found.central - centres.mean(0)) < tolerance * sigma).all()
    np.testing.assert_allclose(found.error, sigma, tolerance)


def test_a_pool_is_the_mixture_of_sets_on_different_knots(sets, pooled):
    assert len(pooled) == 200 and pooled.origin.region == sets[0].basis.domain()
    points = inside(100) | {"x": np.geomspace(1e-4, 0.7, 100), "function": "g"}
    assert_is_the_mixture(pooled, sets, points, 0.005)
    assert_is_the_mixture(rf.pool(*sets, size=80), sets, points, 0.08)
    assert (pooled.predict(**AT).members[::2] == sets[0].predict(**AT).members).all()


def test_the_order_of_the_sets_changes_no_member(sets):
    one, other = (rf.pool(*order, size=80).predict(**AT).members for order in (sets, sets[::-1]))
    assert sorted(one) == sorted(other)


def test_a_pool_is_reduced_and_written_like_any_set(pooled, tmp_path):
    points = inside(100) | {"x": np.geomspace(1e-4, 0.7, 100), "function": "d"}
    for name, derived in {"Pool": pooled, "Hessian": pooled.to_hessian()}.items():
        rf.lhapdf.write(derived, tmp_path / name)
        assert_is_the_mixture(rf.load(tmp_path / name), [pooled], points, 0.03)
        assert derived.origin.faithfulness.faithful
    tables = [(tmp_path / f"Pool/Pool_000{n}.dat").read_text() for n in (1, 2)]
    assert "AlphaS_Vals: [0.38, 0.22," in tables[0] and "AlphaS_Vals: [0.45, 0.22," in tables[1]


def test_what_only_interpolation_tells_apart_is_no_unfaithfulness(tmp_path):
    """No member differs in its growth with Q, so a ratio between two scales has no true error."""
    fixed_growth = np.repeat([1, 1, 0, 0], 5)
    sets = []
    for count in (8, 11):
        members = [
            member_text(p, subgrids=[np.geomspace(1.3, 1e3, count)])
            for p in draws(41, count) * fixed_growth
        ]
        sets.append(rf.load(write_set(tmp_path / f"Set{count}", members)))
    assert rf.pool(*sets).to_hessian().origin.faithfulness.derived["ratios"].typical < 0.05


def test_noise_below_a_threshold_is_no_unfaithfulness(tmp_path):
    def heavy(parameters, x, q):
        """A bottom quark that is zero below 4 GeV, and rings there between the knots."""
        lines = member_text(parameters, x=x, subgrids=[q]).replace("\n-2 -1", "\n5 -1").splitlines()
        for row, scale in zip(range(5, len(lines) - 1), np.tile(q, len(x)), strict=True):
            first, rest = lines[row].split(" ", 1)
            lines[row] = f"{float(first) * 0.01 * max(np.log(scale / 4), 0):e} {rest}"
        return "\n".join(lines) + "\n"

    knots = (X, np.geomspace(1.3, 1000, 14)), (OTHER_KNOTS["x"], np.geomspace(1.3, 1000, 19))
    members = [heavy(p, *knots[k % 2]) for k, p in enumerate(draws(41))]
    joined = rf.load(write_set(tmp_path / "Joined", members, Flavors=[5, -1, 21, 1, 2]))
    report = joined.to_hessian(39).origin.faithfulness
    assert report.faithful and report.sigma.typical < 0.02


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"Particle": 211}, "different particles: Particle is 2212 in Replicas, 211 in Other"),
        ({"AlphaS_MZ": 0.13}, r"alpha_s\(MZ\) is 0.11\d+ in Replicas, 0.13 in Other"),
        ({"AlphaS_Vals": [0.38, 0.22, 0.142, 0.089]}, r"alpha_s\(MZ\)"),
        ({"OrderQCD": 2}, "OrderQCD is 1 in Replicas, 2 in Other"),
        ({"error_type": "custom"}, "no error band"),
    ],
)
def test_sets_that_do_not_belong_together_are_refused(sets, tmp_path, keys, cause):
    other = rf.load(write_set(tmp_path / "Other", draws(101, 3), **keys))
    with pytest.raises(rf.ArgumentError, match=cause):
        rf.pool(sets[0], other)
    if "AlphaS_MZ" in keys:
        assert len(rf.pool(sets[0], other, mixed_theory=True)) == 200


def test_bad_requests_name_their_cause(sets, fitted):
    for call, cause in {
        lambda: rf.pool(sets[0]): "two or more",
        lambda: rf.pool(*sets, size=51): "take 50 or 52",
        lambda: rf.pool(*sets, size=300): "100 replicas of Replicas: the size can be at most 200",
        lambda: rf.pool(sets[0], fitted): "differ in their inputs",
        lambda: rf.pool(sets[0], rf.load("f2p-100")): "no function in common",
    }.items():
        with pytest.raises(rf.ArgumentError, match=cause):
            call()


def test_a_parton_that_one_set_lacks_is_zero_with_a_warning(sets, tmp_path):
    members = [member_text(p).replace("\n-2 -1", "\n22 -1") for p in draws(101, 2)]
    other = rf.load(write_set(tmp_path / "QED", members, Flavors=[22, -1, 21, 1, 2]))
    with pytest.warns(rf.ReplicafitWarning, match="Replicas has no photon|QED has no ubar"):
        pool = rf.pool(sets[0], other)
    assert_is_the_mixture(pool, [sets[0], other], AT | {"function": "photon"}, 0.01)


@pytest.mark.slow
def test_fits_are_pooled_saved_and_reduced(fitted, tmp_path):
    parts = fitted, rf.fit(wave_data(seed=1), 60, model=QUICK).to_hessian()
    rf.pool(*parts).save(tmp_path / "pool")
    pool, points = rf.load(tmp_path / "pool"), {"t": np.linspace(0.5, 3.5, 30)}
    for ensemble in (pool, pool.to_hessian()):
        assert_is_the_mixture(ensemble, parts, points, 0.02)
    plain = rf.pool(fitted, fitted.take(slice(None, None, -1)))
    rows = plain.predict(t=1).members
    assert (plain.take([7, 2, 2]).predict(t=1).members == rows[[7, 2, 2]]).all()


@pytest.mark.slow
def test_the_commands_pool_and_compare(folders, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    assert "50 from each" in " ".join(
        run("pool", *folders, "--size", 100, "-o", tmp_path / "P").split()
    )
    assert len(rf.load(tmp_path / "P")) == 100
    (tmp_path / "<b>").symlink_to(folders[1])
    run("compare", folders[0], tmp_path / "<b>", "--functions", "g", "-o", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.count("<img") == 6 and "&lt;b&gt;" in page and "<b>" not in page


def test_plots_of_sets_need_only_the_flavour_and_the_scale(sets):
    at = {"function": "g", "Q2": 100}
    x, middle = rf.plots.band(sets[0], **at).lines[0].get_data()
    assert x[[0, -1]] == pytest.approx([1e-4, 1])
    np.testing.assert_allclose(middle, np.median(sets[0].predict(x=x, **at).members, axis=0))
    for order in (sets, sets[::-1]):
        for ax in (rf.plots.compare(order, **at), rf.plots.relative_errors(order, **at)):
            assert ax.get_legend_handles_labels()[1] == [e.basis.name for e in order]
            assert ax.lines[0].get_xdata().min() == pytest.approx(1e-4, 0.05)
        assert rf.plots.pull(*order, **at).has_data()


def test_a_ratio_keeps_a_distant_set_in_the_frame(sets, tmp_path):
    distant = rf.load(write_set(tmp_path / "Far", draws(9) / 5 + np.repeat([8, 0, 0, 0], 5)))
    for pair in ((sets[0], distant), (distant, sets[1])):
        for ax in (
            rf.plots.ratio_bands(*pair, function="g", Q2=50),
            rf.plots.luminosity_bands(*pair),
        ):
            (low, high), edges = ax.get_ylim(), np.array([line.get_ydata() for line in ax.lines])
            assert low < 1 < high and ((low < edges) & (edges < high)).mean() > 0.85


@pytest.mark.parametrize("kinds", [(0, 0), (0, 1), (1, 1)], ids=str)
def test_independent_predictions_add_in_quadrature(folders, kinds):
    first, second = (rf.load(folders[kind]) for kind in kinds)
    old = first.predict(**AT), second.predict(**AT), first.predict(**AT | {"x": 0.03})
    with pytest.raises(rf.ArgumentError, match=r"rf\.independent"):
        old[0] - old[1]
    a, b, c = rf.independent(*old)
    for before, after in zip(old, (a, b, c), strict=True):
        np.testing.assert_allclose([after.central, after.error], [before.central, before.error])
    assert (a - b).error == pytest.approx(np.hypot(old[0].error, old[1].error), rel=0.02)
    assert (a - c).error == pytest.approx((old[0] - old[2]).error)
    with pytest.raises(rf.ArgumentError, match="share an ensemble"):
        rf.independent(a - b, old[0])


def test_independent_replicas_keep_their_shape(sets):
    skewed, gaussian = np.exp(sets[0].predict(**AT)), sets[1].predict(**AT)
    a, b = rf.independent(skewed, gaussian)
    assert abs(a.median - skewed.median) < 0.1 * abs(skewed.central - skewed.median)
    assert b.interval(0.95)[1] == pytest.approx(norm.ppf(0.975, b.central, b.error), rel=0.01)
