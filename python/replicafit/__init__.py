"""From measurements with correlated errors to a function with a faithful uncertainty."""

from replicafit import datasets, lhapdf, reduce
from replicafit._core import __version__
from replicafit.data import Asymmetric, Dataset, combine
from replicafit.ensemble import Ensemble
from replicafit.errors import (
    ArchiveError,
    ArgumentError,
    DataError,
    FormatError,
    ReplicafitError,
    ReplicafitWarning,
)
from replicafit.loading import load, published
from replicafit.methods import GaussNewton, Genetic
from replicafit.model import Model
from replicafit.prediction import Prediction
from replicafit.readers import read_data
from replicafit.training.fit import FitInterrupted, extend, fit
from replicafit.training.merge import merge

__all__ = [
    "ArchiveError",
    "ArgumentError",
    "Asymmetric",
    "DataError",
    "Dataset",
    "Ensemble",
    "FitInterrupted",
    "FormatError",
    "GaussNewton",
    "Genetic",
    "Model",
    "Prediction",
    "ReplicafitError",
    "ReplicafitWarning",
    "__version__",
    "combine",
    "datasets",
    "extend",
    "fit",
    "lhapdf",
    "load",
    "merge",
    "published",
    "read_data",
    "reduce",
]
