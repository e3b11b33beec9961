"""Finding an ensemble by its path or its name."""

from pathlib import Path

from replicafit import archive
from replicafit.ensemble.ensemble import Ensemble
from replicafit.support.errors import ArgumentError
from replicafit.support.files import is_packed
from replicafit.support.typing import PathLike

PUBLISHED = Path(__file__).parents[1] / "ensembles"


def published() -> list[str]:
    """The names of the ensembles that come with the package."""
    return sorted(path.stem for path in PUBLISHED.glob("*.ensemble"))


def _archive(source: PathLike) -> Path | None:
    path = Path(source)
    if path.is_file() and path.suffix != ".info" and not is_packed(path):
        return path
    if str(source) in published() and not Path(source, f"{source}.info").is_file():
        return PUBLISHED / f"{source}.ensemble"
    return None


def is_set(source: PathLike) -> bool:
    """Whether `load` would read an LHAPDF set, and not an archive."""
    return _archive(source) is None


def find_source(source: PathLike) -> Path:
    """The archive, or the folder or tar file of the LHAPDF set, that `load` would read."""
    from replicafit import lhapdf

    if path := _archive(source) or lhapdf.find_set(source):
        return path
    raise ArgumentError(
        f"there is no file {str(source)!r}, no published ensemble of that name "
        f"({', '.join(published())}), and no such set in LHAPDF_DATA_PATH, LHAPATH or an "
        "installation's share/LHAPDF"
    )


def load(source: PathLike, *, threads: int | None = None) -> Ensemble:
    """An archive or an LHAPDF set by its path, or a published ensemble or a set by its name."""
    if path := _archive(source):
        return Ensemble.of(archive.load(path))
    from replicafit import lhapdf

    find_source(source)
    return Ensemble.of(lhapdf.read(source, threads=threads))
