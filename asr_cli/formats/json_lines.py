"""Transcripts as JSON Lines: one object per transcript, with its segments, words and N-best hypotheses."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from asr_cli.errors import InputError
from asr_cli.transcript import Hypothesis, Segment, Transcript, Word

_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_WHITESPACE = re.compile(r"\s*")


class JsonRecord(NamedTuple):
    line_number: int
    id: str
    text: str
    speaker: str
    words_by_channel: dict[str, list[Word]]
    """The channel name is empty for segments that have none."""


def render_transcript(transcript: Transcript) -> str:
    record = {
        "id": transcript.id,
        "audio": transcript.audio,
        "duration": _round_number(transcript.duration),
        "text": transcript.text,
        "segments": [_serialize_segment(segment) for segment in transcript.segments],
    }
    return json.dumps(record, ensure_ascii=False) + "\n"


def _serialize_segment(segment: Segment) -> dict[str, Any]:
    record: dict[str, Any] = {
        "start": _round_number(segment.start),
        "end": _round_number(segment.end),
        "text": segment.text,
    }
    if segment.channel is not None:
        record["channel"] = segment.channel
    record["words"] = [_serialize_word(word) for word in segment.words]
    if segment.hypotheses:
        record["hypotheses"] = [_serialize_hypothesis(hypothesis) for hypothesis in segment.hypotheses]
    return record


def _serialize_word(word: Word) -> dict[str, Any]:
    return {
        "text": word.text,
        "start": _round_number(word.start),
        "end": _round_number(word.end),
        "confidence": _round_number(word.confidence),
    }


def _serialize_hypothesis(hypothesis: Hypothesis) -> dict[str, Any]:
    return {
        "text": hypothesis.text,
        "score": _round_number(hypothesis.score),
        "acoustic_score": _round_number(hypothesis.acoustic_score),
        "lm_score": _round_number(hypothesis.lm_score),
    }


def _round_number(value: float) -> float | None:
    """JSON has no infinity or NaN."""
    return round(float(value), 3) if math.isfinite(value) else None


def looks_like_json(text: str) -> bool:
    return bool(_JSON_START.match(text))


def parse_json(path: Path, text: str, text_key: str = "text") -> Iterator[JsonRecord]:
    """Parse objects with ``id`` and `text_key`: a single one, an array, or a sequence such as JSON Lines."""
    for line_number, item in iter_json_items(path, text):
        try:
            yield _parse_record(item, line_number, text_key)
        except (AttributeError, KeyError, TypeError, ValueError):
            reason = f'is not a transcript: expected an object with "id" and "{text_key}"'
            raise InputError(path, reason, line_number) from None


def iter_json_items(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Yield each top-level value, or each element of one that is an array, with its line number."""
    for line_number, value in iter_json_values(path, text):
        for item in value if isinstance(value, list) else [value]:
            yield line_number, item


def iter_json_values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    decode = json.JSONDecoder(parse_int=str).raw_decode
    line_number, previous_start, end = 1, 0, 0
    while (whitespace := _WHITESPACE.match(text, end)) and (start := whitespace.end()) < len(text):
        line_number, previous_start = line_number + text.count("\n", previous_start, start), start
        try:
            value, end = decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(path, f"is not valid JSON: {error.msg}", error.lineno) from error
        except RecursionError:
            raise InputError(path, "is nested too deeply to be a transcript", line_number) from None
        yield line_number, value


def _parse_record(item: dict[str, Any], line_number: int, text_key: str) -> JsonRecord:
    words_by_channel: dict[str, list[Word]] = {}
    for segment in item.get("segments", ()) if text_key == "text" else ():
        if words := [_parse_word(word) for word in segment.get("words", ())]:
            words_by_channel.setdefault(str(segment.get("channel") or ""), []).extend(words)
    recording = PureWindowsPath(
        item.get("audio") or item.get("audio_filepath") or ""
    ).stem  # PureWindowsPath accepts both path separators
    record_id, speaker = (item.get("id") or recording or item["id"]).strip(), str(item.get("speaker") or "")
    return JsonRecord(line_number, record_id, item[text_key].strip(), speaker, words_by_channel)


def _parse_word(word: dict[str, Any]) -> Word:
    confidence = float(word.get("confidence", math.nan))
    return Word(word["text"].strip(), float(word["start"]), float(word["end"]), confidence)
