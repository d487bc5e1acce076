"""Timing rivals side by side, so that a busy machine slows them alike."""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ecojet_host.opencv import opencv_on_one_thread

ROUNDS = 15
ROUND_S = 0.03


def median_seconds(rivals: dict[str, Callable[[], object]], rounds: int = ROUNDS) -> dict[str, float]:
    """Each rival runs for a moment in turn, again and again; its figure is the median of those means."""
    means: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, function in rivals.items():
            function()  # to refill the caches that the last rival emptied
            calls, started = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - started) < ROUND_S:
                function()
                calls += 1
            means[name].append(elapsed / calls)
    return {name: statistics.median(values) for name, values in means.items()}


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        with opencv_on_one_thread():
            yield
    finally:
        os.sched_setaffinity(0, cores)
