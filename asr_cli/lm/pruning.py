"""Drops rare n-grams, and refits the back-off weights so that every context still sums to one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from asr_cli.jit import kernel
from asr_cli.lm.counting import NgramTrie
from asr_cli.lm.trie import Float32Array, Int32Array, compute_first_children

Mask = NDArray[np.bool_]

NEGLIGIBLE_FREQUENCY = 1e-8


def select_by_count(trie: NgramTrie, counts: Int32Array, thresholds: Sequence[int]) -> Mask:
    """Mask the n-grams whose count exceeds their order's threshold. The last threshold applies to higher orders."""
    is_kept = np.ones(len(counts), np.bool_)
    for start, threshold in zip(trie.order_starts[1:], thresholds[1:], strict=False):
        is_kept[start:] = counts[start:] > threshold
    return is_kept


def select_by_frequency(trie: NgramTrie, frequencies: Float32Array, limit: int) -> Mask:
    """Mask all unigrams and at most `limit` longer n-grams. The mask is closed under prefixes and suffixes."""
    higher_order = frequencies[trie.order_starts[1] :]
    cutoff = np.partition(higher_order, -limit - 1)[-limit - 1] if len(higher_order) > limit else 0
    is_kept = frequencies > max(cutoff, NEGLIGIBLE_FREQUENCY)
    is_kept[: trie.order_starts[1]] = True
    return is_kept


def extract_subtrie(trie: NgramTrie, is_kept: Mask) -> NgramTrie:
    """Return the trie of the nodes in `is_kept`, which must be closed under prefixes and suffixes."""
    kept = np.flatnonzero(is_kept)
    new_nodes = is_kept.cumsum(dtype=np.int32) - 1
    parents = new_nodes[trie.parents[kept]]
    starts = np.unique(np.searchsorted(kept, trie.order_starts)).tolist()
    suffixes = new_nodes[trie.suffixes[kept]]
    return NgramTrie(trie.words[kept], parents, suffixes, compute_first_children(parents, starts[-2]), starts)


def fit_backoffs(trie: NgramTrie, probs: Float32Array) -> Float32Array:
    """Return the back-off weights that assign each context's remaining probability mass to its unseen words."""
    backoffs = np.ones(trie.context_count, np.float32)
    _fit_backoffs(trie.first_children, trie.suffixes, probs, backoffs)
    return backoffs


@kernel
def _fit_backoffs(
    first_children: Int32Array, suffixes: Int32Array, probs: Float32Array, backoffs: Float32Array
) -> None:
    for context in range(1, len(backoffs)):
        remaining_mass = lower_order_mass = 1.0
        for node in range(first_children[context], first_children[context + 1]):
            remaining_mass -= probs[node]
            lower_order_mass -= probs[suffixes[node]]
        if lower_order_mass > 1e-6:  # smaller values are rounding error
            backoffs[context] = (remaining_mass if remaining_mass > 1e-9 else 1e-9) / lower_order_mass
