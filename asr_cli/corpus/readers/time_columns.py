"""The time columns of a table: recognising their names and units, and parsing their cells."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from asr_cli.formats.fields import compute_duration, parse_clock_time, parse_seconds

_ROLE_WORDS = {
    "offset": "offset",
    "start": "start starts begin beginning beg onset tmin xmin from in",
    "end": "end ends ending stop finish tmax xmax to out",
    "duration": "duration dur length",
}
_UNITS_PER_SECOND = {
    "s sec secs second seconds": 1.0,
    "ms msec msecs millis millisecond milliseconds": 1000.0,
    "min mins minute minutes": 1 / 60,
    "sample samples frame frames": None,
}
_ROLES = {word: role for role, words in _ROLE_WORDS.items() for word in words.split()}
_UNITS = {word: rate for words, rate in _UNITS_PER_SECOND.items() for word in words.split()}
_FILLER = "time|timestamp|timecode|ts|t|at|segment|seg|utterance|utt|audio|clip|speech|turn|chunk|point"
_NAME = re.compile(
    rf"(?:{_FILLER})*(?P<word>{'|'.join(_ROLES)})(?:{_FILLER})*(?:in)?(?P<unit>{'|'.join(_UNITS)})?(?:{_FILLER})*"
)
_CLOCK_FORMAT = re.compile(r"(?:h+:)?m+:s+(?:\.\w+)?|\bss\.m\w+")
"""As in ELAN's export, whose columns are ``Begin Time - hh:mm:ss.ms`` and ``Begin Time - ss.msec``."""
_AMBIGUOUS_WORDS = {"from", "to", "in", "out", "length"}


class TimeColumn(NamedTuple):
    cell_index: int
    name: str
    word: str
    """The word of `name` that gives its role."""
    units_per_second: float | None
    """None for samples and frames, whose rate is unknown."""

    def parse_cell(self, cell: str | None, decimal_comma: bool) -> float | None:
        if not (value := (cell or "").strip()):
            return None
        if ":" in value and self.units_per_second == 1:
            return parse_clock_time(value, self.name)
        return parse_seconds(value, self.name, decimal_comma, self.units_per_second or 1)


class TimeColumns(NamedTuple):
    start: TimeColumn | None
    end: TimeColumn | None
    duration: TimeColumn | None
    indices: frozenset[int]
    """Of all columns with the name of a time, including those that are not read."""
    error: str | None
    """Why the segments cannot be determined from these columns."""

    @property
    def is_complete(self) -> bool:
        """Whether the columns determine both ends of a segment."""
        return sum(map(bool, self[:3])) >= 2

    def parse_span(self, cells: Sequence[str | None], decimal_comma: bool) -> tuple[float, float | None]:
        """The offset and duration of a row, in seconds."""
        if self.error:
            raise ValueError(self.error)
        start, end, duration = [
            column and column.parse_cell(cells[column.cell_index], decimal_comma) for column in self[:3]
        ]
        if self.start and self.end and (start is None) != (end is None) and duration is None:
            raise ValueError("has only one of its start and its end; give both, or neither for the whole recording")
        if start is None and end is not None and duration is not None and not self.start:
            start = max(round(end - duration, 7), 0.0)
        return start or 0.0, duration if end is None else compute_duration(start or 0.0, end)


def match_time_columns(names: Sequence[str]) -> TimeColumns:
    """Of several columns with one role, the first in seconds is read, or else the first with a known unit."""
    matches = [column for index, name in enumerate(names) if (column := _match_name(index, name))]
    matches.sort(key=lambda c: (c.word in _AMBIGUOUS_WORDS, c.units_per_second is None, c.units_per_second != 1))
    offset, start, end, duration = (next((c for c in matches if _ROLES[c.word] == role), None) for role in _ROLE_WORDS)
    if start and start.word in _AMBIGUOUS_WORDS and not (end or (duration and duration.word != "length")):
        start = None
    if end and end.word in _AMBIGUOUS_WORDS and not start:
        end = None
    error = None
    if offset and start and start.word == "onset":
        end = offset
    elif offset and start and not (end or duration):
        error = f"has both {start.name!r} and {offset.name!r}; name them start and end, or remove one"
    elif offset:
        start = offset
    # Without a start, a duration in another unit, such as Common Voice's duration_ms, only describes the whole file.
    if duration and not start and (duration.units_per_second != 1 or duration.word in _AMBIGUOUS_WORDS):
        duration = None
    for column in (start, end or duration):
        if column and column.units_per_second is None:
            error = f"counts {column.name!r} in samples or frames; convert it to seconds"
    if duration and duration.units_per_second is None:
        duration = None
    return TimeColumns(start, end, duration, frozenset(column.cell_index for column in matches), error)


def _match_name(index: int, name: str) -> TimeColumn | None:
    if match := _NAME.fullmatch(re.sub(r"[\W_]", "", _CLOCK_FORMAT.sub("", name[:80].casefold()))):
        return TimeColumn(index, name, match["word"], _UNITS[match["unit"] or "s"])
    return None
