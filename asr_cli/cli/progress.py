"""The progress display and Ctrl-C handling of the commands that recognise audio."""

import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from asr_cli.cli.display import get_console, log_info
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import AsrError
from asr_cli.transcript import Transcript

if TYPE_CHECKING:
    from rich.progress import Progress

    from asr_cli.recognition.recognizer import Recognizer

_TERMINAL_INTERVAL_SECONDS, _LOG_INTERVAL_SECONDS = 0.25, 30


class AudioProgress:
    """A progress bar on a terminal, or a periodic line in a log, for `total` recordings or utterances.

    Pass `add_audio` and `cancel_event` to the recogniser. Nothing is shown, and rich is not imported, before the first
    interval has elapsed.
    """

    def __init__(self, total: int) -> None:
        self.cancel_event = threading.Event()
        """Set on Ctrl-C and on exit, so that workers in the middle of long files stop."""
        self._total, self._completed, self._audio_seconds = total, 0, 0.0
        self._is_terminal = sys.stderr.isatty()
        self._bar: Progress | None = None
        self._lock = threading.Lock()
        self._start_time = self._refresh_time = time.monotonic()
        self._previous_handler: Any = None

    def __enter__(self) -> "AudioProgress":
        # A handler is needed because KeyboardInterrupt waits for the thread pool's shutdown before it reaches __exit__.
        if threading.current_thread() is threading.main_thread():
            self._previous_handler = signal.signal(signal.SIGINT, self._handle_interrupt)
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.cancel_event.set()
        if self._previous_handler:
            signal.signal(signal.SIGINT, self._previous_handler)
        self._hide_bar()
        if error_type is None and (self._total > 1 or self._refresh_time > self._start_time):
            log_info(self._format_status())

    def add_audio(self, seconds: float) -> None:
        """Count `seconds` of audio as read. Any thread may call it."""
        interval = _TERMINAL_INTERVAL_SECONDS if self._is_terminal else _LOG_INTERVAL_SECONDS
        with self._lock:
            self._audio_seconds += seconds
            if time.monotonic() - self._refresh_time > interval and not self.cancel_event.is_set():
                self._refresh_time = time.monotonic()
                if self._is_terminal:
                    self._show_bar()
                else:
                    log_info(self._format_status())

    def record_result[Result](self, result: Result) -> Result:
        """Count `result` as completed, report it if it is an `AsrError`, and return it."""
        self._completed += 1
        if isinstance(result, AsrError) or sys.stdout.isatty():
            self._hide_bar()  # the error or the transcript is printed next
        if isinstance(result, AsrError):
            log_info(f"error: {result}")
        return result

    def _handle_interrupt(self, *_: object) -> None:
        self.cancel_event.set()
        raise KeyboardInterrupt

    def _show_bar(self) -> None:
        if self._bar is None:
            self._bar = _create_bar(self._total)
        self._bar.update(self._bar.task_ids[0], completed=self._completed, description=self._format_status())
        self._bar.start()
        self._bar.refresh()

    def _hide_bar(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.stop()
                self._bar = None

    def _format_status(self) -> str:
        minutes, seconds = divmod(round(self._audio_seconds), 60)
        speed = self._audio_seconds / max(time.monotonic() - self._start_time, 1e-3)
        prefix = f"{self._completed:,} of {self._total:,}, " if self._total > 1 else ""
        return f"{prefix}{minutes // 60}:{minutes % 60:02}:{seconds:02} of audio at {speed:,.0f}× real time"


def transcribe_with_progress(
    recognizer: "Recognizer", utterances: Sequence[Utterance], nbest: int = 1, word_times: bool = False
) -> Iterator[tuple[Utterance, Transcript | AsrError]]:
    """Run `Recognizer.transcribe_corpus`, showing its progress and reporting each failure."""
    with AudioProgress(len(utterances)) as progress:
        for utterance, result in recognizer.transcribe_corpus(
            utterances,
            nbest=nbest,
            word_times=word_times,
            on_progress=progress.add_audio,
            cancel_event=progress.cancel_event,
        ):
            yield utterance, progress.record_result(result)


def _create_bar(total: int) -> "Progress":
    from rich.progress import BarColumn, Progress

    console = get_console(stderr=True)
    bar = Progress(
        BarColumn(),
        "{task.description}",
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,  # rich would send the transcripts to standard error
        disable=not console.is_interactive,
    )
    bar.add_task("", total=total if total > 1 else None)
    return bar
