"""The `data:` entry of a runcard."""

import os
from collections.abc import Callable
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from replicafit import datasets
from replicafit.data import Dataset
from replicafit.readers.options import Names, ReadOptions, as_list
from replicafit.readers.read import Part, is_set_name, join, read_parts
from replicafit.support.errors import DataError
from replicafit.support.naming import find
from replicafit.support.settings import Settings
from replicafit.support.typing import PathLike

type BuiltIn = Literal["proton_f2", "proton_cross_sections", "proton_dis"]


def _built_in(name: BuiltIn) -> Callable[..., Dataset]:
    return getattr(datasets, name)


class FileRequest(ReadOptions):
    """Files or sets of nnpdf-data, with the options of `read_data` that they share."""

    file: Names = Field(min_length=1)
    covariance: Names = ()
    correlation: Names = ()

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str | os.PathLike) else given

    def read(self, folder: Path) -> list[Part]:
        def resolve(name: str, other: bool) -> str | Path:
            """`other` says whether it may name something that is no file."""
            path = folder / os.path.expanduser(name)
            return name if other and not path.exists() else path

        sources = [resolve(name, is_set_name(name)) for name in self.file]
        covariance, correlation = (
            [resolve(name, bool(self.table)) for name in names] or None
            for names in (self.covariance, self.correlation)
        )
        options = ReadOptions(**{key: getattr(self, key) for key in ReadOptions.model_fields})
        return read_parts(sources, options, covariance, correlation)


class Cut(Settings):
    """Keeps `min <= input <= max`, and a bin if all of it does. `[min, max]` is short for it."""

    min: float | None = None
    max: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_pair(cls, given: Any) -> Any:
        is_pair = isinstance(given, list | tuple) and len(given) == 2
        return {"min": given[0], "max": given[1]} if is_pair else given


class DataRequest(Settings):
    """Which data to fit: a built-in set, files, or both. With neither, `proton_f2()`.

    A built-in set's name, a file's name or a list of files is short for a request.
    """

    dataset: BuiltIn | None = None
    arguments: dict[str, float] = Field(default_factory=dict)
    files: Annotated[tuple[FileRequest, ...], BeforeValidator(as_list)] = ()
    experiments: Names = ()
    """The experiments to keep; all, if none is named."""
    without: Names = ()
    """The experiments to leave out."""
    cuts: dict[str, Cut] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_names(cls, given: Any) -> Any:
        if isinstance(given, str) and given in get_args(BuiltIn.__value__):
            return {"dataset": given}
        if isinstance(given, str | os.PathLike | list | tuple):
            given = {"files": given}
        if isinstance(given, dict) and not given.get("dataset") and not given.get("files"):
            if "files" in given:
                raise ValueError("the list of files is empty")
            return given | {"dataset": "proton_f2"}
        return given

    @model_validator(mode="after")
    def _check_arguments(self) -> Self:
        allowed = list(signature(_built_in(self.dataset)).parameters) if self.dataset else []
        if unknown := [name for name in self.arguments if name not in allowed]:
            raise ValueError(
                f"{self.dataset or 'a list of files'} has no argument {unknown[0]!r}"
                + (f", only {', '.join(allowed)}" if allowed else "")
            )
        return self

    def load(self, folder: PathLike = ".") -> Dataset:
        """Read the data, with paths taken relative to `folder`."""
        parts = [Part(_built_in(self.dataset)(**self.arguments))] if self.dataset else []
        entries = self.files
        if entries and all(entry == FileRequest(file=entry.file) for entry in entries):
            # Read in one go, as read_data would, so that the files are checked against each other.
            entries = (FileRequest(file=tuple(name for entry in entries for name in entry.file)),)
        data = join(parts + [part for entry in entries for part in entry.read(Path(folder))])

        def among(names: tuple[str, ...]) -> Any:
            found = [find(name, data.experiments, "the data", "experiment") for name in names]
            return np.isin(data.experiment, found)

        keep = ~among(self.without) & (among(self.experiments) if self.experiments else True)
        for name, cut in self.cuts.items():
            name = find(name, data.inputs, "the data", "input")
            low, high = data.bins[name].arrays[:2] if name in data.bins else [data.inputs[name]] * 2
            keep &= low >= (-np.inf if cut.min is None else cut.min)
            keep &= high <= (np.inf if cut.max is None else cut.max)
        if not keep.any():
            raise DataError(
                f"the cuts and the choice of experiments leave none of {len(data)} points"
            )
        return data if keep.all() else data[keep]
