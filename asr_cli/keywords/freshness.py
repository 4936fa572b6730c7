"""Compares an index with the files on disk: which recordings have moved, and which must be decoded again."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from asr_cli.errors import InputError
from asr_cli.keywords.storage import Track, TrackSource
from asr_cli.provenance import hash_recording


def get_fingerprint(path: Path) -> tuple[int, ...]:
    """Return the file's size and modification time, or nothing if it is inaccessible."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns


def group_by_path(tracks: Iterable[Track]) -> dict[str, list[Track]]:
    tracks_by_path = defaultdict(list)
    for track in tracks:
        tracks_by_path[track.source.path].append(track)
    return dict(tracks_by_path)


def is_current(tracks: Sequence[Track], fingerprint: tuple[int, ...], channel_selection: str) -> bool:
    """Return whether a recording's `tracks` are those that indexing it again would give."""
    if not tracks or (source := tracks[0].source).fingerprint != fingerprint:
        return False
    inferred_selection = "split" if len(tracks) > 1 else "mix" if source.channel == 1 else str(source.channel)
    return channel_selection == (source.channel_selection or inferred_selection)


def find_moved_tracks(
    indexed: Mapping[str, Sequence[Track]], fingerprints: Mapping[Path, tuple[int, ...]]
) -> list[Track]:
    """Return, under their new paths, the tracks of recordings that are gone and equal a file of `fingerprints`."""
    paths_by_size = defaultdict(list)
    for recording_path, fingerprint in fingerprints.items():
        paths_by_size[fingerprint[:1]].append(recording_path)
    get_digest = cache(_hash_readable_file)

    def has_same_content(source: TrackSource, path: Path) -> bool:
        return source.digest == get_digest(path) if source.digest else source.fingerprint == fingerprints[path]

    moved: dict[Path, list[Track]] = {}
    for old_path, tracks in indexed.items():
        source, old_name = tracks[0].source, Path(old_path).name
        candidates = paths_by_size.get(source.fingerprint[:1], []) if source.fingerprint else []
        if not candidates or get_fingerprint(Path(old_path)) == source.fingerprint:
            continue
        # A file that was only touched or restored is still at its path. Among equal files, the name decides next.
        candidates = sorted(candidates, key=lambda path: (str(path) != old_path, path.name != old_name))
        matches = (path for path in candidates if path not in moved and has_same_content(source, path))
        if path := next(matches, None):
            source = replace(source, path=str(path), fingerprint=fingerprints[path], previous_path=old_path)
            moved[path] = [track._replace(source=replace(source, channel=track.source.channel)) for track in tracks]
    return [track for tracks in moved.values() for track in tracks]


def _hash_readable_file(path: Path) -> str | None:
    try:
        return hash_recording(path)
    except InputError:  # indexing reports it
        return None
