"""Early failure of a preprocessing task that would exhaust the disk or the time limit."""

import shutil
import time
from pathlib import Path

from asr_cli.errors import InputError, UsageError
from asr_cli.reporting import format_duration

_CHECK_INTERVAL_SECONDS = 5
_RESERVED_BYTES = 200e6


class ResourceGuard:
    """Extrapolates the disk use and the duration of `task` from its progress."""

    def __init__(self, directory: Path, deadline: float | None, task: str) -> None:
        self._directory, self._deadline, self._task = directory, deadline, task
        self._start_time = self._last_check_time = time.monotonic()

    def check_progress(self, done_fraction: float, written_bytes: int = 0) -> None:
        now = time.monotonic()
        if now - self._last_check_time < _CHECK_INTERVAL_SECONDS:
            return
        self._last_check_time = now
        elapsed, remaining_ratio = now - self._start_time, 1 / done_fraction - 1
        required_bytes = written_bytes * remaining_ratio + _RESERVED_BYTES
        if required_bytes > (free_bytes := shutil.disk_usage(self._directory).free):
            raise InputError(
                self._directory,
                f"the feature cache needs about {required_bytes / 1e9:.1f} GB more and {free_bytes / 1e9:.1f} GB are "
                "free; free some space, or choose an `out` on another disk",
            )
        if self._deadline and now + elapsed * remaining_ratio / 2 > self._deadline:  # halved: the estimate is rough
            total = format_duration(elapsed / done_fraction)
            raise UsageError(f"{self._task} alone takes about {total}; increase `max_minutes`")
