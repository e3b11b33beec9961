"""From measurements with correlated errors to a function with a faithful uncertainty."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from replicafit._core import __version__
from replicafit.data import Asymmetric, Dataset, Relative, combine
from replicafit.ensemble import Ensemble
from replicafit.ensemble.loading import load, published
from replicafit.measurement import Bins, Kernel, KernelFormula, QuadraticKernel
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

if TYPE_CHECKING:
    from replicafit import datasets, export, lhapdf, paper, plots, readers, reduce, validation
    from replicafit.ensemble.pooling import pool
    from replicafit.members.independence import independent
    from replicafit.plots.comparison import write_comparison
    from replicafit.plots.report import write_report
    from replicafit.readers import read_data
    from replicafit.runcard import Runcard
    from replicafit.training.fit import FitInterrupted, extend, fit
    from replicafit.training.running.merge import merge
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
_LAZY = {
    "ensemble.pooling": "pool",
    "members.independence": "independent",
    "plots.comparison": "write_comparison",
    "plots.report": "write_report",
    "readers": "read_data",
    "runcard": "Runcard",
    "training.fit": "FitInterrupted extend fit",
    "training.running.merge": "merge",
    "validation": "bootstrap closure_test correlate future_test gaussianity jackknife "
    "leave_one_out self_correlation",
}


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names.split():
            return getattr(import_module(f"replicafit.{module}"), name)
    if name in __all__:
        return import_module(f"replicafit.{name}")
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
    "readers",
    "reduce",
    "self_correlation",
    "validation",
    "write_comparison",
    "write_report",
]
