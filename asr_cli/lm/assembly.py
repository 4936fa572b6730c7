"""Builds the trie from unsorted n-gram lists, as other toolkits' ARPA files provide them."""

from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from asr_cli.jit import kernel, to_int64
from asr_cli.lm.trie import ROOT, Float32Array, Int32Array, NgramTables, find_child, find_longest_match
from asr_cli.parallel import count_cores, ordered_map


class Ngrams(NamedTuple):
    """The n-grams of one order, with natural logarithms. A NaN log-probability is computed by back-off."""

    words: Int32Array  # (n-grams, order)
    log_probs: Float32Array
    backoffs: Float32Array


def assemble_trie(orders: list[Ngrams]) -> NgramTables:
    """Build the trie, restoring contexts that pruning removed. Unigrams must be sorted by word id."""
    while not len(orders[-1].words):
        orders.pop()
    total_count = 1 + sum(len(ngrams.words) for ngrams in orders)
    words, suffixes, first_children = (np.zeros(size, np.int32) for size in (total_count, total_count, total_count + 1))
    log_probs, backoffs = np.zeros(total_count, np.float32), np.zeros(total_count, np.float32)
    first_children[ROOT] = 1
    context_count, node_count = 0, 1

    def get_partial_tables() -> NgramTables:
        node_arrays = words[:node_count], log_probs[:node_count], suffixes[:node_count]
        return NgramTables(*node_arrays, backoffs[:context_count], first_children[: context_count + 1]).as_read_only()

    for order, ngrams in enumerate(orders, 1):
        parents = np.zeros(len(ngrams.words), np.int32)
        if order > 1:
            _run_in_parallel(_find_parents, get_partial_tables(), ngrams.words, parents)
            if not parents.all():
                orders[order - 2] = _append_contexts(orders[order - 2], ngrams.words[parents == ROOT, :-1])
                return assemble_trie(orders)
        rows = _sort_rows(parents, ngrams)
        new_nodes = slice(node_count, node_count + len(rows))
        columns = parents, ngrams.words[:, -1], ngrams.log_probs
        parents, words[new_nodes], log_probs[new_nodes] = ordered_map(itemgetter(rows), columns)
        if order < len(orders):
            backoffs[new_nodes] = ngrams.backoffs[rows]
        child_counts = np.bincount(parents, minlength=node_count)[context_count:]
        first_children[context_count + 1 : node_count + 1] = node_count + child_counts.cumsum()
        context_count, node_count = node_count, new_nodes.stop
        if order > 1:
            _run_in_parallel(
                _link_suffixes,
                get_partial_tables(),
                parents,
                words[new_nodes],
                suffixes[new_nodes],
                log_probs[new_nodes],
            )
    return get_partial_tables()


def _run_in_parallel(function: Callable[..., None], tables: NgramTables, *columns: np.ndarray) -> None:
    shards = zip(*(np.array_split(column, count_cores()) for column in columns), strict=True)
    list(ordered_map(lambda shard: function(tables, *shard), shards))


def _append_contexts(ngrams: Ngrams, contexts: Int32Array) -> Ngrams:
    contexts = np.unique(contexts, axis=0)
    added = contexts, np.full(len(contexts), np.nan, np.float32), np.zeros(len(contexts), np.float32)
    return Ngrams._make(map(np.concatenate, zip(ngrams, added, strict=True)))


def _sort_rows(parents: Int32Array, ngrams: Ngrams) -> np.ndarray:
    """Return the row indices in trie order. Of duplicate n-grams, the most probable is kept."""
    keys = parents.astype(np.int64) << 32 | ngrams.words[:, -1]
    if (keys[1:] > keys[:-1]).all():
        return np.arange(len(keys))
    rows = np.argsort(keys)
    keys.sort()
    is_first = np.append(True, keys[1:] != keys[:-1])
    return rows if is_first.all() else np.lexsort((-ngrams.log_probs, ngrams.words[:, -1], parents))[is_first]


@kernel
def _find_parents(tables: NgramTables, words: Int32Array, parents: Int32Array) -> None:
    """Look up each n-gram's context column by column, so that the cache misses of different rows overlap."""
    for row in range(len(words)):
        parents[row] = words[row, 0] + 1
    for column in range(1, words.shape[1] - 1):
        for row in range(len(words)):
            if parents[row] != ROOT:
                parents[row] = find_child(tables, to_int64(parents[row]), to_int64(words[row, column]))


@kernel
def _link_suffixes(
    tables: NgramTables, parents: Int32Array, words: Int32Array, suffixes: Int32Array, log_probs: Float32Array
) -> None:
    """Fill in the suffix links and the missing log-probabilities of the highest order so far."""
    for row in range(len(parents)):
        log_prob, suffixes[row] = find_longest_match(
            tables, to_int64(tables.suffixes[parents[row]]), to_int64(words[row])
        )
        if np.isnan(log_probs[row]):
            log_probs[row] = tables.backoffs[parents[row]] + log_prob
