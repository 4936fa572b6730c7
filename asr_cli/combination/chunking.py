"""Splits several systems' words at the pauses that they share, as NIST's rover does, to keep each alignment small."""

from collections.abc import Iterator, Sequence
from math import inf

from asr_cli.errors import AsrError
from asr_cli.transcript import Word

MAX_CHUNK_WORDS = 20_000
_MIN_PAUSE_SECONDS = 1.0
_LONG_CHUNK_WORDS = 2_000  # beyond this, a pause of any length ends a chunk


def split_at_shared_pauses(systems: Sequence[Sequence[Word]]) -> Iterator[list[Sequence[Word]]]:
    """Yield each chunk as one word sequence per system."""
    starts = [0] * len(systems)
    while any(start < len(words) for start, words in zip(starts, systems, strict=True)):
        ends = _find_chunk_ends(systems, starts)
        chunk = [words[start:end] for words, start, end in zip(systems, starts, ends, strict=True)]
        if max(map(len, chunk)) > MAX_CHUNK_WORDS:
            raise AsrError(
                f"a transcript has over {MAX_CHUNK_WORDS:,} words without a pause; give word times, or split it"
            )
        yield chunk
        starts = ends


def _find_chunk_ends(systems: Sequence[Sequence[Word]], starts: Sequence[int]) -> list[int]:
    """Return, for each system, the index of its first word after the next shared pause."""

    def iter_other_ends(pause_start: float, pause_end: float) -> Iterator[int]:
        """Stop at the first system that has no gap within the pause."""
        for words, end in zip(systems[1:], starts[1:], strict=True):
            for index in range(end, len(words)):
                gap_start, gap_end = _get_gap_after(words, index)
                if gap_start >= pause_end:
                    return
                if min(pause_end, gap_end) > max(pause_start, gap_start):
                    pause_start, pause_end, end = max(pause_start, gap_start), min(pause_end, gap_end), index + 1
                    break
            yield end

    for index in range(starts[0], len(systems[0])):
        gap_start, gap_end = _get_gap_after(systems[0], index)
        is_pause = gap_end > gap_start + (_MIN_PAUSE_SECONDS if index - starts[0] < _LONG_CHUNK_WORDS else 0)
        if is_pause and len(ends := [index + 1, *iter_other_ends(gap_start, gap_end)]) == len(systems):
            return ends
    return [len(words) for words in systems]


def _get_gap_after(words: Sequence[Word], index: int) -> tuple[float, float]:
    return words[index].end, words[index + 1].start if index + 1 < len(words) else inf
