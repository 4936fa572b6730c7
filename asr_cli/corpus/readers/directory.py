"""A directory of recordings, each with a transcript file of the same stem or with none."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from asr_cli.audio.discovery import has_audio_suffix
from asr_cli.corpus.readers.conflicts import get_pairing_key, resolve_conflicts
from asr_cli.corpus.readers.context import ReaderContext, ReaderItem
from asr_cli.corpus.readers.plain_text import read_plain_text
from asr_cli.corpus.readers.tiers import AmbiguousTiersError
from asr_cli.corpus.readers.transcript_files import get_transcript_reader, read_transcript_file
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import format_list
from asr_cli.formats.fields import strip_compression_suffix

_DOCUMENTATION = re.compile(r"read_?me|licen[cs]e|copying|notes?$|change|citation|speakers?|chapters|books$", re.I)


def list_transcripts(paths: Sequence[Path]) -> list[Path]:
    """The files that are certainly transcripts: annotation formats, and plain text beside its recording."""
    readers = {path: reader for path in paths if (reader := get_transcript_reader(path))}
    recordings = {get_pairing_key(path) for path in paths if has_audio_suffix(path)} if readers else set()
    return [
        path for path, reader in readers.items() if reader is not read_plain_text or get_pairing_key(path) in recordings
    ]


def read_files(paths: Sequence[Path], context: ReaderContext) -> Iterator[ReaderItem]:
    recordings = {path: get_pairing_key(path) for path in paths if has_audio_suffix(path)}
    transcripts = list(filter(get_transcript_reader, paths))
    stems = {get_pairing_key(path): path for path in transcripts}
    context.resolver.add_unpaired_audio((path for path, key in recordings.items() if key not in stems), stems.values())
    audio_directories = {path.parent for path in recordings}
    unrelated = {path: None for path in transcripts if _is_unrelated_text(path, audio_directories, context)}
    files = [read_transcript_file(path, context) for path in transcripts if path not in unrelated]
    empty = {file.path for file in files if not file.items}
    notes = resolve_conflicts(files)
    used_audio = set()
    for file in files:
        for item in file.items:
            if isinstance(item, AmbiguousTiersError):
                raise item
            if isinstance(item, Utterance) and item.audio:
                used_audio.add(item.audio)
            yield item
        if file.path in empty:
            yield f"{file.path} holds no utterances"
    paired = stems.keys() | {recordings.get(audio) or get_pairing_key(audio) for audio in used_audio}
    yield from (Utterance("", path, None, source_file=path) for path, key in recordings.items() if key not in paired)
    yield from notes
    if unrelated:
        yield f"text files skipped for having no recording: {format_list(list(unrelated), 1)}"


def _is_unrelated_text(path: Path, audio_directories: set[Path], context: ReaderContext) -> bool:
    """A text file among recordings is a transcript with missing audio, unless it is named like documentation."""
    if get_transcript_reader(path) is not read_plain_text:
        return False
    stem = strip_compression_suffix(path).stem
    if context.resolver.find_for_transcript(path, stem, Path(stem).stem):
        return False
    return bool(_DOCUMENTATION.match(stem) or (audio_directories and path.parent not in audio_directories))
