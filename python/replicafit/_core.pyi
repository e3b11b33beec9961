from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from replicafit.support.typing import Flags, Floats, Integers, Record

__version__: str
DENSE_LIMIT: int
PARAMETER_LIMIT: int

Errors: TypeAlias = tuple[Floats, Floats, list[tuple[list[int], Floats]]]
Hold: TypeAlias = tuple[Floats, bool]
Term: TypeAlias = tuple[Network, Floats, Floats]

class Covariance:
    def __init__(self, errors: Errors, held: Hold | None) -> None: ...
    def whiten(self, residuals: Floats) -> Floats: ...

class Sampler:
    def __init__(
        self,
        values: Floats,
        errors: Errors,
        normalisations: Floats,
        source_names: list[str],
        experiment: list[int],
        experiment_names: list[str],
    ) -> None: ...
    def draw(self, seed: int | None, numbers: list[int], factors: bool = False) -> Floats: ...

class Expression:
    affine: bool
    @staticmethod
    def constant(values: Floats) -> Expression: ...
    @staticmethod
    def variables(at: Integers) -> Expression: ...
    def call(self, function: str) -> Expression: ...
    def binary(self, sign: str, other: Expression) -> Expression: ...
    def linear(self, starts: Integers, columns: Integers, weights: Floats) -> Expression: ...
    def apply(self, variables: Floats, threads: int | None) -> Floats: ...
    def linearise(self, at: Floats) -> tuple[Floats, tuple[Floats, Integers, Integers]]: ...

class Network:
    def __init__(self, features: int, hidden: list[int], activation: str, link: str) -> None: ...
    def evaluate(
        self,
        planes: Floats,
        members: Floats,
        features: Floats,
        factors: Floats,
        threads: int | None,
    ) -> Floats: ...

Axes: TypeAlias = tuple[Floats, Floats]
Search: TypeAlias = tuple[int, int | None, float, int]

def check_knots(knots: Axes) -> None: ...
def read_members(
    paths: Sequence[Path], ids: Sequence[int], threads: int | None
) -> tuple[list[str], list[tuple[list[int], Floats, Floats, Floats]]]: ...
def format_blocks(knots: Axes, ids: Sequence[int], values: Floats) -> bytes: ...
def interpolate(
    knots: Axes, values: Floats, function: int, points: Axes, floors: Floats, threads: int | None
) -> Floats: ...
def product(a: Floats, b: Floats, threads: int | None) -> Floats: ...
def principal_components(
    samples: Floats, count: int, threads: int | None
) -> tuple[Floats, list[float]]: ...
def vectors_needed(
    vectors: Floats, samples: Floats, tolerance: float, threads: int | None
) -> int | None: ...
def whitened(draws: Floats, threads: int | None) -> Floats: ...
def smpdf(
    samples: Floats, observables: Floats, tolerance: float, threads: int | None
) -> Floats: ...
def compress(
    prior: Floats, candidates: Floats, request: Search, threads: int | None
) -> list[int]: ...
def synthesize(
    samples: Floats, guarded: Floats, request: Search, threads: int | None
) -> Floats: ...
def normals(seed: int, numbers: list[int], key: tuple[str, str], count: int) -> Floats: ...
def occam(
    covariance: Covariance,
    functions: list[Term],
    members: list[list[float]],
    width: list[float],
    threads: int | None,
) -> list[tuple[float, float]]: ...

class GaussNewton:
    def __init__(
        self,
        sampler: Sampler,
        covariance: Covariance,
        functions: list[Term],
        warm_up: GaussNewton | None,
    ) -> None: ...
    def train(
        self,
        prior: tuple[list[float], list[float]],
        numbers: list[int],
        seeds: tuple[int | None, int],
        retraining: tuple[float, int],
        threads: int | None,
        receive: Callable[[list[Record]], None],
    ) -> None: ...

def train_genetic(
    sampler: Sampler,
    functions: list[Term],
    covariances: tuple[Covariance, list[Covariance]],
    scaling: tuple[float, list[float]],
    schedule: dict[str, Any],
    seeds: tuple[int | None, int],
    numbers: list[int],
    threads: int | None,
    receive: Callable[[list[Record]], None],
) -> None: ...

class ParsedTable:
    numbers: Floats
    percent: Flags
    texts: list[str]
    fault: tuple[int, int] | None
    first_point: tuple[int, int] | None
    first_comma: tuple[int, int] | None
    decimal_comma: bool

def parse_table(
    rows: Sequence[str | Sequence[str]],
    separator: int | None,
    width: int,
    numbers: Sequence[int],
    texts: Sequence[int],
) -> ParsedTable: ...
def is_number(cell: str) -> bool: ...
def plain(text: str) -> str: ...
