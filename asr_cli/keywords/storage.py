"""The index on disk: a directory with ``index.json`` and numbered, immutable ``part-*.npz`` shards."""

import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from asr_cli import integrity
from asr_cli.errors import InputError
from asr_cli.files import PathLike, atomic_write
from asr_cli.keywords.posteriors import SparsePosteriors, concatenate_posteriors
from asr_cli.serialization import Key, Range, from_dict, to_dict
from asr_cli.text.rules import TextRules
from asr_cli.text.tokenizer import UnitKind

FORMAT_VERSION = 1
SPEC_FILE = "index.json"
LEXICON_FILE = "lexicon.txt"
CONFIDENCE_SCALE = 255


@dataclass(frozen=True)
class IndexSpec:
    format_version: int
    normalizer: Annotated[TextRules, Key("text")]
    unit_kind: Annotated[UnitKind, Key("units")]
    labels: tuple[str, ...]
    frame_ms: Annotated[int, Range(1, 1000)]


@dataclass(frozen=True)
class TrackSource:
    """One channel of a recording, or the mix of all its channels."""

    path: str
    fingerprint: Annotated[tuple[int, ...], Key("version")]
    """The file's size and modification time."""
    channel: int
    seconds: Annotated[float, Range(0, 1e9)]
    channel_selection: str = ""
    """The `channel` argument of `index_audio`. Like `digest`, it is empty in an index written by 0.3.0."""
    digest: str = ""
    """The SHA-256 of the file."""
    previous_path: str = ""
    """The path from which the recording moved. Its tracks in earlier shards are obsolete."""


class Track(NamedTuple):
    source: TrackSource
    posteriors: SparsePosteriors
    words: Sequence[str]
    """The 1-best transcript."""
    word_times_ms: NDArray[np.int64]
    """(words, 2): starts and ends."""
    confidences: NDArray[np.uint8]
    """Multiplied by `CONFIDENCE_SCALE`."""


def read_index_spec(directory: PathLike) -> IndexSpec:
    if not (path := Path(directory, SPEC_FILE)).is_file():
        raise InputError(directory, "is not a keyword index; `asr kws index` creates one")
    return integrity.read_spec(path, IndexSpec, FORMAT_VERSION)


def append_shard(directory: Path, tracks: Sequence[Track]) -> None:
    posteriors = concatenate_posteriors(track.posteriors for track in tracks)
    metadata = [{"source": to_dict(track.source), "words": track.words} for track in tracks]
    arrays: dict[str, Any] = {  # times are delta-encoded, which compresses better
        "milliseconds": np.diff(posteriors.times_ms, prepend=0),
        "counts": posteriors.entry_counts,
        "labels": posteriors.labels,
        "costs": posteriors.costs,
        "word_ms": np.diff(np.concatenate([track.word_times_ms for track in tracks]).ravel(), prepend=0),
        "confidences": np.concatenate([track.confidences for track in tracks]),
        "lengths": [len(track.posteriors.entry_counts) for track in tracks],
        "about": np.frombuffer(json.dumps(metadata).encode(), np.uint8),
    }
    number = max((int(path.stem.removeprefix("part-")) for path in _list_shards(directory)), default=0) + 1
    with atomic_write(directory / f"part-{number:06}.npz") as temporary_path:
        np.savez_compressed(temporary_path, **arrays)


def read_tracks(directory: PathLike, label_count: int) -> list[Track]:
    """Return the tracks of every recording. For one that was moved or indexed again, only the latest shard counts."""
    tracks_by_path: dict[str, list[Track]] = {}
    for path in _list_shards(Path(directory)):
        try:
            tracks = _read_shard(path, label_count)
        except (ValueError, LookupError, TypeError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
            raise InputError(path, "is damaged; remove it, and index its recordings again") from None
        for track in tracks:
            tracks_by_path.pop(track.source.previous_path, None)
        tracks_by_path |= {track.source.path: [] for track in tracks}
        for track in tracks:
            tracks_by_path[track.source.path].append(track)
    return [track for tracks in tracks_by_path.values() for track in tracks]


def _list_shards(directory: Path) -> list[Path]:
    return sorted(directory.glob(f"part-{'[0-9]' * 6}.npz"))


def _read_shard(path: Path, label_count: int) -> list[Track]:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as shard:
        times_ms, entry_counts = shard["milliseconds"].cumsum(), shard["counts"]
        labels, costs = shard["labels"], shard["costs"]
        word_times_ms, confidences = shard["word_ms"].cumsum().reshape(-1, 2), shard["confidences"]
        metadata, frame_ends = json.loads(shard["about"].tobytes()), shard["lengths"].cumsum()
    if labels.max() > label_count:
        raise ValueError(f"label {labels.max()} is out of range")
    entry_ends = entry_counts.cumsum(dtype=np.int64)[frame_ends - 1]
    word_ends = np.cumsum([len(track["words"]) for track in metadata])
    posteriors = map(
        SparsePosteriors,
        *(_split_by_track(array, frame_ends) for array in (times_ms, entry_counts)),
        *(_split_by_track(array, entry_ends) for array in (labels, costs)),
    )
    word_arrays = (_split_by_track(array, word_ends) for array in (word_times_ms, confidences))
    tracks = [
        Track(from_dict(TrackSource, track["source"]), track_posteriors, track["words"], *arrays)
        for track, track_posteriors, *arrays in zip(metadata, posteriors, *word_arrays, strict=True)
    ]
    for track in tracks:
        _validate_track(track)
    return tracks


def _split_by_track(array: NDArray[Any], ends: NDArray[np.int64]) -> list[NDArray[Any]]:
    if len(array) != ends[-1]:
        raise ValueError(f"expected an array of length {ends[-1]}, got {len(array)}")
    return np.split(array, ends[:-1])


def _validate_track(track: Track) -> None:
    times_ms = np.concatenate([track.posteriors.times_ms, track.word_times_ms.ravel()])
    if times_ms.min() < 0 or times_ms.max() > 1000 * (track.source.seconds + 1):
        raise ValueError("times lie outside the recording")
    if {*map(type, track.words)} - {str}:
        raise ValueError("words must be strings")
