"""Errors on the inputs, as errors on the values: the method of the effective variance."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from replicafit.data.contents import Contents
from replicafit.data.error_model import Widening
from replicafit.measurement import Measurement
from replicafit.support.typing import Floats

# The nodes of the three-point Gauss-Hermite rule, in sigmas.
REACH = 3**0.5


def smearing(data: Contents, predict: Callable[[Measurement], Floats]) -> Widening | None:
    """How the errors on the inputs move and spread a prediction, to second order."""
    if not data.input_errors:
        return None
    measurement = data.measurement
    centre = predict(measurement)
    bias, variance = 0 * centre, 0 * centre
    for name, errors in data.input_errors.items():
        at = measurement.inputs[name]
        # The function is not known beyond the data, so there the parabola is taken further in.
        low, high = (at[measurement.local].min(), at[measurement.local].max())
        step = np.minimum(REACH * errors, (high - low) / 2)
        middle, values = np.where(step > 0, at.clip(low + step, high - step), at), []
        for moved in (middle - step, middle, middle + step):
            bins = dict(measurement.bins)
            if (edges := bins.get(name)) is not None:
                left, right = (np.where(step > 0, moved, end) for end in (edges.low, edges.high))
                bins[name] = edges.unchecked(left, right, edges.total)
            inputs = measurement.inputs | {name: moved}
            values.append(predict(replace(measurement, inputs=inputs, bins=bins)))
        step = np.where(step > 0, step, np.inf)
        curvature = (values[0] - 2 * values[1] + values[2]) / step**2
        slope = (values[2] - values[0]) / (2 * step) + curvature * np.nan_to_num(at - middle)
        bias += curvature * errors**2 / 2
        variance += (slope * errors) ** 2 + (curvature * errors**2) ** 2 / 2
    return Widening.none(len(centre))._replace(bias=bias, extra=np.sqrt(variance))
