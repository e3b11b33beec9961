"""What a number measures: a point, a bin, a kernel, or a formula of several functions."""

from replicafit.measurement.bins import Bins
from replicafit.measurement.kernels import Kernel
from replicafit.measurement.measurement import Measurement

__all__ = ["Bins", "Kernel", "Measurement"]
