"""CTC forced alignment: the frames and acoustic posteriors of the words of a known text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from asr_cli.decoding.kernel_support import NEG_INF, Array, entry_kernel, log_add_exp
from asr_cli.decoding.labels import SpelledWord
from asr_cli.decoding.log_probs import LOG_PROB_FLOOR, LogProbs, prepare_log_probs
from asr_cli.decoding.viterbi import CtcStates, build_ctc_states, count_min_remaining_frames, find_state_path
from asr_cli.errors import UsageError
from asr_cli.jit import inline_kernel
from asr_cli.transcript import Word

FILLER_COST = 4.0
"""The maximum cost of a frame between two words, relative to its best label. It absorbs untranscribed speech."""
MISMATCH_COST = 8.0
"""The maximum cost of any other frame, so that a wrong word in the text cannot displace its neighbours."""


class WordAlignment(NamedTuple):
    first_frames: NDArray[np.int64]
    last_frames: NDArray[np.int64]
    log_posteriors: NDArray[np.float64]
    """The CTC log-probability of each word's labels, given the frames around the word."""

    def to_words(self, texts: Sequence[str], confidences: Array, frame_seconds: float) -> tuple[Word, ...]:
        starts, ends = self.first_frames * frame_seconds, (self.last_frames + 1) * frame_seconds
        return tuple(map(Word, texts, starts.tolist(), ends.tolist(), confidences.tolist()))


class _Windows(NamedTuple):
    """For each word, a rectangle of the trellis."""

    first_states: NDArray[np.int64]
    last_states: NDArray[np.int64]
    start_frames: NDArray[np.int64]
    stop_frames: NDArray[np.int64]


def align_words(
    log_probs: Any, words: Sequence[SpelledWord], frame_seconds: float, blank: int = 0, delimiter: int | None = None
) -> tuple[Word, ...]:
    """Return the timestamps of `words`, with their acoustic posteriors as confidences.

    Words in a long span that is absent from the audio get zero duration and zero confidence.
    """
    alignment = compute_word_alignment(log_probs, words, blank, delimiter, allow_skips=True)
    return alignment.to_words([text for text, _ in words], np.exp(alignment.log_posteriors), frame_seconds)


def compute_word_alignment(
    log_probs: Any, words: Sequence[SpelledWord], blank: int, delimiter: int | None, allow_skips: bool = False
) -> WordAlignment:
    log_probs, frame_maxima = prepare_log_probs(log_probs)
    labels: list[int] = []
    first_states, last_states = np.empty((2, len(words)), np.int64)
    for index, (text, spelling) in enumerate(words):
        if not len(spelling):
            raise UsageError(f"word {text!r} has no labels")
        if index and delimiter is not None:
            labels.append(delimiter)
        first_states[index] = 2 * len(labels) + 1
        labels.extend(spelling)
        last_states[index] = 2 * len(labels) - 1
    states = build_ctc_states(labels, blank, log_probs.shape[1], MISMATCH_COST)
    is_word_gap = np.zeros(len(states.labels), np.bool_)
    is_word_gap[np.concatenate([first_states - 1, last_states + 1])] = True
    states.max_frame_costs[is_word_gap] = FILLER_COST
    path = find_state_path(log_probs, frame_maxima, states, is_word_gap if allow_skips else None)
    first_frames, last_frames = np.searchsorted(path, first_states), np.searchsorted(path, last_states, "right") - 1
    log_posteriors = _compute_log_posteriors(log_probs, states, path, first_states, last_states)
    return WordAlignment(first_frames, last_frames, np.where(last_frames < first_frames, NEG_INF, log_posteriors))


def align_labels(log_probs: Any, labels: Sequence[int], blank: int = 0) -> list[int]:
    """Return each frame's label on the best path that collapses to `labels`."""
    log_probs, frame_maxima = prepare_log_probs(log_probs)
    states = build_ctc_states(labels, blank, log_probs.shape[1], -LOG_PROB_FLOOR)
    return states.labels[find_state_path(log_probs, frame_maxima, states)].tolist()


def compute_viterbi_score(log_probs: Any, labels: Sequence[int], blank: int = 0) -> float:
    """Return the log-probability of the best path that collapses to `labels`, or -inf if there are too few frames."""
    log_probs, _ = prepare_log_probs(log_probs)
    if count_min_remaining_frames(build_ctc_states(labels, blank, log_probs.shape[1], 0))[0] > len(log_probs):
        return NEG_INF
    path = np.array(align_labels(log_probs, labels, blank), np.int64)
    return float(log_probs[np.arange(len(log_probs)), path].sum(dtype=np.float64))


def _compute_log_posteriors(
    log_probs: LogProbs, states: CtcStates, path: Array, first_states: Array, last_states: Array
) -> NDArray[np.float64]:
    """Score each word together with one neighbouring label on either side, over the frames between those labels."""
    final_state = len(states.labels) - 1
    first, last = np.maximum(first_states - 2, 0), np.minimum(last_states + 2, final_state)
    starts = np.where(first == 0, 0, np.maximum(np.searchsorted(path, first, "right") - 1, 0))
    stops = np.where(last == final_state, len(path), np.minimum(np.searchsorted(path, last) + 1, len(path)))
    log_posteriors = np.empty(len(first))
    _run_forward(log_probs, states, _Windows(first, last, starts, stops), np.empty(len(states.labels)), log_posteriors)
    return log_posteriors


@entry_kernel
def _run_forward(log_probs: LogProbs, states: CtcStates, windows: _Windows, alphas: Array, output: Array) -> None:
    """Run the CTC forward algorithm in each window. `alphas` is a buffer with one element per state."""
    for index in range(len(output)):
        first_state, last_state = windows.first_states[index], windows.last_states[index]
        alphas[first_state] = 0.0
        for state in range(first_state + 1, last_state + 1):
            alphas[state] = NEG_INF
        for frame in range(windows.start_frames[index], windows.stop_frames[index]):
            _update_alphas(log_probs[frame], states, first_state, last_state, alphas)
        output[index] = min(log_add_exp(alphas[last_state], alphas[last_state - 1]), 0.0)


@inline_kernel
def _update_alphas(row: Array, states: CtcStates, first_state: int, last_state: int, alphas: Array) -> None:
    for state in range(last_state, first_state - 1, -1):
        total = alphas[state]
        if state > first_state:
            total = log_add_exp(total, alphas[state - 1])
        if state > first_state + 1:
            total = log_add_exp(total, alphas[state - 2] + states.blank_skip_scores[state])
        alphas[state] = total + max(row[states.labels[state]], LOG_PROB_FLOOR)
