"""Work spread over a Dask cluster or a `concurrent.futures` executor."""

import hashlib
import itertools
import math
import os
import pickle
import socket
import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import suppress
from typing import Any, NamedTuple

from replicafit.support.errors import ArgumentError, ReplicafitWarning

type AnyExecutor = Executor | Any

# What this process, as a worker, has been sent and has prepared.
_prepared: OrderedDict[str, Any] = OrderedDict()
_preparing = threading.Lock()
KEPT_JOBS = 4
# Seconds until tasks that found no prepared worker are offered again, at first and at most.
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 5.0


def _forget_after_fork() -> None:
    global _preparing
    _preparing = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)


class Lacking(NamedTuple):
    """The answer of a worker that has yet to be sent the job."""

    worker: tuple[str, int, int]


def _work(key: str, payload: bytes | None, item: Any) -> Any:
    with _preparing:
        if key not in _prepared:
            if payload is None:
                return Lacking((socket.gethostname(), os.getpid(), threading.get_ident()))
            prepare, shared, task = pickle.loads(payload)
            _prepared[key] = prepare(shared), task
            if len(_prepared) > KEPT_JOBS:
                _prepared.popitem(last=False)
        ready, task = _prepared[key]
    return task(ready, item)


def _on_dask(client: Any, key: str, payload: bytes, items: list[Any]) -> Generator[Any]:
    from distributed import as_completed

    if not client.nthreads():
        warnings.warn(
            "waiting for the Dask cluster's first worker", ReplicafitWarning, stacklevel=2
        )
    # The scheduler keeps what is submitted, so it outlives any worker; scattered data would not.
    job = client.submit(bytes, payload, pure=False)
    futures = [client.submit(_work, key, job, item, pure=False) for item in items]
    try:
        for _, result in as_completed(futures, loop=client.loop, with_results=True):
            if isinstance(result, BaseException):
                raise ConnectionError(f"the Dask scheduler dropped the work: {result}")
            yield result
    finally:
        with suppress(OSError):
            client.cancel(futures)


def _on_executor(executor: Executor, key: str, payload: bytes, items: list[Any]) -> Generator[Any]:
    """A task carries the job only for a worker that has turned out to lack it, one at a time.

    So the executor need not tell its size. Meanwhile, other tasks that this worker turns down wait.
    """
    clock = itertools.count()
    # Each task's item, when it was submitted, and the worker for which it carries the job.
    running: dict[Future[Any], tuple[Any, int, Lacking | None]] = {}
    # A refusal is news only if its task was submitted after the last carrier came back.
    served: dict[Lacking, float] = {}
    waiting, pause = list(items), FIRST_PAUSE

    def submit(item: Any, carried_for: Lacking | None = None) -> None:
        future = executor.submit(_work, key, payload if carried_for else None, item)
        running[future] = item, next(clock), carried_for

    try:
        offer = True
        while waiting or running:
            if offer or not running:
                for item in waiting:
                    submit(item)
                waiting = []
            done = wait(running, pause if waiting else None, FIRST_COMPLETED).done
            if offer := not done:
                pause = min(2 * pause, LONGEST_PAUSE)
            for future in done:
                (item, submitted, carried_for), result = running.pop(future), future.result()
                if carried_for:
                    served[carried_for] = next(clock)
                if not isinstance(result, Lacking):
                    offer = True
                    yield result
                elif submitted < served.get(result, 0):
                    waiting.append(item)
                else:
                    served[result] = math.inf
                    submit(item, result)
    finally:
        for future in running:
            future.cancel()


def check_executor(executor: AnyExecutor | None) -> None:
    if executor is not None and not hasattr(executor, "submit"):
        raise ArgumentError(
            "executor must be a dask.distributed client or a concurrent.futures one"
        )


def spread[Shared, Ready, Item, Result](
    executor: AnyExecutor,
    prepare: Callable[[Shared], Ready],
    shared: Shared,
    task: Callable[[Ready, Item], Result],
    items: Iterable[Item],
) -> Generator[Result]:
    """`task(prepare(shared), item)` for each item, in any order. Each worker prepares once."""
    payload = pickle.dumps((prepare, shared, task))
    on = _on_dask if hasattr(executor, "scheduler_info") else _on_executor
    return on(executor, hashlib.sha256(payload).hexdigest(), payload, list(items))
