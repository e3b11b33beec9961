"""Work spread over a Dask cluster or a `concurrent.futures` executor."""

import hashlib
import os
import pickle
import threading
import warnings
from collections import OrderedDict, deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

from replicafit.support.errors import ArgumentError, ReplicafitWarning

Shared = TypeVar("Shared")
Ready = TypeVar("Ready")
Item = TypeVar("Item")
Result = TypeVar("Result")
AnyExecutor: TypeAlias = Executor | Any

# What this process, as a worker, has been sent and has prepared.
_prepared: OrderedDict[str, Any] = OrderedDict()
_preparing = threading.Lock()
KEPT_JOBS = 4


def _forget_after_fork() -> None:
    global _preparing
    _preparing = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)


def _work(key: str, payload: bytes | None, item: Any) -> list[Any]:
    """The result in a list, which is empty if this worker has yet to be sent the job."""
    with _preparing:
        if key not in _prepared:
            if payload is None:
                return []
            prepare, shared, task = pickle.loads(payload)
            _prepared[key] = prepare(shared), task
            if len(_prepared) > KEPT_JOBS:
                _prepared.popitem(last=False)
        ready, task = _prepared[key]
    return [task(ready, item)]


def _on_dask(client: Any, key: str, payload: bytes, items: list[Any]) -> Generator[Any, None, None]:
    from distributed import as_completed

    if not client.nthreads():
        warnings.warn(
            "waiting for the Dask cluster's first worker", ReplicafitWarning, stacklevel=2
        )
    # The scheduler keeps what is submitted, so it outlives any worker; scattered data would not.
    job = client.submit(bytes, payload, pure=False)
    futures = [client.submit(_work, key, job, item, pure=False) for item in items]
    try:
        for _, result in as_completed(futures, with_results=True):
            if isinstance(result, BaseException):
                raise ConnectionError(f"the Dask scheduler dropped the work: {result}")
            yield from result
    finally:
        with suppress(OSError):
            client.cancel(futures)


def _on_executor(
    executor: Executor, key: str, payload: bytes, items: list[Any]
) -> Generator[Any, None, None]:
    """A task carries the job only when a worker has just turned out to lack it."""
    waiting = deque((item, False) for item in items)
    running: dict[Future[list[Any]], Any] = {}
    # Executors do not tell their size, but the standard ones keep it under this name.
    window = 2 * getattr(executor, "_max_workers", len(items))
    try:
        while waiting or running:
            while waiting and len(running) < window:
                item, with_job = waiting.popleft()
                running[executor.submit(_work, key, payload if with_job else None, item)] = item
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                item = running.pop(future)
                if not future.result():
                    waiting.appendleft((item, True))
                yield from future.result()
    finally:
        for future in running:
            future.cancel()


def check_executor(executor: AnyExecutor | None) -> None:
    if executor is not None and not hasattr(executor, "submit"):
        raise ArgumentError(
            "executor must be a dask.distributed client or a concurrent.futures one"
        )


def spread(
    executor: AnyExecutor,
    prepare: Callable[[Shared], Ready],
    shared: Shared,
    task: Callable[[Ready, Item], Result],
    items: Iterable[Item],
) -> Generator[Result, None, None]:
    """`task(prepare(shared), item)` for each item, in any order. Each worker prepares once."""
    payload = pickle.dumps((prepare, shared, task))
    on = _on_dask if hasattr(executor, "scheduler_info") else _on_executor
    return on(executor, hashlib.sha256(payload).hexdigest(), payload, list(items))
