"""SubRip (SRT) subtitles."""

import re
from collections.abc import Sequence
from pathlib import Path

from asr_cli.errors import InputError
from asr_cli.formats.cue_layout import layout_cues
from asr_cli.formats.cues import WORD_JOINER, Cue, format_timing, parse_cue_blocks
from asr_cli.transcript import Transcript

# SubRip has no escapes. A word joiner after these stops a player from parsing a tag, a style or a timing line.
_MARKUP_START = re.compile(r"<|\{|\\|--(?=>)")
_STYLE_OVERRIDE = re.compile(r"\{\\[^{}]*\}")


def parse_cues(path: Path, lines: Sequence[str]) -> list[Cue | InputError]:
    return parse_cue_blocks(path, lines, lambda text: _STYLE_OVERRIDE.sub("", text))


def render_transcript(transcript: Transcript) -> str:
    blocks = []
    for number, cue in enumerate(layout_cues(transcript), 1):
        text = _MARKUP_START.sub(rf"\g<0>{WORD_JOINER}", "\n".join(cue.lines))
        blocks.append(f"{number}\n{format_timing(cue.start_ms, cue.end_ms, ',')}\n{text}\n\n")
    return "".join(blocks)
