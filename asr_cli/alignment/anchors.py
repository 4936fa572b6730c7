"""Anchors between a long text and the greedy hypothesis, which locate text and speech that have no counterpart.

The Viterbi search covers only a band of the trellis, so it is run separately on each side of such a gap.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_NGRAM_LENGTHS = (10, 24)  # the longer one serves small vocabularies, in which short n-grams repeat
_MIN_CHAIN_CHARACTERS, _MAX_CHAIN_STEP, _MAX_CHAIN_DRIFT = 60, 100, 8
# A gap: the text and the hypothesis between two anchors differ in length by this much, plus a share of the shorter.
# Unread text needs more, because a weak model also deletes characters.
_MIN_UNREAD_CHARACTERS, _MIN_UNTRANSCRIBED_CHARACTERS, _GAP_FRACTION = 100, 30, 0.3
_MAX_EXTENSION = 2000


class Anchor(NamedTuple):
    """Corresponding character offsets."""

    text: int
    hypothesis: int


def find_gaps(words: Sequence[str], hypothesis: str) -> Iterator[tuple[Anchor, Anchor]]:
    """Yield, in order, the start and the end of each passage that is much longer in one string than in the other.

    The text is `words` without separators.
    """
    text = "".join(words)
    is_word_boundary = np.zeros(len(text) + 1, np.bool_)
    is_word_boundary[np.cumsum([0, *map(len, words)])] = True
    anchors = _select_monotonic(_select_chained(_match_unique_ngrams(text, hypothesis)))
    if not anchors:
        return
    for left, right in pairwise([Anchor(0, 0), *anchors, Anchor(len(text), len(hypothesis))]):
        text_part, hypothesis_part = text[left.text : right.text], hypothesis[left.hypothesis : right.hypothesis]
        shorter, longer = sorted([len(text_part), len(hypothesis_part)])
        min_difference = _MIN_UNREAD_CHARACTERS if len(text_part) == longer else _MIN_UNTRANSCRIBED_CHARACTERS
        if longer - shorter > min_difference + _GAP_FRACTION * shorter:
            boundaries = is_word_boundary[left.text : right.text + 1]
            if left.text:
                head, tail = _extend_both_ends(text_part, hypothesis_part, boundaries)
            else:  # the start is no anchor, so the match that leads up to the first anchor has priority
                tail, head = _extend_both_ends(text_part[::-1], hypothesis_part[::-1], boundaries[::-1])
            yield (
                Anchor(left.text + head.text, left.hypothesis + head.hypothesis),
                Anchor(right.text - tail.text, right.hypothesis - tail.hypothesis),
            )


def _match_unique_ngrams(text: str, hypothesis: str) -> list[Anchor]:
    """Return the midpoints of the matches, because the edge of a match can extend into a gap by chance."""
    anchors = set()
    for length in _NGRAM_LENGTHS:
        text_offsets = _index_unique_ngrams(text, length)
        hypothesis_offsets = _index_unique_ngrams(hypothesis, length)
        for ngram in text_offsets.keys() & hypothesis_offsets.keys():
            anchors.add(Anchor(text_offsets[ngram] + length // 2, hypothesis_offsets[ngram] + length // 2))
    return sorted(anchors, key=lambda anchor: anchor[::-1])


def _index_unique_ngrams(string: str, length: int) -> dict[str, int]:
    ngrams = [string[offset : offset + length] for offset in range(len(string) - length + 1)]
    counts = Counter(ngrams)
    return {ngram: offset for offset, ngram in enumerate(ngrams) if counts[ngram] == 1}


def _select_chained(anchors: list[Anchor]) -> list[Anchor]:
    """Keep the anchors that form long chains along a diagonal. A chance match is isolated."""
    chains: list[list[Anchor]] = []
    active: list[list[Anchor]] = []
    for anchor in anchors:
        active = [chain for chain in active if anchor.hypothesis - chain[-1].hypothesis <= _MAX_CHAIN_STEP]
        for chain in active:
            text_step, hypothesis_step = anchor.text - chain[-1].text, anchor.hypothesis - chain[-1].hypothesis
            if text_step > 0 and abs(text_step - hypothesis_step) <= _MAX_CHAIN_DRIFT:
                chain.append(anchor)
                break
        else:
            chains.append([anchor])
            active.append(chains[-1])
    chained = (chain for chain in chains if chain[-1].text - chain[0].text >= _MIN_CHAIN_CHARACTERS)
    return sorted((anchor for chain in chained for anchor in chain), key=lambda anchor: anchor.hypothesis)


def _select_monotonic(anchors: list[Anchor]) -> list[Anchor]:
    """Return the longest subsequence of `anchors` whose text offsets increase."""
    tail_offsets: list[int] = []
    lengths = []
    for anchor in anchors:
        lengths.append(length := bisect_left(tail_offsets, anchor.text))
        tail_offsets[length : length + 1] = [anchor.text]
    selected: list[Anchor] = []
    for anchor, length in zip(reversed(anchors), reversed(lengths), strict=True):
        if length == len(tail_offsets) - len(selected) - 1:
            selected.append(anchor)
    return selected[::-1]


def _extend_both_ends(text: str, hypothesis: str, is_word_boundary: NDArray[np.bool_]) -> tuple[Anchor, Anchor]:
    """Return the lengths of the matching prefixes, and of the matching suffixes of the remainder."""
    head = _extend_match(text, hypothesis, is_word_boundary)
    return head, _extend_match(text[head.text :][::-1], hypothesis[head.hypothesis :][::-1], is_word_boundary[::-1])


def _extend_match(text: str, hypothesis: str, is_word_boundary: NDArray[np.bool_]) -> Anchor:
    """Return the lengths of the best-matching prefixes that end on a word boundary, with 1 per match, -1 per edit."""
    codes = np.array([ord(character) for character in text[:_MAX_EXTENSION]])
    columns = np.arange(len(codes) + 1)
    scores, best_score, best = -columns, 0, Anchor(0, 0)
    for row, character in enumerate(hypothesis[:_MAX_EXTENSION], 1):
        diagonal = scores[:-1] + np.where(codes == ord(character), 1, -1)
        scores = np.concatenate([[-row], np.maximum(diagonal, scores[1:] - 1)])
        scores = np.maximum.accumulate(scores + columns) - columns
        boundary_scores = scores * is_word_boundary[: len(scores)]
        if boundary_scores.max() > best_score:
            best_score, best = int(boundary_scores.max()), Anchor(int(boundary_scores.argmax()), row)
    return best
