"""The interface between the trainer and a training criterion."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor


class AcousticOutputs(NamedTuple):
    log_probs: Tensor
    """(frames, rows, labels)"""
    intermediate_log_probs: Tensor | None
    """The same from the middle of a residual stack, if the loss uses them and the network has such a stack."""
    lengths: Tensor
    """(rows,): output frames. A row that only pads the batch has none."""


class Targets(NamedTuple):
    labels: Tensor
    """(rows, labels), padded with zeros."""
    label_counts: Tensor
    """(rows,)"""
    frame_targets: Tensor | None = None
    """(rows, feature frames): the aligned class of each frame, or `IGNORED_TARGET` in the padding."""


IGNORED_TARGET = -100  # the default `ignore_index` of torch's cross-entropy


class LossValue(NamedTuple):
    """Scalars, summed over the batch."""

    minimized: Tensor
    reported: Tensor
    """The value that progress lines show, in nats."""


class Loss(Protocol):
    @property
    def uses_intermediate_outputs(self) -> bool: ...

    @property
    def is_capturable(self) -> bool:
        """Whether the loss never synchronises with the host on a GPU, which a CUDA graph requires."""

    def __call__(self, outputs: AcousticOutputs, targets: Targets, generator: torch.Generator) -> LossValue: ...
