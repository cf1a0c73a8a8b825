"""A row of the benchmark table, and how its numbers are taken."""

import os
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Row:
    """``seconds`` and ``baseline_seconds`` are for the same work, ``per`` says how much, in the same run."""

    name: str
    seconds: float
    baseline: str
    baseline_seconds: float
    per: str = "call"
    peak_bytes: float | None = None

    def each(self, per: str, count: float) -> "Row":
        """The row for one of the ``count`` like pieces of its work."""
        return replace(
            self, seconds=self.seconds / count, baseline_seconds=self.baseline_seconds / count, per=per
        )


def best_times(*calls: Callable[[], object], repeats: int = 3) -> list[float]:
    """Each call's shortest wall time. The calls take turns, so that a busy spell slows them alike."""
    best = [float("inf")] * len(calls)
    for _ in range(repeats):
        for index, call in enumerate(calls):
            began = time.perf_counter()
            call()
            best[index] = min(best[index], time.perf_counter() - began)
    return best


def peak_bytes(call: Callable[[], object]) -> int:
    """The most memory that Python and NumPy held for the call at once."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@contextmanager
def cores(count: int) -> Iterator[None]:
    """Hold the library and BLAS to this many threads."""
    previous = os.environ.get("GRADBOOK_THREADS", "")
    os.environ["GRADBOOK_THREADS"] = str(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        os.environ["GRADBOOK_THREADS"] = previous


def against(
    name: str, ours: Callable[[], object], baseline: str, theirs: Callable[[], object], repeats: int = 3
) -> Row:
    """The row for one call of each."""
    seconds, their_seconds = best_times(ours, theirs, repeats=repeats)
    return Row(name, seconds, baseline, their_seconds, peak_bytes=peak_bytes(ours))
