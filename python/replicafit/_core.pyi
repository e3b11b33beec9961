from collections.abc import Callable, Sequence
from typing import Any, Literal

from replicafit.support.typing import Flags, Floats, Integers, Record

__version__: str
DENSE_LIMIT: int
PARAMETER_LIMIT: int

ALLOWED_MISS: float

# These are read by the names of their attributes.
type Errors = tuple[Floats, Floats, Sequence[tuple[Integers, Floats]]]
"""uncorrelated, shifts, and dense blocks of points and a matrix"""
type SizeConstraint = tuple[Floats, float]
"""along, precision"""
type Term = tuple[Network, Floats, Floats]
"""network, features, coefficients"""
type Function = tuple[Network, Floats, Integers, Expression]
"""network, inputs, variables, factors"""
type Constraints = tuple[Theory, Floats, Floats, Floats]
"""theory, lower, upper, softness"""
type Prior = tuple[Floats, Floats, Flags]
"""mean, width, flat"""

class Covariance:
    def __init__(self, errors: Errors, size: SizeConstraint | None) -> None: ...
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
        self, units: list[Units], members: Floats, features: Floats, threads: int | None
    ) -> Floats: ...

class Units:
    def __init__(self, kind: str, features: int, rows: Floats) -> None: ...
    def tabulate(self, features: Floats, slopes: bool = False) -> Floats: ...

type Axes = tuple[Floats, Floats]
type Search = tuple[int, int | None, float, int]

def check_knots(knots: Axes) -> None: ...
def read_members(
    paths: Sequence[str], order: Sequence[int], threads: int | None
) -> tuple[list[str], list[tuple[list[int], list[int], Floats, Floats, Floats]]]: ...
def format_blocks(knots: Axes, ids: Sequence[int], values: Floats) -> bytes: ...
def interpolate(
    grid: dict[str, Floats | bool],
    values: Floats,
    function: int,
    points: Axes,
    floors: Floats,
    threads: int | None,
) -> Floats: ...
def product(a: Floats, b: Floats, threads: int | None) -> Floats: ...
def principal_components(
    samples: Floats, count: int, threads: int | None
) -> tuple[Floats, list[float]]: ...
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
def groups(errors: Errors) -> list[tuple[Integers, Integers]]: ...
def cells(coordinates: Floats, weights: Floats, groups: Integers, count: int) -> Integers: ...

class Theory:
    def __init__(self, functions: Sequence[Function], parameters: int, map: Expression) -> None: ...

class GaussNewton:
    def __init__(
        self,
        sampler: Sampler,
        covariance: Covariance,
        theory: Theory,
        *,
        constraints: Constraints | None,
        purpose: Literal["search", "finish"],
        exact: bool,
        warm_up: GaussNewton | None,
    ) -> None: ...
    def train(
        self,
        prior: Prior,
        numbers: list[int],
        receive: Callable[[list[Record]], None],
        *,
        start: Floats | None,
        offsets: Floats,
        seeds: tuple[int | None, int | None],
        limit: float,
        attempts: int,
        threads: int | None,
    ) -> None: ...
    def occam(
        self, prior: Prior, members: list[list[float]], threads: int | None
    ) -> list[list[float]]: ...

def train_genetic(
    sampler: Sampler,
    functions: Sequence[Term],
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
    words: bool
    percentages: bool
    fault: tuple[int, int] | None
    first_point: tuple[int, int] | None
    first_comma: tuple[int, int] | None
    decimal_comma: bool

class Rows:
    def __init__(self, text: str, most: int) -> None: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> tuple[int, str]: ...
    def lines(self) -> Integers: ...
    def parse(
        self,
        start: int,
        separator: int | None,
        width: int,
        numbers: Sequence[int],
        texts: Sequence[int],
    ) -> ParsedTable: ...

def parse_cells(cells: Sequence[str]) -> ParsedTable: ...
def split(line: str, separator: int | None) -> list[str]: ...
def is_blank(line: str) -> bool: ...
def is_comment(line: str) -> bool: ...
def word(cell: str) -> float | None: ...
def is_number(cell: str) -> bool: ...
def plain(text: str) -> str: ...
