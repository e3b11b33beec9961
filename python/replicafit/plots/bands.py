"""A function and its 68% band along one input."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from replicafit.data import Dataset
from replicafit.ensemble import Ensemble
from replicafit.measurement import Bins
from replicafit.members.error_kinds import ONE_SIGMA
from replicafit.members.prediction import Prediction
from replicafit.members.region import common_ranges
from replicafit.paper import tables
from replicafit.plots import style
from replicafit.plots.titles import retitle
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Flags, Floats

CURVE_POINTS = 200
# Measurements are shown if they lie within this fraction of each fixed input's range.
NEARBY = 0.015


def _range(ensembles: Sequence[Ensemble], data: Dataset | None, along: str) -> tuple[float, float]:
    """That of the data, within any grid; or else what all the ensembles cover."""
    data = data or (ensembles[0].data if ensembles[0].training else None)
    if data is None or (measured := data.measurement.coverage().get(along)) is None:
        others = dict.fromkeys(set(ensembles[0].inputs) - {along}, (0.0, 0.0))
        return common_ranges(ensembles, others)[along]
    for ensemble in ensembles:
        measured = measured.clip(*ensemble.basis.domain().get(along, (-np.inf, np.inf)))
    return measured.min(), measured.max()


def _slices(
    ensembles: Sequence[Ensemble],
    data: Dataset | None,
    inputs: Mapping[str, ArrayLike],
    along: str | None,
) -> tuple[str, Floats, list[dict[str, float]]]:
    """The input that runs, its values, and each setting of the others."""
    ensemble = ensembles[0]
    if along is None:
        free = [name for name in ensemble.inputs if name not in inputs]
        running = free or [name for name, values in inputs.items() if np.size(values) > 8]
        if len(running or ensemble.inputs) != 1:
            raise ArgumentError(
                f"fix all but one of {', '.join(ensemble.inputs)}, or name it with along="
            )
        along = (running or ensemble.inputs)[0]
    ends = np.asarray(inputs[along] if along in inputs else _range(ensembles, data, along), float)
    if along not in inputs or ends.size == 2:
        ends = style.spaced(ends.min(), ends.max(), CURVE_POINTS)
    fixed = {name: np.ravel(values) for name, values in inputs.items() if name != along}
    settings = zip(*np.broadcast_arrays(*fixed.values()), strict=True) if fixed else [()]
    return along, ends, [dict(zip(fixed, values, strict=True)) for values in settings]


def _caption(setting: Mapping[str, float]) -> str:
    return ", ".join(style.setting(name, value) for name, value in setting.items())


def _levels(curve: Prediction) -> Floats:
    """The band's low edge, its middle and its high edge."""
    low, high = curve.interval(ONE_SIGMA) if curve.has_error else (curve.median, curve.median)
    return np.array([low, curve.median, high])


def _draw(ax: Axes, at: Floats, curve: Prediction, colour: str, line: str, label: str) -> None:
    """The band is paler where it extrapolates."""
    low, middle, high = _levels(curve)
    ax.fill_between(at, low, high, color=colour, alpha=0.12, lw=0)
    ax.fill_between(at, low, high, where=(~curve.outside).tolist(), color=colour, alpha=0.35, lw=0)
    ax.plot(at, middle, color=colour, ls=line, lw=1, label=label)


def _frame(ax: Axes, ensemble: Ensemble, along: str, at: Floats, curves: list[Prediction]) -> Axes:
    """A band that is huge far from the data is cut off, so that the rest can be read."""
    shown = np.hstack([_levels(c)[:, ~c.outside | c.outside.all()] for c in curves])
    low, high, name = shown[1].min(), shown[1].max(), curves[0].name
    style.set_axis(ax, "x", along, at)
    ax.set_ylabel(style.function_label(ensemble, name))
    if ensemble.training:
        # Totals over bins are not in the units of the function.
        totals = any(bins.total.any() for bins in ensemble.data.bins.values())
        retitle(ax, ensemble.data, along, None if totals else name)
    # A set's functions vanish at x = 1, which does not make them steep.
    if 0 < 1e3 * low < high and name not in style.LABELS and not ensemble.basis.knots():
        ax.set(yscale="log", ylim=(low / 3, high * 3))
    else:
        (bottom, top), span = ax.get_ylim(), max(high - low, 0.2 * abs(high)) or 1.0
        low = min(low - 0.4 * span, shown[0].min() - 0.05 * span)
        high = max(high + 0.6 * span, shown[2].max() + 0.05 * span)
        ax.set_ylim(max(bottom, low), min(top, high))
    style.legend(ax)
    return ax


def _volumes(data: Dataset) -> Floats:
    """What turns each value into an average: the widths of the bins that it is a total over."""
    widths = [np.where(bins.total, bins.high - bins.low, 1.0) for bins in data.bins.values()]
    return np.prod([np.ones(len(data)), *widths], axis=0)


def _direct(data: Dataset, function: str) -> Flags:
    """The points that measure this function and nothing else."""
    alone = [factors == (name == function) for name, factors in data.coefficients.items()]
    return np.all([np.full(len(data), function in data.coefficients), *alone], axis=0)


def _nearby(data: Dataset, setting: Mapping[str, float], along: str, at: Floats) -> Flags:
    if not (near := data.measurement.local & np.isfinite(_volumes(data))).any():
        return near
    near &= (data.inputs[along] >= at.min()) & (data.inputs[along] <= at.max())
    for name, value in setting.items():
        values = np.append(data.inputs[name], value)
        values = np.log(values) if style.is_logarithmic(values) else values
        close = np.abs(values[:-1] - values[-1]) <= NEARBY * np.ptp(values)
        if bins := data.bins.get(name):
            close |= (bins.low <= value) & (value < bins.high)
        near &= close
    return near


def _draw_data(
    ax: Axes, data: Dataset, along: str, shifts: Floats, looks: Mapping[str, dict[str, Any]]
) -> None:
    """A bin is a horizontal bar at the height of its average."""
    centres, volumes, bins = data.inputs[along], _volumes(data), data.bins.get(along)
    for experiment in data.experiments:
        own, label = data.experiment == experiment, style.label(experiment)
        ax.errorbar(
            centres[own],
            (data.values / volumes + shifts)[own],
            (data.errors / volumes)[own],
            (bins.high - bins.low)[own] / 2 if bins else None,
            marker=looks[experiment]["marker"],
            label=None if label in ax.get_legend_handles_labels()[1] else label,
            color="0.2",
            mfc="none",
            ls="",
            ms=3.5,
            lw=0.7,
        )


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
    `data` is by default those of the fitted points that measure the function directly.
    """
    given = None if isinstance(data, bool) else data
    shown = ensemble.data if data is True and ensemble.training else given
    ax, (along, at, settings) = style.axes(ax), _slices([ensemble], shown, inputs, along)
    curves = []
    for setting, colour, line in zip(
        settings, cycle(style.COLOURS), cycle(style.LINES), strict=False
    ):
        curves.append(ensemble.predict({**setting, along: at}, function=function))
        _draw(ax, at, curves[-1], colour, line, _caption(setting) or "median and 68% band")
        if shown is None:
            continue
        near = _nearby(shown, setting, along, at)
        if (near := near if given else near & _direct(shown, curves[-1].name)).any():
            part = shown[near]
            where: Bins | Floats = part.inputs[along]
            if bins := part.bins.get(along):
                where = Bins.unchecked(bins.low, bins.high, np.zeros(len(part), bool))
            moved = ensemble.predict({**setting, along: where}, function=function).central
            shifts = moved - ensemble.predict_data(part).central / _volumes(part)
            _draw_data(ax, part, along, shifts, style.looks(shown.experiments))
    return _frame(ax, ensemble, along, at, curves)


def compare(
    ensembles: style.Several,
    *,
    along: str | None = None,
    function: str | int | None = None,
    ax: Axes | None = None,
    **inputs: ArrayLike,
) -> Axes:
    """The bands of several ensembles, in a list or by their labels: Figure 7 of the paper."""
    ensembles = style.labelled(ensembles)
    along, at, settings = _slices(list(ensembles.values()), None, inputs, along)
    if len(settings) > 1:
        raise ArgumentError("ensembles are compared at one setting of the other inputs")
    ax, curves = style.axes(ax), []
    for name, colour, line in zip(
        ensembles, cycle(style.COLOURS), cycle(style.LINES), strict=False
    ):
        curves.append(ensembles[name].predict({**settings[0], along: at}, function=function))
        _draw(ax, at, curves[-1], colour, line, style.label(name))
    ax.set_title(_caption(settings[0]), fontsize="medium")
    return _frame(ax, next(iter(ensembles.values())), along, at, curves)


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
    ax, (along, at, settings) = style.axes(ax), _slices([new, old], None, inputs, along)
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
