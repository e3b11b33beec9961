"""Tests of whether an ensemble's uncertainty can be believed."""

from replicafit.validation.closure import closure_test
from replicafit.validation.closure_result import ClosureResult, UncertaintySplit
from replicafit.validation.correlation import CrossCorrelation, correlate, self_correlation
from replicafit.validation.distribution import Gaussianity, gaussianity, kde
from replicafit.validation.future import FutureResult, future_test
from replicafit.validation.leave_out import leave_one_out
from replicafit.validation.resampling import Estimate, bootstrap, jackknife

__all__ = [
    "ClosureResult",
    "CrossCorrelation",
    "Estimate",
    "FutureResult",
    "Gaussianity",
    "UncertaintySplit",
    "bootstrap",
    "closure_test",
    "correlate",
    "future_test",
    "gaussianity",
    "jackknife",
    "kde",
    "leave_one_out",
    "self_correlation",
]
