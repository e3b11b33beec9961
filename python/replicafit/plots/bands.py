"""A function and its one-sigma band along one input."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from replicafit.data import Dataset
from replicafit.ensemble import Ensemble
from replicafit.members.prediction import Prediction
from replicafit.paper import tables
from replicafit.plots import style
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats

CURVE_POINTS = 200
# Measurements are shown if they lie within this fraction of each fixed input's range.
NEARBY = 0.015


def _slices(
    ensemble: Ensemble, data: Dataset | None, inputs: Mapping[str, ArrayLike], along: str | None
) -> tuple[str, Floats, list[dict[str, float]]]:
    """The input that runs, its values, and each setting of the others."""
    if along is None:
        free = [name for name in ensemble.inputs if name not in inputs]
        running = free or [name for name, values in inputs.items() if np.size(values) > 8]
        if len(running or ensemble.inputs) != 1:
            raise ArgumentError(
                f"fix all but one of {', '.join(ensemble.inputs)}, or name it with along="
            )
        along = (running or ensemble.inputs)[0]
    ends = np.asarray(
        inputs[along] if along in inputs else (data or ensemble.data).inputs[along], dtype=float
    )
    if along not in inputs or ends.size == 2:
        space = np.geomspace if style.is_logarithmic(ends) else np.linspace
        ends = space(ends.min(), ends.max(), CURVE_POINTS)
    fixed = {name: np.ravel(values) for name, values in inputs.items() if name != along}
    settings = zip(*np.broadcast_arrays(*fixed.values()), strict=True) if fixed else [()]
    return along, ends, [dict(zip(fixed, values, strict=True)) for values in settings]


def _caption(setting: Mapping[str, float]) -> str:
    return ", ".join(style.setting(name, value) for name, value in setting.items())


def _draw(ax: Axes, at: Floats, curve: Prediction, colour: str, line: str, label: str) -> None:
    """The band is paler where it extrapolates."""
    low, high = curve.central - curve.error, curve.central + curve.error
    ax.fill_between(at, low, high, color=colour, alpha=0.12, lw=0)
    ax.fill_between(at, low, high, where=(~curve.outside).tolist(), color=colour, alpha=0.35, lw=0)
    ax.plot(at, curve.central, color=colour, ls=line, lw=1, label=label)


def _frame(ax: Axes, along: str, at: Floats, curves: list[Prediction]) -> Axes:
    """A band that is huge far from the data is cut off, so that the rest can be read."""
    shown = [c.central[~c.outside] if not c.outside.all() else c.central for c in curves]
    low, high = np.min(np.concatenate(shown)), np.max(np.concatenate(shown))
    style.set_axis(ax, "x", along, at)
    ax.set_ylabel(style.label(curves[0].name))
    if 0 < 1e3 * low < high and curves[0].name not in style.LABELS:
        ax.set(yscale="log", ylim=(low / 3, high * 3))
    else:
        (bottom, top), span = ax.get_ylim(), max(high - low, 0.2 * abs(high)) or 1.0
        ax.set_ylim(max(bottom, low - 0.4 * span), min(top, high + 0.6 * span))
    style.legend(ax)
    return ax


def _nearby(data: Dataset, setting: Mapping[str, float], along: str, at: Floats) -> np.ndarray:
    near = (data.inputs[along] >= at.min()) & (data.inputs[along] <= at.max())
    for name, value in setting.items():
        values = np.append(data.inputs[name], value)
        values = np.log(values) if style.is_logarithmic(values) else values
        near &= np.abs(values[:-1] - values[-1]) <= NEARBY * np.ptp(values)
    return near


def band(
    ensemble: Ensemble,
    data: Dataset | bool = True,
    *,
    along: str | None = None,
    function: str | int | None = None,
    ax: Axes | None = None,
    **inputs: ArrayLike,
) -> Axes:
    """The function along one input, against the data: Figures 5 and 6 of the paper.

    `band(ensemble, Q2=[3.5, 90])` draws two curves along x, and `along="x", x=(1e-6, 1)` sets
    the range. Nearby measurements are moved to the curve's setting by the fit's own slope.
    `data` is by default what was fitted, if that measures the function directly.
    """
    if isinstance(data, bool):
        direct = data and ensemble.training and len(ensemble.functions) == 1
        shown = (
            ensemble.data
            if direct and (ensemble.data.coefficients[ensemble.functions[0]] == 1).all()
            else None
        )
    else:
        shown = data
    ax, (along, at, settings) = style.axes(ax), _slices(ensemble, shown, inputs, along)
    curves, labelled = [], set()
    for setting, colour, line in zip(
        settings, cycle(style.COLOURS), cycle(style.LINES), strict=False
    ):
        curves.append(ensemble.predict({**setting, along: at}, function=function))
        _draw(ax, at, curves[-1], colour, line, _caption(setting) or r"fit, $\pm1\sigma$")
        if shown is None or not (near := _nearby(shown, setting, along, at)).any():
            continue
        part, looks = shown[near], style.looks(shown.experiments)
        moved = ensemble.predict({**setting, along: part.inputs[along]}, function=function).central
        values = part.values + moved - ensemble.predict_data(part).central
        for experiment in part.experiments:
            own = part.experiment == experiment
            label = None if experiment in labelled else style.label(experiment)
            look = {
                "marker": looks[experiment]["marker"],
                "color": "0.2",
                "mfc": "none",
                "label": label,
            }
            ax.errorbar(
                part.inputs[along][own],
                values[own],
                part.errors[own],
                ls="",
                ms=3.5,
                lw=0.7,
                **look,
            )
            labelled.add(experiment)
    return _frame(ax, along, at, curves)


def compare(
    ensembles: Mapping[str, Ensemble],
    *,
    along: str | None = None,
    function: str | int | None = None,
    ax: Axes | None = None,
    **inputs: ArrayLike,
) -> Axes:
    """The bands of several ensembles, by their labels: Figure 7 of the paper."""
    if not isinstance(ensembles, Mapping) or not ensembles:
        raise ArgumentError("give the ensembles by their labels: compare({'old': a, 'new': b})")
    along, at, settings = _slices(next(iter(ensembles.values())), None, inputs, along)
    if len(settings) > 1:
        raise ArgumentError("ensembles are compared at one setting of the other inputs")
    ax, curves = style.axes(ax), []
    for name, colour, line in zip(
        ensembles, cycle(style.COLOURS), cycle(style.LINES), strict=False
    ):
        curves.append(ensembles[name].predict({**settings[0], along: at}, function=function))
        _draw(ax, at, curves[-1], colour, line, style.label(name))
    ax.set_title(_caption(settings[0]), fontsize="medium")
    return _frame(ax, along, at, curves)


def pull(
    new: Ensemble,
    old: Ensemble,
    *,
    along: str | None = None,
    function: str | int | None = None,
    ax: Axes | None = None,
    **inputs: ArrayLike,
) -> Axes:
    """The pull of eq. (19) between two ensembles: Figure 8 of the paper."""
    ax, (along, at, settings) = style.axes(ax), _slices(new, None, inputs, along)
    ax.axhspan(-1, 1, color="0.9", label=r"$\pm1\sigma$")
    for setting, colour, line in zip(
        settings, cycle(style.COLOURS), cycle(style.LINES), strict=False
    ):
        values = tables.pull(new, old, **{**setting, along: at}, function=function)
        ax.plot(at, values, color=colour, ls=line, label=_caption(setting))
    style.set_axis(ax, "x", along, at)
    ax.set_ylabel(r"pull, (new $-$ old) / $\sigma$")
    style.legend(ax)
    return ax
