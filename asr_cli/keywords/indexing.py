"""Builds or extends a keyword index, in one pass of the recogniser over the audio."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asr_cli.errors import AsrError, InputError
from asr_cli.files import PathLike, lock_directory
from asr_cli.integrity import write_spec
from asr_cli.keywords import storage
from asr_cli.keywords.freshness import find_moved_tracks, get_fingerprint, group_by_path, is_current
from asr_cli.keywords.posteriors import SparsePosteriors, merge_chunks, prune_posteriors
from asr_cli.keywords.storage import IndexSpec, Track, TrackSource
from asr_cli.provenance import hash_recording
from asr_cli.recognition.recognizer import Channel, Recognizer
from asr_cli.recognition.recordings import Recording, find_recordings, get_absolute_path, map_recordings
from asr_cli.runtime.model import Model
from asr_cli.text.lexicon import write_lexicon
from asr_cli.text.tokenizer import PhoneTokenizer
from asr_cli.transcript import Segment

_SHARD_SECONDS = 3600


class IndexingResult(NamedTuple):
    """The counts are of recordings."""

    added: int
    unchanged: int
    """Includes those that only moved."""
    failures: list[AsrError]


def index_audio(
    audio: Sequence[PathLike],
    recognizer: Recognizer,
    out: PathLike,
    *,
    channel: Channel = "mix",
    on_result: Callable[[Recording | AsrError], object] | None = None,
    on_progress: Callable[[float], None] | None = None,
    cancel_event: threading.Event | None = None,
) -> IndexingResult:
    """Index the files and directories in `audio` into the directory `out`, which may already hold an index.

    `on_result` receives each recording once it is decoded, or its error. `channel`, `on_progress` and `cancel_event`
    are those of `Recognizer.transcribe`.
    """
    model, directory = recognizer.model, Path(out)
    labels = model.tokenizer.labels
    recordings = find_recordings([get_absolute_path(path) for path in audio])

    def index_recording(recording: Recording) -> list[Track]:
        chunks = recognizer.decode_chunks(
            recording.path, channel=channel, on_progress=on_progress, cancel_event=cancel_event
        )
        chunks_by_channel: dict[int, list[tuple[Segment, SparsePosteriors]]] = defaultdict(list)
        for chunk in chunks:
            posteriors = prune_posteriors(chunk.log_probs, labels, model.frame_seconds)
            chunks_by_channel[chunk.segment.channel or 1].append((chunk.segment, posteriors))
        path, fingerprint = str(recording.path), fingerprints[recording.path]
        source = TrackSource(path, fingerprint, 1, chunks.duration, str(channel), hash_recording(recording.path))
        return [
            _build_track(replace(source, channel=number), chunks_by_channel[number], len(labels))
            for number in range(1, chunks.channel_count + 1)
        ]

    with _open_for_writing(directory, model):
        fingerprints = {recording.path: get_fingerprint(recording.path) for recording in recordings}
        indexed = group_by_path(storage.read_tracks(directory, len(labels)))
        if moved_tracks := find_moved_tracks(indexed, fingerprints):
            storage.append_shard(directory, moved_tracks)
            indexed = group_by_path(storage.read_tracks(directory, len(labels)))
        new = [
            recording
            for recording in recordings
            if not is_current(indexed.get(str(recording.path), ()), fingerprints[recording.path], str(channel))
        ]
        results = map_recordings(index_recording, new, model.runtime.concurrency)
        pending: list[Track] = []
        failures, pending_seconds = [], 0.0
        try:
            for recording, result in zip(new, results, strict=True):
                if on_result:
                    on_result(result if isinstance(result, AsrError) else recording)
                if isinstance(result, AsrError):
                    failures.append(result)
                    continue
                pending += result
                if (pending_seconds := pending_seconds + result[0].source.seconds) >= _SHARD_SECONDS:
                    shard, pending, pending_seconds = pending, [], 0
                    storage.append_shard(directory, shard)
        finally:  # an interrupted run keeps its completed recordings
            if pending:
                storage.append_shard(directory, pending)
    return IndexingResult(len(new) - len(failures), len(recordings) - len(new), failures)


@contextmanager
def _open_for_writing(directory: Path, model: Model) -> Iterator[None]:
    """Create the index or check that `model` matches it, and lock it."""
    tokenizer, is_index = model.tokenizer, (directory / storage.SPEC_FILE).exists()
    frame_ms = round(1000 * model.frame_seconds)
    spec = IndexSpec(storage.FORMAT_VERSION, model.normalizer, tokenizer.kind, tokenizer.labels, frame_ms)
    if directory.is_file() or (not is_index and any(directory.glob("[!.]*"))):
        raise InputError(directory, "exists and is not a keyword index; choose another `out`")
    stored_spec = storage.read_index_spec(directory) if is_index else spec
    # A pretrained model's text rules have the current version, and those of its index the version that built it.
    spec = replace(spec, normalizer=replace(spec.normalizer, version=stored_spec.normalizer.version))
    if stored_spec != spec:
        reason = "was built by a model with other labels or text rules; use that model, or choose another `out`"
        raise InputError(directory, reason)
    locked_error = InputError(directory, "is being extended by another process; wait for it")
    with lock_directory(directory / ".lock", locked_error):
        write_spec(directory / storage.SPEC_FILE, spec)
        if isinstance(tokenizer, PhoneTokenizer):
            write_lexicon(directory / storage.LEXICON_FILE, tokenizer.lexicon)
        yield


def _build_track(source: TrackSource, chunks: Sequence[tuple[Segment, SparsePosteriors]], boundary_label: int) -> Track:
    words = [word for segment, _ in chunks for word in segment.words]
    word_times_ms = [(round(1000 * word.start), round(1000 * word.end)) for word in words]
    return Track(
        source,
        merge_chunks([(segment.start, posteriors) for segment, posteriors in chunks], boundary_label),
        [word.text for word in words],
        np.array(word_times_ms, np.int64).reshape(-1, 2),
        np.array([round(storage.CONFIDENCE_SCALE * word.confidence) for word in words], np.uint8),
    )
