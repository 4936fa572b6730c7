"""Finds the distinct n-grams of a text, and counts them, in time linear in the text.

The positions of the text are kept sorted by the n-gram that begins at each. One stable counting sort by the word before
each position sorts them for the next order, which is then in the order of the final tables.
"""

from dataclasses import dataclass

import numpy as np

from asr_cli.errors import AsrError
from asr_cli.jit import kernel
from asr_cli.lm.tokens import count_words
from asr_cli.lm.trie import (
    BOS_ID,
    EOS_ID,
    MAX_NODES,
    ROOT,
    Float32Array,
    Int32Array,
    NgramTables,
    compute_first_children,
)

_CROSSES_SENTENCE_END = -1


@dataclass(frozen=True)
class NgramTrie:
    """The n-grams of a text, numbered as in `NgramTables`."""

    words: Int32Array  # (nodes,)
    parents: Int32Array  # (nodes,) the n-gram without its last word
    suffixes: Int32Array  # (nodes,) the n-gram without its first word
    first_children: Int32Array  # (contexts + 1,)
    order_starts: list[int]

    @property
    def context_count(self) -> int:
        return len(self.first_children) - 1

    def count_ngrams(self, longest_ngrams: Int32Array) -> tuple[Int32Array, Int32Array]:
        """Return each node's raw and Kneser-Ney adjusted count in a slice of the array from `find_ngrams`."""
        raw_counts, adjusted_counts = np.zeros(len(self.words), np.int32), np.zeros(len(self.words), np.int32)
        _count_occurrences(longest_ngrams, self.parents, self.suffixes, raw_counts, adjusted_counts)
        adjusted_counts[BOS_ID + 1] = 0  # never predicted
        return raw_counts, adjusted_counts

    def to_tables(self, log_probs: Float32Array, backoffs: Float32Array) -> NgramTables:
        return NgramTables(self.words, log_probs, self.suffixes, backoffs, self.first_children).as_read_only()


def find_ngrams(tokens: Int32Array, vocabulary_size: int, order: int) -> tuple[NgramTrie, Int32Array]:
    """Return the trie of all n-grams up to `order`, and the node of the longest n-gram starting at each position."""
    if len(tokens) * order + vocabulary_size > MAX_NODES:
        raise AsrError(f"a {order}-gram supports at most {MAX_NODES // order:,} tokens; use less text or a lower order")
    unigram_counts = count_words([tokens], vocabulary_size)
    bucket_offsets = unigram_counts.cumsum() - unigram_counts
    parents, suffixes = [np.zeros(vocabulary_size + 1, np.int32)], [np.zeros(vocabulary_size + 1, np.int32)]
    order_starts = [1, vocabulary_size + 1]
    longest_ngrams = tokens + 1

    def extend_left(positions: Int32Array, nodes: Int32Array) -> tuple[Int32Array, Int32Array]:
        outputs = np.empty_like(positions), np.empty_like(nodes)
        _sort_by_previous_word(tokens, positions, nodes, bucket_offsets.copy(), *outputs)
        return outputs

    positions, _ = extend_left(np.arange(len(tokens), dtype=np.int32), longest_ngrams)
    nodes = np.repeat(np.arange(1, vocabulary_size + 1, dtype=np.int32), unigram_counts)
    for _ in range(1, order):
        positions, nodes = extend_left(positions, nodes)
        links = np.empty_like(tokens), np.empty_like(tokens)
        ngram_count = _assign_nodes(positions, nodes, longest_ngrams, order_starts[-1], *links)
        if not ngram_count:
            break
        parents.append(links[0][:ngram_count])
        suffixes.append(links[1][:ngram_count])
        order_starts.append(order_starts[-1] + ngram_count)
    del positions, nodes

    words = np.empty(order_starts[-1], np.int32)
    words[: vocabulary_size + 1] = np.arange(-1, vocabulary_size)
    for start, links_of_order in zip(order_starts[1:], suffixes[1:], strict=False):
        words[start : start + len(links_of_order)] = words[links_of_order]
    parent_array, suffix_array = np.concatenate(parents), np.concatenate(suffixes)
    del parents, suffixes
    first_children = compute_first_children(parent_array, order_starts[-2])
    return NgramTrie(words, parent_array, suffix_array, first_children, order_starts), longest_ngrams


@kernel
def _sort_by_previous_word(
    tokens: Int32Array,
    positions: Int32Array,
    nodes: Int32Array,
    bucket_offsets: Int32Array,
    new_positions: Int32Array,
    new_nodes: Int32Array,
) -> None:
    """Shift each position one word left (cyclically) and counting-sort by that word. Its node becomes a suffix."""
    for index in range(len(positions)):
        position = positions[index] - 1 if positions[index] else len(tokens) - 1
        word = tokens[position]
        slot = bucket_offsets[word]
        bucket_offsets[word] = slot + 1
        new_positions[slot] = position
        new_nodes[slot] = _CROSSES_SENTENCE_END if word == EOS_ID else nodes[index]


@kernel
def _assign_nodes(
    positions: Int32Array,
    nodes: Int32Array,
    longest_ngrams: Int32Array,
    first_node: int,
    parents: Int32Array,
    suffixes: Int32Array,
) -> int:
    """Assign a node to each run of equal n-grams, replacing its suffix in `nodes`. Return the number of runs."""
    ngram_count = 0
    last_parent = last_suffix = ROOT
    for index in range(len(positions)):
        suffix = nodes[index]
        if suffix != _CROSSES_SENTENCE_END:
            parent = longest_ngrams[positions[index]]
            parents[ngram_count], suffixes[ngram_count] = parent, suffix
            ngram_count += (parent != last_parent) | (suffix != last_suffix)
            last_parent, last_suffix = parent, suffix
            nodes[index] = longest_ngrams[positions[index]] = first_node + ngram_count - 1
    return ngram_count


@kernel
def _count_occurrences(
    longest_ngrams: Int32Array,
    parents: Int32Array,
    suffixes: Int32Array,
    raw_counts: Int32Array,
    adjusted_counts: Int32Array,
) -> None:
    for position in range(len(longest_ngrams)):
        raw_counts[longest_ngrams[position]] += 1
    for node in range(len(raw_counts) - 1, ROOT, -1):
        if raw_counts[node]:
            raw_counts[parents[node]] += raw_counts[node]
            adjusted_counts[suffixes[node]] += 1
            if not adjusted_counts[node]:  # no left extension: the highest order, or an initial <s>
                adjusted_counts[node] = raw_counts[node]
