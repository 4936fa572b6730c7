"""Roll-up captions, such as YouTube's automatic ones: each cue repeats the last lines of the cue before it."""

from collections.abc import Sequence
from itertools import pairwise

from asr_cli.formats.cues import Cue

_MAX_HOLD_SECONDS = 0.05
"""YouTube shows each finished line alone for 10 ms."""
_MAX_GAP_SECONDS = 0.05


def remove_repeated_lines(cues: Sequence[Cue]) -> list[Cue]:
    """Keep each line in the cue that introduces it. Captions that do not roll up are unchanged."""
    overlaps = [_count_repeated_lines(previous, cue) for previous, cue in pairwise(cues)]
    rolling_count = sum(
        0 < overlap < len(cue.lines) or (overlap > 0 and _is_hold(cue))
        for overlap, cue in zip(overlaps, cues[1:], strict=True)
    )
    if 3 * rolling_count < max(len(overlaps), 1):
        return list(cues)
    trimmed = (cue._replace(lines=cue.lines[overlap:]) for cue, overlap in zip(cues, [0, *overlaps], strict=True))
    return [cue for cue in trimmed if cue.lines]


def _is_hold(cue: Cue) -> bool:
    return cue.end - cue.start <= _MAX_HOLD_SECONDS


def _count_repeated_lines(previous: Cue, cue: Cue) -> int:
    """A cue adds nothing only if it directly follows `previous`; otherwise its last line was spoken again."""
    is_adjacent = cue.start - previous.end <= _MAX_GAP_SECONDS
    may_add_nothing = _is_hold(cue) or (is_adjacent and len(set(cue.lines)) == len(cue.lines))
    max_count = min(len(previous.lines), len(cue.lines) - (not may_add_nothing), 4)
    return next((count for count in range(max_count, 0, -1) if previous.lines[-count:] == cue.lines[:count]), 0)
