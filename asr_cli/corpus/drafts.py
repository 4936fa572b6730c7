"""Drafts: recogniser output in a format that is also a corpus. It counts as untranscribed until edited or accepted.

ELAN files and TextGrids hold their own marks, which their writers add. Other formats have a record beside them.
"""

from collections.abc import Iterator
from pathlib import Path

from asr_cli.corpus.draft_records import add_marks, has_keyed_rows, is_unedited_output
from asr_cli.corpus.draft_records import clear_draft_record as clear_draft_record
from asr_cli.corpus.readers.context import ReaderContext
from asr_cli.corpus.readers.transcript_files import get_transcript_reader, read_transcript_file
from asr_cli.corpus.utterance import CorpusOptions
from asr_cli.errors import InputError
from asr_cli.files import atomic_write_bytes
from asr_cli.formats.draft_marks import MARKS_NAME, DraftMark, mark_text
from asr_cli.formats.fields import get_format_suffix, read_document
from asr_cli.provenance import mark_edited


def record_drafts(path: Path, format_name: str, text: str) -> None:
    """Mark `text`, the recogniser output about to be written to `path`, if the corpus readers would read it there."""
    if path.exists() and not path.is_file():  # a device or a pipe
        return
    add_marks(path, _mark_output(path, format_name, text))


def is_draft_file(path: Path) -> bool:
    """Whether most of the text in a transcript file is unedited recogniser output."""
    return bool(get_transcript_reader(path)) and read_transcript_file(path, ReaderContext(CorpusOptions())).is_draft


def accept_drafts(path: Path) -> bool:
    """Remove the draft marks of one file, so that its text counts as typed. Return whether it had any."""
    if get_format_suffix(path) in (".eaf", ".textgrid"):
        was_draft = _remove_embedded_marks(path)
    else:
        is_corpus_file = bool(get_transcript_reader(path)) or has_keyed_rows(path)
        was_draft = is_corpus_file and (clear_draft_record(path) or is_unedited_output(path))
    if was_draft:
        mark_edited(path)  # a rerun must no longer replace it
    return was_draft


def _remove_embedded_marks(path: Path) -> bool:
    if MARKS_NAME.encode() not in read_document(path).replace(b"\0", b""):  # NUL bytes: a TextGrid may be UTF-16
        return False
    from asr_cli.formats import eaf, textgrid

    if (data := (eaf if get_format_suffix(path) == ".eaf" else textgrid).remove_draft_marks(path)) is None:
        return False
    with atomic_write_bytes(path) as file:
        file.write(data)
    return True


def _mark_output(path: Path, format_name: str, text: str) -> Iterator[DraftMark]:
    """Split `text` into utterances as the reader for the name of `path` will."""
    from asr_cli.formats import srt, vtt

    suffix, lines = get_format_suffix(path), text.split("\n")
    if suffix in (".srt", ".vtt"):
        for cue in (srt if suffix == ".srt" else vtt).parse_cues(path, lines):
            if not isinstance(cue, InputError):
                yield mark_text(" ".join(cue.lines), cue.start, cue.end)
    elif has_keyed_rows(path) and format_name == "trn":
        rows = (line.removesuffix(")").rpartition("(") for line in lines if line)
        yield from (mark_text(row_text, scope=row_id) for row_text, _, row_id in rows)
    elif has_keyed_rows(path):
        yield from (mark_text(" ".join(words[1:]), scope=words[0]) for line in lines if (words := line.split()))
    elif suffix in (".txt", ".lab"):
        yield mark_text(text)
