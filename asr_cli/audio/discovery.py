"""Finding the audio files in a directory tree."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePath

# In order of preference, least compressed first, for files that share a stem.
AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".sph", ".aif", ".aiff", ".aifc", ".au", ".caf", ".w64", ".wv"),
    *(".wave", ".bwf", ".rf64", ".nist", ".ape", ".tta"),
    *(".opus", ".ogg", ".oga", ".m4a", ".m4b", ".aac", ".mp3", ".mp2", ".wma", ".amr", ".ac3"),
    *(".eac3", ".dts", ".spx", ".weba", ".mpga", ".awb", ".3ga", ".dss"),
    *(".mp4", ".m4v", ".mov", ".mkv", ".mka", ".webm", ".avi", ".mpg", ".mpeg", ".wmv", ".3gp", ".mts"),
    *(".ts", ".m2ts", ".flv", ".f4v", ".ogv", ".asf", ".vob", ".mxf", ".3g2", ".3gpp"),
)
# The usual neighbours of recordings, which are not worth probing.
_NON_AUDIO_SUFFIXES = frozenset(
    (
        *(".txt", ".lab", ".trn", ".stm", ".ctm", ".rttm", ".phn", ".wrd", ".srt", ".vtt", ".eaf", ".pfsx"),
        *(".textgrid", ".json", ".jsonl", ".csv", ".tsv", ".xml", ".html", ".md", ".pdf", ".jpg", ".jpeg", ".png"),
        *(".m3u", ".m3u8", ".ffconcat"),  # playlists would repeat the files that they list
    )
)


def has_audio_suffix(path: PurePath) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES


def is_recording(path: Path) -> bool:
    """Whether `path` has an audio suffix, or another or no suffix and content that FFmpeg recognises as audio."""
    if has_audio_suffix(path):
        return True
    if path.suffix.lower() in _NON_AUDIO_SUFFIXES or not path.is_file():
        return False
    from asr_cli.audio.container import has_audio_track

    return has_audio_track(path)


def walk_files(directory: Path) -> Iterator[Path]:
    """Yield every file under `directory` in sorted order. Hidden entries and symlink cycles are skipped."""
    visited = set()
    for parent, subdirectories, file_names in os.walk(directory, followlinks=True):
        if (real_path := os.path.realpath(parent)) in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(file_names) if not name.startswith("."))
