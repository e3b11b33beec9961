"""A fit, written as YAML."""

from replicafit.runcard.card import Runcard
from replicafit.runcard.request import DataRequest

__all__ = ["DataRequest", "Runcard"]
