"""A zip of `manifest.json` and `.npy` arrays, with checksums. Nothing in it is ever run."""

import hashlib
import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, ValidationError

from replicafit import _core
from replicafit.archive import format_1
from replicafit.support.errors import ArchiveError
from replicafit.support.files import atomic_write
from replicafit.support.settings import Spec, explain
from replicafit.support.typing import Array, PathLike

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
MANIFEST_LIMIT = 64 * 2**20
SIZE_LIMIT = 16 * 2**30
# No archive unpacks to more than this, whoever compressed it.
EXPANSION_LIMIT, EXPANSION_ALLOWANCE = 10, 64 * 2**20
# A large array is deflated if a sample of it halves, as sources and tables full of zeros do.
DEFLATED_FROM, SAMPLES = 2**16, 64
NPY_HEADER_LIMIT = 1024
Checksum = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class ArraySpec(Spec):
    dtype: Literal["<f8", "<f4", "<i8", "|b1"]
    shape: tuple[Annotated[int, Field(ge=0)], ...] = Field(max_length=8)
    sha256: Checksum
    """Of the array's bytes in row-major order."""


class Manifest(Spec):
    format: Literal["replicafit"]
    version: Literal[1, 2]
    written_by: str
    arrays: dict[Annotated[str, Field(pattern="^[a-z0-9_]+$")], ArraySpec]
    checksum: Checksum
    """Of the rest of the manifest."""


def _array_checksum(array: Array) -> str:
    return hashlib.sha256(array.reshape(-1).data).hexdigest()


def _manifest_checksum(fields: Mapping[str, Any]) -> str:
    rest = {key: value for key, value in fields.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()


def _entry(name: str) -> zipfile.ZipInfo:
    """With no date and no trace of the system, so that equal contents give equal bytes."""
    entry = zipfile.ZipInfo(name)
    entry.create_system, entry.external_attr = 3, 0o644 << 16
    return entry


def _compressible(array: Array) -> bool:
    if array.nbytes < DEFLATED_FROM:
        return False
    sample = b"".join(part[:256].tobytes() for part in np.array_split(array.reshape(-1), SAMPLES))
    return len(zlib.compress(sample, 1)) < len(sample) / 2


def write(
    path: PathLike, kind: type[Manifest], fields: Mapping[str, Any], arrays: Mapping[str, Array]
) -> str:
    """Returns the checksum, which covers everything."""
    arrays = {
        n: np.asarray(a, a.dtype.newbyteorder("<"), order="C") for n, a in sorted(arrays.items())
    }
    head = {
        "format": "replicafit",
        "version": FORMAT_VERSION,
        "written_by": f"replicafit {_core.__version__}",
        "checksum": "0" * 64,
        "arrays": {
            name: {"dtype": array.dtype.str, "shape": array.shape, "sha256": _array_checksum(array)}
            for name, array in arrays.items()
        },
    }
    manifest = kind.model_validate({**head, **fields}).model_dump(mode="json")
    manifest["checksum"] = _manifest_checksum(manifest)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_entry(MANIFEST), json.dumps(manifest))
        allowance = EXPANSION_ALLOWANCE
        for name, array in arrays.items():
            entry = _entry(f"{name}.npy")
            if array.nbytes <= allowance and _compressible(array):
                entry.compress_type, allowance = zipfile.ZIP_DEFLATED, allowance - array.nbytes
            with archive.open(entry, "w", force_zip64=array.nbytes > 2**30) as npy:
                np.lib.format.write_array(npy, array, version=(1, 0), allow_pickle=False)
    return manifest["checksum"]


def _check_sizes(archive: zipfile.ZipFile, size: int) -> None:
    entries = archive.infolist()
    if len({entry.filename for entry in entries}) < len(entries):
        raise ValueError("a file is in it twice")
    if any(e.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for e in entries):
        raise ValueError("it uses a compression other than deflate")
    unpacked = sum(entry.file_size for entry in entries)
    if unpacked > min(EXPANSION_LIMIT * size + EXPANSION_ALLOWANCE, SIZE_LIMIT):
        raise ValueError(f"it is oversized: its {size} bytes would unpack to {unpacked}")


def _read(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    if name not in archive.NameToInfo:
        raise ValueError(f"{name} is missing")
    if (size := archive.getinfo(name).file_size) > limit:
        raise ValueError(f"{name} is oversized")
    with archive.open(name) as file:
        return file.read(size)


def _read_manifest(archive: zipfile.ZipFile) -> tuple[dict[str, Any], Manifest]:
    """All its fields, and those that every format has."""
    fields = json.loads(_read(archive, MANIFEST, MANIFEST_LIMIT))
    if not isinstance(fields, dict) or fields.get("format") != "replicafit":
        raise ValueError("it is not a replicafit archive")
    if isinstance(version := fields.get("version"), int) and version > FORMAT_VERSION:
        raise ValueError(
            f"it has format version {version}, and this replicafit {_core.__version__} reads up "
            f"to version {FORMAT_VERSION}. Upgrade replicafit"
        )
    manifest = Manifest.model_validate(
        {k: v for k, v in fields.items() if k in Manifest.model_fields}
    )
    if manifest.checksum != _manifest_checksum(fields):
        raise ValueError(f"{MANIFEST} does not match its checksum")
    return fields, manifest


def _read_array(archive: zipfile.ZipFile, name: str, spec: ArraySpec) -> Array:
    size = math.prod(spec.shape) * np.dtype(spec.dtype).itemsize
    content = _read(archive, f"{name}.npy", size + NPY_HEADER_LIMIT)
    start = len(content) - size
    # The header is compared with the one that it should be, so that none is ever parsed.
    header = io.BytesIO()
    fields = {"descr": spec.dtype, "fortran_order": False, "shape": spec.shape}
    np.lib.format.write_array_header_1_0(header, fields)
    if start < 0 or content[10:start].split() != header.getvalue()[10:].split():
        raise ValueError(f"{name}.npy does not have the shape and the type in the manifest")
    array = np.require(np.frombuffer(content, spec.dtype, offset=start), requirements="A")
    if _array_checksum(array) != spec.sha256:
        raise ValueError(f"{name}.npy does not match its checksum")
    return array.reshape(spec.shape)


@contextmanager
def reading[M: Manifest](path: PathLike, kind: type[M]) -> Iterator[tuple[M, dict[str, Array]]]:
    """The manifest and the arrays. What the caller then finds inconsistent is refused alike."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _check_sizes(archive, os.fstat(file.fileno()).st_size)
                fields, manifest = _read_manifest(archive)
                arrays = {n: _read_array(archive, n, spec) for n, spec in manifest.arrays.items()}
            if manifest.version == 1:
                format_1.migrate(fields, arrays)
            yield kind.model_validate(fields), arrays
        except ValidationError as error:
            raise ArchiveError(f"cannot load {path}: in {MANIFEST}, {explain(error)}") from None
        except KeyError as error:
            raise ArchiveError(f"cannot load {path}: {error} is missing") from None
        except ValueError as error:
            raise ArchiveError(f"cannot load {path}: {error}") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
            problem = f"it is damaged, cut off or not an archive ({error})"
            raise ArchiveError(f"cannot load {path}: {problem}") from None
