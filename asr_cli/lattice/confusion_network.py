"""Confusion networks from several systems' word sequences, with the costs and tie-breaking of NIST's rover."""

from collections.abc import Callable, Sequence
from functools import cache

from asr_cli.scoring.alignment import OPTIONAL_DELETION
from asr_cli.scoring.edit_distance import DELETION, INSERTION
from asr_cli.scoring.sclite import EditCosts, align_graphs
from asr_cli.scoring.word_graph import EPSILON, Link, WordGraph
from asr_cli.transcript import Word

Slot = list[Word | None]
"""One word per system, or None for a null arc. The order decides ties in voting."""
ConfusionNetwork = list[Slot]

# A null arc is aligned as an optional word, since a word can replace it. Neither token can be a word's text.
_NULL_TOKEN, _EMPTY_WORD_TOKEN = "\n", "\t"
_ROVER_COSTS = EditCosts(substitution=4, gap=3, optional_substitution=1, optional_gap=0.001, epsilon_gap=0)


def build_confusion_networks(
    utterances: Sequence[Sequence[Sequence[Word]]], get_key: Callable[[str], str] = str.casefold
) -> list[ConfusionNetwork]:
    """Return one network per utterance. ``utterances[u][s]`` holds the words of system `s` for utterance `u`.

    The systems are added one at a time, each aligned to the network so far. Words match if `get_key` gives
    the same value for their texts.
    """
    networks: list[ConfusionNetwork] = [[[word] for word in systems[0]] for systems in utterances]
    system_count = len(utterances[0]) if utterances else 0
    for system_index in range(1, system_count):
        hypotheses = [systems[system_index] for systems in utterances]
        alignments = align_graphs(
            [_convert_to_graph(network, get_key) for network in networks],
            [WordGraph([get_key(word.text) or _EMPTY_WORD_TOKEN for word in words]) for words in hypotheses],
            _ROVER_COSTS,
            call_count=system_count - 1,
        )
        networks = [
            _add_system(network, words, alignment.edits, system_index)
            for network, words, alignment in zip(networks, hypotheses, alignments, strict=True)
        ]
    return networks


def _convert_to_graph(network: ConfusionNetwork, get_key: Callable[[str], str]) -> WordGraph:
    """Each slot becomes one state per distinct word, followed by the merge states that join them."""
    tokens: list[str] = []
    links: list[Link] = []
    for slot in network:
        arcs = list({(get_key(word.text) or _EMPTY_WORD_TOKEN) if word else _NULL_TOKEN: None for word in slot})
        tokens += arcs + [EPSILON] * (len(arcs) - 1)
        links += _get_slot_links(len(arcs), arcs.index(_NULL_TOKEN) if _NULL_TOKEN in arcs else None)
    return WordGraph(tokens, links if len(tokens) > len(network) or _NULL_TOKEN in tokens else ())


@cache
def _get_slot_links(arc_count: int, null_index: int | None) -> tuple[Link, ...]:
    arcs = (Link(index + 1, is_optional=index == null_index) for index in range(arc_count))
    merges = (Link(arc_count if index == 0 else 1, arc_count - 1) for index in range(arc_count - 1))
    return (*arcs, *merges)


def _add_system(network: ConfusionNetwork, words: Sequence[Word], edits: str, system_count: int) -> ConfusionNetwork:
    """Extend the `network` of `system_count` systems. As in rover, an inserted word comes first in its new slot."""
    slots, remaining_words = iter(network), iter(words)
    return [
        [next(remaining_words), *[None] * system_count]
        if edit == INSERTION
        else [*next(slots), None if edit in (DELETION, OPTIONAL_DELETION) else next(remaining_words)]
        for edit in edits
    ]
