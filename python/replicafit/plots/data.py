"""The measurements, and their Monte Carlo replicas."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from replicafit.data import Dataset
from replicafit.plots import style
from replicafit.plots.titles import retitle


def kinematics(data: Dataset, *, ax: Axes | None = None) -> Axes:
    """Where each experiment measures, in the first two inputs: Figure 1 of the paper.

    With one input, it shows the measurements themselves.
    """
    ax, names = style.axes(ax), [*data.inputs]
    across = data.inputs[names[0]]
    up = data.inputs[names[1]] if len(names) > 1 else data.values
    for experiment, look in style.looks(data.experiments).items():
        at = data.experiment == experiment
        errors = None if len(names) > 1 else data.errors[at]
        ax.errorbar(
            across[at],
            up[at],
            errors,
            ls="",
            ms=3.5,
            mfc="none",
            label=style.label(experiment),
            **look,
        )
    style.set_axis(ax, "x", names[0], across)
    style.set_axis(ax, "y", names[1] if len(names) > 1 else data.name, up)
    retitle(ax, data, *[*names, data.name][:2])
    style.legend(ax)
    return ax


def replica_scatter(
    data: Dataset,
    of: Literal["values", "errors"] = "errors",
    replicas: Sequence[int] = (10, 100, 1000),
    seed: int = 1,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The replicas' means or spreads against the measured ones: Figure 2 of the paper."""
    ax, measured = style.axes(ax), {"values": data.values, "errors": data.errors}[of]
    for count, look in zip(replicas, style.looks(tuple(map(str, replicas))).values(), strict=True):
        drawn = data.replicas(count, seed)
        found = drawn.mean(0) if of == "values" else drawn.std(0)
        ax.plot(measured, found, ls="", ms=2.5, mfc="none", label=f"{count} replicas", **look)
    ends = np.array([measured.min(), measured.max()])
    ax.plot(ends, ends, color="black", lw=0.8)
    what = data.name if of == "values" else f"error of {data.name}"
    style.set_axis(ax, "x", f"measured {what}", measured)
    style.set_axis(ax, "y", f"replicas' {what}", measured)
    style.legend(ax)
    return ax
