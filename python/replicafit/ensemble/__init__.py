"""The ensemble that users hold."""

from replicafit.ensemble.ensemble import Ensemble

__all__ = ["Ensemble"]
