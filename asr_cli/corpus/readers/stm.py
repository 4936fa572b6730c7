"""NIST STM files as corpora."""

import re
from collections.abc import Iterator
from pathlib import Path

from asr_cli.corpus.readers.context import ReaderContext, ReaderItem
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import InputError
from asr_cli.formats.fields import compute_duration
from asr_cli.formats.stm import parse_stm

_CHANNELS = {"A": 1, "B": 2} | {str(number): number for number in range(1, 65)}
_ALTERNATIVES = re.compile(r"\{([^{}/]*+)/[^{}]*+\}")
_MAX_NESTING = 10


def read_stm(path: Path, context: ReaderContext) -> Iterator[ReaderItem]:
    recordings: dict[str, Path] = {}
    segments = context.stm_segments[path] = []
    for segment in parse_stm(path):
        if isinstance(segment, InputError):
            yield segment
            continue
        segments.append(segment)
        if segment.is_ignored or segment.speaker.lower() == "inter_segment_gap":
            continue
        if (name := segment.file) not in recordings:
            audio = context.resolver.resolve_path(path.parent / name) or context.resolver.find_for_transcript(
                path, name
            )
            recordings[name] = audio or path.parent / f"{name}.sph"
        yield Utterance(
            "",
            recordings[name],
            _select_first_alternatives(segment.text),
            segment.start,
            compute_duration(segment.start, segment.end),
            segment.speaker,
            _CHANNELS.get(segment.channel.upper()),
            source_file=path,
            line_number=segment.line_number,
            recording_id=segment.file,
            channel_name=segment.channel,
        )


def _select_first_alternatives(text: str) -> str:
    """``so { um / @ } yes`` becomes ``so um yes``, since a training target cannot have alternatives."""
    for _ in range(_MAX_NESTING if "{" in text else 0):
        text = _ALTERNATIVES.sub(lambda match: match[1].replace("@", "").strip(), text)
    return " ".join(text.split())
