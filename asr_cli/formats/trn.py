"""NIST transcripts (trn): ``text (id)``."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from asr_cli.errors import InputError
from asr_cli.formats.views import iter_channel_rows, join_text
from asr_cli.transcript import Transcript

TRAILING_ID = re.compile(r"\(([^()]+)\)\s*$")
_PARENTHESES_TO_BRACKETS = str.maketrans("()", "[]")  # sclite takes the ID from the line's last opening parenthesis


def render_transcript(transcript: Transcript) -> str:
    return "".join(
        f"{join_text(segments)} ({row_id.translate(_PARENTHESES_TO_BRACKETS)})\n".lstrip()
        for row_id, segments in iter_channel_rows(transcript)
    )


def parse_trn(path: Path, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str, str]]:
    """Yield (line number, ID, text) for each numbered, non-blank line that is not a comment."""
    for line_number, line in lines:
        if line.startswith(";;"):
            continue
        if not (match := TRAILING_ID.match(line, max(line.rfind("("), 0))):
            raise InputError(path, "does not end in an (id), as every line of a trn file must", line_number)
        yield line_number, match[1].strip(), line[: match.start()]


def parse_speaker(utterance_id: str) -> str:
    """Return the ID up to its first ``-``, or else ``_``, as sclite's ``-i spu_id`` does. Empty if it has neither."""
    speaker, separator, _ = utterance_id.partition("-" if "-" in utterance_id else "_")
    return speaker if separator else ""
