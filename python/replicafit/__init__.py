"""From measurements with correlated errors to a function with a faithful uncertainty."""

from replicafit import datasets
from replicafit._core import __version__
from replicafit.data import Asymmetric, Dataset, combine
from replicafit.readers import read_data

__all__ = ["Asymmetric", "Dataset", "__version__", "combine", "datasets", "read_data"]
