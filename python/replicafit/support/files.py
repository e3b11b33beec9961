"""Writing a file so that it is whole or absent, and takes the place of its own kind alone."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from replicafit.support.errors import ArgumentError
from replicafit.support.typing import PathLike

ARCHIVE, REPORT = "an ensemble archive", "a report"
PREDICTIONS, DATA = "a table of predictions", "a table from to_csv"
# How each kind of file that we write starts.
_KINDS = {
    ARCHIVE: rb"PK\x03\x04.{26}manifest\.json",
    REPORT: rb'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>',
    "a C export": rb"/\*\n.{0,200}written by replicafit",
    "a Fortran export": rb"!.{0,200}written by replicafit",
    PREDICTIONS: rb"[^\n]*\bcentral,error,outside\b",
    DATA: rb"[^\n]*,\"?stat\b[^\n]*,experiment(,measures)?(,error_power)?\n",
}
HEAD_BYTES = 2**20


def _kind_of(path: Path) -> str | None:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    return next((kind for kind, start in _KINDS.items() if re.match(start, head, re.DOTALL)), None)


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"a path is text or a Path, not {type(path).__name__}")
    if "\0" in str(path):
        raise ArgumentError(f"no file can be called {path!r}")
    return Path(path)


def check_kind(path: Path, kind: str | None) -> None:
    """Refuse to put a file of this kind in the place of any other."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    if kind is None or not path.is_file() or _kind_of(path) != kind:
        raise ArgumentError(
            f"{path} exists and is not {kind or 'of the kind to be written'}. "
            "Choose another name, or delete it first."
        )


@contextmanager
def claimed(path: Path, patience: float = 0) -> Iterator[None]:
    """Keep other processes from writing `path`. The system lifts the claim of one that dies."""
    from filelock import FileLock, Timeout

    marker = path.with_name(f".{path.name[:200]}.lock.tmp")
    try:
        lock = FileLock(marker).acquire(timeout=patience)
    except Timeout:
        raise ArgumentError(f"another run is going to write {path}: choose another name") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):
                marker.unlink()


def temporary_sibling(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(6)}.tmp")


def check_writable(path: PathLike) -> None:
    """Refuse an output path now, so that no long job ends with nowhere to go."""
    path = as_path(path)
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
        check_kind(Path(path), _kind_of(temporary))
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def is_packed(path: Path) -> bool:
    """Whether it is a tar file, as LHAPDF sets are downloaded."""
    suffixes = (".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".tar")
    return path.name.lower().endswith(suffixes) and os.path.isfile(path)
