"""Plots. Each takes `ax=`, returns the axes, and leaves Matplotlib's global style alone."""

from replicafit.plots.bands import band, compare, pull
from replicafit.plots.data import kinematics, replica_scatter
from replicafit.plots.reduction import (
    accuracy,
    correlation_difference,
    gan_training,
    luminosity_bands,
    ratio_bands,
    relative_errors,
    spectrum,
)
from replicafit.plots.training import history
from replicafit.plots.validation import correlation, distribution
from replicafit.plots.verdict import data_over_fit, impacts, nuisances

__all__ = [
    "accuracy",
    "band",
    "compare",
    "correlation",
    "correlation_difference",
    "data_over_fit",
    "distribution",
    "gan_training",
    "history",
    "impacts",
    "kinematics",
    "luminosity_bands",
    "nuisances",
    "pull",
    "ratio_bands",
    "relative_errors",
    "replica_scatter",
    "spectrum",
]
