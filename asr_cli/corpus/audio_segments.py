"""Extracting the audio segments of one recording in a single decoding pass for each track."""

import math
import os
import subprocess
import tempfile
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO

import numpy as np

from asr_cli.audio.decode import AudioReader
from asr_cli.audio.samples import Samples, to_mono
from asr_cli.corpus.utterance import Pipeline, Utterance
from asr_cli.errors import AsrError, InputError

MAX_OVERRUN_SECONDS = 0.5
"""Codecs and annotation tools disagree slightly on a recording's end. A larger overrun means the wrong recording."""


@dataclass(frozen=True, slots=True)
class AudioSegment:
    samples: Samples
    source_rate: int
    """The recording's own rate, before resampling."""
    seconds: float
    """The utterance's full duration, even if `samples` is truncated."""


def cut_audio_segments(
    utterances: Sequence[Utterance], sample_rate: int, max_loaded_seconds: float
) -> Generator[AudioSegment | AsrError, None, None]:
    """Yield the audio or an error for each of `utterances`, which share one recording and are sorted by offset."""
    pending = deque(utterances)
    try:
        with ExitStack() as stack:
            reader = stack.enter_context(_open_recording(utterances[0], sample_rate))
            buffers: dict[int, _BlockBuffer] = {}  # by track
            while pending:
                track, channel = reader.locate_channel(pending[0].channel)
                if (key := track or reader.main_track) not in buffers:
                    if buffers:
                        reader = stack.enter_context(_open_recording(pending[0], sample_rate))
                    buffers[key] = _BlockBuffer(reader.read_blocks(track=track))
                buffer = buffers[key]
                if len(pending) == 1:  # until then, a later utterance may need the dropped blocks
                    buffer.load_limit = (pending[0].offset + max_loaded_seconds) * sample_rate
                yield _extract_segment(pending[0], channel, buffer, reader)
                pending.popleft()
    except InputError as error:
        for utterance in pending:
            is_own_file = utterance.audio is None or utterance.source_file == utterance.audio
            yield utterance.make_error(error.reason if is_own_file else f"its audio {utterance.audio} {error.reason}")


class _BlockBuffer:
    """The decoded blocks that the current utterance overlaps."""

    def __init__(self, blocks: Iterator[Samples]) -> None:
        self._source = blocks
        self._buffered: deque[tuple[int, Samples]] = deque()
        self.decoded_count = 0
        self.load_limit = math.inf
        """The blocks that start past this sample are counted, but not kept."""

    def read_span(self, start: int, end: int | None) -> list[Samples]:
        """(channels, samples) arrays that cover a span, as far as it exists. `start` must not decrease."""
        while self._buffered and self._buffered[0][0] + self._buffered[0][1].shape[1] <= start:
            self._buffered.popleft()
        while (end is None or self.decoded_count < end) and (block := next(self._source, None)) is not None:
            if self.decoded_count + block.shape[1] > start and self.decoded_count < self.load_limit:
                self._buffered.append((self.decoded_count, block))
            self.decoded_count += block.shape[1]
        end = self.decoded_count if end is None else end
        return [
            block[:, max(start - block_start, 0) : end - block_start]
            for block_start, block in self._buffered
            if block_start < end
        ]


def _extract_segment(
    utterance: Utterance, channel: int | None, buffer: _BlockBuffer, reader: AudioReader
) -> AudioSegment | AsrError:
    """`channel` counts within the track of `buffer`."""
    sample_rate = reader.sample_rate
    start = round(utterance.offset * sample_rate)
    end = None if utterance.duration is None else round((utterance.offset + utterance.duration) * sample_rate)
    pieces = buffer.read_span(start, end)
    if start > buffer.decoded_count or (end or 0) > buffer.decoded_count + MAX_OVERRUN_SECONDS * sample_rate:
        name, recording_seconds = utterance.audio or "its recording", buffer.decoded_count / sample_rate
        position = f"starts at {utterance.offset:.2f}" if end is None else f"ends at {end / sample_rate:.2f}"
        return utterance.make_error(f"{position} s, but {name} is only {recording_seconds:.2f} s long")
    if channel and min(map(len, pieces), default=channel) < channel:
        return utterance.make_error(
            f"is on channel {channel}, but {utterance.audio or 'its recording'} has only {reader.channel_count}"
        )
    mono = [piece[channel - 1] if channel else to_mono(piece) for piece in pieces]
    length = (buffer.decoded_count if end is None else min(end, buffer.decoded_count)) - start
    return AudioSegment(np.concatenate([np.zeros(0, np.float32), *mono]), reader.source_rate, length / sample_rate)


@contextmanager
def _open_recording(utterance: Utterance, sample_rate: int) -> Iterator[AudioReader]:
    with ExitStack() as stack:
        if utterance.pipeline:
            reader = AudioReader(stack.enter_context(_run_pipeline(utterance.pipeline)), sample_rate)
        elif utterance.audio is None:
            raise utterance.make_error(f"no recording was found for {utterance.id!r}")
        elif not os.path.exists(utterance.audio):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            raise utterance.make_error("is missing")
        else:
            reader = AudioReader(utterance.audio, sample_rate)
        yield stack.enter_context(reader)


@contextmanager
def _run_pipeline(pipeline: Pipeline) -> Iterator[IO[bytes]]:
    """Run a command to completion, into a temporary file: only its exit status distinguishes truncated output."""
    if not pipeline.is_allowed:
        raise InputError(
            "wav.scp", "its audio comes from a command in wav.scp; if you trust it, pass `run_pipelines=True`"
        )
    with tempfile.TemporaryFile() as output:
        process = subprocess.run(
            pipeline.command, shell=True, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE
        )
        if process.returncode:
            message = (
                process.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {process.returncode}"
            )
            raise InputError("wav.scp", f"its command in wav.scp failed: {message[:200]}")
        output.seek(0)
        try:
            yield output
        except InputError as error:
            raise InputError("wav.scp", f"the output of its command in wav.scp {error.reason}") from error
