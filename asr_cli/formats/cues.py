"""The cue syntax that SubRip and WebVTT share: timing lines, cue blocks and formatting tags."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from asr_cli.errors import InputError
from asr_cli.formats.fields import compute_duration

WORD_JOINER = "\u2060"

_TIMESTAMP = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[.,](\d{1,6}))?"
_TIMING = re.compile(rf"{_TIMESTAMP}\s*-->\s*{_TIMESTAMP}(?:\s.*)?")
_TIMING_LIKE = re.compile(r"-?\d+:\S*\s*[-–—]*>|\d+:\d+:\d+[.,]\d+|\S+ --> \d+:")
"""Also matches a malformed timing line, which must be reported and not read as speech."""
_TAG = re.compile(r"<rt>[^<]*|</?(?:[bciuv]|font|lang|ruby|rt)(?:[\s.][^<>]*)?>|<[\d:.]+>", re.IGNORECASE)
_VOICE_TAG = re.compile(r"<v(?:\.[^\s<>]*)?\s+([^<>]+)>")
_HIGHLIGHT = re.compile(r"\S\s*<(?:u|b|font)\b|</(?:u|b|font)>\s*\S")
_NON_CUE_BLOCK = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)\b")


class Cue(NamedTuple):
    line_number: int
    """Of its timing."""
    start: float
    end: float
    lines: list[str]
    """Without markup. No line is empty."""
    voices: frozenset[str]


def parse_cue_blocks(path: Path, lines: Sequence[str], unescape: Callable[[str], str]) -> list[Cue | InputError]:
    """`unescape` is the format's own decoding, applied to a cue's text after its tags are removed."""
    items: list[Cue | InputError] = []
    previous_markup = ""
    for line_number, timing, markup_lines in _split_blocks(lines):
        try:
            if not (match := _TIMING.fullmatch(timing)):
                raise ValueError(f"has {timing[:40]!r} where a cue has times such as 00:00:01,000 --> 00:00:02,500")
            start, end = _parse_timestamp(match.groups()[:4]), _parse_timestamp(match.groups()[4:])
            compute_duration(start, end)
        except ValueError as error:
            items.append(InputError(path, str(error), line_number))
            continue
        markup = "\n".join(markup_lines)
        voices = frozenset(html.unescape(voice.strip()) for voice in _VOICE_TAG.findall(markup))
        text = unescape(_TAG.sub("", markup)).replace(WORD_JOINER, "")
        cue = Cue(line_number, start, end, [line.strip() for line in text.split("\n") if line.strip()], voices)
        previous = items[-1] if items else None
        is_same_text = isinstance(previous, Cue) and (previous.lines, previous.voices) == (cue.lines, voices)
        if isinstance(previous, Cue) and is_same_text and _is_highlight_step(previous_markup, markup):
            items[-1] = previous._replace(end=max(previous.end, end))
        else:
            items.append(cue)
        previous_markup = markup
    return items


def _is_highlight_step(previous_markup: str, markup: str) -> bool:
    """Whether two cues of equal text differ in the word that they highlight, as Whisper's word-level subtitles do."""
    return markup != previous_markup and any(map(_HIGHLIGHT.search, (previous_markup, markup)))


def format_timing(start_ms: int, end_ms: int, decimal_mark: str) -> str:
    return " --> ".join(
        f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{decimal_mark}{ms % 1000:03}"
        for ms in (start_ms, end_ms)
    )


def _split_blocks(lines: Sequence[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Each cue's line number, timing line and text lines, also where blank lines are missing or doubled."""
    non_blank = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    block: tuple[int, str, list[str]] | None = None
    in_comment = False
    for index, (number, line) in enumerate(non_blank):
        starts_block = index == 0 or non_blank[index - 1][0] < number - 1
        next_number, next_line = non_blank[index + 1] if index + 1 < len(non_blank) else (0, "")
        if _TIMING_LIKE.match(line):
            if block:
                yield block
            block, in_comment = (number, line, []), False
        elif _TIMING_LIKE.match(next_line) and (line.isdecimal() or (starts_block and next_number == number + 1)):
            continue  # the next cue's number or identifier
        elif starts_block and _NON_CUE_BLOCK.match(line):
            in_comment = True
        elif block and not in_comment:
            block[2].append(line)
    if block:
        yield block


def _parse_timestamp(parts: Sequence[str | None]) -> float:
    hours, minutes, seconds, fraction = (part or "0" for part in parts)
    return float(f"{3600 * int(hours) + 60 * int(minutes) + int(seconds)}.{fraction}")
