"""A set as it is downloaded, in a tar file."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from replicafit.support.errors import FormatError

# Only files of these names are unpacked, all into one folder, so no entry can point elsewhere.
WANTED = re.compile(r"\w[\w.+-]{0,199}(\.info|_[0-9]{4,9}\.dat)", re.ASCII)
SIZE_LIMIT, ENTRY_LIMIT = 2**34, 100_000
# A tar file may unpack to this many times its size, and this much more.
EXPANSION_LIMIT, EXPANSION_ALLOWANCE = 200, 2**28


def _unpack(path: Path, folder: Path) -> None:
    import lzma
    import tarfile
    import zlib

    left = min(EXPANSION_LIMIT * path.stat().st_size + EXPANSION_ALLOWANCE, SIZE_LIMIT)
    try:
        with tarfile.open(path) as archive:
            for count, entry in enumerate(archive):
                if (left := left - entry.size) < 0 or count > ENTRY_LIMIT:
                    raise FormatError(f"{path} unpacks to too much. Unpack it yourself.")
                name = entry.name.rpartition("/")[2]
                if (
                    entry.isfile()
                    and WANTED.fullmatch(name)
                    and (data := archive.extractfile(entry))
                ):
                    if (folder / name).exists():
                        raise FormatError(f"{path} holds {name} twice")
                    with (folder / name).open("wb") as file:
                        shutil.copyfileobj(data, file)
            # The checksum of the compression comes after the last entry.
            archive.fileobj.read(2**20)
    except (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        cause = " ".join(str(error).split())[:200]
        raise FormatError(f"cannot unpack {path}, which may be cut off: {cause}") from None
    if len(sets := sorted(file.stem for file in folder.glob("*.info"))) != 1:
        raise FormatError(
            f"{path} should hold one LHAPDF set, and holds {', '.join(sets) or 'none'}"
        )


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A temporary folder with the set's files. Errors about them name the tar file."""
    with TemporaryDirectory() as folder:
        _unpack(path, Path(folder))
        try:
            yield Path(folder)
        except FormatError as error:
            raise FormatError(str(error).replace(folder, str(path))) from None
