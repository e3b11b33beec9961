"""From measurements with correlated errors to a function with a faithful uncertainty."""

from replicafit._core import __version__
from replicafit.data import Asymmetric, Dataset, combine

__all__ = ["Asymmetric", "Dataset", "__version__", "combine"]
