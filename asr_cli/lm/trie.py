"""The array trie of a back-off n-gram model, and the kernels that query it.

The n-grams are trie nodes, numbered by order and then lexicographically by word id. Node 0 is the empty context and
the unigram `w` is node `w + 1`. The children of a node are therefore adjacent, and sorted by their last word.
A state is the node of the longest context that can still change a score.

The arrays may be memory-mapped from a corrupt file, so the kernels check every index and bound every loop.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asr_cli.jit import kernel, to_int64

Int32Array = NDArray[np.int32]
Float32Array = NDArray[np.float32]

ROOT = 0
UNK_ID, BOS_ID, EOS_ID = range(3)
SPECIAL_TOKENS = ("<unk>", "<s>", "</s>")
UNITS = ("word", "character", "piece")
MAX_ORDER = 32
MAX_NODES = 2**31 - 2
LN_10 = float(np.log(10))
LOG_ZERO = -99 * LN_10  # what ARPA files write for a probability of zero


class NgramTables(NamedTuple):
    """The trie, with natural logarithms. Context nodes are those below the highest order."""

    words: Int32Array  # (nodes,) the n-gram's last word
    log_probs: Float32Array  # (nodes,)
    suffixes: Int32Array  # (nodes,) the longest n-gram that is a proper suffix of this one
    backoffs: Float32Array  # (contexts,)
    first_children: Int32Array  # (contexts + 1,)

    def as_read_only(self) -> "NgramTables":
        """Return read-only views. These have the numba type of memory-mapped arrays, so each kernel compiles once."""
        views = [array.view() for array in self]
        for view in views:
            view.flags.writeable = False
        return NgramTables._make(views)

    def get_order_starts(self) -> list[int]:
        """Return the first node of each order from 1 up, followed by the node count."""
        starts = [ROOT]
        while starts[-1] < len(self.words) and len(starts) <= MAX_ORDER + 1:
            starts.append(int(self.first_children.take(starts[-1], mode="clip")))
        return starts[1:]


def compute_first_children(parents: Int32Array, context_count: int) -> Int32Array:
    """Return the index of each context's first child, given the parent of every node."""
    child_counts = np.bincount(parents[1:], minlength=context_count)
    return np.concatenate([[1], child_counts]).cumsum(dtype=np.int32)


def convert_to_log(values: Float32Array) -> Float32Array:
    """Replace probabilities by their natural logarithms in place, with `LOG_ZERO` as the floor."""
    with np.errstate(divide="ignore"):
        return np.maximum(np.log(values, out=values), LOG_ZERO, out=values)


@kernel
def find_child(tables: NgramTables, context: int, word: int) -> int:
    """Return the node that extends `context` by `word`, or ROOT if there is none."""
    node = to_int64(tables.first_children[context])
    size = tables.first_children[context + 1] - node
    if size <= 0 or node < 0 or node + size > len(tables.words):
        return ROOT
    while size > 1:  # branchless binary search
        half = size >> 1
        node += half * (tables.words[np.uint64(node + half)] <= word)
        size -= half
    return node if tables.words[node] == word else ROOT


@kernel
def find_longest_match(tables: NgramTables, context: int, word: int) -> tuple[float, int]:
    """Return the log-probability of `word` after `context` with back-off, and the node of the matched n-gram."""
    log_prob, node = 0.0, ROOT
    for _ in range(MAX_ORDER):
        if context <= ROOT or context >= len(tables.backoffs):
            break
        node = find_child(tables, context, word)
        if node != ROOT:
            break
        log_prob += tables.backoffs[context]
        context = tables.suffixes[context]
    if node == ROOT:
        node = word + 1 if 0 <= word < len(tables.words) - 1 else UNK_ID + 1
    return log_prob + tables.log_probs[node], node


@kernel
def advance_state(tables: NgramTables, state: int, word: int) -> tuple[float, int]:
    """Return the natural-log probability of `word` in `state`, and the next state."""
    log_prob, node = find_longest_match(tables, to_int64(state), to_int64(word))
    if not abs(log_prob) < 1e4:
        log_prob = LOG_ZERO
    for _ in range(MAX_ORDER):
        if node <= ROOT or node >= len(tables.words):
            break
        if node < len(tables.backoffs) and (
            tables.backoffs[node] != 0 or tables.first_children[node] != tables.first_children[node + 1]
        ):
            return log_prob, node
        node = tables.suffixes[node]
    return log_prob, ROOT


@kernel
def score_tokens(tables: NgramTables, tokens: Int32Array, log_probs: Float32Array) -> None:
    """Write each token's log-probability to `log_probs`. `<s>` resets the state and has probability 1."""
    state = to_int64(ROOT)
    for position in range(len(tokens)):
        word = to_int64(tokens[position])
        log_prob, state = advance_state(tables, ROOT if word == BOS_ID else state, word)
        log_probs[position] = 0.0 if word == BOS_ID else log_prob
