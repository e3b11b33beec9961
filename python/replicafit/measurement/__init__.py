"""What a number measures: a point, a bin, a kernel, or a formula of several functions."""

from replicafit.measurement.bins import Bins
from replicafit.measurement.kernels import Kernel, KernelFormula, QuadraticKernel
from replicafit.measurement.measurement import Measurement

__all__ = ["Bins", "Kernel", "KernelFormula", "Measurement", "QuadraticKernel"]
