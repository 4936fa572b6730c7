"""The lexicon's prefix tree. Cache misses dominate its cost, so siblings are adjacent, as are unshared suffixes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from asr_cli.decoding.kernel_support import Array, entry_kernel, make_record_dtype
from asr_cli.jit import inline_kernel, to_int64

ROOT = 0
NO_NODE = -1
NO_WORD = -1
SEPARATOR = ord("\n")

NODE = make_record_dtype(
    parent=np.int32,  # always a smaller index
    symbol=np.int32,
    first_child=np.int32,  # children are sorted by symbol
    child_count=np.int32,
    word=np.int32,  # the most probable word that ends here, or NO_WORD
    lm_lookahead=np.float32,  # the total unigram log-probability of the words with this prefix
    oov_score=np.float32,  # the log-probability of this prefix under the OOV character LM
    oov_state=np.int32,
)
Trie = Array
"""An array of NODE."""


def to_code_points(text: str) -> NDArray[np.int32]:
    return np.frombuffer(bytearray(text.encode("utf-32-le", "surrogatepass")), np.int32)


def build_trie(spellings: Sequence[str]) -> tuple[Trie, NDArray[np.int32]]:
    """Return the trie and the final node of each spelling."""
    sorted_indices = sorted(range(len(spellings)), key=spellings.__getitem__)
    text = to_code_points("\n".join([*map(spellings.__getitem__, sorted_indices), ""]))
    parents, symbols, path = np.full((3, len(text) + 2), NO_NODE, np.int32)
    final_nodes = np.empty(len(spellings), np.int32)
    parents = parents[: _enumerate_prefixes(text, path, parents, symbols, final_nodes)]
    by_parent = np.argsort(parents, kind="stable")
    new_indices = np.empty(len(parents), np.int32)
    new_indices[by_parent] = np.arange(len(parents))
    child_counts = np.bincount(parents[1:], minlength=len(parents))
    trie = np.zeros(len(parents), NODE)
    trie["parent"], trie["symbol"], trie["word"] = new_indices[parents[by_parent]], symbols[by_parent], NO_WORD
    trie["first_child"] = (np.cumsum(child_counts) - child_counts + 1)[by_parent]
    trie["child_count"] = child_counts[by_parent]
    final_nodes[sorted_indices] = new_indices[final_nodes]
    return trie, final_nodes


@inline_kernel
def find_child(trie: Trie, node: int, symbol: int) -> int:
    """Return the child of `node` for `symbol`, or NO_NODE."""
    child, count = to_int64(trie[node].first_child), to_int64(trie[node].child_count)
    while count > 1:
        half = count >> 1
        if trie[child + half].symbol <= symbol:
            child += half
        count -= half
    return child if count and trie[child].symbol == symbol else NO_NODE


@entry_kernel
def _enumerate_prefixes(text: Array, path: Array, parents: Array, symbols: Array, final_nodes: Array) -> int:
    """Number the distinct prefixes of the sorted lines in `text`, and return their count.

    `path` is a buffer for the nodes of the previous line.
    """
    node_count, line, depth = 1, 0, 0
    path[0] = ROOT
    for symbol in text:
        if symbol == SEPARATOR:
            final_nodes[line] = path[depth]
            line, depth = line + 1, 0
            continue
        depth += 1
        previous = path[depth]
        if previous == NO_NODE or parents[previous] != path[depth - 1] or symbols[previous] != symbol:
            parents[node_count], symbols[node_count], path[depth] = path[depth - 1], symbol, node_count
            node_count += 1
    return node_count
