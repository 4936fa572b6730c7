"""Sample rate conversion with FFmpeg's libswresample."""

from collections.abc import Iterable, Iterator
from itertools import chain

import av
import numpy as np
from numpy.typing import NDArray


class Resampler:
    """Resamples consecutive blocks of one channel, and keeps the filter's state between them."""

    def __init__(self, from_rate: int, to_rate: int) -> None:
        self._from_rate = from_rate
        self._resampler = None if from_rate == to_rate else av.AudioResampler(format="flt", rate=to_rate)

    def resample(self, block: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """Return the output blocks that `block` completes."""
        if not len(block):
            return []
        if self._resampler is None:
            return [block]
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block)[None], format="flt", layout="mono")
        frame.sample_rate = self._from_rate
        return [_to_array(resampled)[0] for resampled in self._resampler.resample(frame)]

    def flush(self) -> list[NDArray[np.float32]]:
        """Return the samples that the filter's delay still holds. This ends the input."""
        return [_to_array(resampled)[0] for resampled in self._resampler.resample(None)] if self._resampler else []


def resample_blocks(
    blocks: Iterable[NDArray[np.float32]], from_rate: int, to_rate: int
) -> Iterator[NDArray[np.float32]]:
    """Resample consecutive blocks of one channel."""
    resampler = Resampler(from_rate, to_rate)
    for block in blocks:
        yield from resampler.resample(block)
    yield from resampler.flush()


def resample_frames(frames: Iterable[av.AudioFrame], sample_rate: int) -> Iterator[NDArray[np.float32]]:
    """Convert consecutive decoded `frames` to (channels, samples) arrays at `sample_rate`."""
    resampler = av.AudioResampler(format="flt", rate=sample_rate)
    for frame in chain(frames, [None]):
        yield from map(_to_array, resampler.resample(frame))


def _to_array(interleaved: av.AudioFrame) -> NDArray[np.float32]:
    return interleaved.to_ndarray().reshape(interleaved.samples, -1).T.astype(np.float32, copy=False)
