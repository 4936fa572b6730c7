"""Resolving the audio file of a transcript or a table row whose stated path is missing or inexact."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from asr_cli.audio.discovery import AUDIO_SUFFIXES, has_audio_suffix
from asr_cli.formats.fields import strip_compression_suffix
from asr_cli.text.rules import normalize_nfc

AUDIO_DIRECTORIES = ("clips", "wavs", "wav", "audio", "audios", "sph")


def fold_name(name: str) -> str:
    """Equal for names that macOS or Windows treat as the same file."""
    return normalize_nfc(name).casefold()


class AudioResolver:
    """Finds recordings by name. Each directory is listed once."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._unpaired_audio: dict[str, list[Path]] = defaultdict(list)
        self._transcript_stems: Counter[str] = Counter()

    def find_in_directory(self, directory: Path, stem: str) -> Path | None:
        """The recording in `directory` with this `stem`, in any format."""
        names = self._list_audio(directory).get(fold_name(stem), [])
        exact = [name for name in names if name.startswith(stem)]
        return _select_least_compressed(directory / name for name in exact or names)

    def resolve_path(self, path: Path) -> Path | None:
        """The recording at `path`, allowing for a different case and a missing suffix."""
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            return path
        if not has_audio_suffix(path):
            return self.find_in_directory(path.parent, path.name)
        names = self._list_audio(path.parent).get(fold_name(path.stem), [])
        return next((path.with_name(name) for name in names if fold_name(name) == fold_name(path.name)), None)

    def find_for_transcript(self, transcript: Path, *stems: str) -> Path | None:
        """Search for `stems` beside `transcript`, then among the unpaired audio, then in `AUDIO_DIRECTORIES`."""
        directory = transcript.parent
        for stem in stems:
            if audio := self.find_in_directory(directory, stem):
                return audio
        for stem in stems:
            if audio := self._find_unpaired(directory, fold_name(stem)):
                return audio
        nearby = (base / name for base in (directory, directory.absolute().parent) for name in AUDIO_DIRECTORIES)
        return next((audio for base in nearby for stem in stems if (audio := self.find_in_directory(base, stem))), None)

    def add_unpaired_audio(self, recordings: Iterable[Path], transcripts: Iterable[Path]) -> None:
        """Make `recordings`, which have no transcript beside them, available to transcripts in other directories."""
        for path in recordings:
            self._unpaired_audio[fold_name(path.stem)].append(path)
        self._transcript_stems.update(fold_name(strip_compression_suffix(path).stem) for path in transcripts)

    def _find_unpaired(self, directory: Path, key: str) -> Path | None:
        candidates = self._unpaired_audio.get(key, [])
        if self._transcript_stems[key] > 1 or len({path.parent for path in candidates}) > 1:
            # As in wav/p1/x.wav and txt/p1/x.txt.
            candidates = [path for path in candidates if path.parent.name == directory.name]
        return _select_least_compressed(candidates) if len({path.parent for path in candidates}) == 1 else None

    def _list_audio(self, directory: Path) -> dict[str, list[str]]:
        """The names of the audio files in `directory`, by folded stem."""
        if directory not in self._listings:
            listing = self._listings.setdefault(directory, {})
            try:
                names = os.listdir(directory)  # noqa: PTH208 (a Path for each name would triple the time)
            except (OSError, ValueError):
                names = []
            for name in names:
                stem, _, suffix = name.rpartition(".")
                if f".{suffix.lower()}" in AUDIO_SUFFIXES:
                    listing.setdefault(fold_name(stem), []).append(name)
        return self._listings[directory]


def _select_least_compressed(paths: Iterable[Path]) -> Path | None:
    return min(paths, key=lambda path: AUDIO_SUFFIXES.index(path.suffix.lower()), default=None)
