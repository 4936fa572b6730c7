"""Pitch features from each frame's autocorrelation (Boersma 1993). There is no Viterbi tracking, hence no latency."""

import math

import torch
from torch import Tensor, nn

from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.features.config import PITCH_WINDOW_SAMPLES
from asr_cli.features.stft import PowerSpectrum

REFERENCE_F0_HZ = 150

_FFT_SIZE, _BIN_COUNT = 1024, 128  # zero-padded beyond the longest lag, and up to 2 kHz
_FIRST_BIN = 3  # lower bins hold only mains hum and DC offset
_MIN_F0_HZ, _MAX_F0_HZ = 60, 480
_CANDIDATE_COUNT = 3 * 48 + 1
_OCTAVE_COST = 0.08  # a multiple of the period correlates as well as the period, so prefer the higher pitch
_INVERSE_TEMPERATURE = 100


class PitchExtractor(nn.Module):
    """Maps (samples,) to (frames, 3): voicing from -1 to 1, F0 in octaves above 150 Hz, and its delta.

    The last two are weighted by voicing.
    """

    lag_basis: Tensor
    octaves: Tensor

    def __init__(self, hop_samples: int) -> None:
        super().__init__()
        self.stft = PowerSpectrum(PITCH_WINDOW_SAMPLES, hop_samples, _FFT_SIZE, _BIN_COUNT)
        f0_hz = torch.logspace(math.log2(_MIN_F0_HZ), math.log2(_MAX_F0_HZ), _CANDIDATE_COUNT, 2)
        cosines = (2 * math.pi / _FFT_SIZE * torch.outer(SAMPLE_RATE / f0_hz, torch.arange(_BIN_COUNT))).cos()
        phase = 2 * math.pi * SAMPLE_RATE / f0_hz / PITCH_WINDOW_SAMPLES
        window_correlation = (1 - phase / (2 * math.pi)) * (2 + phase.cos()) / 3 + phase.sin() / (2 * math.pi)
        self.register_buffer("lag_basis", cosines / window_correlation[:, None], persistent=False)
        self.register_buffer("octaves", (f0_hz / REFERENCE_F0_HZ).log2()[:, None], persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        power = self.stft(samples)[_FIRST_BIN:]
        correlations = self.lag_basis[:, _FIRST_BIN:] @ (power / (power.sum(dim=0) + 1e-12))
        posteriors = (_INVERSE_TEMPERATURE * (correlations + _OCTAVE_COST * self.octaves)).softmax(dim=0)
        voicing = (posteriors * correlations).sum(dim=0).clamp(0, 1)
        octaves, weight = (posteriors * self.octaves).sum(dim=0), voicing * voicing
        delta = (10 * (octaves - torch.cat([octaves[:1], octaves[:-1]]))).tanh()
        return torch.stack([2 * voicing - 1, weight * octaves, weight * delta], dim=1)
