"""A diagnosis in sentences."""

from collections.abc import Iterable, Iterator

import numpy as np

from replicafit.data.contents import Contents
from replicafit.support.display import listed
from replicafit.verdict.diagnosis import Diagnosis, Fault
from replicafit.verdict.scatter import CONSTANT, FRACTION, MULTIPLE, Scatter

SHOWN, NEGLIGIBLE = 5, 1.005
UNSCALED = (
    "It is a share of the measured values that is declared not to scale with the fit, which draws "
    "the fit down (D'Agostini's bias)."
)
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
    pulled = " The fit keeps the stated errors, and is pulled that way." * (
        not diagnosis.estimated.all()
    )
    return f"{opening}: {'; '.join(places)}{more}.{pulled}"


def _unscaled_share(diagnosis: Diagnosis, fault: Fault) -> bool:
    """Whether a source's shifts are one share of the measured values, with all their noise."""
    shifts, values = fault.direction[0], diagnosis.errors.contents.values
    if (at := (shifts != 0) & (values != 0)).sum() < 5:
        return False
    shares = [shifts[at] / scale[at] for scale in (values, diagnosis.prediction + 1e-300)]
    own, fitted = (np.ptp(np.quantile(share, [0.25, 0.75])) for share in shares)
    return bool(own < 0.1 * fitted)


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
    if any(_unscaled_share(diagnosis, f) for f in each if f.suspect.kind == "source"):
        sentences.append(UNSCALED)
    return " ".join(sentences)


def _extra_error(diagnosis: Diagnosis, scatter: Scatter) -> str:
    if diagnosis.guessed[scatter.experiments[0]]:
        errors = (diagnosis.own.errors * diagnosis.explanation.scale)[scatter.points]
        least, most = f"{errors.min():.2g}", f"{errors.max():.2g}"
        return least if least == most else f"{least} to {most}"
    if diagnosis.explanation.scale[scatter.points].max() < NEGLIGIBLE:
        return "none"
    return {
        MULTIPLE: f"{scatter.size:.2g} times the stated errors",
        CONSTANT: f"{scatter.size:.2g}",
        FRACTION: f"{100 * scatter.size:.2g}% of the value",
    }[scatter.form]


def outliers(diagnosis: Diagnosis) -> list[str]:
    faults = [fault for fault in diagnosis.explanation.faults if fault.suspect.kind == "outlier"]
    return [_outliers(diagnosis, faults)] if faults else []


def cautions(diagnosis: Diagnosis) -> Iterator[str]:
    found = diagnosis.explanation
    for fault in found.faults:
        if fault.suspect.kind in ("source", "offset"):
            yield _tension(diagnosis, fault)
    yield from outliers(diagnosis)
    if left := [fault for fault in found.faults if fault.suspect.kind == "structure"]:
        places = (f"{fault.suspect.how} ({fault.sigmas:.1f} sigma)" for fault in left[:SHOWN])
        yield (
            f"Structure is left in the residuals {', and '.join(places)}. The model is too stiff "
            "there, or a correlated error is missing."
        )
    tested = [s for s in found.scatters if not diagnosis.estimated[s.experiments[0]]]
    if ratios := sorted(
        f"by a factor of {s.ratio:.2f} in {listed(_experiments(diagnosis, s.experiments))} "
        f"({s.sigmas:.1f} sigma)"
        for s in tested
    ):
        yield f"The points scatter beyond their errors, {', and '.join(ratios)}. {ADVICE}"


def estimates(diagnosis: Diagnosis) -> str:
    """What a fit added to the stated errors."""
    found = diagnosis.explanation
    sizes = [
        f"{diagnosis.errors.contents.experiments[s.experiments[0]]}: " + _extra_error(diagnosis, s)
        for s in found.scatters
        if diagnosis.estimated[s.experiments[0]]
    ]
    opening = "The band holds extra errors that were estimated from the scatter."
    return f"{opening} For {'; for '.join(sizes)}."
