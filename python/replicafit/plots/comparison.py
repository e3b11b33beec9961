"""One HTML page that compares sets."""

import html
from collections.abc import Iterator, Sequence
from functools import partial
from typing import get_args

import numpy as np
import pandas as pd

from replicafit.ensemble import Ensemble
from replicafit.lhapdf.luminosity import Channel
from replicafit.members.error_kinds import NoError
from replicafit.members.grids import theory
from replicafit.members.region import common_ranges
from replicafit.plots import style
from replicafit.plots.page import picture, write_page
from replicafit.plots.reduction import luminosity_bands, ratio_bands, relative_errors
from replicafit.support.display import to_html
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import PathLike

USUAL_Q2 = 1e4
USUAL_PARTONS = ("g", "u", "d", "ubar", "dbar", "s", "c")
SHOWN_FUNCTIONS = 16
SHOWN_KEYS = ("Particle", "OrderQCD", "AlphaS_MZ", "MCharm", "MBottom")


def _overview(ensemble: Ensemble) -> dict[str, str]:
    row = {"members": f"{len(ensemble)} {ensemble.kind.noun}"}
    row |= {name: f"{a:.3g} to {b:.3g}" for name, (a, b) in ensemble.basis.domain().items()}
    keys = theory.known(grids.info) if (grids := ensemble.basis.header()) else {}
    return row | {key: str(keys[key]) for key in SHOWN_KEYS if key in keys}


def _functions(ensembles: Sequence[Ensemble]) -> list[str]:
    shared = [f for f in ensembles[0].functions if all(f in e.functions for e in ensembles)]
    if not shared:
        raise ArgumentError("the sets have no function in common")
    return [name for name in USUAL_PARTONS if name in shared] or shared[:SHOWN_FUNCTIONS]


def _parts(
    named: dict[str, Ensemble], functions: Sequence[str | int], q2: float, energy: float
) -> Iterator[str]:
    (name, first), *rest = named.items()
    reference, others = {name: first}, dict(rest)
    yield to_html([pd.DataFrame.from_dict({n: _overview(e) for n, e in named.items()}, "index")])
    yield to_html([f"{n}: {e.origin.faithfulness.verdict}" for n, e in named.items() if e.origin])
    yield "<h2>Ratios and errors</h2>"
    yield to_html([f"Bands are one sigma, over the centre of {name}, where all sets have knots."])
    spread = {n: e for n, e in named.items() if e.row_count > 1 and not isinstance(e.kind, NoError)}
    for function in functions:
        at = {"function": function, "Q2": q2}
        yield picture(partial(ratio_bands, reference, others, **at), f"ratios of {function}")  # type: ignore[arg-type]
        if spread:
            yield picture(partial(relative_errors, spread, **at), f"errors of {function}")  # type: ignore[arg-type]
    if all("g" in ensemble.functions for ensemble in named.values()):
        yield "<h2>Luminosities</h2>"
        try:
            for channel in get_args(Channel):
                draw = partial(luminosity_bands, reference, others, channel, energy=energy)
                yield picture(draw, f"{channel} luminosity")
        except ArgumentError as error:
            yield f"<p>Not shown: {html.escape(str(error))}.</p>"


def write_comparison(
    ensembles: style.Several,
    path: PathLike,
    *,
    Q2: float | None = None,
    functions: Sequence[str | int] | None = None,
    energy: float = 13600.0,
    title: str = "Comparison of sets",
) -> None:
    """Ratios to the first set, relative errors and luminosities, in one file.

    Args:
        ensembles: Sets or fits of x and Q2, in a list or by their labels.
        Q2: By default (100 GeV)^2, or the nearest that all of them cover.
        energy: Of the collider, in GeV.
    """
    named = style.labelled(ensembles)
    if len(listed := list(named.values())) < 2:
        raise ArgumentError("a comparison takes two or more sets")
    if set(ranges := common_ranges(listed)) != {"x", "Q2"}:
        raise ArgumentError(
            "the page is for functions of x and Q2; for others see rf.plots.compare"
        )
    q2 = float(np.clip(USUAL_Q2, *ranges["Q2"])) if Q2 is None else Q2
    write_page(path, title, _parts(named, functions or _functions(listed), q2, energy))
