"""Transcripts for the writers' tests."""

from asr_cli.transcript import Segment, Transcript, Word

AWKWARD = '=1+1 <script> --> " a\tb &amp; {\\an8} <i>'


def make_segment(text, start=0.0, step=0.4, **fields):
    """Words of equal length, with short gaps."""
    words = [Word(word, start + n * step, start + (n + 0.75) * step, 0.9) for n, word in enumerate(text.split(" "))]
    return Segment(start, words[-1].end, text, tuple(words), **fields)


def make_transcript(*segments, duration=10.0, name="talk"):
    return Transcript(segments, duration, name, "talk.wav")


SIMPLE = make_transcript(make_segment("alli puncha", 1), make_segment("ŋa", 5))
TWO_CHANNELS = make_transcript(
    make_segment("hello there", 1, channel=1), make_segment("hi", 1.2, channel=2), make_segment("bye", 5, channel=1)
)
