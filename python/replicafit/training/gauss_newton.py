"""The default method."""

from replicafit.training.calibration import calibrate as make_plan
from replicafit.training.replicas import Trainer as prepare

__all__ = ["make_plan", "prepare"]
