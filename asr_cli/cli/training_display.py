"""Training progress: a live panel on a terminal, plain lines anywhere else."""

import time

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from asr_cli.cli.display import get_console, log_info
from asr_cli.reporting import Reporter, TrainingStatus, format_duration

_PLAIN_INTERVAL_SECONDS = 60


class TrainingDisplay(Reporter):
    def __init__(self) -> None:
        self._live = Live(console=get_console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False)
        self._is_live = self._live.console.is_terminal
        self._last_update_time = time.monotonic()

    def __enter__(self) -> "TrainingDisplay":
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def on_preprocessing_progress(self, done_count: int, total_count: int, task: str) -> None:
        if self._is_live and done_count == total_count:
            self._live.update(Text(), refresh=True)
        elif self._is_update_due():
            self._show_progress(done_count / total_count, f"{task}, {done_count:,} of {total_count:,}")

    def on_step(self, status: TrainingStatus) -> None:
        if self._is_live and status.progress == 1:
            self._live.update(Text(), refresh=True)
        elif self._is_update_due():
            dev = status.dev
            self._show_progress(
                status.progress,
                _format_metrics(status),
                *([f"REF: {dev.reference}", f"HYP: {dev.hypothesis}"] if dev else []),
            )

    def on_validation(self, status: TrainingStatus) -> None:
        if not self._is_live:
            self._last_update_time = time.monotonic()
            sample = f'  "{status.dev.hypothesis[:70]}"' if status.dev else ""
            log_info(f"{status.progress:4.0%}  {_format_metrics(status)}{sample}")

    def _is_update_due(self) -> bool:
        return time.monotonic() - self._last_update_time > (0.25 if self._is_live else _PLAIN_INTERVAL_SECONDS)

    def _show_progress(self, progress: float, summary: str, *lines: str) -> None:
        self._last_update_time = time.monotonic()
        if not self._is_live:
            return log_info(f"{progress:4.0%}  {summary}")
        header = Table.grid(padding=(0, 2))
        header.add_row(ProgressBar(1, progress, width=16), f"{progress:.0%}", summary)
        samples = (Text(line, style="dim", no_wrap=True, overflow="ellipsis") for line in lines)
        self._live.start()
        self._live.update(Group(header, *samples), refresh=True)


def _format_metrics(status: TrainingStatus) -> str:
    dev = f"  dev CER {status.dev.cer:.1%}" if status.dev else ""
    return f"loss {status.loss:.3f}{dev}  {status.speed:,.0f}× real time  {format_duration(status.seconds_left)} left"
