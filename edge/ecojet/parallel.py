"""Threads for work that releases the GIL: decoding, OpenCV and the kernels."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

LARGEST_BATCH, BATCHES_A_CORE = 16, 4


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on every core. It runs only a little ahead, so memory stays flat and Ctrl-C is prompt."""
    from concurrent.futures import Future, ThreadPoolExecutor

    cores = usable_cores()
    with ThreadPoolExecutor(cores) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * cores:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def batched_map(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`thread_map` for small results of short work, where handing each item over would cost as much as the work."""
    if len(items) < 2:
        return map(function, items)
    size = min(LARGEST_BATCH, len(items) // (BATCHES_A_CORE * usable_cores()) + 1)
    batches = (items[start : start + size] for start in range(0, len(items), size))
    return chain.from_iterable(thread_map(lambda batch: list(map(function, batch)), batches))
