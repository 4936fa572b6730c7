"""Views of a transcript that several writers share: by channel, as table rows and as annotation tiers."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from asr_cli.files import escape_surrogates
from asr_cli.transcript import Segment, Transcript, Word

OVERLAP_TOLERANCE_SECONDS = 0.1
"""A shorter overlap is a rounding error; a longer one is overlapping speech."""

_UNWRITABLE = re.compile("[\x00-\x1f\x7f\ufffe\uffff]")
_OUTPUT_TIER = re.compile(r"(utterances|words)\d*(?:@channel\d+)?")


class TierInterval(NamedTuple):
    start_ms: int
    end_ms: int
    text: str


def to_single_line(text: str) -> str:
    """Replace tabs, line breaks and characters that XML cannot hold with spaces, and collapse whitespace."""
    return " ".join(_UNWRITABLE.sub(" ", escape_surrogates(text)).split())


def to_milliseconds(seconds: float) -> int:
    return max(0, round(seconds * 1000))


def group_by_channel(transcript: Transcript) -> dict[int | None, list[Segment]]:
    """Each channel's segments in time order. A split channel is listed even if it is empty, as is the downmix."""
    split_channels = range(1, transcript.channel_count + 1) if transcript.channel_count > 1 else ()
    channels: dict[int | None, list[Segment]] = {channel: [] for channel in split_channels}
    for segment in sorted(transcript.segments, key=lambda segment: (segment.channel or 0, segment.start)):
        channels.setdefault(segment.channel, []).append(segment)
    return channels or {None: []}


def format_channel_prefix(channel: int | None) -> str:
    return "" if channel is None else f"[channel {channel}] "


def iter_channel_rows(transcript: Transcript) -> Iterator[tuple[str, list[Segment]]]:
    """The ID and segments of each row, for formats without a channel field. Each channel gets its own row."""
    row_id, channels = _UNWRITABLE.sub(" ", escape_surrogates(transcript.id)) or "audio", group_by_channel(transcript)
    for channel, segments in channels.items():
        yield (row_id if len(channels) == 1 else f"{row_id}-channel{channel}"), segments


def join_text(segments: Iterable[Segment]) -> str:
    return to_single_line(" ".join(segment.text for segment in segments))


def format_nbest_rows(segment: Segment) -> list[list[str]]:
    """One row per hypothesis: start, end, rank, score, acoustic score, LM score and text."""
    rows = []
    for rank, hypothesis in enumerate(segment.hypotheses, 1):
        scores = (f"{score:.3f}" for score in (hypothesis.score, hypothesis.acoustic_score, hypothesis.lm_score))
        rows.append([f"{segment.start:.2f}", f"{segment.end:.2f}", str(rank), *scores, to_single_line(hypothesis.text)])
    return rows


def build_tiers(transcript: Transcript) -> dict[str, list[TierInterval]]:
    """An utterance tier and a word tier per channel, named by ELAN's ``tier@participant`` convention."""
    tiers = {}
    for channel, segments in group_by_channel(transcript).items():
        participant = "" if channel is None else f"@channel{channel}"
        for number, group in enumerate(_partition_overlapping(segments), 1):
            suffix = participant if number == 1 else f"{number}{participant}"
            tiers[f"utterances{suffix}"] = _build_intervals(group)
            tiers[f"words{suffix}"] = _build_intervals(word for segment in group for word in segment.words)
    return tiers


def get_tier_level(name: str) -> str | None:
    """``utterances`` or ``words`` for a tier that `build_tiers` names, otherwise None."""
    return match[1] if (match := _OUTPUT_TIER.fullmatch(name)) else None


def _partition_overlapping(segments: Iterable[Segment]) -> list[list[Segment]]:
    """Split segments into groups without overlap, since the intervals of one tier cannot overlap."""
    groups: list[list[Segment]] = [[]]
    for segment in segments:
        for group in groups:
            if not group or group[-1].end < segment.start + OVERLAP_TOLERANCE_SECONDS:
                group.append(segment)
                break
        else:
            groups.append([segment])
    return groups


def _build_intervals(items: Iterable[Segment | Word]) -> list[TierInterval]:
    """Praat and ELAN both reject intervals that overlap or have zero length."""
    intervals: list[TierInterval] = []
    for item in items:
        if text := to_single_line(item.text):
            start_ms = max(to_milliseconds(item.start), intervals[-1].end_ms if intervals else 0)
            intervals.append(TierInterval(start_ms, max(to_milliseconds(item.end), start_ms + 1), text))
    return intervals
