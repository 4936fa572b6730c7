"""Augmentation of cached features: tempo perturbation, vocal tract length perturbation (VTLP) and SpecAugment.

The host only draws the random parameters and gathers the frames. The arithmetic runs on the device, a batch at a time.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from asr_cli.data.config import AugmentationConfig
from asr_cli.features.config import FeatureConfig

_TEMPO_KNOT_FRAMES = 50  # the tempo is interpolated between random values at this interval
_WARP_KNOT_COUNT = 5


class AugmentedBatch(NamedTuple):
    features: Tensor
    """(rows, frames, size), time-stretched."""
    band_sources: Tensor
    """(rows, bands): the fractional input band of each output band; far out of range where it is masked."""
    frame_mask: Tensor
    """(rows, frames): False in time masks and in the padding."""


def draw_augmentation(
    utterances: Sequence[NDArray[np.float16]],
    spans: Sequence[slice],
    shape: tuple[int, int],
    config: AugmentationConfig,
    feature_config: FeatureConfig,
    seed: int,
) -> tuple[AugmentedBatch, list[NDArray[np.int64]]]:
    """Stretch each utterance's features to its span in a (rows, frames) `shape`, and draw its masks.

    The second result holds, for each utterance, the input frame of each output frame.
    """
    random, band_count, hop_ms = np.random.default_rng(seed), feature_config.spectrum_dim, feature_config.hop_ms
    stretched, frame_mask = np.zeros((*shape, feature_config.dim), np.float16), np.zeros(shape, bool)
    band_sources, frame_sources = np.zeros((shape[0], band_count), np.float32), []
    for row, (features, span) in enumerate(zip(utterances, spans, strict=True)):
        length = span.stop - span.start
        frame_sources.append(_draw_frame_sources(len(features), length, config.time_stretch, random))
        features.take(frame_sources[-1], axis=0, out=stretched[row, span], mode="clip")
        band_sources[row] = _draw_band_sources(band_count, config.frequency_warp, random)
        frame_mask[row, : span.stop + span.start] = True  # the added silence is symmetric
        if config.gain:
            stretched[row, span, :band_count] += random.uniform(-config.gain, config.gain)
        for _ in range(config.frequency_mask_count):
            band_sources[row, _draw_mask(band_count, config.frequency_mask_fraction * band_count, random)] = -band_count
        max_width = min(config.time_mask_ms / hop_ms, length / 5)
        for _ in range(int(config.time_masks_per_second * length * hop_ms / 1000 + random.random())):
            frame_mask[row, span][_draw_mask(length, max_width, random)] = False
    return AugmentedBatch(*map(torch.from_numpy, (stretched, band_sources, frame_mask))), frame_sources


def apply_augmentation(batch: AugmentedBatch) -> Tensor:
    """Return the zero-padded (rows, frames, size) features. Only the spectrum is warped."""
    bands = torch.arange(batch.band_sources.shape[1], device=batch.features.device)
    interpolation = (1 - (batch.band_sources[:, None] - bands[:, None]).abs()).relu_()
    features = batch.features.float()
    features[..., : len(bands)] = features[..., : len(bands)] @ interpolation
    return features.mul_(batch.frame_mask[..., None])


def _draw_frame_sources(
    input_length: int, output_length: int, drift: float, random: np.random.Generator
) -> NDArray[np.int64]:
    """Frames are repeated or skipped. Interpolation would smooth them, which real input never is."""
    knots = (1 + drift) ** random.uniform(-1, 1, output_length // _TEMPO_KNOT_FRAMES + 2)
    elapsed = np.cumsum(np.interp(np.linspace(0, len(knots) - 1, output_length), np.arange(len(knots)), knots))
    return ((elapsed - elapsed[0] / 2) * (input_length / elapsed[-1])).astype(np.int64)


def _draw_band_sources(band_count: int, warp: float, random: np.random.Generator) -> NDArray[np.float64]:
    """Draw a piecewise linear frequency warp, which moves the formants as another vocal tract would."""
    knots = np.linspace(0, band_count - 1, _WARP_KNOT_COUNT)
    warped = knots * (1 + warp * (random.uniform(-1, 1) + random.uniform(-0.5, 0.5, _WARP_KNOT_COUNT)))
    return np.interp(np.arange(band_count), knots, warped).clip(0, band_count - 1)


def _draw_mask(size: int, max_width: float, random: np.random.Generator) -> slice:
    width = int(random.random() * (max_width + 1))
    start = int(random.random() * (size - width + 1))
    return slice(start, start + width)
