"""The data give each model its posterior probability. The result is a plan."""

from replicafit.training.calibration.planning import calibrate, survey

__all__ = ["calibrate", "survey"]
