"""The columns of manifests and tables, and the conversion of their rows into utterances."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from asr_cli.corpus.audio_resolver import AUDIO_DIRECTORIES
from asr_cli.corpus.draft_records import to_draft
from asr_cli.corpus.ids import assign_utterance_ids
from asr_cli.corpus.readers.context import ReaderContext, ReaderItem
from asr_cli.corpus.readers.time_columns import TimeColumns, match_time_columns
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import InputError, format_list
from asr_cli.formats.fields import parse_channel
from asr_cli.formats.txt import read_transcript_text
from asr_cli.tabular import Schema

SCHEMA = Schema(
    audio=(
        *("audio_filepath", "path", "file_name", "wav_filename", "audio_filename"),
        *("audio_path", "audio_file", "file_path", "wav_path", "audio", "wav", "file", "video_filepath"),
    ),
    text=("text", "sentence", "transcript", "transcription", "normalized_text"),
    text_file=("text_filepath",),
    id=("id", "utterance_id", "utt_id"),
    speaker=("speaker", "speaker_id", "client_id", "spk_id"),
    channel=("channel",),
    split=("split", "subset", "partition", "set", "data_split", "dataset_split"),
)

_TIME_LIKE = re.compile(r"\d+(?::\d\d)*(?:[.,]\d+)?")
_COUNTER_NAME = re.compile(r"(?:id|index|votes|number|age)$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Columns:
    """The meaning of a table's header, or of the keys of a manifest's row."""

    names: tuple[str, ...]
    indices: Mapping[str, int]
    """By column of `SCHEMA`."""
    times: TimeColumns

    @cached_property
    def is_corpus(self) -> bool:
        return "audio" in self.indices or ("id" in self.indices and "text" in self.indices)

    @cached_property
    def read_indices(self) -> list[int]:
        return [*self.indices.values(), *(column.cell_index for column in self.times[:3] if column)]

    @property
    def unknown_indices(self) -> list[int]:
        known = {*self.indices.values(), *self.times.indices}
        return [index for index, name in enumerate(self.names) if name and index not in known]


class Record(NamedTuple):
    line_number: int
    columns: Columns
    cells: Sequence[str | None]
    """One for each of `columns.names`. None is a missing value."""

    def get_value(self, column: str) -> str | None:
        index = self.columns.indices.get(column)
        return None if index is None else self.cells[index]

    def get_stripped_value(self, column: str) -> str:
        index = self.columns.indices.get(column)
        return "" if index is None else (self.cells[index] or "").strip()

    def get_audio_name(self) -> str:
        name = self.get_value("audio")
        return (self.get_stripped_value("id") if name is None else name.strip()).replace("\\", "/")


@lru_cache(maxsize=256)
def match_columns(names: tuple[str, ...], text_columns: tuple[str, ...] = ()) -> Columns:
    """`text_columns` are names for the text that take precedence over those of `SCHEMA`."""
    indices = SCHEMA.match_columns(names) | (Schema(text=text_columns).match_columns(names) if text_columns else {})
    return Columns(names, indices, match_time_columns(names))


def describe_missing_column(column: str, header_names: Iterable[str]) -> str:
    present = ", ".join(repr(name[:40]) for name in list(header_names)[:20]) or "nothing"
    return f"has no {column} column: found {present}; name one of them {', '.join(SCHEMA.aliases[column][:4])}"


def convert_records(
    path: Path, records: Sequence[Record | InputError], context: ReaderContext, decimal_comma: bool = False
) -> list[ReaderItem]:
    """Convert the rows of the manifest or table at `path` into utterances with IDs."""
    valid_records = [record for record in records if isinstance(record, Record)]
    _check_segment_times(path, valid_records)
    converter = _RecordConverter(path, valid_records, context, decimal_comma)
    items = [record if isinstance(record, InputError) else converter.convert_record(record) for record in records]
    return [*assign_utterance_ids(items, converter.audio_directory), *converter.iter_notes()]


def _check_segment_times(path: Path, records: Sequence[Record]) -> None:
    """Raise if rows are evidently segments of one recording, but their start or end is in no known column."""
    if len({record.get_value("audio") for record in records}) == len(records):
        return
    by_recording: dict[tuple[Columns, str, str], list[Record]] = defaultdict(list)
    for record in records:
        times = record.columns.times
        if "audio" in record.columns.indices and not times.is_complete:
            by_recording[record.columns, record.get_audio_name(), record.get_stripped_value("channel")].append(record)
    for (columns, name, _), rows in by_recording.items():
        if len(rows) < 2 or len({row.get_value("text") for row in rows}) < 2:
            continue
        known = [column for column in columns.times[:3] if column and _has_distinct_times(rows, column.cell_index)]
        unknown = [
            repr(columns.names[index])
            for index in columns.unknown_indices
            if _has_distinct_times(rows, index) and not _COUNTER_NAME.search(columns.names[index])
        ]
        if len(known) + len(unknown) >= 2 or (known and not columns.times.duration):
            found = format_list([*(repr(column.name) for column in known), *unknown])
            reason = f"has several rows for {name}, but no start and end among {found}"
            raise InputError(path, f"{reason}; name the columns start and end, in seconds", rows[1].line_number)


def _has_distinct_times(rows: Sequence[Record], index: int) -> bool:
    values = {cell.strip() for row in rows if isinstance(cell := row.cells[index], str)} - {""}
    return len(values) > 1 and all(map(_TIME_LIKE.fullmatch, values))


class _RecordConverter:
    """A relative path starts at the table or, as in NeMo, at the working directory."""

    def __init__(self, path: Path, records: Sequence[Record], context: ReaderContext, decimal_comma: bool) -> None:
        self._path, self._context, self._decimal_comma = path, context, decimal_comma
        self._working_directory_count = 0
        self.audio_directory = self._find_audio_directory(records)

    def convert_record(self, record: Record) -> Utterance | InputError:
        try:
            return self._build_utterance(record)
        except ValueError as error:
            return InputError(self._path, str(error), record.line_number)
        except InputError as error:
            return InputError(self._path, f"its text file {error}", record.line_number)

    def iter_notes(self) -> Iterator[str]:
        if count := self._working_directory_count:
            yield f"{self._path}: audio paths resolved from the working directory: {count:,}"

    def _find_audio_directory(self, records: Sequence[Record]) -> Path:
        """The table's own directory, unless its audio is in a subdirectory, as in Common Voice and LJSpeech."""
        names = [name for record in records[:: len(records) // 20 + 1] if (name := record.get_audio_name())]
        for directory in (self._path.parent, *(self._path.parent / name for name in AUDIO_DIRECTORIES)):
            if any(self._context.resolver.resolve_path(directory / name) for name in names):
                return directory
        return self._path.parent

    def _build_utterance(self, record: Record) -> Utterance:
        audio = self._resolve_audio(record)
        offset, duration = record.columns.times.parse_span(record.cells, self._decimal_comma)
        text, is_draft = self._read_text(record)
        channel = record.get_stripped_value("channel")
        utterance = Utterance(
            record.get_stripped_value("id"),
            audio,
            text,
            offset,
            duration,
            record.get_stripped_value("speaker") or None,
            parse_channel(channel) if channel else None,
            split=record.get_stripped_value("split") or None,
            source_file=self._path,
            line_number=record.line_number,
        )
        return to_draft(utterance) if is_draft else utterance

    def _resolve_audio(self, record: Record) -> Path | None:
        if not (name := record.get_audio_name()):
            raise ValueError("names no audio file")
        stated_path = self.audio_directory / name
        if (audio := self._context.resolver.resolve_path(stated_path)) or record.get_value("audio") is None:
            return audio
        if not name.startswith("/") and (audio := find_from_working_directory(name)):
            self._working_directory_count += 1
        return audio or stated_path

    def _read_text(self, record: Record) -> tuple[str | None, bool]:
        """The text, and whether it comes from a file that is a draft."""
        text = record.get_value("text")
        if text or not (name := record.get_stripped_value("text_file").replace("\\", "/")):
            return text, False
        path = self._path.parent / name
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            path = find_from_working_directory(name) or path
        text = read_transcript_text(path)
        return text, self._context.draft_records.is_draft_text(path, text)


def find_from_working_directory(name: str) -> Path | None:
    """The file `name`, which may start with ``~``, if it exists."""
    expanded = os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    return Path(expanded) if os.path.isfile(expanded) else None  # noqa: PTH113
