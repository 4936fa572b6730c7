"""Praat TextGrids. The long and the short text form are read, and the long form is written.

Praat saves nothing but tiers, so draft marks are the labels of a point tier.
"""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from asr_cli.errors import InputError
from asr_cli.files import decode_text
from asr_cli.formats.draft_marks import MARKS_NAME, DraftMark, format_marks, mark_segments
from asr_cli.formats.fields import read_document
from asr_cli.formats.praat_trigraphs import decode_trigraphs, escape_trigraphs
from asr_cli.formats.views import TierInterval, build_tiers, to_milliseconds
from asr_cli.tabular import QUOTED_CELL
from asr_cli.transcript import Transcript

# Praat's manual ("TextGrid file formats") defines both forms at once: the data are the free-standing numbers, quoted
# strings and <flags>, and all else is comment. praatio instead searches for keywords: it reads a truncated file as a
# complete one, drops minus signs and reports no line numbers.
_TOKEN = re.compile(QUOTED_CELL.pattern + r"|![^\n]*|(?<![^\s=])([-+]?(?:\d++\.?\d*+|\.\d+)(?:[eE][-+]?\d+)?)(?!\S)")


class Interval(NamedTuple):
    start: float
    end: float
    text: str
    line_number: int


@dataclass(slots=True)
class TextGrid:
    text: str
    encoding: str
    tier_count: int
    tier_count_span: tuple[int, int]
    """Where `tier_count` is written in `text`."""
    tiers: dict[str, list[Interval]] = field(default_factory=dict)
    """The labelled intervals of each tier. Praat marks a pause with an empty label."""
    draft_labels: list[str] = field(default_factory=list)
    draft_tier_spans: list[tuple[int, int]] = field(default_factory=list)
    """Where the tiers that hold `draft_labels` are written in `text`."""


class _Tokenizer:
    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text = path, text
        self._matches = (match for match in _TOKEN.finditer(text) if match.lastindex)
        self.line_number, self.span = 1, (0, 0)
        """Of the last token read."""

    def read_string(self) -> str:
        return self._read_token(1, "a quoted text").replace('""', '"')

    def read_number(self) -> float:
        return min(float(self._read_token(2, "a number")), 1e12)

    def read_count(self) -> int:
        """Skip the start and end time of the grid or of a tier, and read the size that follows them."""
        _, _, size = self.read_number(), self.read_number(), self.read_number()
        return int(max(size, 0))

    def _read_token(self, group: int, expected: str) -> str:
        if (match := next(self._matches, None)) is None:
            raise InputError(self._path, "is truncated, or is not a TextGrid saved as text", self.line_number)
        self.line_number += self._text.count("\n", self.span[0], match.start())
        self.span = match.span()
        if match.lastindex != group:
            raise InputError(self._path, f"has {match[0][:30]!r} where a TextGrid has {expected}", self.line_number)
        return match[group]


def parse_textgrid(path: Path) -> TextGrid:
    text, encoding = _decode_file(path)
    tokens = _Tokenizer(path, text)
    if not tokens.read_string().startswith("ooTextFile") or tokens.read_string() != "TextGrid":
        raise InputError(path, "is not a TextGrid; in Praat, choose Save as text file", 1)
    grid = TextGrid(text, encoding, tokens.read_count(), tokens.span)
    for _ in range(grid.tier_count):
        tier_start, tier_class, name = tokens.span[1], tokens.read_string(), tokens.read_string()
        intervals, point_labels = [], []
        for _ in range(tokens.read_count()):
            start = tokens.read_number()
            end = tokens.read_number() if tier_class == "IntervalTier" else None
            label = tokens.read_string().strip()
            if end is None:
                point_labels.append(label)
            elif label:
                intervals.append(Interval(start, end, decode_trigraphs(label), tokens.line_number))
        if tier_class != "IntervalTier" and name == MARKS_NAME:
            grid.draft_labels += point_labels
            grid.draft_tier_spans.append((tier_start, tokens.span[1]))
        else:
            grid.tiers.setdefault(name, []).extend(intervals)
    return grid


def _decode_file(path: Path) -> tuple[str, str]:
    """Return the text, with LF line endings, and its encoding. Praat writes UTF-16 by default if it is not ASCII."""
    data = read_document(path)
    if data.startswith(b"ooBinaryFile"):
        raise InputError(path, "is a binary TextGrid; in Praat, choose Save as text file")
    is_utf16 = data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
    try:
        text = data.decode("utf-16") if is_utf16 else decode_text(data, path)
    except UnicodeDecodeError as error:
        raise InputError(path, "is corrupt UTF-16 text; save it again from Praat") from error
    return text.replace("\r\n", "\n").replace("\r", "\n"), "utf-16" if is_utf16 else "utf-8"


def remove_draft_marks(path: Path) -> bytes | None:
    """Return the file without its tier of draft marks, or None if it has none."""
    grid = parse_textgrid(path)
    if not grid.draft_tier_spans:
        return None
    text = grid.text
    for start, end in reversed(grid.draft_tier_spans):
        text = text[:start] + text[end:]
    start, end = grid.tier_count_span
    return f"{text[:start]}{grid.tier_count - len(grid.draft_tier_spans)}{text[end:]}".encode(grid.encoding)


def render_transcript(transcript: Transcript, as_draft: bool = False) -> str:
    tiers = build_tiers(transcript)
    end_ms = max(1, to_milliseconds(transcript.duration), *(tier[-1].end_ms for tier in tiers.values() if tier))
    blocks = [_format_interval_tier(name, intervals, end_ms) for name, intervals in tiers.items()]
    if as_draft and (marks := list(mark_segments(transcript))):
        blocks.append(_format_marks_tier(marks, end_ms))
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *_format_extent(0, end_ms)]
    lines += ["tiers? <exists>", f"size = {len(blocks)}", "item []:"]
    for number, block in enumerate(blocks, 1):
        lines += _indent_lines([f"item [{number}]:", *_indent_lines(block)])
    return "\n".join(lines) + "\n"


def _format_interval_tier(name: str, labelled: Sequence[TierInterval], end_ms: int) -> list[str]:
    intervals = list(_fill_gaps(labelled, end_ms))
    lines = ['class = "IntervalTier"', f'name = "{name}"', *_format_extent(0, end_ms)]
    lines.append(f"intervals: size = {len(intervals)}")
    for number, interval in enumerate(intervals, 1):
        text = escape_trigraphs(interval.text).replace('"', '""')
        body = [*_format_extent(interval.start_ms, interval.end_ms), f'text = "{text}"']
        lines += [f"intervals [{number}]:", *_indent_lines(body)]
    return lines


def _format_marks_tier(marks: Sequence[DraftMark], end_ms: int) -> list[str]:
    """A point in the middle of each segment. Praat allows only one point at a given time."""
    points = defaultdict(list)
    for mark in marks:
        points[min((mark.start_ms + mark.end_ms) // 2, end_ms)].append(mark)
    lines = ['class = "TextTier"', f'name = "{MARKS_NAME}"', *_format_extent(0, end_ms)]
    lines.append(f"points: size = {len(points)}")
    for number, time_ms in enumerate(sorted(points), 1):
        body = [f"number = {time_ms / 1000}", f'mark = "{format_marks(points[time_ms])}"']
        lines += [f"points [{number}]:", *_indent_lines(body)]
    return lines


def _format_extent(start_ms: int, end_ms: int) -> list[str]:
    return [f"xmin = {start_ms / 1000}", f"xmax = {end_ms / 1000}"]


def _indent_lines(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _fill_gaps(intervals: Sequence[TierInterval], end_ms: int) -> Iterator[TierInterval]:
    """Add empty intervals, since a tier's intervals must cover its whole extent."""
    position_ms = 0
    for interval in intervals:
        if interval.start_ms > position_ms:
            yield TierInterval(position_ms, interval.start_ms, "")
        yield interval
        position_ms = interval.end_ms
    if end_ms > position_ms:
        yield TierInterval(position_ms, end_ms, "")
