"""One interface over audio files, binary streams and sample arrays."""

import os
import re
import wave
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import chain
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from asr_cli.audio.container import MediaSource
from asr_cli.audio.decode import AudioReader, Track
from asr_cli.audio.resampling import resample_blocks
from asr_cli.audio.samples import (
    SAMPLE_RATE,
    SampleConverter,
    Samples,
    select_channel,
    to_channels_first,
    validate_channel,
    validate_sample_rate,
)
from asr_cli.errors import InputError, UsageError


@dataclass(frozen=True)
class TrackSelection:
    source: MediaSource
    track: Track


AudioInput = MediaSource | TrackSelection | ArrayLike | Iterator[ArrayLike]
"""A path, a binary stream, a track of either, an array of samples, or an iterator of consecutive arrays."""

_PCM16_WAV_HEADER = re.compile(rb"RIFF.{4}WAVEfmt .{4}\x01\0.{12}\x10\0", re.DOTALL)


class AudioSource(Protocol):
    source_rate: int
    """The sample rate before resampling."""
    channel_count: int

    def read_mono_blocks(self, channel: int | None = None, seconds: float = 10.0) -> Iterator[Samples]:
        """Yield about `seconds` at a time, at `SAMPLE_RATE`, of the 1-based `channel` or of the downmix."""


class ArraySource:
    """An array of samples, or an iterator of consecutive arrays."""

    def __init__(self, samples: Any, sample_rate: int) -> None:
        is_stream = isinstance(samples, Iterator)
        blocks = map(SampleConverter().convert_block, samples) if is_stream else map(to_channels_first, [samples])
        first_block = next(blocks, to_channels_first([]))
        self.source_rate, self.channel_count = sample_rate, len(first_block)
        self._blocks = chain([first_block], blocks)

    def read_mono_blocks(self, channel: int | None = None, seconds: float = 10.0) -> Iterator[Samples]:
        if channel is not None:
            validate_channel(channel, self.channel_count)
        block_size = max(1, round(seconds * self.source_rate))
        mono_blocks = (
            select_channel(block[:, start : start + block_size], channel)
            for block in self._blocks
            for start in range(0, block.shape[1], block_size)
        )
        return resample_blocks(mono_blocks, self.source_rate, SAMPLE_RATE)


def open_source(
    audio: Any, sample_rate: int | None, live: bool = False, rewind: bool = False
) -> AbstractContextManager[AudioSource]:
    """Open an `AudioInput`. Arrays need `sample_rate`. `live` minimises latency; `rewind` starts a second pass."""
    audio, track = (audio.source, audio.track) if isinstance(audio, TrackSelection) else (audio, None)
    if isinstance(audio, str | os.PathLike) or hasattr(audio, "read"):
        if rewind and not isinstance(audio, str | os.PathLike):
            audio.seek(0)
        if live and track in (None, 1) and hasattr(audio, "peek") and _PCM16_WAV_HEADER.match(audio.peek(64)):
            return nullcontext(_open_live_wav(audio))
        return AudioReader(audio, live=live, track=track)
    if rewind and isinstance(audio, Iterator):
        raise UsageError(
            "audio must be a file or one array, got an iterator: split channels and speaker CMVN need a second pass"
        )
    return nullcontext(ArraySource(audio, validate_sample_rate(sample_rate)))


def _open_live_wav(pipe: Any) -> ArraySource:
    """Read 16-bit PCM WAV without FFmpeg, which would buffer the first two seconds to probe them for S/PDIF."""
    try:
        with wave.open(pipe) as header:
            sample_rate, channel_count = header.getframerate(), header.getnchannels()
    except (wave.Error, EOFError) as error:
        raise InputError("standard input", f"has a corrupt WAV header: {error}") from error
    frame_bytes = 2 * channel_count
    blocks = (
        np.frombuffer(data[: len(data) // frame_bytes * frame_bytes], "<i2").reshape(-1, channel_count)
        for data in iter(lambda: pipe.read(frame_bytes * (sample_rate // 50)), b"")
    )
    return ArraySource((block for block in blocks if len(block) > channel_count), sample_rate)
