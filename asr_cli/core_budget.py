"""Dividing the CPU cores among concurrent inference calls."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from asr_cli.parallel import count_cores


class CoreBudget:
    """Admits at most one caller per core."""

    def __init__(self) -> None:
        self._semaphore = threading.Semaphore(count_cores())
        self._caller_ids: set[int] = set()

    @contextmanager
    def reserve_cores(self) -> Iterator[int]:
        """Wait for a free core, and yield the number of threads that the caller may use."""
        self._caller_ids.add(threading.get_ident())
        try:
            with self._semaphore:
                yield max(1, count_cores() // len(self._caller_ids))
        finally:
            self._caller_ids.remove(threading.get_ident())
