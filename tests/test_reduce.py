"""Mixing matrices from plain arrays, against NumPy."""

import itertools
import os
import signal
import sys
import threading

import numpy as np
import pytest
import replicafit as rf
from erf_score import erf_norm, erf_terms
from replicafit import reduce
from scipy.spatial.distance import cdist
from scipy.stats import kurtosis, skew


def smooth_samples(replicas, shape=(3, 40), modes=12, seed=0):
    """Positive, skewed, and correlated across the points."""
    rng, points = np.random.default_rng(seed), np.linspace(0, 1, np.prod(shape))
    waves = (
        np.cos(np.pi * np.arange(modes)[:, None] * points) / (1 + np.arange(modes)[:, None]) ** 0.5
    )
    return np.exp(0.25 * rng.normal(size=(replicas, modes)) @ waves).reshape(replicas, *shape)


@pytest.fixture(scope="module")
def prior():
    return smooth_samples(400).reshape(400, -1)


def rms(values):
    return np.sqrt(np.mean(values**2))


def misses(members, prior):
    """Of the mean, sigma, the skewness, the kurtosis, the fraction below the mean, correlations."""
    sigma = prior.std(0, ddof=1)
    estimators = (
        lambda v: v.mean(0) / sigma,
        lambda v: v.std(0, ddof=1) / sigma,
        skew,
        kurtosis,
        lambda v: (v < v.mean(0)).mean(0),
        lambda v: np.corrcoef(v.T),
    )
    return np.array([rms(estimate(members) - estimate(prior)) for estimate in estimators])


def random_misses(prior, size):
    rng = np.random.default_rng(1)
    return np.median([misses(rng.permutation(prior)[:size], prior) for _ in range(15)], axis=0)


def hessian_sigma(mixing, samples):
    return np.linalg.norm(mixing @ samples - samples.mean(0), axis=0)


@pytest.mark.parametrize("replicas", [60, 1500])
def test_hessian_members_are_the_leading_singular_vectors(replicas):
    samples = smooth_samples(replicas, (300,)) * np.geomspace(1e-9, 1e9, 300)
    mean, sigma = samples.mean(0), samples.std(0, ddof=1)
    _, values, axes = np.linalg.svd((samples - mean) / sigma / np.sqrt(replicas - 1), False)
    mixing = reduce.hessian(samples, 8)
    steps = (mixing @ samples - mean) / sigma
    np.testing.assert_allclose(abs(steps @ axes[:8].T), np.diag(values[:8]), atol=1e-8)
    np.testing.assert_allclose(mixing.sum(1), 1, 1e-12)


@pytest.mark.parametrize(
    ("replicas", "points", "vectors"), [(40, 200, 39), (40, 3, 39), (1400, 5, 30)]
)
def test_all_vectors_give_the_exact_covariance(replicas, points, vectors):
    samples = np.random.default_rng(0).normal(size=(replicas, points)) + 5
    mixing = reduce.hessian(samples, vectors)
    steps, directions = mixing @ samples - samples.mean(0), mixing - 1 / replicas
    np.testing.assert_allclose(steps.T @ steps, np.cov(samples.T), atol=1e-12)
    np.testing.assert_allclose(
        directions @ directions.T * (replicas - 1), np.eye(vectors), atol=1e-9
    )


@pytest.mark.parametrize("tolerance", [0.2, None, 1e-4])
def test_a_tolerance_is_met_with_few_vectors_to_spare(prior, tolerance):
    mixing, steps = reduce.hessian(prior, tolerance=tolerance), np.c_[prior, np.diff(prior)]
    half = mixing[: len(mixing) // 2]
    worst = [(hessian_sigma(m, steps) / steps.std(0, ddof=1)).min() for m in (mixing, half)]
    assert worst[0] >= 1 - (tolerance or 0.01) > worst[1]


def test_a_subset_is_distinct_and_beats_chance_on_every_estimator(prior):
    mixing = reduce.compress(prior, 40, effort=0.3)
    assert set(mixing.ravel()) == {0, 1} and (mixing.sum(1) == 1).all() and mixing.sum(0).max() == 1
    ratios = misses(mixing @ prior, prior) / random_misses(prior, 40)
    assert (ratios < [0.5, 0.5, 1, 1, 1, 0.5]).all(), ratios


def test_the_erf_search_finds_one_of_the_best_of_all_subsets():
    prior = smooth_samples(14, (1, 10))
    subsets = list(itertools.combinations(range(14), 6))
    terms = erf_terms((prior[list(subset)] for subset in subsets), prior)
    scores = (terms / np.quantile(terms, 0.84, axis=0)).mean(1)
    chosen = tuple(reduce.compress(prior, 6, objective="erf", effort=0.02).argmax(1))
    assert scores[subsets.index(chosen)] <= np.sort(scores)[2]


def test_synthesized_members_beat_the_subset_on_the_erf():
    prior = smooth_samples(300, modes=25)
    norm = erf_norm(prior, 30, 100)
    mixings = [
        f(prior, 30, objective="erf", effort=0.5) for f in (reduce.compress, reduce.synthesize)
    ]
    subset, synthesized = (
        erf_terms((np.tensordot(m, prior, 1) for m in mixings), prior) / norm
    ).mean(1)
    assert synthesized < subset / 3 < 0.1


def test_synthesized_members_match_points_and_products_that_they_did_not_see(prior):
    mixing = reduce.synthesize(prior[:, ::2], 30)
    np.testing.assert_allclose(mixing.sum(1), 1, 1e-12)
    unseen = prior[:, 1::2]
    members, partner = mixing @ unseen, np.random.default_rng(0).permutation(unseen.shape[1])
    assert (misses(members, unseen) < [0.01, 0.01, 0.1, 0.8, 0.06, 0.01]).all()
    products = misses(members * members[:, partner], unseen * unseen[:, partner])
    assert products[1] < 0.02 and products[5] < 0.03


def test_no_synthesized_member_is_negative_where_no_replica_is(prior):
    guarded = np.hstack([prior**6, prior - prior.min(0), (prior - 1).clip(0)])
    free, held = (reduce.synthesize(prior, 30, guarded=g, effort=0.5) for g in (None, guarded))
    assert (free @ guarded).min() < 0 <= (held @ guarded).min()
    assert misses(held @ prior, prior)[1] < 0.02


@pytest.mark.parametrize("method", [reduce.hessian, reduce.compress, reduce.synthesize])
def test_constant_repeated_and_extreme_points_do_no_harm(prior, method):
    awkward = np.c_[prior[:, :9], prior[:, :9], 0 * prior[:, 0], np.full(400, 0.1), np.eye(400)[7]]
    awkward = np.c_[awkward, 1e-200 * prior[:, 50], 1e200 * prior[:, 90], 1e6 + prior[:, 70]]
    options = {} if method is reduce.hessian else {"effort": 0.2}
    mixing, check = method(awkward, 40, **options), prior[:, [0, 8, 50, 70, 90]]
    sigma = (
        hessian_sigma(mixing, check)
        if method is reduce.hessian
        else (mixing @ check).std(0, ddof=1)
    )
    np.testing.assert_allclose(sigma, check.std(0, ddof=1), 0.05)


@pytest.mark.parametrize("objective", ["sigma", "erf"])
def test_results_do_not_depend_on_the_threads(objective):
    samples = smooth_samples(300, (3, 200), modes=25)

    def results(threads, seed=1):
        options = {"objective": objective, "effort": 0.05, "threads": threads, "seed": seed}
        searches = [f(samples, 20, **options) for f in (reduce.compress, reduce.synthesize)]
        return np.vstack([*searches, reduce.hessian(samples, 20, threads=threads)])

    np.testing.assert_array_equal(results(1), results(3))
    assert not np.array_equal(results(1), results(1, seed=2))


@pytest.mark.parametrize("tolerance", [0.05, 0.001])
def test_smpdf_meets_its_tolerance_with_few_vectors(prior, tolerance):
    observables = np.stack([prior[:, a : a + 20].sum(1) for a in (10, 14, 18)], axis=1)
    mixing = reduce.smpdf(prior, observables, tolerance=tolerance)
    ratios = hessian_sigma(mixing, observables) / observables.std(0, ddof=1)
    assert (ratios >= 1 - tolerance).all() and (ratios <= 1 + 1e-12).all()
    assert len(mixing) < len(reduce.hessian(prior, tolerance=tolerance)) / 2


def test_smpdf_refuses_an_observable_that_the_samples_do_not_explain(prior):
    noise = np.random.default_rng(0).normal(size=400)
    with pytest.raises(rf.ArgumentError, match="observable 1 is too far from linear"):
        reduce.smpdf(prior[:, :5], np.c_[prior[:, 0], noise])


def test_weights_give_the_posterior_of_a_gaussian():
    prior = np.random.default_rng(0).normal(size=5000)
    weights = reduce.reweight((prior - 1) ** 2 / 0.25, 1)
    posterior = reduce.unweight(weights, 2000) @ prior
    assert (posterior.mean(), posterior.var()) == pytest.approx((0.8, 0.2), abs=0.02)
    assert reduce.effective_replicas(np.r_[np.ones(70), np.zeros(9)]) == pytest.approx(70)


def test_the_nnpdf_formula_has_its_extra_factor():
    chi2 = np.linspace(4, 8, 100)
    ratios = reduce.reweight(chi2, 5, formula="nnpdf") / reduce.reweight(chi2, 5) / chi2**2
    np.testing.assert_allclose(ratios, ratios[0])


def test_a_gan_learns_the_skewness_and_copies_no_replica(prior):
    trained, sigma = reduce.train_gan(prior, steps=1000), prior.std(0, ddof=1)
    raw, made = (trained.mixing(2000, calibrated=c) @ prior for c in (False, True))
    assert misses(raw, prior)[1] < 0.1 and abs(made.std(0, ddof=1) / sigma - 1).max() < 0.01
    assert misses(made, prior)[2] < 0.6 * rms(skew(prior))
    neighbours = np.sort(cdist(prior, prior))[:, 1]
    assert np.median(cdist(made, prior).min(1)) > 0.8 * np.median(neighbours)
    pooled, plain = (
        reduce.compress(prior, 30, pool=p, effort=0.3) for p in (trained.mixing(2000), None)
    )
    assert misses(pooled @ prior, prior)[5] < misses(plain @ prior, prior)[5]


def test_without_jax_the_gan_says_what_to_install(prior, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    monkeypatch.delitem(sys.modules, "replicafit.reduce.adversarial", raising=False)
    monkeypatch.delattr(reduce, "adversarial", raising=False)
    with pytest.raises(ImportError, match=r"replicafit\[gan\]"):
        reduce.gan(prior, 10)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda p: reduce.compress(p, 401), "at most 400"),
        (lambda p: reduce.synthesize(p, 401), "at most 400"),
        (lambda p: reduce.hessian(p, 400), "at most 399"),
        (lambda p: reduce.hessian(p, 0.05), "whole number"),
        (lambda p: reduce.hessian(p, 5, tolerance=0.1), "not both"),
        (lambda p: reduce.hessian(p, tolerance=5), "fraction"),
        (lambda p: reduce.hessian(p[:1]), "2 or more replicas"),
        (lambda p: reduce.hessian(0 * p), "equal at every point"),
        (lambda p: reduce.hessian(p + 1j), "real numbers"),
        (lambda p: reduce.compress(np.where(p == p[3, 7], np.nan, p), 9), r"nan at index \(3, 7\)"),
        (lambda p: reduce.compress(p, 9, objective="best"), "'sigma' or 'erf'"),
        (lambda p: reduce.compress(p, 9, objective="erf"), "flavours, x"),
        (lambda p: reduce.compress(np.stack([p, p], 1), 9, objective="erf"), "invertible"),
        (lambda p: reduce.compress(p, 9, effort=np.nan), "effort"),
        (lambda p: reduce.smpdf(p, p[1:]), "one row for each replica"),
        (lambda p: reduce.reweight(1e3 * p[:, 0], 9), "survive.*Refit"),
        (lambda p: reduce.gan(p[:20], 9), "50 replicas"),
    ],
)
def test_bad_requests_name_their_cause(prior, call, cause):
    with pytest.raises(rf.ArgumentError, match=cause):
        call(prior)


@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_the_smallest_tables_work(size):
    samples = np.array([0.0, 1.0, 3.0, 4.0, 9.0])
    for method in (reduce.compress, reduce.synthesize):
        assert (method(samples, size, effort=0.01) @ samples).min() >= 0


@pytest.mark.parametrize("method", [reduce.compress, reduce.synthesize])
def test_ctrl_c_stops_a_search_that_would_take_minutes(prior, method):
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        method(prior, 50, effort=1000)


def test_smpdf_does_not_depend_on_rounding_or_on_the_order_of_the_observables(prior):
    observables = prior[:, ::9] * prior[:, 4::9][:, :1]
    mixing = reduce.smpdf(prior, observables)
    for other in (observables[:, ::-1], 3.7 * observables, observables / 1.3):
        np.testing.assert_allclose(reduce.smpdf(prior, other), mixing, atol=1e-9)
