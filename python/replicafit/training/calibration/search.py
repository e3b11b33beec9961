"""Which models to try. Fields come first: they are cheap, and show the networks where to look."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from replicafit.model.forms import Activation, Form
from replicafit.model.plan import Prior
from replicafit.support.errors import DataError
from replicafit.support.typing import Floats
from replicafit.training.calibration import trials
from replicafit.training.calibration.evidence import FAILED, SHAPES, Cells, Evidence, Kind
from replicafit.training.calibration.hints import Hint, hints
from replicafit.training.calibration.outlines import Choice, Options, Outline, moments
from replicafit.training.calibration.trials import Fields, Tried
from replicafit.training.linear import Linearised
from replicafit.training.problem import Problem
from replicafit.training.trainee import Trainee

CELLS, MOST_CELLS = 200, 800
# Scores this far above the best have no share, even after a better fit of theirs.
FAR, NEAR = 30.0, 12.0
# -2 ln(prior) of each kind of model.
COSTS: dict[Kind, float] = {
    "matern5": 2.0,
    "matern3": 3.0,
    "gaussian": 2.0,
    "line": 0.0,
    "parabola": 3.0,
    "constant": 5.0,
}
HINT_COST, NETWORK_COST = 7.0, 8.0
MOST_HINTS = 4
RUNG, MOST_RUNGS = 1.8, 5
# Of each weight that the data determine. With Akaike's 2, closure tests find the errors too large.
DETERMINED_COST = 3.0
# And more for each rung of roughness above the field's: that count misses spikes between points.
ROUGHER_COST = 0.25
SEARCHED_WEIGHTS = 700


def sorted_by_score(tried: list[Tried]) -> list[Tried]:
    return sorted(tried, key=lambda trial: trial.score)


@dataclass(frozen=True, eq=False)
class Search:
    problem: Problem
    options: Options
    threads: int | None
    tick: Callable[[], object]
    """Called after each fit."""

    def _kinds(self, kind: Kind) -> tuple[Kind, ...]:
        return tuple(m.field or ("flat" if m.layers == () else kind) for m in self.options.models)

    def _cells(self, linear: Linearised, outlines: tuple[Outline, ...], determined: float) -> Cells:
        """More, where the data determine so much that the cells would blur it."""
        count = int(np.clip(3 * determined, CELLS, MOST_CELLS) / len(outlines) ** 0.5)
        return Cells.of(linear, outlines, count)

    def _fitted(
        self, choice: Choice, linear: Linearised, peak: Fields, hidden: Tried | None = None
    ) -> Tried:
        body = trials.field_body(linear, peak.evidence, peak.logs)
        if hidden:
            body = trials.with_hidden(body, hidden.forms, hidden.priors)
        tried = trials.fit_fields(
            choice, linear, peak, body, hidden.member.weights if hidden else None, self.threads
        )
        self.tick()
        cost = self.options.cost(choice) + peak.evidence.prior(peak.logs)[0]
        return replace(tried, score=tried.score + cost)

    def field(self, choice: Choice, earlier: Tried | None = None) -> Tried | None:
        """One kind of field, about an earlier fit or the first guess."""
        outlines = earlier.outlines if earlier else self.options.outlines(choice)
        linear = (
            earlier.member.about(self.problem) if earlier else self.options.about_guess(outlines)
        )
        if not linear.finite:
            return None
        evidence = Evidence(
            self._cells(linear, outlines, earlier.determined if earlier else 0),
            self._kinds("matern5"),
        )
        starts = evidence.ladder() + ([earlier.fields.logs] if earlier and earlier.fields else [])
        peak = Fields(evidence, *evidence.best(starts))
        tried = self._fitted(choice, linear, peak) if peak.cost < FAILED else None
        return tried if tried and np.isfinite(tried.score) else None

    def outlines(self) -> list[Tried]:
        """A field for each choice of features and links, on a climb through them."""
        found: dict[Choice, Tried | None] = {}
        best = self.options.first()
        while pending := [
            c for c in dict.fromkeys((best, *self.options.neighbours(best))) if c not in found
        ]:
            for choice in pending:
                found[choice] = self.field(choice)
                if (
                    len(pending) > 5
                    and (new := found[choice])
                    and (old := found[best])
                    and new.score < old.score - NEAR
                ):
                    break  # With many inputs, a clear gain is taken at once.
            best = min(
                found, key=lambda choice: ((trial := found[choice]) and trial.score) or np.inf
            )
        return self._nonempty(list(found.values()))

    @staticmethod
    def _nonempty(found: Iterable[Tried | None]) -> list[Tried]:
        if not (finite := [trial for trial in found if trial and np.isfinite(trial.score)]):
            raise DataError(
                "no model reached a finite chi2 on these data; check their units and formulas"
            )
        return sorted_by_score(finite)

    def again(self, earlier: list[Tried]) -> list[Tried]:
        """The promising ones, linearised anew."""
        reach = FAR + 0.05 * earlier[0].chi2
        kept = [trial for trial in earlier if trial.score < earlier[0].score + reach]
        return self._nonempty([self.field(trial.choice, trial) for trial in kept])

    def kinds(self, earlier: Tried) -> list[Tried]:
        """Every kind of field and polynomial in one outline. Only the best is fitted, and the
        others' scores follow from the cells."""
        assert earlier.fields is not None
        linear = earlier.member.about(self.problem)
        cells, peaks = self._cells(linear, earlier.outlines, earlier.determined), []
        for kinds, cost in {self._kinds(kind): cost for kind, cost in COSTS.items()}.items():
            evidence, logs = Evidence(cells, kinds), earlier.fields.logs
            # The smoother the shape, the shorter the length that looks the same.
            shifts = {"gaussian": (0.0, -0.6), "matern3": (0.0, 0.6)}.get(
                max(kinds, key=SHAPES.__contains__), (0.0,)
            )
            starts = (
                [logs + shift * (evidence.roles == 2) for shift in shifts] if evidence.spans else []
            )
            peaks.append(
                (
                    Fields(
                        evidence,
                        *evidence.best(starts + (evidence.ladder() if len(starts) == 1 else [])),
                    ),
                    cost,
                )
            )
        least = min(peak.cost for peak, _ in peaks)
        scored = [
            (peak.marginal + cost if peak.cost < least + NEAR else peak.cost + cost, peak)
            for peak, cost in peaks
        ]
        lowest, top = min(scored, key=lambda pair: pair[0])
        best = self._fitted(earlier.choice, linear, top)
        best = replace(best, score=best.score + lowest - top.cost)
        others = [
            replace(best, fields=peak, score=best.score + score - lowest, base=best)
            for score, peak in scored
            if peak is not top and score < FAILED
        ]
        return [best, *others]

    def _with_hint(self, earlier: Tried, linear: Linearised, hint: Hint) -> Tried:
        """The earlier model with one more hidden unit, and its field chosen anew."""
        index, count = hint.function, len(earlier.forms[hint.function].features)
        forms, priors, weights = [*earlier.forms], [*earlier.priors], [*earlier.member.weights]
        held = weights[index][: sum(forms[index].layers) * (count + 1)]
        units = np.append(held, hint.weights(count)).reshape(-1, count + 1)
        forms[index], weights[index] = (
            trials.with_network(forms[index], (len(units),), hint.activation),
            units.ravel(),
        )
        height = max(1.5 * abs(hint.height) * len(units) ** 0.5, priors[index].height)
        roughness = np.hypot(np.sqrt(np.mean(units[:, :-1] ** 2, axis=0)), 0.3)
        priors[index] = priors[index].model_copy(
            update={"height": height, "roughness": tuple(roughness.tolist())}
        )
        cells = self._cells(linear, earlier.outlines, 0)
        for function, (form, prior) in enumerate(zip(forms, priors, strict=True)):
            if form.layers:
                cells = cells.holding(
                    function,
                    prior.height * templates(form, weights[function], linear.features[function]),
                )
        options = []
        for kind in ("line", "matern5"):
            evidence = Evidence(cells, self._kinds(kind))
            peak = Fields(evidence, *evidence.best(evidence.ladder()))
            options.append((peak.marginal + COSTS[kind], peak))
        score, peak = min(options, key=lambda pair: pair[0])
        hidden = replace(
            earlier,
            forms=tuple(forms),
            priors=tuple(priors),
            member=replace(earlier.member, weights=tuple(weights)),
        )
        tried = self._fitted(earlier.choice, linear, peak, hidden)
        price = HINT_COST * sum(sum(form.layers) for form in forms) ** 0.5
        return replace(tried, score=tried.score + score - peak.cost + price)

    def hinted(self, best: Tried) -> Iterator[Tried]:
        """A field and a few hidden units, where the residuals of it or of a smoother one point."""
        assert best.fields is not None
        starts, linear = [best], best.member.about(self.problem)
        evidence = Evidence(best.fields.evidence.cells, self._kinds("matern5"))
        if best.fields.evidence.spans and best.fields.logs[evidence.roles == 2].min() < 0:
            starts.append(
                self._fitted(
                    best.choice,
                    linear,
                    Fields(
                        evidence,
                        0.0,
                        evidence.centres + 0.3 * (evidence.roles == 2) - (evidence.roles == 0),
                    ),
                )
            )
        for current in starts:
            for _ in range(MOST_HINTS):
                linear = current.member.about(self.problem)
                allowed = [
                    hint
                    for hint in (hints(linear) if linear.finite else ())
                    if self.options.models[hint.function].layers is None
                    and not self.options.models[hint.function].field
                    and (
                        not current.forms[hint.function].layers
                        or current.forms[hint.function].activation == hint.activation
                    )
                ]
                if not allowed:
                    break
                tried = self._with_hint(current, linear, max(allowed))
                yield tried
                if not tried.score < min(current.score, best.score + FAR):
                    break
                current = tried

    def _network_prior(self, base: Tried, linear: Linearised, function: int) -> Prior:
        """From how much, and how fast, the fitted field varies."""
        cell, _, places = linear.cells(function, CELLS)
        errors = (np.bincount(cell, linear.precisions[function]) + 1e-300) ** -0.5
        outputs, outline = base.member.outputs(function, places), base.outlines[function]
        spread = min(moments(outputs, errors)[1], 3 * outline.spread)
        steps = 1e-3 * np.eye(places.shape[1])
        slopes = [
            np.sqrt(np.mean((base.member.outputs(function, places + s) - outputs) ** 2)) / 1e-3
            for s in steps
        ]
        rates = np.array(slopes) / spread
        rates = np.hypot(rates, max(0.15 * np.linalg.norm(rates), 0.3) / len(rates) ** 0.5)
        return Prior(
            centre=outline.centre,
            level=outline.level,
            height=2 * spread,
            roughness=tuple(rates.tolist()),
        )

    def _families(self, base: Tried) -> Iterator[tuple[Form, ...]]:
        seen = set()
        families: list[tuple[Activation, bool]] = [
            ("tanh", True),
            ("gaussian", False),
            ("sin", False),
        ]
        for activation, deep in families:
            forms = []
            for model, outline, fitted in zip(
                self.options.models, base.outlines, base.forms, strict=True
            ):
                if model.field:
                    forms.append(fitted)
                    continue
                inputs = min(len(outline.form.features), 4)
                wanted = min(2.5 * base.determined / len(base.outlines), SEARCHED_WEIGHTS)
                first = max(6 + 2 * inputs, round(wanted / (inputs + 8)))
                wide = max(8 + 8 * inputs, round(wanted / (inputs + 2)))
                own = (first, 6) if deep or model.activation else (wide,)
                forms.append(
                    trials.with_network(
                        outline.form,
                        own if model.layers is None else model.layers,
                        model.activation or activation,
                    )
                )
            if tuple(forms) not in seen:
                seen.add(tuple(forms))
                yield tuple(forms)

    def _rungs(self, base: Tried, trainee: Trainee, to_beat: float) -> list[Tried]:
        """One family, on a climb through its roughness and its height.

        A network's evidence is too rough to tell near neighbours apart. It places the family, and
        the chi2 that is expected on new data places the rungs within it.
        """
        tried: dict[tuple[int, int], Tried] = {}

        def expected(rungs: tuple[int, int]) -> float:
            if rungs not in tried:
                faster, higher = RUNG ** np.array(rungs, float)
                priors = tuple(prior.scaled(faster, higher) for prior in trainee.priors)
                tried[rungs] = trials.fit_networks(base, trainee, priors, self.threads)
                self.tick()
            trial = tried[rungs]
            price = DETERMINED_COST + ROUGHER_COST * max(rungs[0], 0)
            value = trial.chi2 + price * trial.determined + np.hypot(*rungs)
            return value if np.isfinite(trial.score) else np.inf

        def evidence() -> float:
            best = min(trial.score + np.hypot(*rungs) for rungs, trial in tried.items())
            return best + NETWORK_COST + self.options.cost(base.choice)

        here = (0, 0)
        expected(here)
        for step, reach in (((1, 0), 3 * FAR), ((-1, 0), FAR), ((0, 1), NEAR), ((0, -1), NEAR)):
            if evidence() > to_beat + reach:
                break
            while (
                max(map(abs, there := (here[0] + step[0], here[1] + step[1]))) <= MOST_RUNGS
                and expected(there) < expected(here) - 1
            ):
                here = there
        offset = evidence() - min(map(expected, tried)) if np.isfinite(evidence()) else 0.0
        return [replace(trial, score=expected(rungs) + offset) for rungs, trial in tried.items()]

    def networks(self, base: Tried, to_beat: float) -> list[Tried]:
        linear = base.member.about(self.problem)
        found: list[Tried] = []
        plain = tuple(
            base.priors[index]
            if model.layers == () or model.field
            else self._network_prior(base, linear, index)
            for index, model in enumerate(self.options.models)
        )
        for forms in self._families(base):
            found += self._rungs(base, Trainee(self.problem, linear, forms, plain), to_beat)
            if np.isfinite(to_beat):
                to_beat = min(to_beat, *(trial.score for trial in found))
        return found

    def beats(self, base: Tried, score: float) -> bool:
        """Whether some network has a better score."""
        free = any(model.layers != () and not model.field for model in self.options.models)
        return free and any(trial.score < score for trial in self.networks(base, score))

    def models(self, earlier: list[Tried]) -> list[Tried]:
        """All that may have a share, the best first."""
        kept = [
            trial
            for trial in earlier
            if trial.score < earlier[0].score + NEAR + 0.02 * earlier[0].chi2
        ]
        found = self._nonempty([trial for outline in kept[:4] for trial in self.kinds(outline)])
        bases, models = [trial for trial in found if trial.base is None], self.options.models
        if all(model.layers == () or model.field for model in models):
            return found
        if any(model.layers or (model.activation and model.layers is None) for model in models):
            near = [base for base in bases[:2] if base.score < bases[0].score + NEAR]
            return self._nonempty(trial for base in near for trial in self.networks(base, np.inf))
        found = sorted_by_score([*found, *self.hinted(bases[0])])
        return sorted_by_score([*found, *self.networks(bases[0], found[0].score)])


def templates(form: Form, weights: Floats, features: Floats) -> Floats:
    """The hidden units, and their changes under a small shift, as (any, points)."""
    units = weights[: form.layers[0] * (features.shape[1] + 1)].reshape(form.layers[0], -1)
    sums = units[:, :-1] @ features.clip(-1e3, 1e3).T + units[:, -1:]
    if form.activation == "sin":
        return np.vstack([np.sin(sums), 0.3 * np.cos(sums)])
    bumps = np.exp(-(sums.clip(-10, 10) ** 2))
    return np.vstack([bumps, 0.3 * sums * bumps, 0.3 * sums**2 * bumps])
