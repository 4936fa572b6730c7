"""Draft marks for formats that cannot hold them. Those of ``DIR/NAME`` are in ``DIR/.asr-drafts/NAME.marks``."""

import math
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from asr_cli.corpus.utterance import Utterance
from asr_cli.files import read_text, write_text
from asr_cli.formats.draft_marks import MARKS_NAME, DraftMark, DraftMarks, format_marks
from asr_cli.formats.fields import get_format_suffix, strip_compression_suffix
from asr_cli.provenance import read_provenance

RECORD_DIRECTORY = f".{MARKS_NAME}"

_NO_MARKS = DraftMarks()


def get_record_path(path: Path) -> Path:
    return path.parent / RECORD_DIRECTORY / f"{strip_compression_suffix(path).name}.marks"


def has_keyed_rows(path: Path) -> bool:
    """Whether `path` names a Kaldi, LibriSpeech or Sphinx transcript, whose marks are scoped by utterance ID."""
    return path.name == "text" or ".trans.txt" in path.name.lower() or get_format_suffix(path) == ".transcription"


def add_marks(path: Path, marks: Iterable[DraftMark]) -> None:
    """Earlier marks are kept, so that the old draft stays marked if writing the new one fails."""
    record_path = get_record_path(path)
    earlier = read_text(record_path).split() if record_path.is_file() else []
    if entries := dict.fromkeys([*earlier, *format_marks(marks).split()]):
        write_text(record_path, "".join(f"{entry}\n" for entry in entries))


def clear_draft_record(path: Path) -> bool:
    """Delete the marks of `path`, and return whether it had any."""
    record_path = get_record_path(path)
    if not record_path.is_file():
        return False
    record_path.unlink()
    with suppress(OSError):  # it holds other records
        record_path.parent.rmdir()
    return True


def is_unedited_output(path: Path) -> bool:
    """Whether the extended attribute of `path` shows unedited recogniser output. Unlike a record, it follows a move."""
    if sys.platform == "linux":
        with suppress(OSError):
            if any(name.startswith("user.") for name in os.listxattr(path)) and (record := read_provenance(path)):
                return record.provenance.kind == "transcript" and not record.is_edited
    return False


def to_draft(utterance: Utterance) -> Utterance:
    return replace(utterance, text=None, draft=utterance.text)


class DraftRecords:
    """Reads the records of a corpus's files, listing each record directory once."""

    def __init__(self) -> None:
        self._listings: dict[str, set[str]] = {}

    def apply_marks[Other](self, items: Iterable[Utterance | Other]) -> Iterator[Utterance | Other]:
        """Turn each utterance that its file's record marks into a draft."""
        path, marks, is_keyed, is_moved_draft = None, _NO_MARKS, False, False
        for item in items:
            if isinstance(item, Utterance) and item.text is not None and item.source_file:
                if item.source_file is not path and item.source_file != path:
                    path, marks = item.source_file, self._load_marks(item.source_file)
                    is_keyed = bool(marks) and has_keyed_rows(path)
                    is_moved_draft = not marks and is_unedited_output(path)
                end = math.inf if item.duration is None else item.offset + item.duration
                if is_moved_draft or marks.is_draft(item.text, item.offset, end, item.id if is_keyed else ""):
                    yield to_draft(item)
                    continue
            yield item

    def is_draft_text(self, path: Path, text: str, start: float = 0.0, end: float = math.inf) -> bool:
        """Whether the record of `path` marks `text`."""
        marks = self._load_marks(path)
        return marks.is_draft(text, start, end) if marks else is_unedited_output(path)

    def _load_marks(self, path: Path) -> DraftMarks:
        directory = os.path.dirname(path)  # noqa: PTH120 (called for every file of a corpus)
        if directory not in self._listings:
            records = Path(directory, RECORD_DIRECTORY)
            self._listings[directory] = {record.name for record in records.iterdir()} if records.is_dir() else set()
        if self._listings[directory] and (record_path := get_record_path(path)).is_file():
            return DraftMarks(read_text(record_path))
        return _NO_MARKS
