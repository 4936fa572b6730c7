"""Banded, checkpointed Viterbi search over the CTC trellis of a known label sequence.

The states are the labels with a blank before, between and after them, so label `i` is state `2 * i + 1`. The forward
pass runs over blocks of frames, in a band of states around the best one, and stores only each block's initial scores.
The backtrace recomputes each block. Time is therefore linear in the frame count, and memory is a few hundred bytes per
frame.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asr_cli.decoding.kernel_support import NEG_INF, Array, entry_kernel
from asr_cli.decoding.log_probs import LogProbs
from asr_cli.errors import AsrError, UsageError

BLOCK_FRAMES = 256
STATES_BEHIND, STATES_AHEAD = 6000, 18_000
"""The extent of the band on either side of the best state."""
SKIP_TEXT_COST = 1000.0
"""The cost of skipping text that is absent from the audio. A short span is cheaper to align with mismatching frames."""
_MAX_STEP = 2
"""The most states that a path advances in one frame. A trellis row starts with this many columns of padding."""


class CtcStates(NamedTuple):
    labels: NDArray[np.uint32]
    max_frame_costs: NDArray[np.float32]
    """The cap on how far a frame's score in this state can fall below the frame's maximum."""
    blank_skip_scores: NDArray[np.float32]
    """0 if the blank before this state is optional, else -inf."""


class _Band(NamedTuple):
    first_state: int
    scores: NDArray[np.float32]


def build_ctc_states(labels: Sequence[int], blank: int, label_count: int, max_frame_cost: float) -> CtcStates:
    sequence = np.full(2 * len(labels) + 1, blank)
    sequence[1::2] = labels
    if sequence.min() < 0 or sequence.max() >= label_count or (sequence[1::2] == blank).any():
        raise UsageError(f"the labels to align must be from 0 to {label_count - 1}, and not the blank ({blank})")
    blank_skip_scores = np.full(len(sequence), NEG_INF, np.float32)
    blank_skip_scores[2:][sequence[2:] != sequence[:-2]] = 0
    return CtcStates(sequence.astype(np.uint32), np.full(len(sequence), max_frame_cost, np.float32), blank_skip_scores)


def count_min_remaining_frames(states: CtcStates) -> NDArray[np.int64]:
    """Return, for each state, the minimum number of further frames to reach the end of the label sequence."""
    needs_frame = np.zeros(len(states.labels), np.int64)
    needs_frame[:-1:2] = 1
    needs_frame[1:-2:2] = states.blank_skip_scores[3::2] < 0
    return np.cumsum(needs_frame[::-1])[::-1]


def find_state_path(
    log_probs: LogProbs, frame_maxima: Array, states: CtcStates, is_word_gap: Array | None = None
) -> NDArray[np.int64]:
    """Return each frame's state on the best path. Between blocks, it may skip from one word gap to any later one."""
    frame_count, state_count = len(log_probs), len(states.labels)
    min_remaining = count_min_remaining_frames(states)
    if min_remaining[0] > frame_count:
        raise AsrError(
            f"the text needs at least {min_remaining[0]:,} frames but the audio has {frame_count:,}; "
            "check that the transcript belongs to this recording"
        )
    band, checkpoints = _Band(0, np.full(min(state_count, STATES_AHEAD), NEG_INF, np.float32)), []
    band.scores[0] = 0
    for start in range(0, frame_count, BLOCK_FRAMES):
        block = slice(start, min(start + BLOCK_FRAMES, frame_count))
        checkpoints.append((block, band))
        span = slice(band.first_state, min(band.first_state + len(band.scores) + _MAX_STEP * BLOCK_FRAMES, state_count))
        initial = _apply_text_skips(band, is_word_gap)
        trellis = _compute_trellis(log_probs[block], frame_maxima[block], states, span, initial, row_count=2)
        final_scores = trellis[(block.stop - start) % 2, _MAX_STEP:]
        cannot_finish = min_remaining[span] > frame_count - block.stop
        if is_word_gap is None:
            final_scores[cannot_finish] = NEG_INF
        elif block.stop == frame_count:
            final_scores[cannot_finish] += np.where(is_word_gap[span], -SKIP_TEXT_COST, NEG_INF)[cannot_finish]
        best = int(final_scores.argmax())
        first = max(best - STATES_BEHIND, 0)
        band = _Band(band.first_state + first, final_scores[first : best + STATES_AHEAD] - final_scores[best])
    path = np.empty(frame_count, np.int64)
    state = band.first_state + int(band.scores.argmax())
    for block, band in reversed(checkpoints):
        span = slice(max(state - _MAX_STEP * BLOCK_FRAMES, band.first_state), state + 1)
        initial = _apply_text_skips(band, is_word_gap)
        trellis = _compute_trellis(log_probs[block], frame_maxima[block], states, span, initial, len(path[block]) + 1)
        state = _trace_back(trellis, states.blank_skip_scores, span.start, state, path[block])
        offset = state - band.first_state
        if is_word_gap is not None and initial.scores[offset] > band.scores[offset]:
            source_scores = np.where(is_word_gap[band.first_state : state], band.scores[:offset], NEG_INF)
            state = band.first_state + int(source_scores.argmax())
    return path


def _apply_text_skips(band: _Band, is_word_gap: Array | None) -> _Band:
    if is_word_gap is None:
        return band
    gaps = np.flatnonzero(is_word_gap[band.first_state : band.first_state + len(band.scores)])
    scores = band.scores.copy()
    scores[gaps] = np.maximum(scores[gaps], np.maximum.accumulate(scores[gaps]) - SKIP_TEXT_COST)
    return _Band(band.first_state, scores)


def _compute_trellis(
    log_probs: LogProbs, frame_maxima: Array, states: CtcStates, span: slice, initial: _Band, row_count: int
) -> NDArray[np.float32]:
    """Return the Viterbi scores of the states in `span`, as a ring buffer of the last `row_count` frames."""
    trellis = np.full((row_count, _MAX_STEP + span.stop - span.start), NEG_INF, np.float32)
    initial_scores = initial.scores[span.start - initial.first_state : span.stop - initial.first_state]
    trellis[0, _MAX_STEP : _MAX_STEP + len(initial_scores)] = initial_scores
    _fill_trellis(log_probs, frame_maxima, CtcStates._make(column[span] for column in states), trellis)
    return trellis


@entry_kernel
def _fill_trellis(log_probs: LogProbs, frame_maxima: Array, states: CtcStates, trellis: Array) -> None:
    labels, max_frame_costs, blank_skip_scores = states
    for frame in range(len(log_probs)):
        row, frame_maximum = log_probs[frame], frame_maxima[frame]
        previous, current = trellis[frame % len(trellis)], trellis[(frame + 1) % len(trellis)]
        for state in range(len(labels)):
            current[state + _MAX_STEP] = max(row[labels[state]] - frame_maximum, -max_frame_costs[state])
        for state in range(len(labels)):  # separate from the gather above, so that it is vectorized
            column = state + _MAX_STEP
            skip_score = previous[state] + blank_skip_scores[state]
            current[column] += max(max(previous[column], previous[state + 1]), skip_score)


@entry_kernel
def _trace_back(trellis: Array, blank_skip_scores: Array, first_state: int, state: int, path: Array) -> int:
    """Fill `path` with the best path that ends in `state`. Return the state before its first frame."""
    for frame in range(len(path) - 1, -1, -1):
        path[frame] = state
        column = state - first_state + _MAX_STEP
        loop_score, step_score = trellis[frame, column], trellis[frame, column - 1]
        if trellis[frame, column - 2] + blank_skip_scores[state] > max(loop_score, step_score):
            state -= 2
        elif step_score > loop_score:
            state -= 1
    return state
