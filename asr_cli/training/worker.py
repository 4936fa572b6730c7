"""The ranks other than 0, and the state that rank 0 sends them through the shared workspace."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors
import safetensors.torch
import torch

from asr_cli.data.feature_cache import open_features
from asr_cli.data.sampler import Example
from asr_cli.errors import AsrError, InputError
from asr_cli.files import atomic_write
from asr_cli.nn.acoustic_model import AcousticModel
from asr_cli.serialization import from_dict, to_dict
from asr_cli.training.acoustic_task import AcousticTrainer, build_acoustic_trainer, sample_steps
from asr_cli.training.checkpoint import TrainingState
from asr_cli.training.distributed import DONE, LOAD_STATE, DistributedContext
from asr_cli.training.loop import defer_interrupts

_STATE_FILE = "worker-state.safetensors"


def send_state_to_workers(
    directory: Path,
    trainer: AcousticTrainer,
    examples: Sequence[Example],
    labels: Sequence[str],
    state: TrainingState,
    seed: int,
) -> None:
    sizes = [(example.first_frame, example.frame_count, len(example.labels)) for example in examples]
    tensors = trainer.state_dict() | {
        "examples": torch.tensor(sizes),
        "labels": torch.from_numpy(np.concatenate([example.labels for example in examples])),
    }
    metadata = {"state": json.dumps(to_dict(state)), "seed": str(seed), "labels": json.dumps(labels)}
    with atomic_write(directory / _STATE_FILE) as temporary_path:
        temporary_path.write_bytes(safetensors.torch.save(tensors, metadata))
    trainer.distributed.broadcast(LOAD_STATE)


def run_worker(directory: Path, distributed: DistributedContext) -> None:
    """Execute rank 0's commands until it has finished."""
    with defer_interrupts():  # rank 0 decides when to stop
        command, trainer = distributed.broadcast(), None
        while command == LOAD_STATE:
            trainer, examples, state, seed = _load_state(directory, distributed, trainer)
            with trainer.prefetch_steps(sample_steps(examples, state.config, seed, state.step)) as steps:
                while (command := distributed.broadcast()) >= 0:
                    trainer.train_step(next(steps), command)
    if command != DONE:
        raise AsrError(f"rank {distributed.rank} stops, because rank 0 did")


def _load_state(
    directory: Path, distributed: DistributedContext, trainer: AcousticTrainer | None
) -> tuple[AcousticTrainer, list[Example], TrainingState, int]:
    if not (path := directory / _STATE_FILE).exists():
        raise InputError(directory.parent, "is not shared with rank 0; `out` must be on a disk that all machines mount")
    with safetensors.safe_open(path, "pt") as file:
        metadata = {name: json.loads(value) for name, value in file.metadata().items()}
    state, tensors = from_dict(TrainingState, metadata["state"]), safetensors.torch.load(path.read_bytes())
    first_frames, frame_counts, label_counts = tensors.pop("examples").numpy().T
    label_arrays = np.split(tensors.pop("labels").numpy(), label_counts[:-1].cumsum())
    examples = list(map(Example, first_frames.tolist(), frame_counts.tolist(), label_arrays))
    if trainer is None:
        config, labels = state.config, metadata["labels"]
        model = AcousticModel(config.features, config.network, len(labels))
        trainer = build_acoustic_trainer(model, labels, open_features(directory, config.features), config, distributed)
        trainer.load_state_dict(tensors)
    return trainer, examples, state, metadata["seed"]
