"""The frame-synchronous kernel of CTC prefix beam search.

A hypothesis is identified by its text and last label, and sums all paths that collapse to it. Before pruning, a frame
modifies nothing that it reads, so it can be repeated after a cache miss on an external LM.
"""

import numpy as np

from asr_cli.decoding.beam import Beam, PruningConfig, find_slot, prune_beam
from asr_cli.decoding.kernel_support import NEG_INF, Array, Record, entry_kernel, log_add_exp
from asr_cli.decoding.lm_fusion import (
    FusionWeights,
    GraphTables,
    append_label,
    extend_text_hash,
    finish_sentence,
    get_first_word,
)
from asr_cli.decoding.log_probs import LOG_PROB_FLOOR, LogProbs
from asr_cli.decoding.trie import NO_WORD, ROOT
from asr_cli.jit import inline_kernel, to_int64

MAX_CONTEXT_GAIN = 3.0
"""Pruning before an LM query assumes that a word's n-gram score exceeds its look-ahead by at most this."""


@entry_kernel
def search_frames(
    log_probs: LogProbs,
    frame_maxima: Array,
    graph: GraphTables,
    weights: FusionWeights,
    config: PruningConfig,
    beam: Beam,
) -> int:
    """Advance `beam`. Return the number of frames done, which is short if backpointers ran out or LM queries pend.

    With zero frames, append the finished sentence of each active hypothesis as a candidate. Both modes are one kernel,
    so that the inlined extension code is compiled once.
    """
    state = beam.state[0]
    is_final = len(log_probs) == 0
    for frame in range(max(len(log_probs), 1)):
        if is_final:
            label_count, beam.candidate_labels[0] = 1, len(graph.labels) - 1
            _begin_frame(beam)
        else:
            min_log_prob = frame_maxima[frame] - config.label_threshold
            label_count = _select_labels(log_probs[frame], min_log_prob, config.blank, beam.candidate_labels)
            if label_count == 0:
                _skip_blank_frame(beam, log_probs[frame, config.blank])
                continue
            if state.backpointer_count + config.beam_size > len(beam.backpointers):
                return frame
            _add_self_loops(beam, log_probs[frame], min_log_prob, config.blank)
        for label in beam.candidate_labels[:label_count]:
            _extend_hypotheses(graph, weights, beam, label, 0.0 if is_final else log_probs[frame, label], is_final)
        if is_final or beam.lm_cache.pending_count[0]:
            return frame
        prune_beam(beam, config)
    return len(log_probs)


@inline_kernel
def _select_labels(row: Array, min_log_prob: float, blank: int, selected: Array) -> int:
    """Fill `selected` with the best non-blank labels that reach `min_log_prob`, best first. Return their count."""
    above_count, threshold = 0, np.float32(min_log_prob)
    for label in range(len(row)):  # this loop is vectorized, and most frames return after it
        above_count += row[label] >= threshold
    if above_count == (row[blank] >= threshold):
        return 0
    count = 0
    for label in range(len(row)):
        if row[label] >= threshold and label != blank:
            count = min(count + 1, len(selected))
            index = count - 1
            while index > 0 and row[selected[index - 1]] < row[label]:
                selected[index] = selected[index - 1]
                index -= 1
            selected[index] = label
            if count == len(selected):
                threshold = row[selected[count - 1]]
    return count


@inline_kernel
def _skip_blank_frame(beam: Beam, blank_log_prob: float) -> None:
    for index in range(beam.state[0].active_count):
        hypothesis = beam.hypotheses[index]
        hypothesis.acoustic_score += blank_log_prob
        hypothesis.blank_score, hypothesis.non_blank_score = hypothesis.acoustic_score, NEG_INF


@inline_kernel
def _begin_frame(beam: Beam) -> None:
    state = beam.state[0]
    state.slot_offset += len(beam.hypotheses)
    state.candidate_count, state.best_score = state.active_count, NEG_INF


@inline_kernel
def _add_self_loops(beam: Beam, row: Array, min_log_prob: float, blank: int) -> None:
    """Score the transitions that keep the text: a blank, which is never pruned, and a repeat of the last label."""
    _begin_frame(beam)
    state = beam.state[0]
    for index in range(state.active_count):
        hypothesis = beam.hypotheses[index]
        blank_score = hypothesis.acoustic_score + max(row[blank], LOG_PROB_FLOOR)
        repeat_log_prob = row[hypothesis.last_label]
        repeat_score = hypothesis.non_blank_score + repeat_log_prob if repeat_log_prob >= min_log_prob else NEG_INF
        hypothesis.next_blank_score, hypothesis.next_non_blank_score = blank_score, repeat_score
        state.best_score = max(state.best_score, max(blank_score, repeat_score) + hypothesis.fusion_score)
        beam.slots[find_slot(beam, hypothesis.text_hash, to_int64(hypothesis.last_label))] = state.slot_offset + index


@inline_kernel
def _estimate_max_gains(weights: FusionWeights, label: Record) -> tuple[float, float]:
    """Estimate the most that `label` can add to a fusion score: inside a word, and at the start of a word."""
    symbol_count = label.stop - label.start + label.boundary_before
    gain = max(weights.word_bonus, 0.0) + max(weights.hotword_bonus, 0.0) * symbol_count
    gain += weights.lm_weight * MAX_CONTEXT_GAIN * (label.boundary_before or label.boundary_after)
    lookahead = max(label.lm_lookahead, label.oov_score - weights.oov_penalty)
    return gain, gain + weights.lm_weight * lookahead * (not label.boundary_after)


@inline_kernel
def _extend_hypotheses(
    graph: GraphTables, weights: FusionWeights, beam: Beam, label_index: int, log_prob: float, is_final: bool
) -> None:
    """Append one label to each hypothesis that can stay within the threshold, once per homophone that it completes."""
    state, label = beam.state[0], graph.labels[label_index]
    threshold = -NEG_INF if is_final else state.threshold
    word_internal_gain, word_initial_gain = _estimate_max_gains(weights, label)
    for index in range(state.active_count):
        parent = beam.hypotheses[index]
        acoustic_score = (parent.blank_score if parent.last_label == label_index else parent.acoustic_score) + log_prob
        max_gain = word_initial_gain if label.boundary_before or parent.trie_node == ROOT else word_internal_gain
        if acoustic_score + parent.fusion_score + max_gain <= state.best_score - threshold:
            continue
        word = get_first_word(graph, parent) if label.boundary_before else NO_WORD
        for homophone_index in range(len(beam.hypotheses) - 1 - state.candidate_count):
            text_hash = extend_text_hash(parent, label, homophone_index)
            slot = find_slot(beam, text_hash, to_int64(label_index))
            if beam.slots[slot] >= state.slot_offset:
                _merge_paths(state, beam.hypotheses[beam.slots[slot] - state.slot_offset], acoustic_score)
            else:
                beam.hypotheses[state.candidate_count] = parent
                child = beam.hypotheses[state.candidate_count]
                is_allowed = append_label(graph, weights, beam.lm_cache, child, label, word)
                if is_allowed and is_final:
                    finish_sentence(graph, weights, beam.lm_cache, child)
                if is_allowed and acoustic_score + child.fusion_score > state.best_score - threshold:
                    child.text_hash, child.last_label, child.is_new = text_hash, label_index, True
                    child.next_blank_score, child.next_non_blank_score = NEG_INF, NEG_INF
                    _merge_paths(state, child, acoustic_score)
                    beam.slots[slot] = state.slot_offset + state.candidate_count
                    state.candidate_count += 1
            word = graph.words[word].next_homophone if word != NO_WORD else NO_WORD
            if word == NO_WORD:
                break


@inline_kernel
def _merge_paths(state: Record, hypothesis: Record, acoustic_score: float) -> None:
    hypothesis.next_non_blank_score = log_add_exp(hypothesis.next_non_blank_score, acoustic_score)
    state.best_score = max(state.best_score, hypothesis.next_non_blank_score + hypothesis.fusion_score)
