"""Log messages and progress callbacks of a training run."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

_MAX_LISTED_ITEMS = 10


@dataclass(frozen=True)
class ValidationResult:
    cer: float
    """Of greedy decoding. For a phone model it is the phone error rate."""
    reference: str
    hypothesis: str


@dataclass(frozen=True)
class TrainingStatus:
    step: int
    progress: float
    """From 0 to 1."""
    loss: float
    """Nats per label, over recent steps."""
    learning_rate: float
    speed: float
    """Seconds of audio per second."""
    seconds_left: float
    dev: ValidationResult | None


class Reporter:
    """Logs to the ``asr_cli`` logger. The command line's subclass draws a live display."""

    def log_info(self, message: str) -> None:
        logging.getLogger("asr_cli").info(message)

    def log_warning(self, message: str) -> None:
        logging.getLogger("asr_cli").warning(message)

    def on_preprocessing_progress(self, done_count: int, total_count: int, task: str) -> None:
        """Called after each utterance of feature extraction or pseudo-labelling."""

    def on_step(self, status: TrainingStatus) -> None:
        """Called after every step."""

    def on_validation(self, status: TrainingStatus) -> None:
        """Called at each validation point. `status.dev` is None once the dev set is training data."""

    def log_warning_list(self, heading: str, items: Sequence[object], truncation_hint: str = "") -> None:
        """Log `heading` and the first few `items`, if there are any. `truncation_hint` ends a shortened list."""
        if items:
            more = (
                [f"and {len(items) - _MAX_LISTED_ITEMS:,} more{truncation_hint}"]
                if len(items) > _MAX_LISTED_ITEMS
                else []
            )
            self.log_warning("\n  ".join([f"{heading} ({len(items):,}):", *map(str, items[:_MAX_LISTED_ITEMS]), *more]))


def format_corpus_size(utterance_count: int, seconds: float) -> str:
    return f"{format_count(utterance_count, 'utterance')}, {format_duration(seconds)}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
