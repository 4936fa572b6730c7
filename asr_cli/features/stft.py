"""The short-time Fourier transform (STFT) as a convolution, which exports to ONNX."""

import math

import torch
from torch import Tensor, nn


class PowerSpectrum(nn.Module):
    """Maps (samples,) to the (bins, frames) power of Hann windows that are centred on multiples of the hop."""

    basis: Tensor

    def __init__(self, window_samples: int, hop_samples: int, fft_size: int, bin_count: int) -> None:
        """Only the lowest `bin_count` bins are computed."""
        super().__init__()
        self.window_samples, self.hop_samples, self.bin_count = window_samples, hop_samples, bin_count
        angles = 2 * math.pi / fft_size * torch.outer(torch.arange(bin_count), torch.arange(window_samples)).double()
        basis = torch.cat([angles.cos(), angles.sin()]) * torch.hann_window(window_samples)
        self.register_buffer("basis", basis.float()[:, None], persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        padding = self.window_samples // 2
        transform = nn.functional.conv1d(samples[None, None], self.basis, stride=self.hop_samples, padding=padding)
        real_power, imaginary_power = (transform[0] * transform[0]).split(self.bin_count)
        return real_power + imaginary_power
