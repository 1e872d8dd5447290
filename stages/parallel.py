"""Work through pictures on every core."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import cv2

from dranmodel.progress import progress_bar

_AHEAD_PER_THREAD = 4


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_order[T, R](work: Callable[[T], R], items: Sequence[T], title: str) -> Iterator[R]:
    """Threads suffice, as the codecs release the GIL. Unlike `Executor.map`, it holds only a few results at once."""
    threads = usable_cores()
    cv2.setNumThreads(1)
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool, progress_bar(title, len(items), "photo") as bar:
        for position, item in enumerate(items, start=1):
            pending.append(pool.submit(work, item))
            while len(pending) > (threads * _AHEAD_PER_THREAD if position < len(items) else 0):
                result = pending.popleft().result()
                bar.update()
                yield result
