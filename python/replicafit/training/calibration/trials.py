"""Models, each fitted to the central data and scored by -2 ln(evidence times prior)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from pydantic import ValidationError
from scipy.special import gammaln

from replicafit.model.forms import Activation, Form, Units
from replicafit.model.plan import Prior
from replicafit.support.errors import ArgumentError
from replicafit.support.settings import explain
from replicafit.support.typing import Floats, Record
from replicafit.training import fields
from replicafit.training.calibration.evidence import TRENDS, Evidence, level
from replicafit.training.calibration.outlines import Choice, Outline
from replicafit.training.linear import Linearised, Member
from replicafit.training.trainee import Trainee

PILOTS, PILOT_SEED = 3, 2**64 - 1
# Small prices that break ties toward a smaller network, and one that trains reliably.
WEIGHT_PRICE, STUCK_PRICE = 0.02, 3.0
# A field has so many centres that the rest of it is this fraction of the best-known value's error.
FIELD_TOLERANCE = 0.3
SPARE_CENTRES = 2

Body = tuple[tuple[Form, ...], tuple[Prior, ...]]


def retraining_limit(chi2: float, determined: float) -> float:
    """Far above what fluctuations, and the differences between good minima, add to chi2."""
    return 1.05 * chi2 + 2 * determined + 6 * np.sqrt(2 * determined) + 20


@dataclass(frozen=True, eq=False)
class Fields:
    """A peak of the evidence for some kinds of fields."""

    evidence: Evidence
    cost: float
    logs: Floats

    @cached_property
    def axes(self) -> Floats:
        return self.evidence.spread(self.logs)

    @property
    def marginal(self) -> float:
        """The cost, with the hyperparameters integrated out."""
        return self.cost - np.sum(np.log(2 * np.pi * np.sum(self.axes**2, axis=0)))

    def lengths(self, function: int) -> Floats:
        span, count = (
            self.evidence.spans.get(function),
            self.evidence.cells.places[function].shape[1],
        )
        return np.exp(self.logs[span][2:]) if span else np.zeros(count)


@dataclass(frozen=True, eq=False)
class Tried:
    choice: Choice
    outlines: tuple[Outline, ...]
    forms: tuple[Form, ...]
    priors: tuple[Prior, ...]
    member: Member
    """Its fit to the central data, or that of `base`."""
    misses: Floats
    chi2: float
    least_chi2: float
    """That of `member`, where `chi2` is the mean of several pilots."""
    determined: float
    score: float
    fields: Fields | None = None
    """With none, it is made of networks that start from their anchors."""
    base: Tried | None = None
    """The fit that it is linearised about, if not its own."""


def _terms(features: int, linear: bool, quadratic: bool) -> tuple[Units, ...]:
    *axes, one = np.eye(features + 1).tolist()
    rows = [a + one for a in axes] * linear
    rows += [a + b for a, b in combinations_with_replacement(axes, 2)] * quadratic
    return (Units(part="trend", kind="product", rows=tuple(map(tuple, rows))),) if rows else ()


def with_network(form: Form, layers: Sequence[int], activation: Activation) -> Form:
    try:
        return Form.model_validate(dict(form) | {"layers": layers, "activation": activation})
    except ValidationError as error:
        raise ArgumentError(f"Model: {explain(error)}") from None


def field_body(linear: Linearised, evidence: Evidence, logs: Floats) -> Body:
    forms, priors, cells = [], [], evidence.cells
    for index, (kind, outline) in enumerate(zip(evidence.kinds, cells.outlines, strict=True)):
        prior = {"centre": outline.centre, "level": level(outline, kind)}
        if span := evidence.spans.get(index):
            prior["field"], prior["trend"] = outline.spread * np.exp(logs[span][:2])
            places = linear.cells(index, SPARE_CENTRES * len(cells.places[index]))[2]
            tolerance = (
                FIELD_TOLERANCE / np.sqrt(linear.precisions[index].sum() + 1e-300) / prior["field"]
            )
            units: tuple[Units, ...] = fields.field_units(
                "field", evidence.shapes[index], np.exp(logs[span][2:]), places, tolerance
            )
        else:
            prior["trend"] = TRENDS[kind] * outline.spread
            units = _terms(len(outline.form.features), False, kind == "parabola")
        forms.append(outline.form.model_copy(update={"units": units}))
        priors.append(Prior.model_validate(prior))
    return tuple(forms), tuple(priors)


def with_hidden(body: Body, hidden: Sequence[Form], priors: Sequence[Prior]) -> Body:
    """Fields, beside the hidden layers of these forms and their priors."""
    forms, joined = [], []
    for form, prior, other, its in zip(*body, hidden, priors, strict=True):
        if other.layers:
            rest = [units for units in form.units if units.part != "trend"]
            trend = _terms(len(form.features), True, len(rest) < len(form.units))
            form = with_network(
                form.model_copy(update={"units": (*trend, *rest)}), other.layers, other.activation
            )
            prior = prior.model_copy(update={"height": its.height, "roughness": its.roughness})
        forms.append(form)
        joined.append(prior)
    return tuple(forms), tuple(joined)


def _train(
    trainee: Trainee, priors: Sequence[Prior], start: Floats | None, threads: int | None
) -> list[Record]:
    """With a start, one fit with no anchor; else pilots with a fixed seed. The best comes first."""
    records: list[Record] = []
    trainer, count = (trainee.searcher, PILOTS) if start is None else (trainee.finisher, 1)
    trainer.train(
        trainee.widths(priors),
        list(range(count)),
        records.extend,
        start=start,
        offsets=np.empty((count, 0)),
        seeds=(None, PILOT_SEED if start is None else None),
        limit=np.inf,
        attempts=1,
        threads=threads,
    )
    for record in records:
        record["loss"] = np.nan_to_num(
            record["chi2"] + np.sum(record["misses"] ** 2), nan=np.inf, posinf=np.inf
        )
    return sorted(records, key=lambda record: (record["loss"], record["number"]))


def _finite(score: float) -> float:
    return float(score) if np.isfinite(score) else np.inf


def fit_fields(
    choice: Choice,
    linear: Linearised,
    peak: Fields,
    body: Body,
    hidden: Sequence[Floats] | None,
    threads: int | None,
) -> Tried:
    """The score holds neither the hyperparameters' prior nor their volume."""
    trainee = Trainee(linear.problem, linear, *body)
    (record,) = _train(trainee, body[1], trainee.start(hidden), threads)
    ((determined, volume, loss),) = trainee.finisher.occam(
        trainee.widths(), [record["weights"].tolist()], threads
    )
    score = _finite(max(loss, record["loss"] + record["penalty"] - 1) + volume)
    member, outlines = trainee.member(record["weights"]), peak.evidence.cells.outlines
    return Tried(
        choice,
        outlines,
        *body,
        member,
        record["misses"],
        record["chi2"],
        record["chi2"],
        max(determined, 0),
        score,
        peak,
    )


def fit_networks(
    base: Tried, trainee: Trainee, priors: tuple[Prior, ...], threads: int | None
) -> Tried:
    records, widths = _train(trainee, priors, None, threads), trainee.widths(priors)
    members = [record["weights"].tolist() for record in records]
    determined, volumes, losses = np.transpose(trainee.finisher.occam(widths, members, threads))
    chi2, penalty = (np.array([r[key] for r in records]) for key in ("loss", "penalty"))
    good = chi2 <= retraining_limit(chi2[0], max(determined[0], 0))
    # A random anchor adds `determined` to the loss, on average.
    scores = (chi2 + penalty - determined + np.maximum(losses, chi2 - 3)) / 2 + volumes
    # The volume is that of one peak, and the units at work can swap their places and signs.
    working = determined.clip(0) / (len(trainee.forms[0].features) + 2) / len(trainee.forms)
    working = working.clip(max=max(sum(form.layers) for form in trainee.forms) * 2)
    scores -= 2 * len(trainee.forms) * (gammaln(working + 1) + working * np.log(2))
    score = scores[good].mean() if np.isfinite(chi2[0]) else np.inf
    score += WEIGHT_PRICE * len(widths.width) + STUCK_PRICE * np.count_nonzero(~good)
    return replace(
        base,
        forms=trainee.forms,
        priors=priors,
        member=trainee.member(records[0]["weights"]),
        misses=records[0]["misses"],
        chi2=float(chi2[good].mean()),
        least_chi2=float(chi2[0]),
        determined=max(float(determined[good].mean()), 0.0),
        score=_finite(score),
        fields=None,
        base=base,
    )
