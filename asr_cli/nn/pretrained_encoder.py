"""The interface of pretrained speech encoders, and their use as a frozen front end."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from asr_cli.errors import UsageError

DEFAULT_DEPTH_FRACTION = 2 / 3  # higher layers specialise in the encoder's own language and task


class PretrainedEncoder(nn.Module, ABC):
    """A speech encoder truncated after `layer`. An utterance's output does not depend on the rest of its batch."""

    layer: int
    """Counted from 1."""
    frame_samples: int
    output_dim: int

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Map padded (batch, samples) to zero-padded (batch, frames, output_dim) and each utterance's frame count."""
        outputs = self.encode([waveform[:length] for waveform, length in zip(waveforms, lengths.tolist(), strict=True)])
        frame_counts = torch.tensor([len(output) for output in outputs], device=lengths.device)
        return nn.utils.rnn.pad_sequence(outputs, batch_first=True), frame_counts

    @abstractmethod
    def encode(self, waveforms: Sequence[Tensor]) -> list[Tensor]:
        """Map each (samples,) to its (frames, output_dim), on the module's device."""

    @abstractmethod
    def save(self, directory: Path) -> None:
        """Write what `load_encoder` needs to restore the encoder."""

    def inference_mode(self) -> AbstractContextManager[Any]:
        """Return the context in which to call the module when no gradient is needed."""
        return torch.no_grad()


class FrozenEncoder:
    """Maps one waveform to an encoder's (frames, dim) features, in float32 on the CPU. Threads may share it.

    It is not a module, so the encoder stays out of the parameters, state dict and copies of the network that holds it.
    """

    def __init__(self, module: PretrainedEncoder) -> None:
        self.module, self.layer = module, module.layer

    def __call__(self, samples: Tensor) -> Tensor:
        with self.module.inference_mode():
            return self.module.encode([samples])[0].float().cpu()

    def get_frame_shape(self) -> tuple[int, int]:
        """Return the samples per frame and the feature dimension."""
        return self.module.frame_samples, self.module.output_dim

    def save(self, directory: Path) -> None:
        self.module.save(directory)

    def __deepcopy__(self, memo: object) -> Self:
        return self


def resolve_layer(layer: int | None, layer_count: int) -> int:
    """Validate `layer`, counted from 1. The default is two thirds of the way up."""
    layer = layer or math.ceil(DEFAULT_DEPTH_FRACTION * layer_count)
    if not 1 <= layer <= layer_count:
        raise UsageError(f"frontend.layer must be from 1 to {layer_count} for this encoder, got {layer}")
    return layer
