"""Measurements and their errors."""

from replicafit.data.asymmetric import Asymmetric, AsymmetricRule
from replicafit.data.combine import combine
from replicafit.data.dataset import Dataset
from replicafit.data.given import Relative

__all__ = ["Asymmetric", "AsymmetricRule", "Dataset", "Relative", "combine"]
