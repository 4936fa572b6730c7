"""Ordering the segments of separately transcribed channels as turns."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from asr_cli.text.rules import join_alignment_units
from asr_cli.transcript import Segment

_MIN_PAUSE_SECONDS = 0.5
_MARGIN_SECONDS = 0.2


def order_turns(segments: Sequence[Segment]) -> list[Segment]:
    """Sort by start, after splitting each segment at the pauses in which another channel's words occur."""
    channels = {segment.channel for segment in segments}
    other_word_times = {
        channel: sorted(
            (word.start + word.end) / 2 for segment in segments if segment.channel != channel for word in segment.words
        )
        for channel in channels
    }
    turns = (turn for segment in segments for turn in _split_segment(segment, other_word_times[segment.channel]))
    return sorted(turns, key=lambda turn: turn.start)


def _split_segment(segment: Segment, other_word_times: Sequence[float]) -> Iterator[Segment]:
    words = segment.words
    if not words or not other_word_times:
        yield segment
        return
    # A segment can start long before its first word, and so before an earlier turn.
    start = max(segment.start, words[0].start - _MARGIN_SECONDS)
    first_index = 0
    for index, (left, right) in enumerate(pairwise(words), 1):
        is_interrupted = bisect_left(other_word_times, left.end) < bisect_left(other_word_times, right.start)
        if is_interrupted and right.start - left.end >= _MIN_PAUSE_SECONDS and not segment.hypotheses:
            yield _slice_segment(segment, slice(first_index, index), start, left.end + _MARGIN_SECONDS)
            first_index, start = index, right.start - _MARGIN_SECONDS
    if first_index:
        yield _slice_segment(segment, slice(first_index, None), start, segment.end)
    else:
        yield replace(segment, start=start)


def _slice_segment(segment: Segment, indices: slice, start: float, end: float) -> Segment:
    words = segment.words[indices]
    return replace(segment, start=start, end=end, text=join_alignment_units([word.text for word in words]), words=words)
