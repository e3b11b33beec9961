"""The ensemble that users hold."""

from replicafit.ensemble.ensemble import Ensemble
from replicafit.ensemble.loading import load, published
from replicafit.ensemble.pooling import pool

__all__ = ["Ensemble", "load", "pool", "published"]
