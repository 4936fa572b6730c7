"""Plain text: one line, or one labelled line per turn where the channels were split."""

from itertools import groupby
from pathlib import Path

from asr_cli.files import read_text
from asr_cli.formats.views import format_channel_prefix, format_nbest_rows, join_text
from asr_cli.transcript import Transcript


def read_transcript_text(path: Path) -> str:
    """The whole file as one utterance, with whitespace collapsed."""
    return " ".join(read_text(path).split())


def render_transcript(transcript: Transcript) -> str:
    segments = sorted(transcript.segments, key=lambda segment: segment.start)
    if any(segment.hypotheses for segment in segments):
        lines = [
            "\t".join([*numbers, format_channel_prefix(segment.channel) + text])
            for segment in segments
            for *numbers, text in format_nbest_rows(segment)
        ]
    else:
        turns = groupby((segment for segment in segments if segment.text), lambda segment: segment.channel)
        lines = [format_channel_prefix(channel) + join_text(turn) for channel, turn in turns]
    return "\n".join(lines) + "\n"
