"""The beam's arrays, histogram pruning and hypothesis recombination.

The beam occupies the start of one array, with the best hypothesis first. Each frame appends its extensions.
"""

from typing import NamedTuple

import numpy as np

from asr_cli.decoding.kernel_support import NEG_INF, Array, Record, hash_combine, log_add_exp, make_record_dtype
from asr_cli.decoding.lm_fusion import LmCache
from asr_cli.jit import inline_kernel, to_int64

NO_BACKPOINTER = -1
HISTOGRAM_BINS = 64
MAX_HISTOGRAM_RANGE = 100.0
THRESHOLD_GROWTH = 1.0
"""While the beam is full, the adaptive threshold is the previous frame's cutoff plus this."""

BACKPOINTER = make_record_dtype(previous=np.int32, label=np.int32, word=np.int32)
BEAM_STATE = make_record_dtype(
    active_count=np.int64,  # hypotheses in the beam
    candidate_count=np.int64,  # those and the current frame's extensions
    backpointer_count=np.int64,
    slot_offset=np.int64,
    best_score=np.float64,
    threshold=np.float64,  # the adaptive beam threshold
)


class PruningConfig(NamedTuple):
    beam_size: int
    beam_threshold: float
    label_threshold: float
    blank: int
    recombine: bool
    """Keep only the best of the hypotheses that have the same search state."""


class Beam(NamedTuple):
    state: Array
    """One BEAM_STATE."""
    hypotheses: Array
    slots: Array
    """A hash table of indices into `hypotheses`, plus `slot_offset`. Raising the offset clears it in O(1)."""
    backpointers: Array
    """The label sequences of all hypotheses, as reversed linked lists."""
    candidate_labels: Array
    histogram: Array
    lm_cache: LmCache


@inline_kernel
def find_slot(beam: Beam, text_hash: int, last_label: int) -> int:
    """Return the slot of the hypothesis with this text and last label, or else the free slot for it."""
    mask, slot_offset = len(beam.slots) - 1, beam.state[0].slot_offset
    slot = hash_combine(text_hash, last_label) & mask
    while beam.slots[slot] >= slot_offset:
        hypothesis = beam.hypotheses[beam.slots[slot] - slot_offset]
        if hypothesis.text_hash == text_hash and hypothesis.last_label == last_label:
            break
        slot = (slot + 1) & mask
    return slot


@inline_kernel
def prune_beam(beam: Beam, config: PruningConfig) -> None:
    """Select the best candidates by a histogram of their scores, and write backpointers for the new ones."""
    state, hypotheses = beam.state[0], beam.hypotheses
    _commit_frame_scores(beam)
    if config.recombine:
        _recombine_hypotheses(beam)
    bin_width = min(state.threshold, MAX_HISTOGRAM_RANGE) / HISTOGRAM_BINS
    cutoff_bin, quota = _find_cutoff(beam, config.beam_size, bin_width)
    state.active_count = 0
    for index in range(state.candidate_count):
        hypothesis = hypotheses[index]
        bin_index = _get_bin_index(state, hypothesis, bin_width)
        quota -= bin_index == cutoff_bin
        if bin_index < cutoff_bin or (bin_index == cutoff_bin and quota >= 0):
            if hypothesis.is_new:
                backpointer = beam.backpointers[state.backpointer_count]
                backpointer.previous = hypothesis.backpointer
                backpointer.label, backpointer.word = hypothesis.last_label, hypothesis.last_word
                hypothesis.backpointer, hypothesis.is_new = state.backpointer_count, False
                state.backpointer_count += 1
            hypotheses[state.active_count] = hypothesis
            state.active_count += 1
    state.threshold = min((cutoff_bin + 1) * bin_width + THRESHOLD_GROWTH, config.beam_threshold)


@inline_kernel
def _get_total_score(hypothesis: Record) -> float:
    return hypothesis.acoustic_score + hypothesis.fusion_score


@inline_kernel
def _commit_frame_scores(beam: Beam) -> None:
    """Make the accumulated scores current, and swap the best hypothesis to index 0."""
    state, hypotheses = beam.state[0], beam.hypotheses
    state.best_score, best_index = NEG_INF, 0
    for index in range(state.candidate_count):
        hypothesis = hypotheses[index]
        hypothesis.blank_score = hypothesis.next_blank_score
        hypothesis.non_blank_score = hypothesis.next_non_blank_score
        hypothesis.acoustic_score = log_add_exp(hypothesis.blank_score, hypothesis.non_blank_score)
        if _get_total_score(hypothesis) > state.best_score:
            state.best_score, best_index = _get_total_score(hypothesis), index
    if best_index:
        swap_index = len(hypotheses) - 1  # reserved, because a record is a reference and kernels cannot allocate
        hypotheses[swap_index] = hypotheses[0]
        hypotheses[0] = hypotheses[best_index]
        hypotheses[best_index] = hypotheses[swap_index]


@inline_kernel
def _recombine_hypotheses(beam: Beam) -> None:
    """Among hypotheses with the same search state, set the score of all but the best to -inf."""
    state, mask = beam.state[0], len(beam.slots) - 1
    state.slot_offset += len(beam.hypotheses)
    for index in range(state.candidate_count):
        hypothesis = beam.hypotheses[index]
        key = _get_recombination_key(hypothesis)
        slot = key & mask
        while beam.slots[slot] >= state.slot_offset:
            other = beam.hypotheses[beam.slots[slot] - state.slot_offset]
            if _get_recombination_key(other) == key:
                if _get_total_score(other) >= _get_total_score(hypothesis):
                    hypothesis.acoustic_score = NEG_INF
                else:
                    other.acoustic_score = NEG_INF
                break
            slot = (slot + 1) & mask
        if hypothesis.acoustic_score > NEG_INF:
            beam.slots[slot] = state.slot_offset + index


@inline_kernel
def _get_recombination_key(hypothesis: Record) -> int:
    """Hash every state that affects the scores of future extensions."""
    word_state = (to_int64(hypothesis.oov_state) << 32) + hypothesis.trie_node
    suffix_state = (to_int64(hypothesis.hotword_state) << 32) + hypothesis.last_label
    return hash_combine(hash_combine(hash_combine(0, to_int64(hypothesis.lm_state)), word_state), suffix_state)


@inline_kernel
def _find_cutoff(beam: Beam, beam_size: int, bin_width: float) -> tuple[int, int]:
    """Return the last histogram bin that enters the beam, and how many of its hypotheses fit."""
    state, quota = beam.state[0], beam_size
    if state.candidate_count > quota:
        for bin_index in range(HISTOGRAM_BINS + 1):
            beam.histogram[bin_index] = 0
        for index in range(state.candidate_count):
            beam.histogram[_get_bin_index(state, beam.hypotheses[index], bin_width)] += 1
        for bin_index in range(HISTOGRAM_BINS):
            if beam.histogram[bin_index] >= quota:
                return bin_index, quota
            quota -= beam.histogram[bin_index]
        quota += beam.histogram[HISTOGRAM_BINS - 1]
    return HISTOGRAM_BINS - 1, quota


@inline_kernel
def _get_bin_index(state: Record, hypothesis: Record, bin_width: float) -> int:
    """Hypotheses beyond the threshold get the overflow bin, HISTOGRAM_BINS."""
    distance = state.best_score - _get_total_score(hypothesis)
    return int(min(distance / bin_width, HISTOGRAM_BINS - 1)) if distance < state.threshold else HISTOGRAM_BINS
