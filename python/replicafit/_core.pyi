from collections.abc import Callable
from typing import Any, TypeAlias

from replicafit._typing import Floats

__version__: str
DENSE_LIMIT: int
PARAMETER_LIMIT: int

Errors: TypeAlias = tuple[Floats, Floats, list[tuple[list[int], Floats]]]
Term: TypeAlias = tuple[Network, Floats, Floats]
Record: TypeAlias = dict[str, Any]

class Covariance:
    def __init__(self, errors: Errors) -> None: ...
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
