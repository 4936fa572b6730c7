"""Checkpoints, and the workspace: the hidden directory that holds them, the lock and the feature cache of a run."""

import gc
import json
import shutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor

from asr_cli.errors import AsrError, InputError
from asr_cli.files import atomic_write, lock_directory
from asr_cli.model_io.directory import SPEC_FILE
from asr_cli.reporting import Reporter
from asr_cli.serialization import from_dict, to_dict
from asr_cli.training.config import TrainingConfig

WORKSPACE_NAME = ".training"
_MAX_CHECKPOINTS = 2


@dataclass(frozen=True)
class TrainingState:
    """The identity and progress of a run, as stored in each checkpoint."""

    run_id: str
    """A digest of all that defines the run, so that only the same command resumes it."""
    config: TrainingConfig
    step: int = 0
    progress: float = 0.0
    seconds: float = 0.0
    """Spent in the training loop so far."""
    held_out_steps: int | None = None
    """The step at which the dev set joined the training data. None until it has."""

    def rescale_step_count(self) -> "TrainingState":
        """If a time limit drove the schedule, set the step count that the run would have reached uninterrupted."""
        if self.progress < 0.05:  # too early to extrapolate
            return self
        schedule = replace(self.config.schedule, step_count=round(self.step / self.progress))
        return replace(self, config=replace(self.config, schedule=schedule))


class Workspace:
    def __init__(self, output_directory: Path, overwrite: bool) -> None:
        self.output_directory, self._overwrite = output_directory, overwrite
        self.directory = output_directory / WORKSPACE_NAME

    def list_checkpoints(self) -> list[Path]:
        """Return the newest first."""
        return sorted(self.directory.glob("step-*.safetensors"), reverse=True)

    def save_checkpoint(self, state: TrainingState, tensors: dict[str, Tensor]) -> None:
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise AsrError("training diverged and its weights were not saved; lower schedule.learning_rate in `config`")
        with atomic_write(self.directory / f"step-{state.step:010}.safetensors") as temporary_path:
            temporary_path.write_bytes(safetensors.torch.save(tensors, {"state": json.dumps(to_dict(state))}))
        for path in self.list_checkpoints()[_MAX_CHECKPOINTS:]:
            path.unlink()

    def load_checkpoint(self, run_id: str, reporter: Reporter) -> tuple[TrainingState, dict[str, Tensor]] | None:
        """Return the newest readable checkpoint of `run_id`. That of another run is an error without `overwrite`."""
        for path in self.list_checkpoints():
            try:
                with safetensors.safe_open(path, "pt") as file:
                    state = from_dict(TrainingState, json.loads(file.metadata()["state"]))
                if state.run_id == run_id:
                    return state.rescale_step_count(), safetensors.torch.load(path.read_bytes())
            except (safetensors.SafetensorError, ValueError, KeyError, TypeError):
                reporter.log_warning(f"{path} is damaged; trying the previous checkpoint")
            else:
                if not self._overwrite:
                    raise InputError(
                        self.output_directory,
                        "holds an unfinished run with another corpus or other settings; "
                        "repeat its command to resume it, choose another `out`, or pass `overwrite=True`",
                    )
            path.unlink()
        return None


@contextmanager
def open_workspace(output_directory: Path, overwrite: bool) -> Iterator[Workspace]:
    """Lock `output_directory` for one run. The workspace outlives the block only if there is something to resume."""
    _validate_output_directory(output_directory, overwrite)
    workspace, is_new, is_resumable = Workspace(output_directory, overwrite), not output_directory.exists(), True
    busy_error = InputError(output_directory, "is being trained by another process; wait, or choose another `out`")
    try:
        with lock_directory(workspace.directory / "lock", busy_error):
            try:
                yield workspace
                is_resumable = False
            except Exception as error:
                is_resumable = bool(workspace.list_checkpoints()) or any(workspace.directory.glob("teacher-*"))
                if not is_resumable:
                    traceback.clear_frames(error.__traceback__)  # their locals map the feature cache
                raise
    finally:
        if not is_resumable:
            gc.collect()  # Windows cannot delete the feature cache while a reference cycle keeps it mapped
            shutil.rmtree(workspace.directory, ignore_errors=True)
            if is_new:
                with suppress(OSError):  # it is not empty, so it holds the model
                    output_directory.rmdir()


def _validate_output_directory(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_dir():
        raise InputError(path, "is a file; `out` must name a directory for the model")
    if overwrite or not path.exists():
        return
    if (path / SPEC_FILE).exists():
        raise InputError(path, "already holds a model; choose another `out`, or pass `overwrite=True`")
    if not (path / WORKSPACE_NAME).exists() and any(not entry.name.startswith(".") for entry in path.iterdir()):
        raise InputError(path, "is not empty; choose another `out`, or pass `overwrite=True` to add the model to it")
