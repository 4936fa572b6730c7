"""The interface that every acoustic model implements for inference."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from asr_cli.audio.samples import Samples
from asr_cli.features.config import CmvnType, FeatureConfig
from asr_cli.nn.config import NetworkConfig

if TYPE_CHECKING:
    from torch import Tensor

LogProbs = NDArray[np.float32]
"""(frames, labels), in natural logarithms."""

RecurrentState = NDArray[np.float32]
"""The flattened recurrent state of a unidirectional network."""

ALL_FRAMES = 1 << 30
_SILENCE_LOG_PROB = -30


@dataclass(frozen=True)
class Capabilities:
    """What a runtime supports, and what it requires of its callers."""

    blank_index: int = 0
    context_frames: int = 0
    """Output frames of audio that a chunk needs on each side. 0 if the network needs whole utterances."""
    cmvn_type: CmvnType = "utterance"
    """With ``speaker``, the runtime is a `SpeakerCmvnRuntime` and needs a first pass over each speaker's audio."""
    min_step_seconds: float = 0.0
    """The shortest interval at which the network is fast enough to be rerun on a live buffer."""

    @classmethod
    def from_configs(cls, features: FeatureConfig, network: NetworkConfig) -> Self:
        return cls(context_frames=network.compute_streaming_context(features), cmvn_type=features.cmvn_type)

    @property
    def supports_stateful_streaming(self) -> bool:
        """Whether the runtime is a `StatefulRuntime`."""
        return self.context_frames > 0


class Runtime(Protocol):
    capabilities: Capabilities
    concurrency: int
    """The number of concurrent callers that keeps the device busy."""

    def __call__(self, samples: Samples) -> LogProbs: ...


class StatefulRuntime(Protocol):
    """The runtime of a unidirectional network."""

    def run_chunk(
        self, samples: Samples, start_frame: int, end_frame: int, state: RecurrentState | None
    ) -> tuple[LogProbs, RecurrentState]:
        """Continue from `state`. Return the log-probabilities of [`start_frame`, `end_frame`) and the next state."""


class SpeakerCmvnRuntime(Protocol):
    """The runtime of a network whose features are normalised per speaker."""

    def compute_cmvn_stats(self, samples: Samples) -> "Tensor | int":
        """Return additive CMVN statistics of `samples`, or 0 for silence."""

    def with_cmvn_stats(self, stats: "Tensor") -> Runtime:
        """Return a view of this runtime that normalises with the given statistics."""


def make_blank_log_probs(frame_count: int, label_count: int, blank_index: int = 0) -> LogProbs:
    """Return the log-probabilities of silence: the blank has probability 1 in every frame."""
    log_probs = np.full((frame_count, label_count), _SILENCE_LOG_PROB, np.float32)
    log_probs[:, blank_index] = 0
    return log_probs


def find_label_frames(log_probs: LogProbs, blank_index: int) -> NDArray[np.intp]:
    """Return the first frame of each label that the greedy path emits."""
    path = log_probs.argmax(axis=1)
    return np.flatnonzero((np.diff(path, prepend=-1) != 0) & (path != blank_index))
