"""Checking aligned segments against the greedy hypothesis, since forced alignment succeeds for any text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from asr_cli.audio.vad import Mask
from asr_cli.runtime.base import LogProbs, find_label_frames
from asr_cli.runtime.model import Model
from asr_cli.text.tokenizer import SPACE
from asr_cli.transcript import Segment

_MAX_CER = 0.45
"""Unrelated text has a higher CER. A segment's score is its length times this, less its edit distance."""
_MIN_RUN_SCORE, _MIN_RUN_SCORE_PER_CHARACTER = 20, 0.2
"""A short segment can match by chance, so it must be in a run with this total score; less in a short recording."""
_MAX_MISMATCH_PENALTY, _MAX_UNTRANSCRIBED_PENALTY = 15, 4
_MIN_EXACT_LENGTH, _MIN_EXACT_FRACTION = 10, 0.2
"""A text that covers only scattered utterances has no runs, but too many near-exact matches to be unrelated."""
_CER_MARGIN, _CER_FACTOR = 0.1, 1.5
"""Next to a mismatch, a segment's CER may only be this much above that of the recording's matching segments."""


def spell_labels(labels: Iterable[int], model: Model) -> str:
    """Return the text of `labels` without spaces, which is the same for any subword segmentation."""
    return "".join(model.tokenizer.labels[label] for label in labels).replace(SPACE, "")


@dataclass(frozen=True)
class GreedyHypothesis:
    text: str
    """As `spell_labels` writes it."""
    frames: NDArray[np.intp]
    """The frame of each character."""
    frame_count: int

    @classmethod
    def from_log_probs(cls, log_probs: LogProbs, model: Model) -> Self:
        frames = find_label_frames(log_probs, model.capabilities.blank_index)
        spellings = [spell_labels([label], model) for label in log_probs[frames].argmax(axis=1)]
        return cls("".join(spellings), frames.repeat([len(spelling) for spelling in spellings]), len(log_probs))

    def get_boundary_frame(self, offset: int) -> int:
        """Return the frame midway between the character at `offset` and the one before it."""
        if 0 < offset < len(self.text):
            return int(self.frames[offset - 1] + self.frames[offset] + 1) // 2
        return self.frame_count if offset else 0


def verify_segments(segments: Sequence[Segment], hypothesis: GreedyHypothesis, model: Model) -> tuple[Segment, ...]:
    """Return `segments`, with a confidence of 0 for the words of those whose text does not match the audio."""
    times = np.array([(segment.start, segment.end) for segment in segments])
    starts, ends = np.searchsorted(hypothesis.frames, times / model.frame_seconds).T
    texts = [
        "".join(spell_labels(model.tokenizer.encode_known(word.text), model) for word in segment.words)
        for segment in segments
    ]
    lengths = np.array([len(text) for text in texts])
    recognized = (hypothesis.text[start:end] for start, end in zip(starts, ends, strict=True))
    distances = np.array(list(map(Levenshtein.distance, texts, recognized)))
    min_run_score = min(_MIN_RUN_SCORE, _MIN_RUN_SCORE_PER_CHARACTER * len(hypothesis.text))
    is_match = _find_matches(_MAX_CER * lengths - distances, starts - np.r_[0, ends[:-1]], min_run_score)
    is_near_exact = (lengths >= _MIN_EXACT_LENGTH) & (distances <= _CER_MARGIN * lengths)
    if np.count_nonzero(is_near_exact) > max(1, _MIN_EXACT_FRACTION * len(segments)):
        is_match |= is_near_exact
    typical_cer = distances[is_match].sum() / max(lengths[is_match].sum(), 1)
    neighbours = np.pad(is_match, 2, constant_values=True)
    is_interior = neighbours[:-4] & neighbours[1:-3] & neighbours[3:-1] & neighbours[4:]
    is_match &= is_interior | (distances <= (_CER_MARGIN + _CER_FACTOR * typical_cer) * lengths)
    return tuple(
        segment if matches else replace(segment, words=tuple(replace(word, confidence=0.0) for word in segment.words))
        for segment, matches in zip(segments, is_match, strict=True)
    )


def _find_matches(scores: NDArray[np.float64], skipped_counts: NDArray[np.intp], min_run_score: float) -> Mask:
    """`skipped_counts` are the recognised characters before each segment that belong to no segment."""
    penalties = np.minimum(skipped_counts, _MAX_UNTRANSCRIBED_PENALTY)
    steps = np.column_stack([-penalties, np.maximum(scores, -_MAX_MISMATCH_PENALTY)]).ravel()
    run_scores = _compute_run_scores(steps) + _compute_run_scores(steps[::-1])[::-1] - steps
    return (scores > 0) & (run_scores[1::2] >= min_run_score)


def _compute_run_scores(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return, for each index, the greatest sum of a run of `scores` that ends there."""
    return np.array(list(accumulate(scores, lambda total, score: max(total, 0) + score)))
