"""Tables with a header: CSV, TSV, Common Voice and Hugging Face's ``metadata.csv``."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from asr_cli.audio.discovery import AUDIO_SUFFIXES
from asr_cli.corpus.readers.columns import (
    SCHEMA,
    Columns,
    Record,
    convert_records,
    describe_missing_column,
    match_columns,
)
from asr_cli.corpus.readers.context import ReaderContext, ReaderItem
from asr_cli.corpus.readers.ljspeech import is_ljspeech, read_ljspeech
from asr_cli.errors import InputError
from asr_cli.files import read_lines
from asr_cli.tabular import Header, find_header, iter_header_candidates, iter_rows

AUDIO_FILE_NAME = re.compile(rf"\w(?:{'|'.join(map(re.escape, AUDIO_SUFFIXES))})\b", re.IGNORECASE)


def find_corpus_header(lines: Sequence[str], text_columns: tuple[str, ...] = ()) -> Header | None:
    return find_header(
        lines, SCHEMA, lambda header: header.columns and match_columns(header.names, text_columns).is_corpus
    )


def read_table(path: Path, context: ReaderContext) -> list[ReaderItem]:
    lines = read_lines(path)
    header = find_corpus_header(lines, context.options.text_columns)
    if header is None and is_ljspeech(lines):
        return read_ljspeech(path, lines, context)
    if header is None:
        candidates = iter_header_candidates(lines, SCHEMA)
        closest = max(candidates, key=lambda header: (len(header.columns), len(header.names) > 1), default=None)
        if closest is None:
            return []
        raise InputError(path, describe_missing_column("audio", closest.names), closest.line_number)
    columns = match_columns(header.names, context.options.text_columns)
    # With only known columns, it is a list of recordings to transcribe. An unknown column may be a misnamed text.
    if not columns.indices.keys() & {"text", "text_file"} and columns.unknown_indices:
        raise InputError(path, describe_missing_column("text", header.names), header.line_number)
    if columns.times.error:
        raise InputError(path, columns.times.error, header.line_number)
    names = [name.casefold() for name in header.names]
    for index in columns.read_indices:
        if names.count(names[index]) > 1:
            raise InputError(path, f"has two columns named {header.names[index]!r}; rename one", header.line_number)
    records = list(_iter_records(path, lines, header, columns))
    return convert_records(path, records, context, decimal_comma=header.delimiter == ";")


def _iter_records(path: Path, lines: Sequence[str], header: Header, columns: Columns) -> Iterator[Record | InputError]:
    indices, names = columns.indices, list(header.names)
    width = max(number for number, name in enumerate(names, 1) if name)
    rows = iter_rows(lines, header.delimiter, header, multiline=header.delimiter in ",;", row_marker=AUDIO_FILE_NAME)
    for line_number, cells, error in rows:
        if error:
            yield InputError(path, error, line_number)
        elif cells == names:  # concatenated files repeat their header
            continue
        elif "".join(cells[width:]).strip():
            hint = f"a text that contains {header.delimiter!r} needs quotes around it"
            yield InputError(path, f"has {len(cells)} cells where the header has {width}; {hint}", line_number)
        elif len(cells) <= indices.get("audio", -1) or len(cells) < indices.get("text", -1):
            yield InputError(path, f"has only {len(cells)} of the header's {width} cells", line_number)
        else:
            yield Record(line_number, columns, [*cells, *[None] * (len(names) - len(cells))])
