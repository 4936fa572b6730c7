"""NIST rich transcription time marks (RTTM): one ``LEXEME`` line per word, the reference of keyword scoring."""

import math
from collections import defaultdict
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from asr_cli.errors import InputError
from asr_cli.formats.ctm import format_words
from asr_cli.formats.fields import parse_channel, parse_seconds, read_numbered_lines
from asr_cli.formats.timed_words import build_transcript
from asr_cli.transcript import Transcript, Word

_CHANNEL_NUMBERS = {"A": "1", "B": "2"}  # unlike CTM, RTTM allows no letters


def render_transcript(transcript: Transcript) -> str:
    """Each channel is one speaker, which NIST's validator requires a ``SPKR-INFO`` line to declare."""
    lines = []
    for (recording, name), words in groupby(format_words(transcript), attrgetter("recording", "channel")):
        channel = _CHANNEL_NUMBERS.get(name.upper(), name)
        speaker = f"speaker{channel}"
        lines.append(f"SPKR-INFO {recording} {channel} <NA> <NA> <NA> unknown {speaker} <NA>\n")
        lines += (
            f"LEXEME {recording} {channel} {word.times_and_text} lex {speaker} {word.confidence or '<NA>'}\n"
            for word in words
        )
    return "".join(lines)


def read_rttm(path: Path) -> list[Transcript]:
    """Read the ``LEXEME`` lines. A fragment becomes the tag ``<frag>``, and a filled pause ``<fp>``."""
    words: dict[str, dict[int, list[Word]]] = defaultdict(lambda: defaultdict(list))
    for line_number, line in read_numbered_lines(path):
        if (fields := line.split())[0].upper() == "LEXEME":
            try:
                if len(fields) < 7:
                    raise ValueError("a LEXEME line needs a file, a channel, a start, a duration, a word and its type")
                start, duration = parse_seconds(fields[3], "start"), parse_seconds(fields[4], "duration")
                text = f"<{fields[6]}>" if fields[6] in ("frag", "fp") else fields[5]
                words[fields[1]][parse_channel(fields[2])].append(Word(text, start, start + duration, math.nan))
            except ValueError as error:
                raise InputError(path, str(error), line_number) from error
    return [build_transcript(recording, words_by_channel) for recording, words_by_channel in words.items()]
