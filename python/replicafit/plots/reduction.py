"""Sets beside each other, such as a reduced ensemble beside its parent."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, ScalarFormatter

from replicafit.ensemble import Ensemble
from replicafit.lhapdf.luminosity import Channel, luminosity
from replicafit.members.origin import Origin
from replicafit.members.prediction import Prediction
from replicafit.members.region import common_ranges
from replicafit.plots import style
from replicafit.plots.style import Several
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats

# A ratio to a centre near zero has no bound. The frame holds every band for this share of the
# points, and for the rest as far as this many times that height.
FRAMED, BEYOND = 0.85, 2.0
# It also holds every centre, from 0 to 2, wherever the divisor is known to this fraction.
WELL_KNOWN = 0.1


def _origin(ensemble: Ensemble) -> Origin:
    if ensemble.origin is None:
        raise ArgumentError("this ensemble is not the result of a reduction")
    return ensemble.origin


def _line(
    ensembles: Sequence[Ensemble], fixed: Mapping[str, float], count: int
) -> tuple[str, dict[str, Floats]]:
    """The one input that is left free, and points along it within every grid. The ends
    are left out, since a function may vanish there."""
    free = [name for name in ensembles[0].inputs if name not in fixed]
    if len(free) != 1:
        raise ArgumentError(f"fix all but one of the inputs {', '.join(ensembles[0].inputs)}")
    # A further reduction may have a narrower region, and is then seen to fail beyond it.
    ends = common_ranges(ensembles[:2], {name: (v, v) for name, v in fixed.items()})[free[0]]
    for ensemble in ensembles:
        low, high = ensemble.basis.domain().get(free[0], ends)
        ends = max(ends[0], low), min(ends[1], high)
    values = style.spaced(*ends, 2 * count + 1)
    return free[0], {free[0]: values[1::2], **{n: np.asarray(v) for n, v in fixed.items()}}


def _title(fixed: Mapping[str, float]) -> str:
    return ", ".join(style.setting(name, value) for name, value in fixed.items())


def _reach(distances: Sequence[Floats]) -> float:
    """How far the frame must go to one side, from each curve's distance to that side."""
    known = [d[np.isfinite(d)].clip(0) for d in distances if np.isfinite(d).any()]
    return max((min(1.1 * d.max(), BEYOND * np.quantile(d, FRAMED)) for d in known), default=0.0)


def _sigma(prediction: Prediction) -> Floats:
    return prediction.error if prediction.has_error else np.zeros(prediction.shape)


def _bands(
    ax: Axes, along: Floats, name: str, reference: Prediction, others: Mapping[str, Prediction]
) -> None:
    centre = np.where(reference.central == 0, np.nan, reference.central)
    edges = [
        p.central / centre + np.outer([-1, 0, 1], _sigma(p) / abs(centre))
        for p in (reference, *others.values())
    ]
    ax.fill_between(along, *edges[0][::2], color="0.82", linewidth=0, label=style.label(name))
    looks = zip(others, edges[1:], cycle(style.COLOURS), cycle(style.LINES), strict=False)
    for other, (low, middle, high), colour, line in looks:
        ax.plot(along, low, along, high, color=colour, linestyle=line, linewidth=1.4)
        ax.plot(along, middle, color=colour, ls=line, linewidth=0.7, label=style.label(other))
    down, up = _reach([1 - band[0] for band in edges]), _reach([band[2] - 1 for band in edges])
    known = _sigma(reference) < WELL_KNOWN * abs(reference.central)
    centres = np.r_[1, *(band[1][known] for band in edges)].clip(0, 2)
    down, up = max(down, 1.1 * (1 - centres.min())), max(up, 1.1 * (centres.max() - 1))
    least = 0.1 * max(down, up) or 0.1
    ax.set(xlim=along[[0, -1]], ylim=(1 - max(down, least), 1 + max(up, least)))
    style.legend(ax)


def _reference(parent: Several) -> tuple[str, Ensemble]:
    if len(named := style.labelled(parent)) > 1:
        raise ArgumentError("the first argument is the one ensemble that the others are divided by")
    return next(iter(named.items()))


def ratio_bands(
    parent: Several,
    reduced: Several,
    *,
    function: str | int | None = None,
    ax: Axes | None = None,
    **fixed: float,
) -> Axes:
    """One-sigma bands over the first ensemble's centre, along the input that is not fixed:
    `ratio_bands(a, [b, c], function="g", Q2=100)`."""
    (name, first), others, ax = _reference(parent), style.labelled(reduced), style.axes(ax)
    free, points = _line([first, *others.values()], fixed, 200)
    whole = first.predict(points, function=function)
    parts = {label: other.predict(points, function=function) for label, other in others.items()}
    _bands(ax, points[free], name, whole, parts)
    style.set_axis(ax, "x", free, points[free])
    ylabel = f"{style.function_label(first, whole.name)}, ratio to {style.label(name)}"
    ax.set(ylabel=ylabel, title=_title(fixed))
    return ax


def relative_errors(
    ensembles: Several, *, function: str | int | None = None, ax: Axes | None = None, **fixed: float
) -> Axes:
    """Each ensemble's sigma over its own centre, along the input that is not fixed."""
    named, ax, curves = style.labelled(ensembles), style.axes(ax), []
    free, points = _line(list(named.values()), fixed, 200)
    for name, colour, line in zip(named, cycle(style.COLOURS), cycle(style.LINES), strict=False):
        found = named[name].predict(points, function=function)
        curves.append(found.error / np.where(found.central == 0, np.nan, abs(found.central)))
        ax.plot(points[free], curves[-1], color=colour, linestyle=line, label=style.label(name))
    style.set_axis(ax, "x", free, points[free])
    ax.set(xlim=points[free][[0, -1]], ylim=(0, _reach(curves) or 1), title=_title(fixed))
    ax.set_ylabel(f"relative error of {style.function_label(named[name], found.name)}")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.legend(ax)
    return ax


def luminosity_bands(
    parent: Several,
    reduced: Several,
    channel: Channel = "gg",
    *,
    energy: float = 13600.0,
    ax: Axes | None = None,
) -> Axes:
    """One-sigma bands of a parton luminosity over the first set's, at the masses that all cover."""
    (label, first), others, ax = _reference(parent), style.labelled(reduced), style.axes(ax)
    if set(first.inputs) != {"x", "Q2"}:
        raise ArgumentError("luminosities need a set of parton distributions")
    ranges = common_ranges([first, *others.values()])
    lightest = max(10, energy * ranges["x"][0] ** 0.5, ranges["Q2"][0] ** 0.5)
    heaviest = min(0.4 * energy * ranges["x"][1], ranges["Q2"][1] ** 0.5)
    if not 0 < lightest < heaviest:
        raise ArgumentError(f"the sets cover no mass at an energy of {energy:g} GeV")
    masses = np.geomspace(lightest, heaviest, 60)
    parts = {name: luminosity(other, channel, masses, energy) for name, other in others.items()}
    _bands(ax, masses, label, luminosity(first, channel, masses, energy), parts)
    name = channel.replace("qbar", r"\bar q")
    ax.set(
        xscale="log",
        xlabel="$M$ [GeV]",
        ylabel=f"${name}$ luminosity, ratio to {style.label(label)}",
    )
    ax.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)),
        major_formatter=ScalarFormatter(),
        minor_formatter=NullFormatter(),
    )
    ax.set_title(rf"$\sqrt{{s}}$ = {energy / 1000:g} TeV")
    return ax


def correlation_difference(
    parent: Ensemble,
    reduced: Ensemble,
    *,
    functions: Sequence[str | int] | None = None,
    limit: float = 0.2,
    ax: Axes | None = None,
    **fixed: float,
) -> Axes:
    """The reduced correlation matrix less the parent's, along the input that is not fixed.

    `limit` is the end of the colour scale, the same for all reductions so that they compare.
    """
    ax, chosen = style.axes(ax), functions or (reduced.origin or reduced).functions
    count = max(120 // len(chosen), 16)
    free, points = _line([reduced, parent], fixed, count)
    matrices = []
    for ensemble in (reduced, parent):
        parts = [ensemble.predict(points, function=function) for function in chosen]
        matrices.append(np.block([[a.correlation(b) for b in parts] for a in parts]))
    image = ax.imshow(matrices[0] - matrices[1], cmap="RdBu_r", vmin=-limit, vmax=limit)
    ax.figure.colorbar(image, ax=ax, extend="both", label="correlation less the parent's")
    values, name = points[free], style.label(free)
    if len(chosen) == 1:
        ticks = np.linspace(0, count - 1, 5).round()
        labels = [f"{values[int(tick)]:.2g}" for tick in ticks]
    else:
        ticks = count * (np.arange(len(chosen)) + 0.5) - 0.5
        labels = [style.label(part.name) for part in parts]
        name += f" from {values[0]:.1g} to {values[-1]:.2g} in each block"
    ax.set_xticks(ticks, labels, rotation=0 if len(chosen) < 6 else 90)
    ax.set_yticks(ticks, labels)
    ax.set(
        xlabel=name,
        title=", ".join(filter(None, [style.label(style.name_of(reduced)), _title(fixed)])),
    )
    return ax


def spectrum(hessian: Ensemble, *, ax: Axes | None = None) -> Axes:
    """The share of the variance in each principal component, kept and dropped."""
    shares, ax = np.array(_origin(hessian).spectrum), style.axes(ax)
    if not len(shares):
        raise ArgumentError("only the result of to_hessian has a spectrum")
    numbers = np.arange(1, len(shares) + 1)
    # Below this a share is rounding.
    kept, real = numbers <= len(hessian), shares > 1e-15
    for name, shown, look in (
        ("kept", kept & real, {"color": style.COLOURS[0], "marker": "o"}),
        ("dropped", ~kept & real, {"color": style.COLOURS[1], "marker": "x"}),
    ):
        ax.semilogy(numbers[shown], shares[shown], label=name, linestyle="", markersize=4, **look)
    ax.set(xlabel="principal component", ylabel="share of the variance")
    ax.legend()
    return ax


def gan_training(generated: Ensemble, *, ax: Axes | None = None) -> Axes:
    """The training curves of the GAN behind an ensemble."""
    curves, ax = _origin(generated).curves, style.axes(ax)
    if not curves:
        raise ArgumentError("no GAN was trained for this ensemble")
    names = {
        "distance": "critic's distance, real to generated",
        "penalty": "critic's gradient penalty",
        "sigma_error": "generator's relative error of sigma",
    }
    for (key, name), colour, line in zip(names.items(), style.COLOURS, style.LINES, strict=False):
        ax.plot(curves["step"], curves[key], color=colour, linestyle=line, label=name)
    ax.set(xlabel="generator step", ylabel="loss or error")
    ax.legend()
    return ax


def accuracy(
    series: Mapping[str, Iterable[Ensemble]],
    quantity: Literal["sigma", "correlation", "mean"] = "sigma",
    *,
    ax: Axes | None = None,
) -> Axes:
    """The typical error against the number of members, a line for each list of reductions."""
    ax, looks = style.axes(ax), style.looks(tuple(series))
    for name, ensembles in series.items():
        pairs = [(len(e), getattr(_origin(e).faithfulness, quantity).typical) for e in ensembles]
        ax.loglog(*np.transpose(sorted(pairs)), label=style.label(name), **looks[name])
    unit = {"sigma": "sigma", "correlation": "a correlation", "mean": "the mean, in sigmas"}
    ax.set(xlabel="members", ylabel=f"RMS error of {unit[quantity]}")
    ax.set_xticks(sorted({size for line in ax.lines for size in np.asarray(line.get_xdata())}))
    ax.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    ax.legend()
    return ax
