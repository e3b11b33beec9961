"""A reduced ensemble beside its parent."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Literal, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from replicafit.ensemble import Ensemble
from replicafit.lhapdf.luminosity import Channel, luminosity
from replicafit.members.origin import Origin
from replicafit.members.prediction import Prediction
from replicafit.members.region import ranges_of
from replicafit.plots import style
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats

Reductions: TypeAlias = Ensemble | Mapping[str, Ensemble]
"""One reduced ensemble, or several by their labels."""

NOUNS = {
    "hessian": "eigenvectors",
    "smpdf": "SM-PDF eigenvectors",
    "compress": "chosen members",
    "synthesize": "synthesized members",
    "gan": "GAN members",
}
# A ratio to a centre near zero has no bound. The axis stops here, or at a few typical widths.
LARGEST_RATIO = 0.6


def _origin(ensemble: Ensemble) -> Origin:
    if ensemble.origin is None:
        raise ArgumentError("this ensemble is not the result of a reduction")
    return ensemble.origin


def _labelled(reduced: Reductions) -> Mapping[str, Ensemble]:
    if not isinstance(reduced, Ensemble):
        return reduced
    noun = NOUNS.get(reduced.origin.method if reduced.origin else "", reduced.kind.noun)
    return {f"{len(reduced)} {noun}": reduced}


def _line(
    reduced: Ensemble, fixed: Mapping[str, float], count: int
) -> tuple[str, dict[str, Floats]]:
    """The one input that is left free, and points along it. The ends are left out, since a
    function may vanish there."""
    free = [name for name in reduced.inputs if name not in fixed]
    if len(free) != 1:
        raise ArgumentError(f"fix all but one of the inputs {', '.join(reduced.inputs)}")
    ends = ranges_of(reduced, None)[free[0]]
    values = (np.geomspace if style.is_logarithmic(ends) else np.linspace)(*ends, 2 * count + 1)
    return free[0], {free[0]: values[1::2], **{n: np.asarray(v) for n, v in fixed.items()}}


def _title(fixed: Mapping[str, float]) -> str:
    return ", ".join(style.setting(name, value) for name, value in fixed.items())


def _bands(ax: Axes, along: Floats, parent: Prediction, others: Mapping[str, Prediction]) -> None:
    centre = np.where(parent.central == 0, np.nan, parent.central)

    def edges(prediction: Prediction) -> Floats:
        return (prediction.central + np.outer([-1, 0, 1], prediction.error)) / centre

    low, _, high = edges(parent)
    name = f"parent, {len(parent.members)} members"
    ax.fill_between(along, low, high, color="0.82", linewidth=0, label=name)
    looks = zip(others.items(), cycle(style.COLOURS), cycle(style.LINES), strict=False)
    for (name, prediction), colour, line in looks:
        low, middle, high = edges(prediction)
        ax.plot(along, low, along, high, color=colour, linestyle=line, linewidth=1.4)
        ax.plot(along, middle, color=colour, linestyle=line, linewidth=0.7, label=style.label(name))
    widths = np.nan_to_num(abs(parent.error / centre))
    reach = min(1.25 * widths.max(), 8 * np.median(widths), LARGEST_RATIO) or LARGEST_RATIO
    ax.set(xlim=along[[0, -1]], ylim=(1 - reach, 1 + reach))
    ax.legend(fontsize="small")


def ratio_bands(
    parent: Ensemble,
    reduced: Reductions,
    *,
    function: str | int | None = None,
    ax: Axes | None = None,
    **fixed: float,
) -> Axes:
    """One-sigma bands over the parent's centre, along the input that is not fixed: `Q2=100`."""
    others, ax = _labelled(reduced), style.axes(ax)
    free, points = _line(next(iter(others.values())), fixed, 200)
    whole = parent.predict(points, function=function)
    parts = {name: other.predict(points, function=function) for name, other in others.items()}
    _bands(ax, points[free], whole, parts)
    style.set_axis(ax, "x", free, points[free])
    ax.set(ylabel=f"{style.label(whole.name)} over the parent's centre", title=_title(fixed))
    return ax


def luminosity_bands(
    parent: Ensemble,
    reduced: Reductions,
    channel: Channel = "gg",
    *,
    energy: float = 13600.0,
    ax: Axes | None = None,
) -> Axes:
    """One-sigma bands of a parton luminosity over the parent's, at the masses covered."""
    others, ax = _labelled(reduced), style.axes(ax)
    ranges = ranges_of(next(iter(others.values())), None)
    lightest = max(10, energy * ranges["x"][0] ** 0.5, ranges["Q2"][0] ** 0.5)
    heaviest = min(0.4 * energy, ranges["Q2"][1] ** 0.5)
    if lightest >= heaviest:
        raise ArgumentError(f"the set covers no mass at an energy of {energy:g} GeV")
    masses = np.geomspace(lightest, heaviest, 60)
    parts = {name: luminosity(other, channel, masses, energy) for name, other in others.items()}
    _bands(ax, masses, luminosity(parent, channel, masses, energy), parts)
    name = channel.replace("qbar", r"\bar q")
    ax.set(xscale="log", xlabel="$M$ [GeV]", ylabel=f"${name}$ luminosity over the parent's")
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
    ax, chosen = style.axes(ax), functions or _origin(reduced).functions
    count = max(120 // len(chosen), 16)
    free, points = _line(reduced, fixed, count)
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
    ax.set(xlabel=name, title=", ".join(filter(None, [*_labelled(reduced), _title(fixed)])))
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
