"""Several ensembles as one."""

from typing import Unpack

from replicafit.ensemble.ensemble import Ensemble
from replicafit.reduce import pooling
from replicafit.reduce.scope import Scope


def pool(
    *ensembles: Ensemble,
    size: int | None = None,
    seed: int = 1,
    mixed_theory: bool = False,
    **scope: Unpack[Scope],
) -> Ensemble:
    """Replicas in equal shares from fits or sets, each of which may be replicas or Hessian.

    The result has the mean and the variance of their mixture, over the range that all cover.

    Args:
        size: The number of members in all. By default each share is as large as the smallest set
            of replicas, or 300 if there is none.
        mixed_theory: Accept sets that differ in alpha_s or in their perturbative order.
    """
    return Ensemble.of(pooling.pool(ensembles, size, seed, mixed_theory, **scope))
