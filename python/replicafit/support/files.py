"""Writing a file so that it is whole or absent, never half there."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from replicafit.support.errors import ArgumentError
from replicafit.support.typing import PathLike


def temporary_sibling(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(6)}.tmp")


def check_writable(path: PathLike) -> None:
    """Refuse an output path now, so that no long job ends with nowhere to go."""
    path = Path(path)
    if path.is_dir():
        raise ArgumentError(f"cannot write {path}: it is a folder. Give a file name.")
    probe = temporary_sibling(path)
    try:
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise ArgumentError(f"cannot write {path}: {error.strerror} ({path.parent})") from None


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once all of it is on the disk."""
    check_writable(path)
    temporary = temporary_sibling(Path(path))
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())
