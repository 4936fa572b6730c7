"""Cepstral mean and variance normalisation (CMVN), applied to (..., frames, bins) log spectra."""

from typing import NamedTuple

import torch
from torch import Tensor

_VARIANCE_FLOOR = 0.01
_SPEECH_RANGE, _SILENCE_RANGE = 3.5, 5.5  # nats below the speech level (15 and 24 dB) at which a weight is 1 and 0


class Cmvn(NamedTuple):
    """Each bin has its own mean. One standard deviation serves all bins."""

    mean: Tensor
    std: Tensor

    def normalize(self, spectrum: Tensor) -> Tensor:
        return (spectrum - self.mean) / self.std


def compute_speech_weights(spectrum: Tensor, mask: Tensor | float = 1.0) -> Tensor:
    """Return (..., frames, 1) weights that are 1 in speech and 0 in silence. `mask` excludes padding.

    The speech level is the amplitude-weighted mean of the log energies. Silence would dominate an unweighted mean, and
    a click a power-weighted one. A second estimate excludes the silence that the first one found.
    """
    energy = spectrum.exp().sum(dim=-1, keepdim=True)
    log_energy, amplitude, weights = energy.log(), energy.sqrt(), torch.ones_like(energy) * mask
    for _ in range(2):
        threshold = _average_frames(log_energy, amplitude * weights) - _SILENCE_RANGE
        weights = ((log_energy - threshold) / (_SILENCE_RANGE - _SPEECH_RANGE)).clamp(0, 1) * mask
    return weights


def estimate_cmvn(spectrum: Tensor, weights: Tensor | None = None) -> Cmvn:
    """Estimate each utterance's CMVN from its own frames."""
    centered = spectrum - (mean := _average_frames(spectrum, weights))
    variance = _average_frames((centered * centered).mean(dim=-1, keepdim=True), weights)
    return Cmvn(mean, (variance + _VARIANCE_FLOOR).sqrt())


def compute_cmvn_stats(spectrum: Tensor, is_speech_weighted: bool = False) -> Tensor:
    """Map (frames, bins) to (3, bins): the count, the sum and the sum of squares. Statistics are additive."""
    values = spectrum.double()
    weights = compute_speech_weights(values) if is_speech_weighted else 1
    return torch.stack([(weights * values**power).sum(dim=0) for power in range(3)])


def convert_stats_to_cmvn(stats: Tensor) -> Cmvn:
    mean, mean_square = stats[1] / stats[0], stats[2] / stats[0]
    return Cmvn(mean.float(), ((mean_square - mean * mean).mean().float() + _VARIANCE_FLOOR).sqrt())


def _average_frames(values: Tensor, weights: Tensor | None) -> Tensor:
    if weights is None:
        return values.mean(dim=-2, keepdim=True)
    return (values * weights).sum(dim=-2, keepdim=True) / (weights.sum(dim=-2, keepdim=True) + 1e-20)
