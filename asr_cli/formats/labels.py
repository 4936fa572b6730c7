"""Text and label files whose lines start with times: HTK, TIMIT, Festival, Audacity and timestamped transcripts."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from asr_cli.errors import InputError
from asr_cli.formats.fields import parse_clock_time, parse_seconds
from asr_cli.tabular import split_line

_NUMBER = r"\d{1,15}(?:[.,]\d+)?(?:[eE][-+]\d\d?)?"
_CLOCK = r"(?:\d{1,3}:)?\d{1,2}:\d\d(?:[.,]\d+)?"
_SPAN_LINE = re.compile(rf"\[?({_NUMBER})s?(?:\s*(?:,|-+>)\s*|\s+)({_NUMBER})s?\]?(?:\s+(.*))?")
_DELIMITED_SECONDS = re.compile(r'"?\d+\.\d+(?:[eE][-+]\d+)?"?([\t,;])"?\d+(?:\.\d+)?"?(?:\1|$)')
_CLOCK_LINE = re.compile(rf"([\[(])?({_CLOCK})(?:(?:\s*(?:-*>|[-–])\s*|\s+)({_CLOCK}))?[\])]?(?:\s+(.*))?")
_NON_LABEL_LINE = re.compile(r"\\\t|(?:start|begin|onset|tmin)[^\t]*\t(?:end|stop|offset|tmax)", re.IGNORECASE)
"""Audacity's frequency range of a label, or a header."""
_XLABEL_LINE = re.compile(rf"{_NUMBER}\s+\d+(?:\s+(.*))?")
_HTK_SCORE = re.compile(r"\s+-?\d+\.\d+(?:[eE][-+]?\d+)?(\s.*)?$")
_HTS_CONTEXT = re.compile(r"\S+-\S+\+\S+")
_SILENCE_LABELS = {"sil", "sp", "pau", "h#", "<sil>", "!sil", "silb", "sile", "<s>", "</s>", "!enter", "!exit"}
_MIN_TICKS = 1000
"""Smaller whole numbers are too few samples, or units of 100 ns, to end an utterance. They are taken as spoken."""


class Label(NamedTuple):
    line_number: int
    text: str
    span: tuple[float, float] | None = None
    """The start and end in seconds, if the file gives both in a known unit."""


def parse_labels(path: Path, lines: Sequence[tuple[int, str]]) -> list[Label]:
    """The text of `lines`, which are numbered and not blank, without any times and silence labels."""
    labels = _parse_xlabel(lines) or _parse_span_lines(path, lines) or _parse_clock_lines(path, lines)
    if labels:
        return [label for label in labels if label.text and label.text.lower() not in _SILENCE_LABELS]
    if lines and lines[0][1] == "#!MLF!#":
        raise InputError(path, "is an HTK master label file; split it into one .lab file per recording", lines[0][0])
    return [Label(*line) for line in lines]


def _parse_xlabel(lines: Sequence[tuple[int, str]]) -> list[Label]:
    """Festival and ESPS: a header that ends with ``#``, then ``end colour label``."""
    body_start = next((index for index, (_, line) in enumerate(lines[:20], 1) if line == "#"), len(lines))
    labels = [Label(n, match[1] or "") for n, line in lines[body_start:] if (match := _XLABEL_LINE.fullmatch(line))]
    return labels if len(labels) == len(lines) - body_start else []


def _parse_span_lines(path: Path, lines: Sequence[tuple[int, str]]) -> list[Label]:
    """``start end text``. Decimal numbers are seconds; whole numbers are samples (TIMIT) or 100 ns (HTK)."""
    delimiter = next((match[1] for _, line in lines if (match := _DELIMITED_SECONDS.match(line))), None)
    if delimiter:
        lines = [(line_number, "\t".join(split_line(line, delimiter, 3)).strip()) for line_number, line in lines]
    lines = [line for line in lines if not _NON_LABEL_LINE.match(line[1])]
    matches = {line_number: match for line_number, line in lines if (match := _SPAN_LINE.fullmatch(line))}
    has_words = any(re.search(r"[^\W\d]", match[3] or "") for match in matches.values())
    if not matches or not (delimiter or (has_words and 2 * len(matches) >= len(lines))):
        return []
    spans = [(float(match[1].replace(",", ".")), float(match[2].replace(",", "."))) for match in matches.values()]
    is_seconds = not all((match[1] + match[2]).isdecimal() for match in matches.values())
    if is_seconds:
        is_timed = len(spans) > 1 or spans[0][0] == 0 or bool(delimiter) or lines[0][1].startswith("[")
    else:
        is_chained = len(spans) > 1 and all(first[1] <= second[0] for first, second in pairwise(spans))
        is_timed = spans[-1][1] >= _MIN_TICKS and (spans[0][0] == 0 or is_chained or path.suffix.lower() == ".lab")
    if not is_timed or 2 * sum(start <= end for start, end in spans) <= len(spans):
        return []
    labels = []
    for line_number, _ in lines:
        try:
            if not (match := matches.get(line_number)):
                raise ValueError("has no start and end time, as the other lines have")
            text = (match[3] or "") if is_seconds else _parse_htk_label(match[3] or "")
            span = (
                (parse_seconds(match[1], "start", True), parse_seconds(match[2], "end", True)) if is_seconds else None
            )
        except ValueError as error:
            raise InputError(path, str(error), line_number) from None
        labels.append(Label(line_number, text, span))
    return labels


def _parse_htk_label(text: str) -> str:
    """Remove the score that HVite writes after a label."""
    score = _HTK_SCORE.search(text)
    label = text[: score.start()] if score and " " not in text[: score.start()] else text
    if _HTS_CONTEXT.fullmatch(label) or (score and score[1] and label != text):
        raise ValueError("is a phone-level alignment, not a transcript; give the words")
    return label


def _parse_clock_lines(path: Path, lines: Sequence[tuple[int, str]]) -> list[Label]:
    """``[00:01.500 --> 00:03.000] text``, or a timestamp before or above the text. ``10:30 is fine`` is speech."""
    matches = {line_number: match for line_number, line in lines if (match := _CLOCK_LINE.fullmatch(line))}
    is_marked = any(
        match[1] or (match[3] and ">" in match[0]) or match[2].count(":") == 2 for match in matches.values()
    )
    if not is_marked and (len(matches) < 2 or 3 * len(matches) < len(lines)):
        return []
    labels = []
    for line_number, line in lines:
        match, span = matches.get(line_number), None
        try:
            if match and match[3]:
                span = parse_clock_time(match[2], "start"), parse_clock_time(match[3], "end")
        except ValueError as error:
            raise InputError(path, str(error), line_number) from None
        if match and span and not match[4] and "-->" in line:
            raise InputError(path, "holds subtitles; give it the suffix .srt or .vtt", line_number)
        labels.append(Label(line_number, (match[4] or "") if match else line, span))
    return labels
