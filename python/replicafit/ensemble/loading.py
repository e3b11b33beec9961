"""Finding an ensemble by its path or its name."""

from pathlib import Path

from replicafit import archive, lhapdf
from replicafit.ensemble.ensemble import Ensemble
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import PathLike

PUBLISHED = Path(__file__).parents[1] / "ensembles"


def published() -> list[str]:
    """The names of the ensembles that come with the package."""
    return sorted(path.stem for path in PUBLISHED.glob("*.ensemble"))


def find_source(source: PathLike) -> Path:
    """The archive, or the folder of the LHAPDF set, that `load` would read."""
    if Path(source).is_file() and Path(source).suffix != ".info":
        return Path(source)
    if str(source) in published() and not Path(source, f"{source}.info").is_file():
        return PUBLISHED / f"{source}.ensemble"
    if folder := lhapdf.find_set(source):
        return folder
    raise ArgumentError(
        f"there is no file {str(source)!r}, no set of that name in LHAPDF_DATA_PATH, and no "
        f"published ensemble of that name ({', '.join(published())})"
    )


def load(source: PathLike, *, threads: int | None = None) -> Ensemble:
    """An archive or an LHAPDF set by its path, or a published ensemble or a set by its name."""
    path = find_source(source)
    return Ensemble.of(lhapdf.read(path, threads=threads) if path.is_dir() else archive.load(path))
