"""From measurements with correlated errors to a function with a faithful uncertainty."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from replicafit import lhapdf
from replicafit._core import __version__
from replicafit.data import Asymmetric, Dataset, Relative, combine
from replicafit.ensemble import Ensemble
from replicafit.ensemble.loading import load, published
from replicafit.ensemble.pooling import pool
from replicafit.measurement import Bins, Kernel, KernelFormula, QuadraticKernel
from replicafit.members.independence import independent
from replicafit.members.prediction import Prediction
from replicafit.model.choices import Model, Parameter
from replicafit.model.constraints import Constraint
from replicafit.model.methods import GaussNewton, Genetic
from replicafit.support.errors import (
    ArchiveError,
    ArgumentError,
    DataError,
    FormatError,
    ReplicafitError,
    ReplicafitWarning,
)
from replicafit.training.fit import FitInterrupted, extend, fit
from replicafit.training.running.merge import merge

if TYPE_CHECKING:
    from replicafit import datasets, export, paper, plots, reduce, validation
    from replicafit.plots.comparison import write_comparison
    from replicafit.plots.report import write_report
    from replicafit.readers import read_data
    from replicafit.runcard import Runcard
    from replicafit.validation import (
        bootstrap,
        closure_test,
        correlate,
        future_test,
        gaussianity,
        jackknife,
        leave_one_out,
        self_correlation,
    )

# Loading an ensemble and predicting needs none of these, and they take longer to import.
_LAZY_MODULES = ("datasets", "export", "paper", "plots", "readers", "reduce", "validation")
_LAZY_NAMES = {
    "Runcard": "runcard",
    "read_data": "readers",
    "write_comparison": "plots.comparison",
    "write_report": "plots.report",
} | dict.fromkeys(
    (
        "bootstrap",
        "closure_test",
        "correlate",
        "future_test",
        "gaussianity",
        "jackknife",
        "leave_one_out",
        "self_correlation",
    ),
    "validation",
)


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return import_module(f"replicafit.{name}")
    if name in _LAZY_NAMES:
        return getattr(import_module(f"replicafit.{_LAZY_NAMES[name]}"), name)
    raise AttributeError(f"module 'replicafit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "ArchiveError",
    "ArgumentError",
    "Asymmetric",
    "Bins",
    "Constraint",
    "DataError",
    "Dataset",
    "Ensemble",
    "FitInterrupted",
    "FormatError",
    "GaussNewton",
    "Genetic",
    "Kernel",
    "KernelFormula",
    "Model",
    "Parameter",
    "Prediction",
    "QuadraticKernel",
    "Relative",
    "ReplicafitError",
    "ReplicafitWarning",
    "Runcard",
    "__version__",
    "bootstrap",
    "closure_test",
    "combine",
    "correlate",
    "datasets",
    "export",
    "extend",
    "fit",
    "future_test",
    "gaussianity",
    "independent",
    "jackknife",
    "leave_one_out",
    "lhapdf",
    "load",
    "merge",
    "paper",
    "plots",
    "pool",
    "published",
    "read_data",
    "reduce",
    "self_correlation",
    "validation",
    "write_comparison",
    "write_report",
]
