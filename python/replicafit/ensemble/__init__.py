"""The ensemble that users hold."""

from replicafit.ensemble.ensemble import Ensemble
from replicafit.ensemble.loading import load, published

__all__ = ["Ensemble", "load", "published"]
