"""Dynamic programming for the minimum-cost alignment of two word graphs, with sclite's tie-breaking.

Small inputs run interpreted, which avoids importing numba, and large ones compiled.
Costs accumulate in float32, as in sclite, because rounding decides some ties.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int32]
Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

DIAGONAL, REFERENCE_ONLY, HYPOTHESIS_ONLY = range(3)  # backpointers of a cell that pairs two tokens
PRIMARY, ALTERNATIVE = range(2)  # backpointers of a cell of a merge state
BACKPOINTERS_PER_BYTE = 4
CORRECT, SUBSTITUTION, DELETION, INSERTION, OPTIONAL_DELETION, OPTIONAL_INSERTION = b"CSDIdi"
EPSILON = 0


class PackedGraphs(NamedTuple):
    """Word graphs concatenated, with one array element per state. Each graph begins with an epsilon start state."""

    graph_starts: NDArray[np.int64]
    tokens: Integers
    primary_offsets: Integers
    alternative_offsets: Integers
    is_optional: NDArray[np.bool_]
    skip_costs: Floats
    is_on_path: NDArray[np.bool_]
    """Output: whether the state's token is part of the alignment."""


class MatchCosts(NamedTuple):
    substitution: np.float32
    optional_substitution: np.float32
    is_fragment: NDArray[np.bool_]
    fragment_matches: NDArray[np.int64]
    """Sorted ``reference token * vocabulary size + hypothesis token``, where one is a fragment of the other."""


def align_all(
    references: PackedGraphs,
    hypotheses: PackedGraphs,
    match_costs: MatchCosts,
    edits: Bytes,
    edit_ends: NDArray[np.int64],
) -> None:
    """Write each pair's edit codes to `edits` in reverse order, and their end offset to `edit_ends`."""
    edit_count = 0
    for index in range(len(edit_ends)):
        reference, hypothesis = _get_graph(references, index), _get_graph(hypotheses, index)
        backpointers = _compute_backpointers(reference, hypothesis, match_costs)
        edit_count += _trace_back(reference, hypothesis, match_costs, backpointers, edits[edit_count:])
        edit_ends[index] = edit_count


def _get_graph(graphs: PackedGraphs, index: int) -> PackedGraphs:
    states = slice(graphs.graph_starts[index], graphs.graph_starts[index + 1])
    return PackedGraphs(
        graphs.graph_starts,
        graphs.tokens[states],
        graphs.primary_offsets[states],
        graphs.alternative_offsets[states],
        graphs.is_optional[states],
        graphs.skip_costs[states],
        graphs.is_on_path[states],
    )


def _is_fragment_match(match_costs: MatchCosts, reference_token: int, hypothesis_token: int) -> bool:
    key = np.int64(reference_token) * len(match_costs.is_fragment) + hypothesis_token
    index = np.searchsorted(match_costs.fragment_matches, key)
    return bool(index < len(match_costs.fragment_matches) and match_costs.fragment_matches[index] == key)


def _assign_row_buffers(reference: PackedGraphs) -> Integers:
    """Return the buffer index of each state's row of costs. A buffer is reused after its state's last successor."""
    state_count = len(reference.tokens)
    last_successor = np.zeros(state_count, np.int32)
    for state in range(1, state_count):
        last_successor[state - reference.primary_offsets[state]] = state
        if reference.alternative_offsets[state]:
            last_successor[state - reference.alternative_offsets[state]] = state
    buffers, busy_until = np.zeros(state_count, np.int32), np.full(state_count, -1, np.int32)
    for state in range(state_count):
        while busy_until[buffers[state]] >= state:
            buffers[state] += 1
        busy_until[buffers[state]] = last_successor[state]
    return buffers


def _compute_backpointers(reference: PackedGraphs, hypothesis: PackedGraphs, match_costs: MatchCosts) -> Bytes:
    """Return the backpointer of every cell, packed at two bits each."""
    row_count, column_count = len(reference.tokens), len(hypothesis.tokens)
    packed = np.zeros((row_count, (column_count + BACKPOINTERS_PER_BYTE - 1) // BACKPOINTERS_PER_BYTE), np.uint8)
    moves = np.zeros(packed.shape[1] * BACKPOINTERS_PER_BYTE, np.uint8)
    buffers = _assign_row_buffers(reference)
    costs = np.full((buffers.max() + 1, column_count), np.inf, np.float32)
    unreachable, diagonal_costs = costs[0].copy(), costs[0].copy()
    for state in range(row_count):
        row = costs[buffers[state]]
        previous_row = costs[buffers[state - reference.primary_offsets[state]]] if state else unreachable
        if reference.alternative_offsets[state]:
            alternative_row = costs[buffers[state - reference.alternative_offsets[state]]]
            for column in range(column_count):
                moves[column] = ALTERNATIVE if alternative_row[column] < previous_row[column] else PRIMARY
                row[column] = min(alternative_row[column], previous_row[column])
        else:
            token, skip_cost = reference.tokens[state], reference.skip_costs[state]
            _fill_diagonal_costs(token, reference.is_optional[state], hypothesis.tokens, match_costs, diagonal_costs)
            row[0], moves[0] = previous_row[0] + skip_cost if state else np.float32(0), REFERENCE_ONLY
            _fill_row(hypothesis, diagonal_costs, skip_cost, previous_row, row, moves)
        for byte in range(packed.shape[1]):
            first = byte * BACKPOINTERS_PER_BYTE
            packed[state, byte] = moves[first] | moves[first + 1] << 2 | moves[first + 2] << 4 | moves[first + 3] << 6
    return packed


def _fill_diagonal_costs(
    token: int, is_optional: bool, hypothesis_tokens: Integers, match_costs: MatchCosts, costs: Floats
) -> None:
    substitution = match_costs.optional_substitution if is_optional else match_costs.substitution
    for column in range(len(hypothesis_tokens)):
        cost = np.float32(0) if hypothesis_tokens[column] == token else substitution
        costs[column] = np.float32(np.inf) if token == EPSILON or hypothesis_tokens[column] == EPSILON else cost
    if len(match_costs.fragment_matches):
        is_fragment = match_costs.is_fragment
        for column in range(len(hypothesis_tokens)):
            other = hypothesis_tokens[column]
            if (is_fragment[token] or is_fragment[other]) and _is_fragment_match(match_costs, token, other):
                costs[column] = 0


def _fill_row(
    hypothesis: PackedGraphs,
    diagonal_costs: Floats,
    deletion_cost: float,
    previous_row: Floats,
    row: Floats,
    moves: Bytes,
) -> None:
    primary_offsets, alternative_offsets = hypothesis.primary_offsets, hypothesis.alternative_offsets
    insertion_costs = hypothesis.skip_costs
    best = row[0]
    for column in range(1, len(row)):
        source = column - primary_offsets[column]
        left = best if source == column - 1 else row[source]
        if alternative_offsets[column]:
            alternative = row[column - alternative_offsets[column]]
            best, move = min(left, alternative), ALTERNATIVE if alternative < left else PRIMARY
        else:
            diagonal = previous_row[source] + diagonal_costs[column]
            deletion, insertion = previous_row[column] + deletion_cost, left + insertion_costs[column]
            best = min(min(diagonal, deletion), insertion)
            move = DIAGONAL if diagonal == best else HYPOTHESIS_ONLY if insertion == best else REFERENCE_ONLY
        row[column], moves[column] = best, move


def _trace_back(
    reference: PackedGraphs, hypothesis: PackedGraphs, match_costs: MatchCosts, backpointers: Bytes, edits: Bytes
) -> int:
    """Write the best path's edit codes to `edits`, last first, and return their number."""
    row, column, edit_count = len(reference.tokens) - 1, len(hypothesis.tokens) - 1, 0
    while row or column:
        move = backpointers[row, column // BACKPOINTERS_PER_BYTE] >> 2 * (column % BACKPOINTERS_PER_BYTE) & 3
        token, other = reference.tokens[row], hypothesis.tokens[column]
        if reference.alternative_offsets[row]:
            row -= (reference.alternative_offsets if move == ALTERNATIVE else reference.primary_offsets)[row]
        elif hypothesis.alternative_offsets[column]:
            column -= (hypothesis.alternative_offsets if move == ALTERNATIVE else hypothesis.primary_offsets)[column]
        else:
            if move == DIAGONAL:
                is_correct = token == other or _is_fragment_match(match_costs, token, other)
                edits[edit_count] = CORRECT if is_correct else SUBSTITUTION
            elif move == REFERENCE_ONLY:
                edits[edit_count] = OPTIONAL_DELETION if reference.is_optional[row] else DELETION
            else:
                edits[edit_count] = OPTIONAL_INSERTION if hypothesis.is_optional[column] else INSERTION
            is_word = (other if move == HYPOTHESIS_ONLY else token) != EPSILON
            edit_count += int(is_word)
            if move != HYPOTHESIS_ONLY:
                reference.is_on_path[row] = is_word
                row -= reference.primary_offsets[row]
            if move != REFERENCE_ONLY:
                hypothesis.is_on_path[column] = is_word
                column -= hypothesis.primary_offsets[column]
    return edit_count


@cache
def compile_align_all() -> Callable[..., None]:
    from numba.extending import register_jitable

    from asr_cli.jit import compile_cached

    for function in (
        _get_graph,
        _is_fragment_match,
        _assign_row_buffers,
        _compute_backpointers,
        _fill_diagonal_costs,
        _fill_row,
        _trace_back,
    ):
        register_jitable(function)
    return compile_cached(align_all)
