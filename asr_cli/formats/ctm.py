"""NIST time-marked words (CTM): ``file channel start duration word [confidence]``."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from asr_cli.errors import InputError
from asr_cli.formats.views import to_single_line
from asr_cli.transcript import Transcript, Word

_ALTERNATIVE_TAGS = {"<ALT_BEGIN>": "{", "<ALT>": "/", "<ALT_END>": "}"}
_ALTERNATIVE_DELIMITERS = re.compile(r"[{/}]")
_CONFIDENCE = re.compile(r"\d*\.?\d+(e-?\d+)?")
_TIMES = re.compile(r"\d+\.\d+ \d+\.\d+|\* \*")


@dataclass(frozen=True, slots=True)
class AlternativeGroup(Word):
    """The lines from ``<ALT_BEGIN>`` to ``<ALT_END>`` as one word, whose text is NIST's ``{ a / b }``."""

    members: tuple[Word, ...] = ()


class FormattedWord(NamedTuple):
    """The fields that CTM and RTTM share."""

    recording: str
    channel: str
    times_and_text: str
    confidence: str | None


def render_transcript(transcript: Transcript) -> str:
    return "".join(" ".join(filter(None, word)) + "\n" for word in format_words(transcript))


def format_words(transcript: Transcript) -> Iterator[FormattedWord]:
    """Yield the words sorted by channel and time, as sclite requires, even where segments overlap."""
    recording = _format_field(transcript.id) or "audio"
    words_by_channel: dict[str, list[Word]] = defaultdict(list)
    for segment in transcript.segments:
        words_by_channel[_format_field(segment.channel_name or str(segment.channel or 1))] += segment.words
    for channel in sorted(words_by_channel, key=lambda name: (len(name), name)):
        for word in sorted(words_by_channel[channel], key=attrgetter("start")):
            if text := _format_field(word.text):
                confidence = f"{word.confidence:.3f}" if math.isfinite(word.confidence) else None
                yield FormattedWord(
                    recording, channel, f"{word.start:.3f} {word.end - word.start:.3f} {text}", confidence
                )


def _format_field(text: str) -> str:
    return to_single_line(text).replace(" ", "_")


def looks_like_ctm(lines: Sequence[str]) -> bool:
    rows = [line.split() for line in lines[:100] if line.strip() and not line.startswith(";;")]
    return bool(rows) and all(len(row) >= 5 and _TIMES.fullmatch(" ".join(row[2:4])) for row in rows)


def parse_ctm(path: Path, lines: Sequence[str]) -> dict[str, dict[str, list[Word]]]:
    """Return the words by recording and channel name, in file order. ``{``, ``/`` and ``}`` in a word are escaped."""
    words: dict[str, dict[str, list[Word]]] = defaultdict(lambda: defaultdict(list))
    for recording, channel, word in _iter_words(path, lines):
        words[recording][channel].append(word)
    return {recording: dict(words_by_channel) for recording, words_by_channel in words.items()}


def _iter_words(path: Path, lines: Sequence[str]) -> Iterator[tuple[str, str, Word]]:
    group_tokens: list[str] = []
    members: list[Word] = []
    for line_number, line in enumerate(lines, 1):
        fields = line.split()
        if not fields or line.startswith(";"):
            continue
        delimiter = _ALTERNATIVE_TAGS.get(fields[4].upper()) if len(fields) > 4 and "<" in line else None
        if delimiter is None and not group_tokens:
            word = _parse_word(fields, path, line_number)
            yield fields[0], fields[1], word
        elif delimiter is None:
            members.append(_parse_word(fields, path, line_number))
            group_tokens.append(members[-1].text)
        elif (delimiter == "{") == bool(group_tokens):
            reason = f"has {fields[4]} out of order; the order is {', '.join(_ALTERNATIVE_TAGS)}"
            raise InputError(path, reason, line_number)
        else:
            group_tokens += ["@", delimiter] if group_tokens and group_tokens[-1] in ("{", "/") else [delimiter]
        if delimiter == "}":
            if members:
                start, end = min(word.start for word in members), max(word.end for word in members)
                yield (
                    fields[0],
                    fields[1],
                    AlternativeGroup(" ".join(group_tokens), start, end, math.nan, tuple(members)),
                )
            group_tokens, members = [], []
    if group_tokens:
        raise InputError(path, "ends before <ALT_END>", len(lines))


def _parse_word(fields: list[str], path: Path, line_number: int) -> Word:
    try:
        start, duration, text = float(fields[2]), float(fields[3]), fields[4]
    except (IndexError, ValueError):
        start = duration = math.nan
    if not math.isfinite(start + duration):
        reason = "is not a CTM line: expected recording, channel, start, duration and word, with times such as 0.25"
        raise InputError(path, reason, line_number)
    text = text if text.isalpha() else _ALTERNATIVE_DELIMITERS.sub(r"\\\g<0>", text)
    confidence = float(fields[5]) if len(fields) > 5 and _CONFIDENCE.fullmatch(fields[5]) else math.nan
    return Word(text, start, start + duration, confidence)
