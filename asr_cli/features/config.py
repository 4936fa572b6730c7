"""The feature configuration, importable without torch.

A feature frame is a log spectrum after CMVN, followed by auxiliary features: pitch, then a pretrained encoder's output.
Training caches and augments these frames. MFCCs and deltas are derived from the spectrum afterwards.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.serialization import Key, Range

PITCH_DIM = 3
PITCH_WINDOW_SAMPLES = 640  # over two periods of the lowest F0
DELTA_CONTEXT_FRAMES = 2  # on each side

CmvnType = Literal["utterance", "speaker", "corpus"]


@dataclass(frozen=True)
class PretrainedFeatures:
    """The layer of a frozen encoder that supplies features."""

    name: str
    layer: Annotated[int, Range(0, 1000)]
    dim: Annotated[int, Range(1, 100_000), Key("width")]
    concatenate: Annotated[bool, Key("joined")]
    """Whether the spectrum is concatenated with them."""


@dataclass(frozen=True)
class FeatureConfig:
    kind: Literal["mel", "spectrogram", "mfcc"] = "mel"
    num_mel_bins: Annotated[int, Range(8, 256), Key("bands")] = 80
    """A spectrogram ignores this, and has one bin per two samples of the window."""
    num_ceps: Annotated[int, Range(1, 256), Key("coefficients")] = 13
    """Only for ``mfcc``."""
    delta_order: Annotated[Literal[0, 1, 2], Key("deltas")] = 0
    """1 adds a channel of deltas, and 2 also one of delta-deltas."""
    pitch: bool = False
    cmvn_type: Annotated[CmvnType, Key("normalise")] = "utterance"
    window_ms: Annotated[int, Range(5, 100)] = 25
    hop_ms: Annotated[int, Range(2, 50)] = 10
    pretrained: Annotated[PretrainedFeatures | None, Key("borrowed")] = None
    speech_weighted_cmvn: bool = False
    """Weight frames by their energy in utterance and speaker CMVN, so that silence does not affect the statistics."""

    def __post_init__(self) -> None:
        if self.kind == "mfcc" and self.num_ceps > self.num_mel_bins:
            raise ValueError(
                f"features.coefficients must be at most features.bands ({self.num_mel_bins}), got {self.num_ceps}"
            )

    @property
    def window_samples(self) -> int:
        return self.window_ms * SAMPLE_RATE // 1000

    @property
    def hop_samples(self) -> int:
        return self.hop_ms * SAMPLE_RATE // 1000

    @property
    def spectrum_dim(self) -> int:
        if self.pretrained and not self.pretrained.concatenate:
            return 0
        return self.window_samples // 2 + 1 if self.kind == "spectrogram" else self.num_mel_bins

    @property
    def static_dim(self) -> int:
        """The dimension of the static spectral features: MFCCs, or else the spectrum."""
        return self.num_ceps if self.kind == "mfcc" and self.spectrum_dim else self.spectrum_dim

    @property
    def auxiliary_dim(self) -> int:
        return PITCH_DIM * self.pitch + (self.pretrained.dim if self.pretrained else 0)

    @property
    def dim(self) -> int:
        return self.spectrum_dim + self.auxiliary_dim

    @property
    def context_samples(self) -> int:
        """An upper bound on the samples on either side of a frame's centre that it depends on, apart from CMVN."""
        context_frames = 1 + DELTA_CONTEXT_FRAMES * self.delta_order
        return max(self.window_samples, PITCH_WINDOW_SAMPLES) // 2 + self.hop_samples * context_frames

    def __str__(self) -> str:
        name = "MFCCs" if self.kind == "mfcc" else f"log-{self.kind} bins"
        spectral = [
            f"{self.static_dim} {name} with {self.cmvn_type} CMVN",
            *["deltas", "delta-deltas"][: self.delta_order],
        ]
        parts = spectral * bool(self.spectrum_dim) + ["pitch"] * self.pitch
        parts += [f"layer {self.pretrained.layer} of {self.pretrained.name}"] if self.pretrained else []
        return f"{', '.join(parts)}, every {self.hop_ms} ms"
