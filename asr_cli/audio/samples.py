"""Waveforms in memory: sample format conversion, channel selection and downmixing."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from asr_cli.errors import UsageError

SAMPLE_RATE = 16_000
"""The sample rate of every model's input, in Hz."""
MAX_CHANNELS = 64
MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 1_000, 768_000
_MAX_FLOAT_PEAK = 16  # float audio may exceed full scale, but not by 24 dB

Samples = NDArray[np.float32]


class BlockCounter:
    """Iterates over mono `blocks` at `SAMPLE_RATE`, sums their duration, and passes each one's to `on_block`."""

    def __init__(self, blocks: Iterable[Samples], on_block: Callable[[float], None] | None = None) -> None:
        self._blocks, self._on_block, self._sample_count = blocks, on_block, 0

    def __iter__(self) -> Iterator[Samples]:
        for block in self._blocks:
            self._sample_count += len(block)
            if self._on_block:
                self._on_block(len(block) / SAMPLE_RATE)
            yield block

    @property
    def duration(self) -> float:
        """The seconds of audio read so far."""
        return self._sample_count / SAMPLE_RATE


def validate_sample_rate(sample_rate: object) -> int:
    if isinstance(sample_rate, Real) and MIN_SAMPLE_RATE <= float(sample_rate) <= MAX_SAMPLE_RATE:
        return int(float(sample_rate))
    raise UsageError(f"`sample_rate` must be from {MIN_SAMPLE_RATE:,} to {MAX_SAMPLE_RATE:,} Hz, got {sample_rate!r}")


def to_mono(block: Samples) -> Samples:
    """Downmix (channels, samples). If inverted polarity cancels the channels, return the loudest, centered."""
    if len(block) == 1:
        return block[0]
    block = np.ascontiguousarray(block)
    if not block.size:
        return block[0]
    downmix = block.mean(axis=0)
    energies = np.array([_compute_ac_energy(channel) for channel in block])
    # One active channel among silent ones keeps 1 / channels² of its energy; only cancellation leaves less.
    is_cancelled = _compute_ac_energy(downmix) < 0.5 * energies.max() / len(block) ** 2
    loudest = block[energies.argmax()]
    return loudest - loudest.mean() if is_cancelled else downmix


def _compute_ac_energy(samples: Samples) -> float:
    """The energy without the DC offset, which survives cancellation."""
    centered = samples - samples.mean()
    return float(np.einsum("i,i", centered, centered))


def select_channel(block: Samples, channel: int | None) -> Samples:
    """Return the 1-based `channel` of (channels, samples), or the downmix if `channel` is None."""
    if channel is None:
        return to_mono(block)
    validate_channel(channel, len(block))
    return block[channel - 1]


def validate_channel(channel: int, channel_count: int) -> None:
    if channel not in range(1, channel_count + 1):
        raise UsageError(f"`channel` must be from 1 to {channel_count}, the audio's channel count, got {channel!r}")


class SampleConverter:
    """Converts consecutive arrays of one signal to float32 (channels, samples). The shorter axis is the channel axis.

    A list, a wide integer type or a float type may hold PCM of fewer bits, so the bit depth is the lowest of
    `bit_depths` that holds all samples so far. A stream's defaults omit 24 bits, which quiet 32-bit audio would match.
    """

    def __init__(self, bit_depths: Sequence[int] = (16, 32)) -> None:
        self._bit_depths, self._peak = bit_depths, 0.0

    def convert_block(self, samples: ArrayLike) -> Samples:
        array = np.asarray(samples)
        if array.dtype.kind not in "iuf" or array.ndim not in (1, 2):
            raise UsageError(f"samples must be a 1-D or 2-D numeric array, got {array.ndim}-D {array.dtype}")
        if array.ndim == 1 or not array.size:
            array = array.reshape(1, -1)
        elif array.shape[0] > array.shape[1]:
            array = array.T
        if len(array) > MAX_CHANNELS:
            raise UsageError(f"samples must have at most {MAX_CHANNELS} channels, got {len(array)}")
        full_scale, is_unsigned = self._infer_full_scale(array), array.dtype.kind == "u"
        if full_scale != 1:
            array = array / full_scale - is_unsigned
        return array.astype(np.float32, copy=False)

    def _infer_full_scale(self, array: NDArray[Any]) -> float:
        if array.dtype.kind != "f" and array.dtype.itemsize <= 2:
            return 2.0 ** (8 * array.dtype.itemsize - 1)
        peak = max(-float(array.min(initial=0)), float(array.max(initial=0)))
        if not math.isfinite(peak):
            raise UsageError("samples must be finite, got NaN or infinity")
        self._peak = max(self._peak, peak / 2 if array.dtype.kind == "u" else peak)
        if array.dtype.kind == "f" and self._peak <= _MAX_FLOAT_PEAK:
            return 1.0
        for bit_depth in self._bit_depths:
            if self._peak <= (full_scale := 2.0 ** (bit_depth - 1)):
                return full_scale
        raise UsageError(f"samples must be floats from -1 to 1, or PCM of at most 32 bits, got a peak of {peak:g}")


def to_channels_first(samples: ArrayLike) -> Samples:
    """Convert a whole signal to float32 (channels, samples), as `SampleConverter` does."""
    return SampleConverter(bit_depths=(16, 24, 32)).convert_block(samples)


def is_silent(samples: Samples) -> bool:
    """Whether `samples` last under 50 ms, or have a peak-to-peak amplitude below one 16-bit quantisation step."""
    return len(samples) < SAMPLE_RATE // 20 or float(np.ptp(samples)) < 2**-15
