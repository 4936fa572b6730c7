"""The acoustic model's training loop: steps, validation, metrics, checkpoints and clean interruption."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from asr_cli.data.sampler import Batch
from asr_cli.reporting import Reporter, TrainingStatus
from asr_cli.training.acoustic_task import AcousticTrainer
from asr_cli.training.checkpoint import TrainingState, Workspace
from asr_cli.training.metrics import MetricsLog
from asr_cli.training.progress import LossTracker, ProgressSchedule, crosses_interval
from asr_cli.training.trainer import Step
from asr_cli.training.validation import Validator

_VALIDATION_COUNT = 12
_METRICS_ROW_COUNT = 96
_CHECKPOINT_SECONDS = 15
_CHECKPOINT_SPACING = 100  # the minimum interval between checkpoints, as a multiple of the time that one takes


def run_loop(
    trainer: AcousticTrainer,
    steps: Iterator[Step[Batch]],
    validator: Validator | None,
    state: TrainingState,
    workspace: Workspace,
    deadline: float | None,
    reporter: Reporter,
    end_progress: float,
) -> TrainingState:
    """Train from `state` until its progress reaches `end_progress`. `deadline` is the monotonic time of progress 1."""
    schedule, start_time, initial_seconds = state.config.schedule, time.monotonic(), state.seconds
    time_limit = math.inf if deadline is None else deadline - start_time
    clock = ProgressSchedule(schedule.step_count, time_limit, state.progress)
    metrics, losses = MetricsLog(workspace.directory, state.step), LossTracker(schedule.step_count)
    validation, next_checkpoint_time, audio_seconds = None, 0.0, 0.0
    with defer_interrupts() as interrupted:
        while state.progress < end_progress:
            step, previous = next(steps), state.progress
            step_progress = trainer.distributed.broadcast(previous + 0.5 / schedule.step_count)
            losses.add_loss(trainer.train_step(step, step_progress))
            elapsed = max(time.monotonic() - start_time, 1e-9)
            progress = clock.get_progress(state.step + 1, elapsed)
            state = replace(state, step=state.step + 1, progress=progress, seconds=initial_seconds + elapsed)
            trainer.update_ema((progress - previous) / schedule.ema_fraction)

            audio_seconds += sum(sum(batch.lengths) for batch in step.batches) * state.config.features.hop_ms / 1000
            learning_rate, speed = schedule.get_learning_rate(step_progress), audio_seconds / elapsed
            seconds_left = clock.estimate_seconds_left(progress, elapsed)
            status = TrainingStatus(
                state.step, progress, losses.mean_loss, learning_rate, speed, seconds_left, validation
            )
            if validator and crosses_interval(previous, progress, _VALIDATION_COUNT):
                validation = validator.validate(trainer.model)
                reporter.on_validation(status := replace(status, dev=validation))
                metrics.add_row(status, state.seconds, validation.cer)
            elif crosses_interval(previous, progress, _METRICS_ROW_COUNT):
                metrics.add_row(status, state.seconds, None)
            reporter.on_step(status)

            if progress >= end_progress or interrupted.is_set() or time.monotonic() >= next_checkpoint_time:
                save_time = time.monotonic()
                workspace.save_checkpoint(state, trainer.state_dict())
                interval = max(_CHECKPOINT_SECONDS, _CHECKPOINT_SPACING * (time.monotonic() - save_time))
                next_checkpoint_time = save_time + interval
            if interrupted.is_set():
                reporter.log_warning(f"Stopped at step {state.step:,}; the same command resumes from there.")
                raise KeyboardInterrupt
    losses.read_losses()
    if losses.skipped_count:
        reporter.log_warning(f"Skipped {losses.skipped_count} of the steps, whose gradient was not finite.")
    if state.progress == 1:
        metrics.plot_curves()
    return state


@contextmanager
def defer_interrupts() -> Iterator[threading.Event]:
    """Turn SIGINT and SIGTERM into an event, so that no checkpoint has a partial update. A second signal raises."""
    interrupted = threading.Event()

    def handle_signal(*_: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous_handlers = {number: signal.signal(number, handle_signal) for number in signals}
    try:
        yield interrupted
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
