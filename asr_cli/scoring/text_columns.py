"""Selects the column or JSON key that has a file's text. A system's output often holds a copy of the reference too."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from asr_cli.corpus.readers.columns import SCHEMA
from asr_cli.errors import InputError, format_list
from asr_cli.tabular import Header, Schema, find_header, iter_rows

SAMPLE_ROW_COUNT = 200
PREDICTION_NAMES = ("pred_text", "prediction", "hypothesis", "hyp", "pred")

_ID_NAMES = "id key name utt utterance segment sample utt_id utterance_id segment_id sample_id utt_name file_id"
_REFERENCE_NAMES = "reference ref references refs ref_text reference_text ground_truth truth gt gold target target_text"
_NEUTRAL_NAMES = (*SCHEMA.aliases["text"], "words", "label")
_ID_SCHEMA = Schema(id=_ID_NAMES.split(), audio=SCHEMA.aliases["audio"])
_METADATA_SCHEMA = Schema(
    other=[name for column, names in SCHEMA.aliases.items() if column != "text" for name in names]
)
_REFERENCE_SCHEMA, _NEUTRAL_SCHEMA = Schema(text=_REFERENCE_NAMES.split()), Schema(text=_NEUTRAL_NAMES)

_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PREDICTION_PART = re.compile(r"preds?|predict(ed|ions?)|hyps?|hypos?|hypothes[ei]s|asr|decoded|recogni[sz]ed|outputs?")
_METADATA_PART = re.compile(
    r"ids?|scores?|conf|confidences?|prob|probability|logprob|lang|language|speaker|time|timestamps|duration|len|length"
    r"|[wc]er|errors|path|filepath|file|dir|model|tokens|labels?"
)
_VARIANT_PART = re.compile(r"norm|normali[sz]ed|raw|original|orig|clean|cleaned|processed|pc|pnc|translation|prompt")
_WORD = re.compile(r"[^\W\d_]{1,3}")  # short pieces, since some scripts have no spaces


class ColumnRequest(NamedTuple):
    is_hypothesis: bool
    name: str | None = None
    """The column that the user named."""

    @property
    def parameter(self) -> str:
        return "`hypothesis_column`" if self.is_hypothesis else "`reference_column`"


class TextTable(NamedTuple):
    header: Header
    id_index: int
    is_id_audio_path: bool


def find_text_table(lines: Sequence[str], request: ColumnRequest) -> TextTable | None:
    """Return the header that names an ID or audio column and a column of text, if one of the first lines does."""

    def is_valid(header: Header) -> bool:
        others = tuple(name for index, name in enumerate(header.names) if index not in header.columns.values())
        has_text = _REFERENCE_SCHEMA.match_columns(others) or _NEUTRAL_SCHEMA.match_columns(others)
        is_named = request.name is not None and request.name.casefold() in map(str.casefold, others)
        return bool(header.columns and (has_text or is_named or any(map(_is_prediction_name, others))))

    if not (header := find_header(lines, _ID_SCHEMA, is_valid)):
        return None
    return TextTable(header, header.columns.get("id", header.columns.get("audio", 0)), "id" not in header.columns)


def sample_table(lines: Sequence[str], header: Header) -> list[dict[str, str]]:
    """Return the header's names as an empty row, and then the first rows."""
    rows = iter_rows(lines[: header.line_number + SAMPLE_ROW_COUNT], header.delimiter, header)
    return [dict.fromkeys(header.names, ""), *(dict(zip(header.names, row.cells, strict=False)) for row in rows)]


def select_text_column(path: Path, rows: Sequence[Mapping[str, object]], request: ColumnRequest) -> str | None:
    """Return the name of the text column, given the first `rows` of `path`, or None if no name is a known one."""
    names = tuple({name: None for row in rows for name, value in row.items() if isinstance(value, str | None)})
    if request.name:
        if matches := [name for name in names if name.casefold() == request.name.casefold()]:
            return matches[0]
        raise InputError(path, f"has no column {request.name!r} for {request.parameter}, only {format_list(names, 10)}")
    predictions = [name for name in names if _is_prediction_name(name)]
    reference, neutral = (
        [names[index] for index in schema.match_columns(names).values()]
        for schema in (_REFERENCE_SCHEMA, _NEUTRAL_SCHEMA)
    )
    if not request.is_hypothesis:
        candidates = reference or neutral or predictions
    elif predictions:
        candidates = [name for name in predictions if not _has_part(name, _VARIANT_PART)] or predictions
    elif candidates := neutral or reference:
        candidates += [
            name for name in names if name not in reference and _may_be_prediction(name, candidates[0], rows)
        ]
    if len(candidates) > 1:
        reason = f"has several columns of transcripts: {format_list(candidates, 10)}; name one with {request.parameter}"
        raise InputError(path, reason)
    return next(iter(candidates), None)


def _has_part(name: str, pattern: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(part.lower()) for part in _NAME_PART.findall(name))


def _is_prediction_name(name: str) -> bool:
    return len(name.split()) <= 2 and _has_part(name, _PREDICTION_PART) and not _has_part(name, _METADATA_PART)


def _may_be_prediction(name: str, text_column: str, rows: Sequence[Mapping[str, object]]) -> bool:
    """Return whether the column `name` resembles `text_column` as a recogniser's output resembles its reference."""
    if _METADATA_SCHEMA.match_columns((name,)) or _has_part(name, _VARIANT_PART) or _has_part(name, _METADATA_PART):
        return False
    if _ID_SCHEMA.match_columns((name,)):
        return False
    pairs = [[set(_WORD.findall(str(row.get(key) or "").lower())) for key in (name, text_column)] for row in rows]
    shared_count = sum(len(first & second) for first, second in pairs)
    return any(first != second for first, second in pairs) and 4 * shared_count > sum(len(text) for _, text in pairs)
