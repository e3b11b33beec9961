"""The two ways to train a replica."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from replicafit.support.settings import Settings

# YAML reads 5e7 as text.
_FROM_TEXT = BeforeValidator(lambda value: float(value) if isinstance(value, str) else value)
type Cycles = Annotated[int, Field(ge=0, le=10**12), _FROM_TEXT]
type Rate = Annotated[float, Field(gt=0)]
type Probability = Annotated[float, Field(ge=0, le=1)]


class GaussNewton(Settings):
    """The default: each replica minimises chi2 plus its distance from its own random anchor.

    It has a true minimum and the data choose its prior, so there is nothing to tune.
    """

    name: Literal["gauss-newton"] = "gauss-newton"


class Genetic(Settings):
    """The three epochs of hep-ph/0501067, by default at their full length.

    Attributes:
        e1_cycles, e1_rate: On-line back-propagation on E1, eq. (10). A cycle is one data point.
        e2_cycles, e2_rate: The same on E2, eq. (11). An epoch of length 0 is left out. The default
            rate is the paper's 9e-9 for a structure function, and else is scaled to the errors.
        momentum: Of both back-propagation epochs.
        weight_interval: Cycles between updates of the experiments' weights, eq. (15).
        dynamic_weights: Whether to update them at all.
        generations, mutants, survivors: Of the genetic epoch.
        mutation_rate: A mutation adds this times U(-1, 1) to one weight.
        nested: The probabilities of at least one more mutation, and of two more.
        probabilistic_selection: Eq. (16). Without it the best mutants survive.
        objective: What the genetic epoch minimises: E3, eq. (12), or E2.
        snapshots: How many times in each epoch the history is recorded.
    """

    name: Literal["genetic"] = "genetic"
    e1_cycles: Cycles = 50_000_000
    e1_rate: Rate = 9e-2
    e2_cycles: Cycles = 250_000_000
    e2_rate: Rate | None = None
    momentum: float = Field(default=0.9, ge=0, lt=1)
    weight_interval: Annotated[int, Field(ge=1, le=10**12), _FROM_TEXT] = 1_250_000
    dynamic_weights: bool = True
    generations: Cycles = 40_000
    mutants: int = Field(default=20, ge=1, le=10_000)
    survivors: int = Field(default=2, ge=1, le=1000)
    mutation_rate: Rate = 5e-3
    nested: tuple[Probability, Probability] = (0.2, 0.04)
    probabilistic_selection: bool = True
    objective: Literal["E3", "E2"] = "E3"
    snapshots: int = Field(default=12, ge=1, le=1000)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.survivors > self.mutants:
            raise ValueError("there cannot be more survivors than mutants")
        if self.nested[1] > self.nested[0]:
            raise ValueError("the second of the nested probabilities cannot exceed the first")
        if not (self.e1_cycles or self.e2_cycles or self.generations):
            raise ValueError("all three epochs are left out")
        return self

    def history_marks(self) -> list[tuple[str, int]]:
        """The epoch and the count within it of each snapshot. They crowd where learning is fast."""
        lengths = {"E1": self.e1_cycles, "E2": self.e2_cycles, "genetic": self.generations}
        fractions = [(step / self.snapshots) ** 2.5 for step in range(1, self.snapshots + 1)]
        marks = ((epoch, round(n * f)) for epoch, n in lengths.items() for f in fractions)
        return [mark for mark in dict.fromkeys(marks) if mark[1] > 0]


type Method = Annotated[GaussNewton | Genetic, Field(discriminator="name")]
