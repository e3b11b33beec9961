"""What a user may fix about the fitted function. The data decide the rest."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from replicafit.measurement import formulas
from replicafit.model.forms import Activation, Feature, Layers, Link, Positive, Range, Shape
from replicafit.support.errors import ArgumentError
from replicafit.support.settings import Settings

type Edge = Annotated[
    float | None, BeforeValidator(lambda end: None if end in (float("inf"), -float("inf")) else end)
]


class Model(Settings):
    """Overrides of the default model. Whatever is left as None is derived from the data.

    Attributes:
        layers: The sizes of the hidden layers. `()` is a linear model.
        activation: Of the hidden units.
        features: What the network sees, such as `("x", "log(x)", "log(Q2)")`.
        prefactor: A formula of the inputs and the parameters, such as `"x^a * exp(-x)"`.
        positive: Whether every member must be positive, apart from the prefactor's sign.
        link: The output's activation, if it is not to follow from `positive` and the data.
        domain: Where the function is defined, with the ends: `{"x": (0, 1), "Q2": (0, None)}`.
        unseen: A factor on how far the function may stray where the data cannot see it.
        field: A Gaussian field of this shape, and no network. The data choose its size and lengths.
        typical: The centre and the spread of the output, without the prefactor and before the
            link. It is for functions whose size the data show only in a mixture with others.
    """

    layers: Layers | None = None
    activation: Activation | None = None
    features: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    prefactor: str | None = None
    positive: bool | None = None
    link: Link | None = None
    domain: dict[str, tuple[Edge, Edge]] | None = None
    unseen: Annotated[float, Field(ge=1e-3, le=1e3)] | None = None
    field: Shape | None = None
    typical: tuple[float, Positive] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        formulas.parse(self.prefactor or "1")
        if self.field and (self.layers is not None or self.activation):
            raise ValueError("a field has no layers and no activation")
        for allowed in self.ranges():
            if allowed.low is not None and allowed.high is not None and allowed.low >= allowed.high:
                raise ValueError(f"the domain of {allowed.input} is reversed or empty")
        return self

    def over(self, defaults: Model) -> Model:
        return defaults.model_copy(update={key: v for key, v in self if v is not None})

    def ranges(self) -> tuple[Range, ...]:
        ends = (self.domain or {}).items()
        return tuple(Range(input=name, low=low, high=high) for name, (low, high) in ends)


type ModelChoice = Model | Mapping[str, Model] | None


class Parameter(Settings):
    """A physical parameter with a Gaussian prior, or with no width a flat one.

    With a flat prior, `value` is where the search starts.
    """

    value: float
    width: Annotated[float, Field(gt=0)] | None = None

    def __init__(self, value: float = 0.0, width: float | None = None, **others: Any) -> None:
        super().__init__(value=value, width=width, **others)


def parse_feature(text: str, inputs: Iterable[str]) -> Feature:
    for name in inputs:
        if text in (name, f"log({name})", f"ln({name})"):
            return Feature(input=name, log=text != name)
    raise ArgumentError(f"a feature is one of {[*inputs]} or log(...) of one, not {text!r}")
