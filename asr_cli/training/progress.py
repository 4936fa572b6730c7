"""How far a run has come, and the losses of its recent steps."""

import math
from collections import deque
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from asr_cli.errors import AsrError

_MAX_CONSECUTIVE_SKIPS = 20
_MAX_QUEUED_STEPS = 2  # on a GPU: enough to keep it busy, and few enough for the host's clock to drive the schedule
_AVERAGED_STEPS = 30


@dataclass(frozen=True)
class ProgressSchedule:
    """Steps drive the progress from 0 to 1, unless the fraction of `time_limit` that has elapsed is ahead of them."""

    step_count: int
    time_limit: float = math.inf
    """Seconds for the part of the run after `initial_progress`."""
    initial_progress: float = 0.0

    def get_progress(self, step: int, elapsed: float) -> float:
        by_clock = self.initial_progress + (1 - self.initial_progress) * elapsed / max(self.time_limit, 1e-9)
        return min(1.0, max(step / self.step_count, by_clock))

    def estimate_seconds_left(self, progress: float, elapsed: float) -> float:
        return elapsed * (1 - progress) / max(progress - self.initial_progress, 1e-9)


def crosses_interval(previous: float, progress: float, interval_count: int) -> bool:
    """Return whether a step from `previous` to `progress` completes one of `interval_count` equal parts of the run."""
    return int(progress * interval_count) > int(previous * interval_count)


class LossTracker:
    """Averages recent losses and detects divergence. A GPU's losses are read a few steps late, so it never idles."""

    def __init__(self, step_count: int) -> None:
        self.skipped_count = 0
        self._consecutive_skips, self._max_consecutive_skips = 0, min(_MAX_CONSECUTIVE_SKIPS, step_count)
        self._recent: deque[float] = deque(maxlen=_AVERAGED_STEPS)
        self._queued: deque[tuple[Tensor, torch.cuda.Event | None]] = deque()

    @property
    def mean_loss(self) -> float:
        return fmean(self._recent or [0])

    def add_loss(self, loss: Tensor) -> None:
        host_loss = loss.to("cpu", non_blocking=True)
        self._queued.append(
            (host_loss, torch.cuda.current_stream(loss.device).record_event() if loss.is_cuda else None)
        )
        self.read_losses(_MAX_QUEUED_STEPS if loss.is_cuda and self._recent else 0)

    def read_losses(self, max_queued: int = 0) -> None:
        """Wait for the losses of all but the last `max_queued` steps."""
        while len(self._queued) > max_queued:
            loss, copy_event = self._queued.popleft()
            if copy_event:
                copy_event.synchronize()
            if math.isfinite(value := loss.item()):
                self._recent.append(value)
                self._consecutive_skips = 0
                continue
            self.skipped_count += 1
            self._consecutive_skips += 1
            if self._consecutive_skips >= self._max_consecutive_skips:
                raise AsrError(
                    f"training diverged: the gradient was not finite for {self._consecutive_skips} steps in a row; "
                    "lower schedule.learning_rate in `config`"
                )
