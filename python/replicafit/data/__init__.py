"""Measurements and their errors."""

from replicafit.data.asymmetric import Asymmetric, AsymmetricRule
from replicafit.data.combine import combine
from replicafit.data.dataset import Dataset

__all__ = ["Asymmetric", "AsymmetricRule", "Dataset", "combine"]
