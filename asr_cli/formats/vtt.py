"""WebVTT subtitles."""

import html
from collections.abc import Sequence
from pathlib import Path

from asr_cli.errors import InputError
from asr_cli.formats.cue_layout import layout_cues
from asr_cli.formats.cues import Cue, format_timing, parse_cue_blocks
from asr_cli.transcript import Transcript


def parse_cues(path: Path, lines: Sequence[str]) -> list[Cue | InputError]:
    return parse_cue_blocks(path, lines, html.unescape)


def render_transcript(transcript: Transcript) -> str:
    lines = ["WEBVTT", ""]
    for cue in layout_cues(transcript):
        text_lines = (html.escape(line, quote=False) for line in cue.lines)
        lines += [format_timing(cue.start_ms, cue.end_ms, "."), *text_lines, ""]
    return "\n".join(lines) + "\n"
