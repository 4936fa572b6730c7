"""The batch sampler: buckets of similar length, limited in padded frames, in an order that depends only on the seed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from asr_cli.data.config import AugmentationConfig
from asr_cli.nn.bucketing import group_by_length

_MAX_SILENCE_MS = 1000


@dataclass(frozen=True, slots=True)
class Example:
    """An utterance ready for training."""

    first_frame: int
    """The index of its first frame in the feature cache."""
    frame_count: int
    labels: NDArray[np.int32]
    frame_targets: NDArray[np.int32] | None = None
    """The aligned class of each feature frame, for frame-level losses."""

    def count_min_frames(self, stride: int) -> int:
        """CTC needs an output frame for each label, and a blank between two equal ones."""
        output_frames = len(self.labels) + int((self.labels[1:] == self.labels[:-1]).sum())
        return max(output_frames - 1, 0) * stride + 1


@dataclass(frozen=True)
class Batch:
    examples: list[Example]
    lengths: list[int]
    """Each example's length after time stretching, with its added silence."""
    seed: int
    silences: list[int] | None = None
    """The frames of silence that are added on each side of each example."""

    def get_speech_spans(self) -> list[slice]:
        silences = self.silences or [0] * len(self.lengths)
        return [slice(silence, length - silence) for silence, length in zip(silences, self.lengths, strict=True)]

    @property
    def target_count(self) -> int:
        return sum(len(example.labels) + 1 for example in self.examples)


def sample_batches(
    examples: Sequence[Example],
    max_batch_frames: float,
    stride: int,
    config: AugmentationConfig,
    hop_ms: int,
    seed: int,
) -> Iterator[Batch]:
    """Yield batches indefinitely. Lengths are drawn before bucketing, which varies the batches and adds no padding."""
    frame_counts = np.array([example.frame_count for example in examples])
    min_frames = np.array([example.count_min_frames(stride) for example in examples])
    for epoch in count():
        random = np.random.default_rng([seed, epoch])
        factors = (1 + config.time_stretch) ** random.uniform(-1, 1, len(examples))
        lengths = np.maximum(np.rint(frame_counts * factors).astype(np.int64), min_frames)
        silences = np.zeros_like(lengths)
        if config.silence_probability:
            has_silence = random.random(len(examples)) < config.silence_probability
            silences = has_silence * random.integers(1, _MAX_SILENCE_MS // hop_ms + 1, len(examples))
        lengths += 2 * silences
        groups = group_by_length(lengths, max_batch_frames)
        for group in (groups[index] for index in random.permutation(len(groups))):
            members, batch_seed = [examples[index] for index in group], int(random.integers(2**62))
            yield Batch(members, lengths[group].tolist(), batch_seed, silences[group].tolist())
