"""pycompressor's error function in plain NumPy, to judge the searches by."""

import numpy as np


def _estimators(members):
    flavours, xs = members.shape[1:]
    z = (members - members.mean(0)) / members.std(0, ddof=1)
    bins = np.digitize(z, [-2, -1, 0, 1, 2], right=True)[..., None] == np.arange(6)
    probes = members[:, :, [xs // 5, 2 * xs // 5, 3 * xs // 5, 4 * xs // 5, flavours - 1]]
    pointwise = (
        members.mean(0),
        members.std(0, ddof=1),
        (z**3).mean(0),
        (z**4).mean(0),
        bins.mean(0),
    )
    return pointwise, np.corrcoef(probes.reshape(len(members), -1), rowvar=False)


def erf_terms(sets, prior):
    """The six terms of each set, before they are normalised."""
    targets, correlation = _estimators(prior)
    terms = []
    for found, matrix in map(_estimators, sets):
        sums = [
            ((f - t)[t != 0] ** 2 / t[t != 0] ** 2).sum()
            for f, t in zip(found, targets, strict=True)
        ]
        terms.append(
            [*sums, (np.trace(np.linalg.solve(correlation, matrix)) / len(matrix) - 1) ** 2]
        )
    return np.array(terms)


def erf_norm(prior, size, draws):
    rng = np.random.default_rng(0)
    subsets = (prior[rng.choice(len(prior), size, replace=False)] for _ in range(draws))
    return np.quantile(erf_terms(subsets, prior), 0.84, axis=0)
