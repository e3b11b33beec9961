"""Shards of one fit as one ensemble."""

import warnings
from collections import Counter

from replicafit.ensemble import Ensemble
from replicafit.support.arguments import describe_numbers
from replicafit.support.errors import ArgumentError, ReplicafitWarning
from replicafit.training.records import gather, scatter


def merge(*shards: Ensemble) -> Ensemble:
    """All the replicas of fits that differ only in their replicas' numbers."""
    if not shards or not all(isinstance(shard, Ensemble) for shard in shards):
        raise ArgumentError("merge takes one or more ensembles: merge(a, b) or merge(*shards)")
    trainings = [shard.fitted() for shard in shards]
    plan = trainings[0].plan
    for index, other in enumerate((training.plan for training in trainings[1:]), 2):
        if conflict := plan.conflict(other.data, other.settings):
            raise ArgumentError(f"shards 1 and {index} differ in their {conflict}")
        if (plan.networks, plan.posterior) != (other.networks, other.posterior):
            raise ArgumentError(
                f"shards 1 and {index} chose different models for the same data, as another "
                "processor or version may. Make the shards with extend, from one first fit."
            )
    counts = Counter(number for training in trainings for number in training.numbers.tolist())
    if repeated := [number for number, count in counts.items() if count > 1]:
        raise ArgumentError(f"the shards overlap in replicas {describe_numbers(repeated)}")
    if gaps := set(range(1, max(counts))) - set(counts):
        message = f"the shards leave a gap: replicas {describe_numbers(gaps)} are missing"
        warnings.warn(message, ReplicafitWarning, stacklevel=2)
    records = [record for shard in shards for record in scatter(shard)]
    return gather(plan, records, [n for training in trainings for n in training.missing])
