"""Ensembles on the disk."""

from replicafit.archive.ensembles import load, save

__all__ = ["load", "save"]
