"""Splits a very long pair of token sequences inside runs of matching tokens, so that alignment takes linear time.

The runs come from an alignment of groups of tokens, which costs a small fraction of aligning the tokens themselves.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

PIECE_LENGTH = 2_000
"""The tokens of the reference for each split point."""
_MEAN_GROUP_LENGTH = 6
_MAX_UNSPLIT_GROUPS = 30_000
_MIN_MATCH_CHARACTERS = 24  # a shorter run can match by chance


class SplitPoint(NamedTuple):
    reference_index: int
    hypothesis_index: int


def split_pair(reference: Sequence[str], hypothesis: Sequence[str]) -> list[tuple[Sequence[str], Sequence[str]]]:
    """Return consecutive (reference, hypothesis) pieces. A pair without long matching runs stays whole."""
    first, last = SplitPoint(0, 0), SplitPoint(len(reference), len(hypothesis))
    points = [first, *_drop_points_near_gaps([first, *_find_split_points(reference, hypothesis), last]), last]
    return [
        (
            reference[start.reference_index : end.reference_index],
            hypothesis[start.hypothesis_index : end.hypothesis_index],
        )
        for start, end in pairwise(points)
    ]


def _find_split_points(reference: Sequence[str], hypothesis: Sequence[str]) -> list[SplitPoint]:
    """Return the middle of the longest matching run in each `PIECE_LENGTH` tokens of `reference`."""
    counts = Counter(chain(reference, hypothesis))
    if not 0 < len(counts) <= sys.maxunicode:
        return []
    # Each token becomes one character, in order of frequency. The most frequent tokens end a group, like spaces.
    codes = {token: chr(rank) for rank, (token, _) in enumerate(counts.most_common())}
    totals = accumulate(sorted(counts.values(), reverse=True))
    min_total = counts.total() / _MEAN_GROUP_LENGTH
    delimiters = rf"\x00-\U{next(rank for rank, total in enumerate(totals) if total >= min_total):08x}"
    group_pattern = re.compile(f"[^{delimiters}]*[{delimiters}]|[^{delimiters}]+")
    groups = [group_pattern.findall("".join(map(codes.__getitem__, tokens))) for tokens in (reference, hypothesis)]
    reference_starts, hypothesis_starts = ([0, *accumulate(map(len, side))] for side in groups)
    if 2 * len(groups[0]) > len(reference):  # one token makes up most of the text, so grouping saves nothing
        return []
    longest: dict[int, tuple[int, SplitPoint]] = {}
    for reference_index, hypothesis_index, group_count in _iter_matching_runs(*groups):
        start, end = reference_starts[reference_index], reference_starts[reference_index + group_count]
        half_length = (end - start) // 2
        piece_index = (start + half_length) // PIECE_LENGTH
        if half_length > longest.get(piece_index, (1,))[0] and (
            sum(map(len, reference[start:end])) >= _MIN_MATCH_CHARACTERS
        ):
            longest[piece_index] = (
                half_length,
                SplitPoint(start + half_length, hypothesis_starts[hypothesis_index] + half_length),
            )
    return [point for _, point in longest.values()]


def _iter_matching_runs(reference: Sequence[str], hypothesis: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Yield (reference index, hypothesis index, length) for each run of matches in the Levenshtein alignment."""
    pieces = split_pair(reference, hypothesis) if len(reference) > _MAX_UNSPLIT_GROUPS else [(reference, hypothesis)]
    reference_start = hypothesis_start = 0
    for piece in pieces:
        for block in Levenshtein.editops(*piece, score_hint=PIECE_LENGTH).as_matching_blocks():
            yield reference_start + block.a, hypothesis_start + block.b, block.size
        reference_start, hypothesis_start = reference_start + len(piece[0]), hypothesis_start + len(piece[1])


def _drop_points_near_gaps(points: Sequence[SplitPoint]) -> list[SplitPoint]:
    """Return the inner `points` that are far from any passage that only one side has.

    The minimum-cost path can leave a matching run there, to match its tokens at scattered positions in that passage.
    """
    is_kept = [True] * len(points)
    for index, (start, end) in enumerate(pairwise(points)):
        gap_length = abs(end.reference_index - start.reference_index - end.hypothesis_index + start.hypothesis_index)
        for nearest, others in ((start, range(index, 0, -1)), (end, range(index + 1, len(points) - 1))):
            for other in others if gap_length > PIECE_LENGTH // 20 else ():
                if abs(points[other].reference_index - nearest.reference_index) > gap_length:
                    break
                is_kept[other] = False
    return [point for point, keep in zip(points[1:-1], is_kept[1:-1], strict=True) if keep]
