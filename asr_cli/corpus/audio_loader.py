"""Loading the audio of utterances. Each recording is decoded once, and is never fully in memory."""

import math
import os
import tempfile
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import IO

import numpy as np

from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.corpus.audio_segments import AudioSegment as AudioSegment
from asr_cli.corpus.audio_segments import cut_audio_segments
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import AsrError
from asr_cli.parallel import count_cores, ordered_map

type _Cutter = Callable[[Sequence[Utterance]], Generator[AudioSegment | AsrError, None, None]]


def map_audio_segments[Result](
    function: Callable[[Utterance, AudioSegment], Result],
    utterances: Iterable[Utterance],
    sample_rate: int = SAMPLE_RATE,
    worker_count: int | None = None,
    max_loaded_seconds: float = math.inf,
) -> Iterator[tuple[Utterance, Result | AsrError]]:
    """Call `function` with each utterance and its audio, on threads, and yield the results in input order.

    Segments that are decoded long before they are needed are spilled to disk; `sort_by_recording` avoids that.
    The samples of an utterance longer than `max_loaded_seconds` may be truncated; its `seconds` stays exact.
    """
    utterance_list, worker_count = list(utterances), worker_count or count_cores()
    spill_file, cutter = (
        _SpillFile(),
        partial(cut_audio_segments, sample_rate=sample_rate, max_loaded_seconds=max_loaded_seconds),
    )
    loaders: dict[str, _RecordingLoader] = {}

    def iter_jobs() -> Iterator[tuple[int, _RecordingLoader]]:
        indices = defaultdict(list)
        for index, utterance in enumerate(utterance_list):
            indices[utterance.recording_key].append(index)
        for index, utterance in enumerate(utterance_list):
            if (key := utterance.recording_key) not in loaders:
                loaders[key] = _RecordingLoader(
                    {i: utterance_list[i] for i in indices[key]}, cutter, spill_file, 4 * worker_count
                )
            yield index, loaders[key] if index < indices[key][-1] else loaders.pop(key)

    def run_job(job: tuple[int, _RecordingLoader]) -> tuple[Utterance, Result | AsrError]:
        utterance, segment = utterance_list[job[0]], job[1].take_segment(job[0])
        try:
            return utterance, segment if isinstance(segment, AsrError) else function(utterance, segment)
        except AsrError as error:
            return utterance, error

    try:
        yield from ordered_map(run_job, iter_jobs(), worker_count)
    finally:
        for loader in loaders.values():
            loader.close()
        spill_file.close()


def sort_by_recording(utterances: Iterable[Utterance]) -> list[Utterance]:
    """The order that is cheapest to decode: each recording's utterances together, by time."""
    groups = defaultdict(list)
    for utterance in utterances:
        groups[utterance.recording_key].append(utterance)
    return [
        utterance for group in groups.values() for utterance in sorted(group, key=lambda utterance: utterance.offset)
    ]


class _SpillFile:
    """A temporary file for segments that were decoded long before they are needed."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def store_segment(self, segment: AudioSegment) -> Callable[[], AudioSegment]:
        """Store `segment`, and return a function that loads it."""
        with self._lock:
            file = self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
            position, size = file.seek(0, os.SEEK_END), segment.samples.nbytes
            file.write(segment.samples.tobytes())
        metadata = replace(segment, samples=np.zeros(0, np.float32))

        def load_segment() -> AudioSegment:
            with self._lock:
                file.seek(position)
                return replace(metadata, samples=np.frombuffer(bytearray(file.read(size)), np.float32))

        return load_segment

    def close(self) -> None:
        if self._file:
            self._file.close()


class _RecordingLoader:
    """A single decoding pass over a recording, advanced by whichever thread needs the next segment."""

    def __init__(
        self, utterances: dict[int, Utterance], cutter: _Cutter, spill_file: _SpillFile, lookahead: int
    ) -> None:
        self._pending_indices = deque(sorted(utterances, key=lambda index: utterances[index].offset))
        self._segments = cutter([utterances[index] for index in self._pending_indices])
        # A shuffled corpus would otherwise keep all its recordings open at once.
        self._is_scattered = max(utterances) - min(utterances) >= len(utterances) + lookahead
        self._ready: dict[int, AudioSegment | AsrError | Callable[[], AudioSegment]] = {}
        self._spill_file, self._lookahead, self._lock = spill_file, lookahead, threading.Lock()

    def take_segment(self, requested_index: int) -> AudioSegment | AsrError:
        with self._lock:
            while self._pending_indices and (requested_index not in self._ready or self._is_scattered):
                index, segment = self._pending_indices.popleft(), next(self._segments)
                is_early = index > requested_index + self._lookahead
                self._ready[index] = (
                    self._spill_file.store_segment(segment)
                    if is_early and isinstance(segment, AudioSegment)
                    else segment
                )
            if not self._pending_indices:
                self.close()
            ready = self._ready.pop(requested_index)
        return ready() if callable(ready) else ready

    def close(self) -> None:
        self._segments.close()
