"""Intermediate results on disk, so that an interrupted run goes on where it stopped."""

import hashlib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np

from theory.settings import Floats

# What the cached results depend on. A change to any of these starts a new cache.
SOURCES = ("settings", "grids", "flavours", "evolution", "fonll", "convolution", "structure")
PACKAGES = ("hoppet", "yadism", "LeProHQ", "nnpdf-data")


def versions() -> list[str]:
    return [f"{package} {version(package)}" for package in PACKAGES]


class Cache:
    def __init__(self, folder: Path) -> None:
        code = b"".join(Path(__file__).with_name(f"{name}.py").read_bytes() for name in SOURCES)
        self.folder = folder / hashlib.sha256(code + repr(versions()).encode()).hexdigest()[:12]
        self.folder.mkdir(parents=True, exist_ok=True)

    def get(self, name: str, compute: Callable[[], dict[str, Floats]]) -> dict[str, Floats]:
        path = self.folder / f"{name}.npz"
        if not path.exists():
            print(f"computing {name}", flush=True)
            unfinished = path.with_suffix(".part.npz")
            np.savez(unfinished, allow_pickle=False, **compute())
            unfinished.replace(path)
        with np.load(path) as stored:
            return dict(stored)
