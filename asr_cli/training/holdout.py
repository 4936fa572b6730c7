"""A dev set that was split off is held out until late in the run, scored, and then added to the training data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from asr_cli.data.dataset import sum_seconds
from asr_cli.data.sampler import Example
from asr_cli.files import atomic_write
from asr_cli.runtime.base import LogProbs
from asr_cli.training.checkpoint import TrainingState
from asr_cli.training.preparation import TrainingData

_LOG_PROBS_FILE = "dev-log-probs.safetensors"
# The more of the corpus the dev set holds, the longer the final phase that trains on it.
_DEV_FRACTIONS, _FINAL_PHASE_FRACTIONS = (0.08, 0.33), (0.2, 0.35)
_MAX_DEV_REPEATS = 3


def get_merge_progress(data: TrainingData, step_count: int, earliest: float) -> float:
    """Return the fraction of the run at which the dev set joins the training data, or 1 if it never does.

    It is at least `earliest`, up to which the caller needs an unseen dev set, and otherwise leaves a step to take.
    """
    if not data.dev_examples:
        return 1.0
    dev_fraction = sum_seconds(data.dev) / sum_seconds([*data.train, *data.dev])
    progress = 1 - float(np.interp(dev_fraction, _DEV_FRACTIONS, _FINAL_PHASE_FRACTIONS))
    return max(math.floor(progress * step_count) / step_count, earliest)


def add_dev_examples(examples: Sequence[Example], dev_examples: Sequence[Example]) -> list[Example]:
    """Oversample `dev_examples`, which missed the earlier epochs, up to about half of each epoch."""
    train_frames, dev_frames = (sum(example.frame_count for example in subset) for subset in (examples, dev_examples))
    repeat_count = min(max(round(train_frames / dev_frames), 1), _MAX_DEV_REPEATS)
    return [*examples, *list(dev_examples) * repeat_count]


@dataclass
class HeldOutScores:
    """The dev log-probabilities of the last network that had not trained on the dev set. They survive a restart."""

    directory: Path
    log_probs: list[LogProbs] | None = None

    def save_log_probs(self, log_probs: list[LogProbs], state: TrainingState) -> TrainingState:
        """Return `state` with `held_out_steps` set, so that every later checkpoint records the merge."""
        tensors = {str(index): np.ascontiguousarray(values) for index, values in enumerate(log_probs)}
        with atomic_write(self.directory / _LOG_PROBS_FILE) as temporary_path:
            temporary_path.write_bytes(safetensors.numpy.save(tensors))
        self.log_probs = log_probs
        return replace(state, held_out_steps=state.step)

    def load_log_probs(self) -> bool:
        """Return False if the file is missing or damaged."""
        try:
            tensors = safetensors.numpy.load((self.directory / _LOG_PROBS_FILE).read_bytes())
            self.log_probs = [tensors[str(index)] for index in range(len(tensors))]
        except (OSError, KeyError, safetensors.SafetensorError):
            return False
        return True
