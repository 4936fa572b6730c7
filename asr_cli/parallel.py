"""A parallel map on threads. FFmpeg, ONNX Runtime, torch and the numba kernels release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor


def count_cores() -> int:
    """Return the number of CPU cores in this process's affinity mask."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], worker_count: int | None = None
) -> Generator[Result, None, None]:
    """Like `map`, on `worker_count` threads. It prefetches at most two items per worker, so memory use is bounded."""
    worker_count = worker_count or count_cores()
    executor = ThreadPoolExecutor(worker_count)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > 2 * worker_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)
