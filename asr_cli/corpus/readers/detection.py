"""Detecting the layout of a corpus from its path."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from asr_cli.audio.discovery import has_audio_suffix, walk_files
from asr_cli.corpus.manifest import is_manifest_line, read_manifest
from asr_cli.corpus.readers.columns import match_columns
from asr_cli.corpus.readers.context import Reader, ReaderContext, ReaderItem
from asr_cli.corpus.readers.directory import list_transcripts, read_files
from asr_cli.corpus.readers.kaldi import is_kaldi_directory, read_kaldi
from asr_cli.corpus.readers.lhotse import get_recordings_path, is_lhotse, read_lhotse
from asr_cli.corpus.readers.ljspeech import is_ljspeech
from asr_cli.corpus.readers.plain_text import read_plain_text
from asr_cli.corpus.readers.sphinx import read_sphinx
from asr_cli.corpus.readers.table import AUDIO_FILE_NAME, find_corpus_header, read_table
from asr_cli.corpus.readers.transcript_files import get_transcript_reader, read_transcript_file
from asr_cli.errors import InputError, format_list
from asr_cli.files import open_bytes
from asr_cli.formats.fields import get_format_suffix, strip_compression_suffix
from asr_cli.tabular import MAX_HEADER_LINE

_MANIFEST_SUFFIXES = (".jsonl", ".json", ".ndjson", ".manifest")
_TABLE_SUFFIXES = (*_MANIFEST_SUFFIXES, ".csv", ".tsv")
_MAX_JSON_ENTRY_LINES = 2000
_KNOWN_LAYOUTS = "a NeMo or Lhotse manifest, CSV, TSV, ELAN, TextGrid, STM, SRT, VTT or Sphinx file, or a directory"


def read_path(path: Path, context: ReaderContext) -> Iterable[ReaderItem]:
    if path.is_dir():
        return _read_directory(path, context)
    if not path.exists():
        raise InputError(path, "does not exist")
    if has_audio_suffix(path):
        same_stem = [
            other for other in sorted(path.parent.iterdir()) if strip_compression_suffix(other).stem == path.stem
        ]
        return read_files([other for other in same_stem if other == path or not has_audio_suffix(other)], context)
    reader = detect_file_reader(path)
    if reader is None and get_format_suffix(path) in _TABLE_SUFFIXES:  # its own reader gives the most specific error
        reader = read_manifest if get_format_suffix(path) in _MANIFEST_SUFFIXES else read_table
    if (
        reader is None
        and get_transcript_reader(path)
        and context.resolver.find_for_transcript(path, strip_compression_suffix(path).stem)
    ):
        reader = read_plain_text
    if reader is None:
        raise InputError(path, f"is not a corpus in a known layout; give {_KNOWN_LAYOUTS}")
    return context.draft_records.apply_marks(reader(path, context))


def detect_file_reader(path: Path) -> Reader | None:
    """The reader for `path`, if it is certainly a corpus."""
    if path.name == "wav.scp":
        return lambda path, context: read_kaldi(path.parent, context)
    if get_format_suffix(path) == ".fileids":
        return lambda path, context: read_sphinx(strip_compression_suffix(path).with_suffix(".transcription"), context)
    if get_format_suffix(path) == ".transcription":
        return read_sphinx
    if (reader := get_transcript_reader(path)) and reader is not read_plain_text:
        return reader
    if not path.is_file():  # reading from a pipe would consume it
        return None
    with open_bytes(path) as file:
        is_json_list = file.read(2) in (b"[\n", b"[\r")  # indented, so that one entry spans many lines
        file.seek(0)
        line_count = _MAX_JSON_ENTRY_LINES if is_json_list else MAX_HEADER_LINE
        # An encoding error is left to the reader, which reports its line.
        head = b"".join(file.readline(1_000_000) for _ in range(line_count)).decode("utf-8-sig", "replace")
    if is_lhotse(head):
        return read_lhotse
    lines = head.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if any(is_manifest_line(line.strip()) for line in lines[:MAX_HEADER_LINE]):
        return read_manifest
    header = find_corpus_header(lines)  # one known name is not enough: a transcript can be the word "file"
    if header and (
        len(match_columns(header.names).read_indices) > 1
        or any(map(AUDIO_FILE_NAME.search, lines[header.line_number :]))
    ):
        return read_table
    return read_table if get_format_suffix(path) == ".csv" and is_ljspeech(lines) else None


def _read_directory(directory: Path, context: ReaderContext) -> Iterable[ReaderItem]:
    if is_kaldi_directory(directory):
        return context.draft_records.apply_marks(read_kaldi(directory, context))
    paths = list(walk_files(directory))
    tables = [path for path in paths if get_format_suffix(path) in _TABLE_SUFFIXES]
    lhotse_recordings = set(map(get_recordings_path, tables))  # read through their supervisions
    indexes = [
        *(path for path in paths if path.name == "wav.scp" or get_format_suffix(path) == ".transcription"),
        *(path for path in tables if path not in lhotse_recordings),
    ]
    transcripts = list_transcripts(paths) if indexes else []
    metadata = [path for path in tables if strip_compression_suffix(path).stem.lower() == "metadata"]
    selected, notes = list(filter(detect_file_reader, metadata)), []
    if not selected and _are_all_drafts(transcripts, context):
        selected = list(filter(detect_file_reader, indexes)) or ([] if transcripts else metadata)
        if selected and transcripts:
            notes.append(f"drafts skipped, since {selected[0]} lists the corpus: {format_list(transcripts, 3)}")
    if len(selected) > 1:  # usually the training and test sets, which must not be mixed implicitly
        names = ", ".join(path.relative_to(directory).as_posix() for path in selected[:12])
        raise InputError(directory, f"holds several corpora; name the file or files to use: {names}")
    if selected:
        return [*read_path(selected[0], context), *notes]
    skipped = [] if transcripts else tables[:3]
    return [*read_files(paths, context), *(f"skipped for having no known columns: {path}" for path in skipped)]


def _are_all_drafts(transcripts: Sequence[Path], context: ReaderContext) -> bool:
    """Transcripts beside the recordings take precedence over a manifest or table, but drafts and empty files do not."""
    scratch = ReaderContext(context.options)
    files = (read_transcript_file(path, scratch) for path in transcripts)
    return all(file.is_draft or not file.items for file in files)
