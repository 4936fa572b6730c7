"""NIST segment time marks (STM): ``file channel speaker start end [<labels>] text``."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from asr_cli.errors import InputError
from asr_cli.formats.fields import compute_duration, parse_seconds, read_numbered_lines

_LABELS = re.compile(r"<(\S*)>(?:\s+|$)")


@dataclass(frozen=True, slots=True)
class StmSegment:
    file: str
    channel: str
    speaker: str
    start: float
    end: float
    labels: tuple[str, ...]
    text: str
    """As written, with alternatives and optional words."""
    line_number: int

    @property
    def is_ignored(self) -> bool:
        """Whether the segment is excluded from scoring."""
        return "ignore_time_segment_in_scoring" in self.text.lower()


def parse_stm(path: Path) -> Iterator[StmSegment | InputError]:
    """Every segment in file order, with an error in place of each malformed line."""
    for line_number, line in read_numbered_lines(path):
        if not line.startswith(";;"):
            try:
                yield _parse_line(line, line_number)
            except ValueError as error:
                yield InputError(path, str(error), line_number)


def _parse_line(line: str, line_number: int) -> StmSegment:
    fields = line.split(maxsplit=5)
    if len(fields) < 5:
        raise ValueError("is not of the form: file channel speaker start end text")
    start, end, text = parse_seconds(fields[3], "start"), parse_seconds(fields[4], "end"), "".join(fields[5:])
    compute_duration(start, end)
    labels: tuple[str, ...] = ()
    if match := _LABELS.match(text):
        labels, text = tuple(filter(None, match[1].split(","))), text[match.end() :]
    return StmSegment(fields[0], fields[1], fields[2], start, end, labels, text, line_number)
