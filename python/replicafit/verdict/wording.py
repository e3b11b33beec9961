"""A diagnosis in sentences."""

from collections.abc import Iterable, Iterator

import numpy as np

from replicafit.data.contents import Contents
from replicafit.support.display import listed
from replicafit.verdict.diagnosis import CONSTANT, MULTIPLE, Diagnosis, Fault
from replicafit.verdict.scatter import Scatter

SHOWN = 5
ADVICE = "The band keeps the stated errors and is too narrow; scatter=True widens it."


def _experiments(diagnosis: Diagnosis, which: Iterable[int]) -> list[str]:
    return sorted({diagnosis.errors.contents.experiments[index] for index in which})


def _point(data: Contents, row: int) -> str:
    """By its number in its own table, and by its row in the whole data set."""
    number = np.count_nonzero(data.experiment[: row + 1] == data.experiment[row])
    where = f"{data.measurement.place(row)}; row {row} of the data, counting from 0"
    return f"point {number} of {str(data.experiment[row])!r} ({where})"


def _outliers(diagnosis: Diagnosis, faults: list[Fault]) -> str:
    places = [
        f"{_point(diagnosis.errors.contents, fault.suspect.which)} lies {fault.sigmas:.1f} sigma "
        f"{'above' if fault.size > 0 else 'below'} what the other points predict"
        for fault in faults[:SHOWN]
    ]
    more = f"; and {len(faults) - SHOWN} more" * (len(faults) > SHOWN)
    opening = "An outlier" if len(faults) == 1 else f"{len(faults)} outliers"
    return f"{opening}: {'; '.join(places)}{more}."


def _tension(diagnosis: Diagnosis, fault: Fault) -> str:
    each, data = (fault, *fault.rivals), diagnosis.errors.contents
    offsets = [f.suspect for f in each if f.suspect.kind == "offset"]
    names, sentences = _experiments(diagnosis, (s.which for s in offsets)), []
    if offsets:
        who = (
            f"Experiments {listed(names)} disagree"
            if len(names) > 1
            else f"Experiment {names[0]} disagrees with the others"
        )
        ways = " or ".join(sorted({suspect.how for suspect in offsets}))
        sentences.append(f"{who} in {ways}, by {fault.sigmas:.1f} sigma.")
    weighed = diagnosis.stated(diagnosis.residuals)
    pulls = sorted(
        f"{data.sources[f.suspect.which]} (pull {f.direction[0] @ weighed:+.1f})"
        for f in each
        if f.suspect.kind == "source"
    )
    if pulls:
        who = f"sources {listed(pulls)} are" if len(pulls) > 1 else f"source {pulls[0]} is"
        sentences.append(f"The {who} pulled too far: {fault.sigmas:.1f} times the expected spread.")
    return " ".join(sentences)


def _extra_error(diagnosis: Diagnosis, scatter: Scatter) -> str:
    if scatter.form == CONSTANT or diagnosis.guessed[scatter.experiments[0]]:
        size = f"{np.sqrt(np.median(scatter.variances)):.2g}"
        if scatter.form in (CONSTANT, MULTIPLE):
            return size if np.ptp(scatter.variances) == 0 else f"typically {size}"
    if scatter.form == MULTIPLE:
        return f"{scatter.size:.2g} times the stated ones"
    return f"{100 * scatter.size:.2g}% of the value"


def cautions(diagnosis: Diagnosis) -> Iterator[str]:
    found = diagnosis.explanation
    for fault in found.faults:
        if fault.suspect.kind in ("source", "offset"):
            yield _tension(diagnosis, fault)
    if outliers := [fault for fault in found.faults if fault.suspect.kind == "outlier"]:
        yield _outliers(diagnosis, outliers)
    if left := [fault for fault in found.faults if fault.suspect.kind == "structure"]:
        places = (f"{fault.suspect.how} ({fault.sigmas:.1f} sigma)" for fault in left[:SHOWN])
        yield (
            f"Structure is left in the residuals {', and '.join(places)}. The model is too stiff "
            "there, or a correlated error is missing."
        )
    tested = [s for s in found.scatters if not diagnosis.estimated[s.experiments[0]]]
    if ratios := sorted(
        f"{listed(_experiments(diagnosis, s.experiments))} by a factor of {s.ratio:.2f} "
        f"({s.sigmas:.1f} sigma)"
        for s in tested
    ):
        yield f"The points scatter beyond their errors: those of {'; '.join(ratios)}. {ADVICE}"


def estimates(diagnosis: Diagnosis) -> str:
    """What a fit added to the stated errors."""
    found = diagnosis.explanation
    sizes = [
        f"{diagnosis.errors.contents.experiments[s.experiments[0]]}, "
        + (_extra_error(diagnosis, s) if found.scale[s.points].max() != 1 else "none")
        for s in found.scatters
        if diagnosis.estimated[s.experiments[0]]
    ]
    return f"The band holds extra errors that were estimated from the scatter: {'; '.join(sizes)}."
