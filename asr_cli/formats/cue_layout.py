"""Subtitle layout: segmenting timed words into cues, and breaking cues into lines."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex

from asr_cli.formats.views import (
    OVERLAP_TOLERANCE_SECONDS,
    format_channel_prefix,
    group_by_channel,
    to_milliseconds,
    to_single_line,
)
from asr_cli.text.rules import UNSPACED_SCRIPT
from asr_cli.transcript import Segment, Transcript

MAX_LINE_WIDTH = 42
MIN_CUE_SECONDS, MAX_CUE_SECONDS = 1.0, 7.0
MAX_PAUSE_SECONDS = 1.0
"""No cue spans a longer silence."""

# In a script without spaces, a line may break after a grapheme cluster and its closing punctuation, but not after an
# opening bracket or a Thai or Lao preposed vowel, and not inside a Latin word or a number.
_UNBREAKABLE = regex.compile(r"[\p{Ps}\p{Pi}เ-ไເ-ໄ]*(?:[\p{Latin}\d]+|\X)[\p{M}\p{Pe}\p{Pf}\p{Po}ーะาๆະາ]*")


class Cue(NamedTuple):
    start_ms: int
    end_ms: int
    lines: list[str]


class _Token(NamedTuple):
    text: str
    """With a leading space if it starts a word."""
    start: float
    end: float
    width: int


def layout_cues(transcript: Transcript) -> list[Cue]:
    """Cues of at most two lines, in time order. They overlap only where speech does."""
    cues = []
    for channel, segments in group_by_channel(transcript).items():
        prefix = format_channel_prefix(channel)
        tokens = [token for segment in segments for token in _tokenize_segment(segment)]
        fitted = [cue for phrase in _split_phrases(tokens) for cue in _fit_cues(phrase, prefix)]
        for index, (cue_tokens, lines) in enumerate(fitted):
            start, end = cue_tokens[0].start, cue_tokens[-1].end
            next_start = fitted[index + 1][0][0].start if index + 1 < len(fitted) else transcript.duration
            end = min(max(end, min(start + MIN_CUE_SECONDS, next_start)), start + MAX_CUE_SECONDS)
            start_ms = to_milliseconds(start)
            cues.append(Cue(start_ms, max(to_milliseconds(end), start_ms + 1), lines))
    return sorted(cues)


def measure_width(text: str) -> int:
    """The display width in columns: two for an East Asian character, and none for a combining mark."""
    if text.isascii():
        return len(text)
    from wcwidth import width

    return width(text)


def _tokenize_segment(segment: Segment) -> Iterator[_Token]:
    """Words, or grapheme clusters in a script without spaces. Tokens without times divide their parent's evenly."""
    for parent in segment.words or (segment,):
        texts = []
        for word in to_single_line(parent.text).split():
            first, *rest = _UNBREAKABLE.findall(word) if UNSPACED_SCRIPT.search(word) else [word]
            texts += [f" {first}", *rest]
        step = (parent.end - parent.start) / max(len(texts), 1)
        for index, text in enumerate(texts):
            yield _Token(text, parent.start + index * step, parent.start + (index + 1) * step, measure_width(text))


def _split_phrases(tokens: Sequence[_Token]) -> list[Sequence[_Token]]:
    """Split at long pauses, and at the start of another speaker's overlapping turn."""
    gaps = (after.start - before.end for before, after in pairwise(tokens))
    breaks = [index for index, gap in enumerate(gaps, 1) if not -OVERLAP_TOLERANCE_SECONDS < gap <= MAX_PAUSE_SECONDS]
    return [tokens[start:end] for start, end in pairwise([0, *breaks, len(tokens)]) if start < end]


def _fit_cues(tokens: Sequence[_Token], prefix: str) -> Iterator[tuple[Sequence[_Token], list[str]]]:
    """Split `tokens` recursively at the best-scoring boundary until each part fits a cue."""
    if len(tokens) == 1 or tokens[-1].end - tokens[0].start <= MAX_CUE_SECONDS:
        lines = _wrap_lines(tokens, prefix)
        if len(tokens) == 1 or max(map(measure_width, lines)) <= MAX_LINE_WIDTH:
            yield tokens, lines
            return
    margin = max(1, len(tokens) // 4)
    split = max(range(margin, len(tokens) - margin + 1), key=lambda index: _score_boundary(tokens, index))
    yield from _fit_cues(tokens[:split], prefix)
    yield from _fit_cues(tokens[split:], prefix)


def _score_boundary(tokens: Sequence[_Token], index: int) -> float:
    """The pause before `index` in seconds, with bonuses for punctuation, a space and being near the middle."""
    before, after = tokens[index - 1], tokens[index]
    is_punctuated = unicodedata.category(before.text[-1]) == "Po"
    imbalance = abs(index / len(tokens) - 0.5)
    return after.start - before.end + 0.3 * is_punctuated + 0.3 * after.text.startswith(" ") - 0.4 * imbalance


def _wrap_lines(tokens: Sequence[_Token], prefix: str) -> list[str]:
    """One line if it fits, otherwise the two of the most similar width."""
    widths = list(accumulate((token.width for token in tokens), initial=len(prefix) - tokens[0].text.startswith(" ")))
    parts = [tokens]
    if widths[-1] > MAX_LINE_WIDTH and len(tokens) > 1:
        split = min(range(1, len(tokens)), key=lambda index: abs(2 * widths[index] - widths[-1]))
        parts = [tokens[:split], tokens[split:]]
    first, *rest = ("".join(token.text for token in part).lstrip() for part in parts)
    return [prefix + first, *rest]
