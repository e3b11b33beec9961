"""Hessian members that lie on both sides of the centre.

A symmetric set steps to one side only. If a step changes a divisor by a fraction d, the error of
the ratio comes out wrong by d: by 5% under an offset of 5%. The two members w sin a + v cos a and
w cos a - v sin a have the covariance of v and w. For a weak w, their errors of this order cancel at
45 degrees, and at an angle nearby they stand for the skewness of the replicas too.
"""

import numpy as np

from replicafit.support.linalg import product
from replicafit.support.typing import Floats

# Only so many of the leading vectors can be large enough to matter.
LEADING = 12
# Misses far above this, of ratios that are beyond any Hessian set, must not outvote the rest.
SCALE = 0.03
TURNS = [
    np.array([[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]]) for a in np.radians(range(3, 90, 3))
]


def balanced(vectors: Floats, count: int, pairs: Floats, tolerance: float) -> tuple[Floats, int]:
    """The first `count` vectors, with each that spoils a ratio by more than the tolerance shared
    between two members. Also how many those are.

    `pairs` is (replicas, ratios, 2). A vector's partner is one of the weak ones that follow the
    first `count`, or the weakest of those if there are no more.
    """
    vectors = vectors[: count + LEADING]
    pairs = pairs / abs(pairs).max(0).clip(np.finfo(float).tiny)
    centre, sigma = pairs.mean(0), (pairs[..., 0] / pairs[..., 1]).std(0, ddof=1)
    steps = product(vectors, (pairs - centre).reshape(len(pairs), -1)) / np.sqrt(len(pairs) - 1)

    def variances(rows: Floats) -> Floats:
        members = centre + rows.reshape(len(rows), *centre.shape)
        changes = members[..., 0] / members[..., 1] - centre[:, 0] / centre[:, 1]
        return np.sum((changes / sigma) ** 2, axis=0)

    groups, total = {k: vectors[k : k + 1] for k in range(count)}, variances(steps[:count])
    partners, shared = [*range(count, len(vectors)), *range(count - 1, -1, -1)], 0
    for k in range(min(LEADING, count)):
        if (partner := partners[shared]) <= k:
            break
        old = [k, partner] if partner < count else [k]
        rest = total - variances(steps[old])
        trials = np.array([total, *(rest + variances(t @ steps[[k, partner]]) for t in TURNS)])
        misses = abs(np.sqrt(trials.clip(0)) - 1)
        best = np.argmin(np.log1p((misses / SCALE) ** 2).sum(1))
        if (misses[0] - misses[best] > tolerance).any():
            groups.pop(partner, None)
            groups[k] = TURNS[best - 1] @ vectors[[k, partner]]
            total, shared = trials[best], shared + 1
    return np.vstack([*groups.values()]), shared
