"""Contextual biasing: an Aho-Corasick automaton that matches hotwords against a growing hypothesis.

A partial match gets its bonus symbol by symbol, so that it survives pruning, and loses it if the match fails.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from asr_cli.decoding.kernel_support import Array, make_record_dtype
from asr_cli.decoding.trie import NO_NODE, ROOT, Trie, build_trie, find_child
from asr_cli.jit import inline_kernel

WORD_BOUNDARY = ord(" ")

STATE = make_record_dtype(
    failure_link=np.int32,  # the state of the longest proper suffix
    partial_length=np.float32,  # the letter count of the incomplete match
    matched_length=np.float32,  # the total letter count of the phrases that end here
)


class HotwordAutomaton(NamedTuple):
    trie: Trie
    states: Array
    start_state: int


def build_hotword_automaton(phrases: Mapping[str, int]) -> HotwordAutomaton:
    """`phrases` maps each symbol sequence to its letter count. A space on either side restricts it to whole words."""
    trie, final_nodes = build_trie(list(phrases))
    edges = trie[["parent", "symbol"]].tolist()
    children = {edge: node for node, edge in enumerate(edges) if node != ROOT}
    depths, letter_counts, failure_links = [0] * len(edges), [0] * len(edges), [ROOT] * len(edges)
    for (parent, symbol), node in children.items():
        depths[node], letter_counts[node] = depths[parent] + 1, letter_counts[parent] + (symbol != WORD_BOUNDARY)
    states = np.zeros(len(edges), STATE)
    partial_lengths, matched_lengths = states["partial_length"], states["matched_length"]
    matched_lengths[final_nodes] = list(phrases.values())
    inner_nodes = {parent for parent, _ in children}
    for node in sorted(children.values(), key=depths.__getitem__):
        parent, symbol = edges[node]
        if parent != ROOT:
            suffix = failure_links[parent]
            while suffix != ROOT and (suffix, symbol) not in children:
                suffix = failure_links[suffix]
            failure_links[node] = children.get((suffix, symbol), ROOT)
        partial_lengths[node] = letter_counts[node] if node in inner_nodes else partial_lengths[failure_links[node]]
        matched_lengths[node] += matched_lengths[failure_links[node]]
    states["failure_link"] = failure_links
    return HotwordAutomaton(trie, states, children.get((ROOT, WORD_BOUNDARY), ROOT))


@inline_kernel
def get_next_state(automaton: HotwordAutomaton, state: int, symbol: int) -> int:
    while True:
        child = find_child(automaton.trie, state, symbol)
        if child != NO_NODE or state == ROOT:
            return max(child, ROOT)
        state = automaton.states[state].failure_link
