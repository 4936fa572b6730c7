"""Subsampling blocks, which read neighbouring feature frames and lower the frame rate.

Each takes zero-padded spectral features, (batch, frames, bins, channels), and auxiliary features, (batch, frames, dim),
and returns (frames / stride, batch, output_dim). Padding never affects a real frame. `lengths` is None without padding.
"""

import torch
from torch import Tensor, nn

from asr_cli.features.config import FeatureConfig
from asr_cli.nn.config import Conv2dSubsamplingConfig, ConvPoolingConfig, FrameStackingConfig, SubsamplingConfig

_POOLING_KERNEL_BINS = 9, 3


class Conv2dSubsampling(nn.Module):
    def __init__(self, config: Conv2dSubsamplingConfig, features: FeatureConfig, stride: int) -> None:
        super().__init__()
        conv2_stride = 2 if stride > 3 else 1
        self.stride, self.conv1_stride, self.output_dim = stride, stride // conv2_stride, config.dim
        self.conv1 = nn.Conv2d(1 + features.delta_order, config.channels, 3, (self.conv1_stride, 2), padding=1)
        self.conv2 = nn.Conv2d(config.channels, config.channels, 3, (conv2_stride, 2), padding=1)
        self.projection = nn.Linear(config.channels * -(-features.static_dim // 4), config.dim)
        auxiliary_dim = features.auxiliary_dim
        self.auxiliary_projection = nn.Linear(auxiliary_dim, config.dim, bias=False) if auxiliary_dim else None
        self.norm = nn.LayerNorm(config.dim)

    def forward(self, spectral: Tensor, auxiliary: Tensor, lengths: Tensor | None) -> Tensor:
        hidden = self.conv1(spectral.permute(0, 3, 1, 2)).relu()  # channels last, which oneDNN prefers
        if lengths is not None:
            starts = torch.arange(hidden.shape[2], device=hidden.device) * self.conv1_stride
            hidden = hidden * (starts < lengths[:, None])[:, None, :, None]
        frames = self.projection(self.conv2(hidden).relu().permute(2, 0, 3, 1).flatten(2))
        if self.auxiliary_projection:
            frames = frames + self.auxiliary_projection(auxiliary[:, :: self.stride].transpose(0, 1))
        return self.norm(frames)


class ConvPoolingSubsampling(nn.Module):
    def __init__(self, config: ConvPoolingConfig, features: FeatureConfig, stride: int) -> None:
        super().__init__()
        conv1_bins, conv2_bins = _POOLING_KERNEL_BINS
        self.stride, self.pool_size = stride, min(config.pool_size, features.static_dim)
        kernel, padding = (2 * config.context + 1, conv1_bins), (config.context, conv1_bins // 2)
        self.conv1 = nn.Conv2d(1 + features.delta_order, config.filters, kernel, (stride, 1), padding)
        self.conv2 = nn.Conv2d(config.filters, config.filters, (1, conv2_bins), padding=(0, conv2_bins // 2))
        self.output_dim = config.filters * (features.static_dim // self.pool_size) + features.auxiliary_dim

    def forward(self, spectral: Tensor, auxiliary: Tensor, lengths: Tensor | None) -> Tensor:
        pooled = nn.functional.max_pool2d(self.conv1(spectral.permute(0, 3, 1, 2)), (1, self.pool_size)).relu()
        frames = self.conv2(pooled).relu().permute(2, 0, 3, 1).flatten(2)
        return torch.cat([frames, auxiliary[:, :: self.stride].transpose(0, 1).to(frames.dtype)], dim=2)


class FrameStacking(nn.Module):
    def __init__(self, config: FrameStackingConfig, features: FeatureConfig, stride: int) -> None:
        super().__init__()
        self.stride, self.context, self.stack_size = stride, config.context, stride + 2 * config.context
        self.output_dim = self.stack_size * (features.static_dim * (1 + features.delta_order) + features.auxiliary_dim)

    def forward(self, spectral: Tensor, auxiliary: Tensor, lengths: Tensor | None) -> Tensor:
        frames, size = torch.cat([spectral.flatten(2), auxiliary], dim=2).transpose(0, 1), self.stack_size
        padded = nn.functional.pad(frames, (0, 0, 0, 0, self.context, size - 1 - self.context))
        return torch.cat([padded[offset : offset + 1 - size or None : self.stride] for offset in range(size)], dim=2)


def make_subsampling(
    config: SubsamplingConfig, features: FeatureConfig, stride: int
) -> Conv2dSubsampling | ConvPoolingSubsampling | FrameStacking:
    match config:
        case Conv2dSubsamplingConfig():
            return Conv2dSubsampling(config, features, stride)
        case ConvPoolingConfig():
            return ConvPoolingSubsampling(config, features, stride)
        case FrameStackingConfig():
            return FrameStacking(config, features, stride)
