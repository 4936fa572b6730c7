"""Connectionist temporal classification (Graves et al. 2006), with intermediate CTC (Lee and Watanabe 2021)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from asr_cli.losses.base import AcousticOutputs, LossValue, Targets
from asr_cli.nn.devices import supports_triton


@dataclass(frozen=True)
class CtcLoss:
    intermediate_weight: float = 0.0
    is_capturable: bool = False
    """Use the Triton kernel where it can run. Torch's loss copies the lengths to the host."""

    @property
    def uses_intermediate_outputs(self) -> bool:
        return self.intermediate_weight > 0

    def __call__(self, outputs: AcousticOutputs, targets: Targets, generator: torch.Generator) -> LossValue:
        final = compute_ctc_loss(outputs.log_probs, outputs.lengths, targets, self.is_capturable)
        if outputs.intermediate_log_probs is None:
            return LossValue(final, final)
        intermediate = compute_ctc_loss(outputs.intermediate_log_probs, outputs.lengths, targets, self.is_capturable)
        return LossValue((1 - self.intermediate_weight) * final + self.intermediate_weight * intermediate, final)


def compute_ctc_loss(log_probs: Tensor, lengths: Tensor, targets: Targets, allows_triton: bool = False) -> Tensor:
    """Return the negative log-likelihood of (frames, rows, labels) `log_probs`, summed over rows. Label 0 is blank."""
    if allows_triton and supports_triton(log_probs.device):
        from asr_cli.losses.ctc_kernel import TritonCtc

        return TritonCtc.apply(log_probs, lengths, targets.labels, targets.label_counts).sum()
    return torch.nn.functional.ctc_loss(log_probs, targets.labels, lengths, targets.label_counts, reduction="sum")
