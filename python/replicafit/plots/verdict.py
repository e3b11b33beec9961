"""The data beside the fit, the sources' pulls, and what a number's error comes from."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from replicafit.ensemble import Ensemble
from replicafit.members.prediction import Prediction
from replicafit.plots import style
from replicafit.support.arguments import whole_number
from replicafit.support.errors import ArgumentError

# Where the fit is closer to zero than this many of its errors, a ratio to it says nothing.
CLEAR_OF_ZERO = 3
RASTER_POINTS = 3000


def data_over_fit(
    ensemble: Ensemble,
    along: str | None = None,
    *,
    experiment: str | None = None,
    shifted: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Each point over the fit, or less the fit where that comes near zero.

    Shifted points have the sources' pulls taken off, and show only their own errors. A pale mark
    is left where each was measured. Grey is the fit's error, and a bin is drawn across its width.
    """
    data, table = ensemble.data, ensemble.residuals()
    along = next(iter(data.inputs)) if along is None else along
    if along not in data.inputs:
        raise ArgumentError(f"along must be one of {', '.join(data.inputs)}, not {along!r}")
    names = data.experiments if experiment is None else data[experiment].experiments
    ax, across, shown = style.axes(ax), data.inputs[along], np.isin(data.experiment, names)
    fit, band = table["fit"].to_numpy(), table["fit_error"].fillna(0).to_numpy()
    ratio = bool(
        (np.abs(fit) > CLEAR_OF_ZERO * band)[shown].all() and np.ptp(np.sign(fit[shown])) == 0
    )
    unit, level = (fit, 1) if ratio else (np.ones(len(fit)), 0)
    measured, moved = (level + (table[key].to_numpy() - fit) / unit for key in ("value", "shifted"))
    errors, band = (
        table["own_error" if shifted else "error"].to_numpy() / abs(unit),
        band / abs(unit),
    )
    many: dict[str, Any] = {"rasterized": shown.sum() > RASTER_POINTS}
    order = np.flatnonzero(shown)[np.argsort(across[shown])]
    ends = across[order], level - band[order], level + band[order]
    if len(data.inputs) == 1 and len(data.measurement.unknowns) == 1:
        ax.fill_between(*ends, color="0.8", lw=0, zorder=0, **many)
    else:
        ax.vlines(*ends, color="0.8", lw=3, zorder=0, **many)
    ax.axhline(level, color="black", lw=0.8, zorder=1)
    for name, look in style.looks(data.experiments).items():
        if name not in names:
            continue
        at, widths = data.experiment == name, None
        if bins := data.bins.get(along):
            widths = np.nan_to_num(np.abs([bins.low[at], bins.high[at]] - across[at]), posinf=0)
        if shifted and (moved != measured)[at].any():
            ax.plot(across[at], measured[at], ls="", ms=3, mfc="none", alpha=0.3, **look | many)
        heights = (moved if shifted else measured)[at]
        marks: dict[str, Any] = look | many | {"ls": "", "ms": 3}
        ax.errorbar(
            across[at], heights, errors[at], widths, lw=0.8, label=style.label(name), **marks
        )
    style.set_axis(ax, "x", along, across[shown])
    what = "shifted data" if shifted and data.sources else "data"
    ax.set_ylabel(f"{what} / fit" if ratio else f"{what} $-$ fit")
    style.legend(ax)
    return ax


def _name_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), [style.label(name) for name in names], fontsize="small")
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)


def nuisances(ensemble: Ensemble, most: int = 20, *, ax: Axes | None = None) -> Axes:
    """The `most` sources that are pulled furthest, each with its constraint as an error bar."""
    table, ax = ensemble.nuisances(), style.axes(ax)
    table = table.sort_values("pull", key=abs, ascending=False)[: whole_number("most", most, 1)]
    for sigmas in (1, 2):
        ax.axvspan(-sigmas, sigmas, color="black", alpha=0.08, lw=0)
    rows, colour = range(len(table)), style.COLOURS[0]
    ax.errorbar(table["pull"], rows, xerr=table["constraint"], fmt="o", ms=4, color=colour)
    _name_rows(ax, list(table.index))
    ax.set_xlabel("pull, in units of the stated error")
    return ax


def impacts(
    ensemble: Ensemble,
    quantity: Prediction,
    by: Literal["source", "experiment"] = "source",
    most: int = 15,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The largest parts of a number's error budget, which add in quadrature to the dashed line."""
    errors, ax = ensemble.budget(quantity, by)["error"], style.axes(ax)
    parts = errors.iloc[:-1].nlargest(whole_number("most", most, 1))
    ax.barh(range(len(parts)), parts, 0.6, color=style.COLOURS[0])
    ax.axvline(errors.iloc[-1], color="black", ls="--", lw=0.8, label="total")
    _name_rows(ax, list(parts.index))
    ax.set_xlabel(f"error of {style.label(quantity.name)}")
    style.legend(ax)
    return ax
