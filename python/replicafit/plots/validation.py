"""The results of the validation."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from replicafit.members.prediction import Prediction
from replicafit.plots import style
from replicafit.support.typing import Floats
from replicafit.validation.distribution import kde

if TYPE_CHECKING:
    from replicafit.validation import (
        ClosureResult,
        CrossCorrelation,
        FutureResult,
        Gaussianity,
        UncertaintySplit,
    )


def _gaussian(at: Floats, centre: float = 0, sigma: float = 1) -> Floats:
    return np.exp(-0.5 * ((at - centre) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))


def closure(result: ClosureResult, *, ax: Axes | None = None) -> Axes:
    """The distribution of the pulls against the truth, beside a unit Gaussian."""
    ax, pulls = style.axes(ax), result.headline.pulls.ravel()
    reach = max(4.0, np.quantile(np.abs(pulls), 0.99))
    at, side = np.linspace(-reach, reach, 41), "out of" if result.universe.held_out.any() else "in"
    ax.hist(
        pulls,
        at.tolist(),
        density=True,
        color=style.COLOURS[0],
        alpha=0.6,
        label=f"points {side} sample",
    )
    at = np.linspace(-reach, reach, 300)
    ax.plot(at, _gaussian(at), color="black", label="faithful errors")
    ax.set(xlabel=r"(fit $-$ truth) / error of the fit", ylabel="density")
    style.legend(ax)
    return ax


def uncertainty_split(split: UncertaintySplit, *, ax: Axes | None = None) -> Axes:
    """The error at each level, as a fraction of the whole, along the first input."""
    ax, (name, values) = style.axes(ax), next(iter(split.inputs.items()))
    used = np.flatnonzero(split.variances[2] > 0)
    groups = np.array_split(used[np.argsort(values[used])], min(15, len(used)))
    labels = ("level 0: interpolation", "level 1: and functional form", "level 2: and data")
    for variance, (label, look) in zip(split.variances, style.looks(labels).items(), strict=True):
        shares = [np.sqrt(np.mean(variance[group] / split.variances[2, group])) for group in groups]
        ax.plot([np.median(values[group]) for group in groups], shares, label=label, **look)
    style.set_axis(ax, "x", name, values)
    ax.set(ylabel="error / level-2 error", ylim=(0, None))
    style.legend(ax)
    return ax


def future(result: FutureResult, *, ax: Axes | None = None) -> Axes:
    """Each unseen point's pull, along the first input."""
    ax, data = style.axes(ax), result.future
    name, values = next(iter(data.inputs.items()))
    ax.axhspan(-2, 2, color="0.93", label=r"$\pm2\sigma$")
    ax.axhspan(-1, 1, color="0.83", label=r"$\pm1\sigma$")
    for experiment, look in style.looks(data.experiments).items():
        at = data.experiment == experiment
        ax.plot(
            values[at],
            result.pulls[at],
            ls="",
            ms=3,
            mfc="none",
            label=style.label(experiment),
            **look,
        )
    style.set_axis(ax, "x", name, values)
    ax.set_ylabel(r"(prediction $-$ data) / combined error")
    style.legend(ax)
    return ax


def _plane(
    ax: Axes, inputs: Mapping[str, Floats], values: Floats, label: str
) -> tuple[Floats, Floats, bool]:
    """Where to draw points: in the first two inputs that vary, or else as values against one."""
    varying = [name for name, column in inputs.items() if np.ptp(column) > 0] or [*inputs][:1]
    across = np.ravel(inputs[varying[0]])
    style.set_axis(ax, "x", varying[0], across)
    if len(varying) == 1:
        ax.set_ylabel(label)
        return across, values, False
    style.set_axis(ax, "y", varying[1], inputs[varying[1]])
    return across, np.ravel(inputs[varying[1]]), True


def cross_correlation(result: CrossCorrelation, *, ax: Axes | None = None) -> Axes:
    """The correlation of two ensembles at each point."""
    ax, values = style.axes(ax), result.values.ravel()
    across, up, is_map = _plane(ax, result.first.inputs, values, "correlation")
    if is_map:
        dots = ax.scatter(
            across, up, c=values, s=18, cmap="cividis", vmin=min(values.min(), 0), vmax=1
        )
        ax.figure.colorbar(dots, ax=ax, label="correlation")
    else:
        ax.plot(across, up, ".", color=style.COLOURS[0])
        ax.set_ylim(min(values.min(), 0) - 0.02, 1.02)
    return ax


def correlation(
    prediction: Prediction, other: Prediction | None = None, *, ax: Axes | None = None
) -> Axes:
    """The correlation between the points of one curve, or between two curves of one ensemble."""
    ax, places = style.axes(ax), []
    for which, curve in (("y", prediction), ("x", prediction if other is None else other)):
        varying = [name for name, values in curve.inputs.items() if np.ptp(values) > 0]
        name = varying[0] if len(varying) == 1 and len(curve.shape) == 1 else None
        places.append(curve.inputs[name] if name else np.arange(curve.central.size))
        style.set_axis(ax, which, name or "point", places[-1])
        ax.set(**{f"{which}label": f"{style.label(name or 'point')} of {style.label(curve.name)}"})
    mesh = ax.pcolormesh(
        places[1],
        places[0],
        prediction.correlation(other),
        cmap="RdBu_r",
        vmin=-1,
        vmax=1,
        shading="gouraud",
    )
    ax.figure.colorbar(mesh, ax=ax, label="correlation")
    return ax


def distribution(prediction: Prediction, *, ax: Axes | None = None) -> Axes:
    """The replicas at one point: their histogram, their kernel estimate and a Gaussian."""
    ax, members = style.axes(ax), prediction.members.squeeze()
    at = np.linspace(members.min() - members.std(), members.max() + members.std(), 300)
    density = kde(members, at)
    ax.hist(members, 30, density=True, color="0.8", label="replicas")
    ax.plot(at, density, color=style.COLOURS[0], label="kernel estimate")
    gaussian = _gaussian(at, prediction.central.item(), prediction.error.item())
    ax.plot(at, gaussian, color=style.COLOURS[1], ls="--", label="Gaussian")
    place = ", ".join(style.setting(name, v.item()) for name, v in prediction.inputs.items())
    ax.set(
        xlabel=f"{style.label(prediction.name)}{' at ' if place else ''}{place}", ylabel="density"
    )
    style.legend(ax)
    return ax


def better_form(result: Gaussianity, *, ax: Axes | None = None) -> Axes:
    """Where the Hessian form keeps the replicas' distribution better, and where the compressed."""
    ax, table = style.axes(ax), result.divergences
    gain = (table["compressed"] - table["hessian"]).to_numpy()
    across, up, _ = _plane(ax, result.inputs, gain, "KL divergence, compressed less Hessian")
    looks = style.looks(("Hessian is closer", "compressed is closer"))
    for (label, look), where in zip(looks.items(), (gain >= 0, gain < 0), strict=True):
        ax.plot(across[where], up[where], ls="", ms=4, label=label, **look)
    style.legend(ax)
    return ax
