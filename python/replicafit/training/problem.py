"""Data, their errors and the constraints, as maps from the functions' values at nodes."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from replicafit import _core
from replicafit.data import Dataset
from replicafit.data.error_model import ErrorModel, SizeConstraint
from replicafit.measurement import Measurement, formulas, maps
from replicafit.measurement.maps import Map, Nodes, Points
from replicafit.model.forms import Function, linked
from replicafit.model.plan import FitSettings
from replicafit.support.typing import Flags, Floats, Integers
from replicafit.training import condensing

# A prior barely moves a size that is known to this fraction.
FIRM_SIZE = 0.005
# A point this much more precise than the precise ones is pinned as well as doubles allow.
PINNED = 1e-4


@dataclass(frozen=True, eq=False)
class Problem:
    data: Dataset
    settings: FitSettings
    functions: tuple[Function, ...]
    errors: ErrorModel
    levels: Integers
    """How finely each datum's bin is integrated."""
    bound_levels: Integers
    softness: Floats
    """For each point of the constraints, the miss that costs one unit of chi2 in training."""
    steps: Floats
    """For each physical parameter, its prior's width, or with a flat prior the size of a step."""
    size: SizeConstraint | None = None
    parent: Problem | None = None
    """The problem that this one condenses."""
    about: Floats | None = None
    """The variables of the data's map in a fit, where it is linearised to be condensed."""
    exact: bool = False
    """Whether the replicas stray too far from there to be trained on the condensed data."""
    _compiled: dict[tuple[Measurement, bytes], Map] = field(default_factory=dict)
    """The data's last map, which problems that differ only in their errors share."""

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(self.settings.parameters)

    @property
    def start(self) -> Floats:
        return np.array([parameter.value for parameter in self.settings.parameters.values()])

    @property
    def flat(self) -> Flags:
        """Which parameters have flat priors."""
        return np.array([p.width is None for p in self.settings.parameters.values()], bool)

    @cached_property
    def bounds(self) -> Measurement | None:
        parts = [constraint.measurement for constraint in self.settings.constraints]
        return Measurement.join(parts) if parts else None

    @cached_property
    def ends(self) -> Floats:
        """The constraints' lower bounds, and their upper ones."""
        return np.hstack(
            [np.empty((2, 0)), *([c.lower, c.upper] for c in self.settings.constraints)]
        )

    @property
    def sized(self) -> bool:
        """Whether an equality sets the functions' overall size."""
        lower, upper = self.ends
        return bool(lower[lower == upper].any())

    def describe_bound(self, point: int) -> str:
        places = [(c, row) for c in self.settings.constraints for row in range(len(c.lower))]
        return places[point][0].describe(places[point][1])

    @cached_property
    def coverage(self) -> Points:
        """Where the data are, in each input."""
        return self.parent.coverage if self.parent else self.data.measurement.coverage()

    def _steps(self, name: str, at: Floats) -> Floats:
        """Near 0, a function of a logarithm changes over the distance from 0."""
        values = self.coverage[name]
        extent = np.ptp(values) / 4 or np.abs(values).max() or 1.0
        nearest = np.abs(values[values != 0]).min(initial=extent)
        singular = any(
            formulas.singular_at_zero(formulas.parse(f.prefactor), name) for f in self.functions
        )
        near = np.where(at == 0, nearest, np.abs(at))
        return maps.STEP * (
            np.minimum(near, extent) if singular or values.min() >= 0 else extent + 0 * at
        )

    def compile(self, measurement: Measurement, levels: Integers) -> Map:
        names = {name: name for name in self.settings.model}
        return maps.Compiler(names, self.parameters, self._steps).map(measurement, levels)

    @cached_property
    def maps(self) -> tuple[Map, ...]:
        """That of the data, and that of any constraints."""
        key = self.data.measurement, self.levels.tobytes()
        if (data := self._compiled.get(key)) is None:
            data = self.compile(self.data.measurement, self.levels)
            if not self.parent:
                self._compiled.clear()
                self._compiled[key] = data
        return (data, self.compile(self.bounds, self.bound_levels)) if self.bounds else (data,)

    def nodes(self, of: Map, function: str) -> Nodes:
        nowhere = Nodes({name: np.empty(0) for name in self.coverage}, np.empty(0, np.int64))
        return of.nodes.get(function, nowhere)

    @cached_property
    def points(self) -> list[Points]:
        """For each function, its nodes in all the maps."""
        return [
            {
                key: np.concatenate([self.nodes(m, name).points[key] for m in self.maps])
                for key in self.coverage
            }
            for name in self.settings.model
        ]

    @property
    def plain(self) -> bool:
        """Whether each datum is one function at one point, and nothing else is asked."""
        return (
            not self.bounds
            and self.maps[0].expression.affine
            and self.data.measurement.pointwise
            and len(self.functions) == 1
        )

    @cached_property
    def sampler(self) -> _core.Sampler:
        return self.errors.sampler(additive=True)

    @cached_property
    def own(self) -> Floats:
        """The errors by which points are weighed."""
        own, sizes = self.errors.own, np.hypot(self.data.values, self.errors.own)
        absolute, relative = np.quantile([own, own / sizes], 0.25, axis=1, method="higher")
        return np.maximum(own, PINNED * np.minimum(absolute, relative * sizes))

    @cached_property
    def covariance(self) -> _core.Covariance:
        floor = self.own * (self.own > self.errors.own)
        return self.errors.covariance(size=self.size, floor=floor)

    def chi2(self, prediction: Floats) -> float:
        return float(np.sum(self.covariance.whiten((prediction - self.errors.values)[None]) ** 2))

    def with_errors(self, errors: ErrorModel, along: Floats | None) -> Problem:
        """`along` is how the predictions grow with the functions' overall size. The prior is kept
        from changing that size, unless an equality sets it."""
        problem = replace(self, errors=errors, size=None)
        if along is None or not self.data.correlated or self.sized:
            return problem
        precision = min(float(np.sum((along / problem.own) ** 2)), FIRM_SIZE**-2)
        if errors.errors.dense:
            precision = FIRM_SIZE**-2
        return replace(problem, size=SizeConstraint(along, precision))

    def _condensed(self, found: condensing.Condensed) -> Problem:
        size = self.size and self.size._replace(along=found.of(self.size.along))
        errors = ErrorModel(found.data.contents)
        return replace(
            self, data=found.data, errors=errors, levels=found.levels, size=size, parent=self
        )

    def typical(self, function: str) -> Floats | None:
        """A function's value without its prefactor, and its spread, if its model gives them."""
        model = self.settings.model[function]
        if model.typical is None:
            return None
        link = model.link or ("softplus" if model.positive else "linear")
        return np.ravel(linked(link, np.array(model.typical[:1]))) * [1, model.typical[1]]

    def _expected(self) -> Floats | None:
        """The variables of the data's map and their spreads, if the models give them."""
        found = self.maps[0]
        expected = np.zeros((2, found.size))
        for function in self.functions:
            if (typical := self.typical(function.name)) is None:
                return None
            points, variables = self.nodes(found, function.name)
            factors = function.factors(points, self.parameters).apply(self.start[None], None)
            expected[:, variables] = typical[:, None] * factors
        return expected

    @property
    def condensable(self) -> bool:
        """Whether kernels make the data outnumber the values that they rest on."""
        measurement, found = self.data.measurement, self.maps[0]
        fewer = measurement.kernels and found.size < len(self.data) and not self.parent
        smooth = found.expression.affine or not (measurement.bins or measurement.formulas)
        return bool(fewer and smooth and not {*self.parameters} & {*measurement.unknowns})

    @cached_property
    def _directions(self) -> condensing.Directions | None:
        if not self.condensable:
            return None
        found, about, sizes = self.maps[0], self.about, None
        if (expected := self._expected()) is not None:
            about, sizes = expected[0] if about is None else about, np.hypot(*expected)
        if about is None and not found.expression.affine:
            return None
        plain = self.errors.covariance() if self.size else self.covariance
        about = np.zeros(found.size) if about is None else about
        return condensing.directions(self.errors.values, found, plain, about, sizes)

    @property
    def directions(self) -> condensing.Directions | None:
        """What the data say in the nodes' space, if the replicas are trained there."""
        return None if self.exact else self._directions

    @cached_property
    def trained(self) -> Problem:
        """The same problem, in the form that replicas are trained on."""
        return self._condensed(self.directions.condensed) if self.directions else self

    @cached_property
    def small(self) -> Problem:
        """Nearly the same problem, of a size on which many models can be tried."""
        if self.trained is not self:
            return self.trained
        if self._directions:
            return self._condensed(self._directions.condensed)
        averaged = condensing.averages(self.data, self.errors, self.own, self.levels)
        return self._condensed(averaged) if averaged else self
