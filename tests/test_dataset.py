import pickle

import numpy as np
import pytest
import replicafit as rf
from hypothesis import given
from hypothesis import strategies as st
from samples import wave_data

T, Y = np.arange(4.0), np.array([1.0, 2.0, 3.0, 4.0])


def test_covariance_is_equation_2():
    shift = np.array([0.1, -0.2, 0.0, 0.3])
    data = rf.Dataset({"t": T}, Y, {"stat": 0.3, "other": 0.4}, {"s": shift}, {"n": 0.02 * Y})
    expected = 0.25 * np.eye(4) + np.outer(shift, shift) + 0.02**2 * np.outer(Y, Y)
    np.testing.assert_allclose(data.covariance(), expected)
    np.testing.assert_allclose(data.errors, np.sqrt(np.diag(expected)))


@given(st.integers(1, 40), st.integers(0, 12), st.booleans(), st.integers(0, 1000))
def test_chi2_and_subsets_agree_with_dense_algebra(points, sources, dense, seed):
    rng = np.random.default_rng(seed)
    shifts = rng.normal(size=(sources, points)) * (rng.random((sources, points)) < 0.3)
    root = rng.normal(size=(points, points))
    data = rf.Dataset(
        {"t": rng.random(points)},
        rng.normal(size=points),
        rng.uniform(0.01, 1, points),
        {str(k): shift for k, shift in enumerate(shifts)},
        covariance=root @ root.T if dense else None,
    )
    chosen = rng.permutation(points)[: points // 2 + 1]
    matrix, residual = data.covariance()[np.ix_(chosen, chosen)], rng.normal(size=len(chosen))
    np.testing.assert_allclose(data[chosen].covariance(), matrix, atol=1e-12)
    chi2 = np.sum(data[chosen].whiten(residual) ** 2)
    assert chi2 == pytest.approx(residual @ np.linalg.solve(matrix, residual), rel=1e-8)


@pytest.mark.parametrize("form", ["equation 9", "t0", "dense"])
def test_replicas_have_the_mean_and_the_covariance_of_the_data(form):
    data, count = wave_data(12), 40_000
    if form == "dense":
        data = rf.Dataset(data.inputs, data.values, covariance=data.covariance())
    sampler = data.error_model.sampler(additive=form == "t0")
    whitened = np.linalg.solve(
        np.linalg.cholesky(data.covariance()),
        (sampler.draw(1, list(range(1, count + 1))) - data.values).T,
    )
    assert np.abs(whitened.mean(1)).max() < 4 / np.sqrt(count)
    assert np.abs(np.cov(whitened) - np.eye(12)).max() < 5 / np.sqrt(count)


def test_a_replica_depends_on_its_key_alone():
    data = wave_data()
    replicas = data.replicas(20, seed=3)
    assert np.array_equal(data.replicas(range(17, 19), seed=3), replicas[16:18])
    assert np.array_equal(data.replicas(100, seed=3)[:20], replicas)
    np.testing.assert_allclose(data["B"].replicas(20, seed=3), replicas[:, data.experiment == "B"])
    assert not np.isclose(data.replicas(20, seed=4), replicas).all(1).any()


def test_a_source_of_one_name_joins_experiments():
    parts = [rf.Dataset({"t": [k]}, [1.0], 0.1, {"s": 0.2}, experiment=str(k)) for k in (0, 1)]
    np.testing.assert_allclose(rf.combine(*parts).covariance(), [[0.05, 0.04], [0.04, 0.05]])


def test_new_values_keep_multiplicative_errors_as_fractions():
    data = rf.Dataset({"t": T}, Y, 0.1, {"s": 0.5}, {"n": 0.02 * Y})
    shifts = data.with_values(0 * Y).with_values(3 * Y).shifts()
    np.testing.assert_allclose(shifts, np.column_stack([np.full(4, 0.5), 0.06 * Y]))


@pytest.mark.parametrize(
    ("rule", "value", "error"),
    [("dagostini", 1.1, 0.2), ("nnpdf", 1.1, 0.06**0.5), ("xfitter", 1.0, 0.2)],
)
def test_asymmetric_errors(rule, value, error):
    data = rf.Dataset({"t": [0]}, [1.0], rf.Asymmetric(0.3, -0.1), asymmetric=rule)
    assert (data.values[0], data.errors[0]) == pytest.approx((value, error))


def test_two_sizes_are_not_taken_for_signed_shifts():
    sizes = rf.Asymmetric(1, 0.8)
    with pytest.raises(rf.DataError, match="look like sizes"):
        rf.Dataset({"t": [0]}, [10], sizes)
    with pytest.warns(rf.ReplicafitWarning, match="look like sizes"):
        rf.Dataset({"t": [0]}, [10], 1, {"a": sizes})


def test_summary_is_table_1():
    data = wave_data()
    row, part = data.summary().loc["B"], data["B"]
    correlation = part.covariance() / np.outer(part.errors, part.errors)
    assert (row["points"], row["norm"]) == pytest.approx((30, 3.0))
    assert row["stat"] == pytest.approx(100 * np.mean(part.uncorrelated / part.values))
    assert row["rho"] == pytest.approx(correlation[np.triu_indices(30, 1)].mean())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"values": [1, 2, np.nan, 4]}, "'NMC', point 2.*value is NaN"),
        ({"values": np.ma.masked_equal(Y, 2)}, "'NMC', point 1.*value is NaN"),
        ({"inputs": {"t": [0, np.inf, 2, 3]}}, "'NMC', point 1.*input t is infinite"),
        ({"uncorrelated": [1, 1, 1, -1]}, "'NMC', point 3.*negative"),
        ({"correlated": {"s": [0, np.nan, 0, 0]}}, "'NMC', point 1.*sys_s is NaN"),
        ({"uncorrelated": [1, 1, 1]}, "'NMC'.*length 3, but there are 4"),
        ({"inputs": {"t": []}, "values": []}, "empty"),
        ({"values": ["1", "two", "3", "4"]}, "'NMC'.*real numbers.*two"),
        ({"uncorrelated": [1, 1, 0, 1]}, "'NMC', point 2.*singular"),
        ({"uncorrelated": None, "normalisation": {"n": 0.1 * Y}}, "'NMC' has no errors"),
        ({"covariance": np.triu(np.ones((4, 4)))}, r"'NMC', point 0.*not symmetric at \[0, 1\]"),
        ({"covariance": 2 - np.eye(4)}, "'NMC', point 1.*not positive definite"),
    ],
)
def test_bad_data_are_refused_by_place(changes, message):
    arguments = {"inputs": {"t": T}, "values": Y, "uncorrelated": 0.1} | changes
    with pytest.raises(rf.DataError, match=message):
        rf.fit(rf.Dataset(**arguments, experiment="NMC"), 2)


def test_a_dense_matrix_past_the_limit_is_refused_before_it_is_read():
    huge = np.broadcast_to(1.0, (50_000, 50_000))
    with pytest.raises(rf.DataError, match="limit is 10000"):
        rf.Dataset({"t": huge[0]}, huge[0], covariance=huge)


def test_data_are_immutable_and_can_be_pickled():
    values = Y.copy()
    data = pickle.loads(pickle.dumps(original := rf.Dataset({"t": T}, values, 0.1)))
    values[0] = 9
    assert data.fingerprint == original.fingerprint and original.values[0] == 1
    with pytest.raises(ValueError, match="read-only"):
        data.values[0] = 9
