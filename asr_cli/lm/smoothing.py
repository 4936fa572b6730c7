"""Interpolated modified Kneser-Ney smoothing (Chen and Goodman, 1998), with the conventions of KenLM's `lmplz`."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from asr_cli.jit import kernel
from asr_cli.lm.counting import NgramTrie
from asr_cli.lm.trie import BOS_ID, EOS_ID, ROOT, UNK_ID, Float32Array, Int32Array

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)


def estimate_discounts(counts: Int32Array) -> NDArray[np.float64]:
    """Return the discounts for counts of 0, 1, 2 and 3+, or `FALLBACK_DISCOUNTS` if there is too little data."""
    counts_of_counts = [int(np.count_nonzero(counts == count)) for count in range(1, 5)]
    if all(counts_of_counts):
        ratio = counts_of_counts[0] / (counts_of_counts[0] + 2 * counts_of_counts[1])
        discounts = [
            count - (count + 1) * ratio * counts_of_counts[count] / counts_of_counts[count - 1] for count in (1, 2, 3)
        ]
        if min(discounts) > 0:
            return np.array([0, *discounts])
    return np.array([0, *FALLBACK_DISCOUNTS])


def smooth_kneser_ney(trie: NgramTrie, counts: Int32Array, dictionary: Int32Array) -> tuple[Float32Array, Float32Array]:
    """Return the linear probability of every node and the linear back-off weight of every context.

    The trie may contain other texts' n-grams with a count of zero. Their words get zero probability unless they are
    in `dictionary`.
    """
    unigrams = slice(*trie.order_starts[:2])
    is_known = counts[unigrams] > 0
    is_known[[UNK_ID, EOS_ID]] = True
    is_known[dictionary] = True
    is_known[BOS_ID] = False

    probs, backoffs = np.empty(len(counts), np.float32), np.empty(trie.context_count, np.float32)
    probs[ROOT] = 1 / np.count_nonzero(is_known)
    first_context = ROOT
    for start, stop in pairwise(trie.order_starts):
        discounts = estimate_discounts(counts[start:stop])
        _interpolate(trie.first_children, trie.suffixes, counts, discounts, first_context, start, probs, backoffs)
        if first_context == ROOT:
            probs[unigrams] *= is_known
        first_context = start
    return probs, backoffs


@kernel
def _interpolate(
    first_children: Int32Array,
    suffixes: Int32Array,
    counts: Int32Array,
    discounts: NDArray[np.float64],
    first_context: int,
    stop_context: int,
    probs: Float32Array,
    backoffs: Float32Array,
) -> None:
    for context in range(first_context, stop_context):
        total = discounted_mass = 0.0
        for node in range(first_children[context], first_children[context + 1]):
            total += counts[node]
            discounted_mass += discounts[counts[node] if counts[node] < 3 else 3]
        if total == 0:
            total = discounted_mass = 1.0
        backoffs[context] = discounted_mass / total
        for node in range(first_children[context], first_children[context + 1]):
            discounted_count = counts[node] - discounts[counts[node] if counts[node] < 3 else 3]
            probs[node] = (discounted_count + discounted_mass * probs[suffixes[node]]) / total
