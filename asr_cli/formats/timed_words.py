"""Builds a `Transcript` from a format that lists timed words and no segments."""

from collections.abc import Iterable, Mapping
from operator import attrgetter

from asr_cli.transcript import Segment, Transcript, Word


def build_transcript(
    recording_id: str, words_by_channel: Mapping[int, Iterable[Word]], channel_names: Mapping[int, str] | None = None
) -> Transcript:
    """Return one segment for each channel that has words, with its words in time order."""
    segments = []
    for channel in sorted(words_by_channel):
        if words := sorted(words_by_channel[channel], key=attrgetter("start")):
            text = " ".join([word.text for word in words])
            name = channel_names.get(channel) if channel_names else None
            segments.append(Segment(words[0].start, words[-1].end, text, tuple(words), channel, channel_name=name))
    return Transcript(tuple(segments), max((segment.end for segment in segments), default=0), recording_id)
