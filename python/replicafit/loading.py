"""Finding an ensemble by its path or its name."""

from pathlib import Path

from replicafit._typing import PathLike
from replicafit.archive import ensembles
from replicafit.ensemble import Ensemble
from replicafit.errors import ArgumentError

PUBLISHED = Path(__file__).parent / "ensembles"


def published() -> list[str]:
    """The names of the ensembles that come with the package."""
    return sorted(path.stem for path in PUBLISHED.glob("*.ensemble"))


def load(source: PathLike) -> Ensemble:
    """An archive by its path, or a published ensemble by its name."""
    if Path(source).is_file():
        return ensembles.load(source)
    if str(source) in published():
        return ensembles.load(PUBLISHED / f"{source}.ensemble")
    raise ArgumentError(
        f"there is no file {str(source)!r}, and no published ensemble of that name "
        f"({', '.join(published())})"
    )
