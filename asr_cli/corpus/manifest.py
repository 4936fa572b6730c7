"""The native manifest, which is NeMo's: JSON Lines with one utterance per line."""

import json
import os
from collections.abc import Iterable
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from asr_cli.corpus.readers.columns import (
    Columns,
    Record,
    convert_records,
    describe_missing_column,
    match_columns,
)
from asr_cli.corpus.readers.context import ReaderContext, ReaderItem
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import InputError
from asr_cli.files import PathLike, atomic_write_bytes
from asr_cli.formats.fields import read_numbered_lines

# Numbers are kept as strings, so that an ID or a transcript such as 1.10 is not reformatted.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def read_manifest(path: Path, context: ReaderContext) -> list[ReaderItem]:
    lines = read_numbered_lines(path)
    if lines and lines[0][1].startswith("["):
        raise InputError(path, "is a JSON list; a manifest has one object on each line, with no commas between", 1)
    if lines and lines[0][1] == "{":
        raise InputError(path, "is indented JSON; a manifest has one whole object on each line", 1)
    records: list[Record | InputError] = []
    for line_number, line in lines:
        try:
            records.append(_parse_line(line, line_number, context.options.text_columns))
        except ValueError as error:
            records.append(InputError(path, str(error), line_number))
    return convert_records(path, records, context)


def is_manifest_line(line: str) -> bool:
    try:
        return bool(_parse_line(line))
    except ValueError:
        return False


def _parse_line(line: str, line_number: int = 1, text_columns: tuple[str, ...] = ()) -> Record:
    try:
        entry = _DECODER.decode(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}") from None
    except RecursionError:
        raise ValueError("is nested too deeply to be a manifest row") from None
    if not isinstance(entry, dict):
        raise ValueError('is not an object such as {"audio_filepath": "a.wav", "text": "..."}')
    if isinstance(entry.get("segments"), list) and "audio" in entry:
        raise ValueError("is a recogniser's output, not a manifest row")
    columns, cells = match_columns(tuple(entry), text_columns), list(entry.values())
    if not columns.is_corpus:
        raise ValueError(describe_missing_column("audio", entry))
    for index in columns.read_indices:
        if cells[index] is not None and (type(cells[index]) is not str or "\\u" in line):
            _validate_value(columns, index, cells[index])
    return Record(line_number, columns, cells)


def _validate_value(columns: Columns, index: int, value: object) -> None:
    if not isinstance(value, str):
        raise ValueError(f"its {columns.names[index]} must be text or a number, not {type(value).__name__}")
    is_file_name = index in (columns.indices.get("audio"), columns.indices.get("id"))
    try:  # the bytes of a file name that is not UTF-8 are written as surrogates
        value.encode(errors="surrogateescape" if is_file_name else "strict")
    except UnicodeEncodeError:
        raise ValueError(f"its {columns.names[index]} contains an unpaired surrogate") from None


def write_manifest(path: PathLike, utterances: Iterable[Utterance], extras: Iterable[dict[str, Any]] = ()) -> None:
    """Audio paths are relative to the manifest, so that both can move together. `extras` adds keys to each row."""
    directory = Path(path).resolve().parent
    with atomic_write_bytes(path) as file:
        for utterance, extra in zip(utterances, chain(extras, repeat({})), strict=False):
            line = json.dumps(_build_row(utterance, directory) | extra, ensure_ascii=False)
            file.write(line.encode(errors="backslashreplace") + b"\n")  # a surrogate becomes its JSON escape


def _build_row(utterance: Utterance, directory: Path) -> dict[str, Any]:
    if utterance.audio is None:
        raise utterance.make_error("has no audio file for a manifest to name")
    audio = utterance.audio.parent.resolve() / utterance.audio.name
    has_common_ancestor = audio.parts[:2] == directory.parts[:2]
    row = {
        "id": utterance.id,
        "audio_filepath": Path(os.path.relpath(audio, directory) if has_common_ancestor else audio).as_posix(),
        "offset": utterance.offset or None,
        "duration": utterance.duration,
        "channel": utterance.channel,
        "speaker": utterance.speaker,
        "split": utterance.split,
        "text": utterance.text,
    }
    return {key: value for key, value in row.items() if value is not None}
