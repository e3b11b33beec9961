"""Finished replicas on the disk, so that a fit can be resumed after any kind of stop.

A checkpoint is a folder. `plan.zip` holds the plan, and each `replicas-*.zip` the replicas that
finished between two writes. Every file is written atomically, and none is ever changed.
"""

import secrets
import time
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from replicafit.archive import container, plans
from replicafit.data import Dataset
from replicafit.model.plan import FitSettings, Plan
from replicafit.support.errors import ArchiveError, ArgumentError, ReplicafitWarning
from replicafit.support.files import check_writable, temporary_sibling
from replicafit.support.typing import Array, PathLike, Record

WRITE_INTERVAL = 1.0
BATCHES = "replicas-*.zip"


class Batch(container.Manifest):
    plan: str
    """The checksum of the plan that these replicas were trained by."""


class Header(container.Manifest):
    plan: plans.PlanSpec


class Checkpoint:
    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self._header = self.folder / "plan.zip"
        self._pending: list[Record] = []
        self._damaged: dict[Path, ArchiveError] = {}
        self._written = -np.inf
        self._plan_checksum = ""
        # A temporary file is all that a kill before the first write can leave.
        foreign = self.folder.is_file() or any(p.suffix != ".tmp" for p in self.folder.glob("*"))
        if foreign and not self._header.exists():
            raise ArgumentError(f"{self.folder} exists and is not a checkpoint")
        check_writable(self._header if self.folder.is_dir() else self.folder)

    def _batches(self) -> Iterator[tuple[Path, Batch, dict[str, Array]]]:
        """A damaged file is passed over, and so its replicas are trained again."""
        for path in sorted(self.folder.glob(BATCHES)):
            try:
                with container.reading(path, Batch) as (batch, arrays):
                    pass
            except ArchiveError as error:
                self._damaged[path] = error
            else:
                yield path, batch, arrays

    def _finished(self) -> list[Record]:
        records = {}
        for path, batch, arrays in self._batches():
            if batch.plan != self._plan_checksum:
                raise ArchiveError(f"cannot load {path}: its replicas belong to another fit")
            for k, number in enumerate(arrays["number"].tolist()):
                records[number] = {key: column[k] for key, column in arrays.items()}
        for error in self._damaged.values():
            warnings.warn(
                f"{error}. Its replicas are trained again.", ReplicafitWarning, stacklevel=4
            )
        return list(records.values())

    def resume(self, data: Dataset, settings: FitSettings) -> tuple[Plan, list[Record]] | None:
        if not self._header.exists():
            return None
        if not zipfile.is_zipfile(self._header):
            message = f"{self._header} is cut off, so the model is chosen again"
            warnings.warn(message, ReplicafitWarning, stacklevel=3)
            return None
        with container.reading(self._header, Header) as (header, arrays):
            plan = plans.decode(header.plan, arrays)
        if conflict := plan.conflict(data, settings):
            raise ArgumentError(
                f"the checkpoint {self.folder} belongs to a fit with other {conflict}. "
                "Delete it, or choose another place."
            )
        self._plan_checksum = header.checksum
        return plan, self._finished()

    def begin(self, plan: Plan) -> list[Record]:
        """The replicas that are there already, if this plan takes the place of a cut-off one."""
        self.folder.mkdir(exist_ok=True)
        spec, arrays = plans.encode(plan)
        fresh = temporary_sibling(self._header)
        try:
            self._plan_checksum = container.write(fresh, Header, {"plan": spec}, arrays)
            finished = self._finished()
            fresh.replace(self._header)
        finally:
            fresh.unlink(missing_ok=True)
        return finished

    def add(self, records: list[Record]) -> None:
        self._pending += records
        if time.monotonic() - self._written >= WRITE_INTERVAL:
            self.flush()

    def flush(self) -> None:
        if self._pending:
            arrays = {key: np.array([r[key] for r in self._pending]) for key in self._pending[0]}
            path = self.folder / f"replicas-{secrets.token_hex(8)}.zip"
            container.write(path, Batch, {"plan": self._plan_checksum}, arrays)
            self._pending, self._written = [], time.monotonic()

    def remove_if_within(self, saved: list[int]) -> None:
        """Delete the checkpoint, unless it holds replicas beyond those that are safe elsewhere."""
        if not all(np.isin(arrays["number"], saved).all() for _, _, arrays in self._batches()):
            return
        # The plan goes last, so that a kill on the way leaves a valid checkpoint.
        for path in (
            *self.folder.glob(BATCHES),
            *self.folder.glob(".*.tmp"),
            self._header,
        ):
            path.unlink(missing_ok=True)
        if not any(self.folder.iterdir()):
            self.folder.rmdir()
