"""Checks of the arguments that many calls share."""

import re
from collections.abc import Iterable
from numbers import Integral

from replicafit.support.errors import ArgumentError

REPLICA_LIMIT = 1_000_000
THREAD_LIMIT = 1024

type ReplicaChoice = int | Iterable[int]


def whole_number(name: str, value: object, low: int, high: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ArgumentError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return int(value)


def thread_count(threads: int | None) -> int | None:
    return None if threads is None else whole_number("threads", threads, 1, THREAD_LIMIT)


def replica_numbers(replicas: ReplicaChoice) -> list[int]:
    """`n` means replicas 1 to n; a range or a list names them."""
    if not isinstance(replicas, Iterable):
        return list(range(1, whole_number("replicas", replicas, 1, REPLICA_LIMIT) + 1))
    numbers = [whole_number("a replica's number", n, 1, REPLICA_LIMIT) for n in replicas]
    if not numbers or len(set(numbers)) < len(numbers):
        raise ArgumentError("replicas must name at least one replica, and none twice")
    return sorted(numbers)


def describe_numbers(numbers: Iterable[int]) -> str:
    """Replica numbers as `1-10, 15`."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and number == runs[-1][1] + 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    text = ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in runs[:12])
    return text + (", ..." if len(runs) > 12 else "")


def parse_replicas(text: int | str) -> list[int]:
    """`N` or `FIRST-LAST`, as in a runcard or on the command line."""
    if not (match := re.fullmatch(r"(?:(\d{1,9})-)?(\d{1,9})", str(text).strip())):
        raise ArgumentError(f"replicas must be N or FIRST-LAST, not {text!r}")
    return replica_numbers(range(int(match[1] or 1), int(match[2]) + 1))
