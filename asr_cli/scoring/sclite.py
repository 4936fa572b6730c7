"""sclite's weighted alignment of word graphs, which ROVER uses too. The search itself is in `sclite_kernel`."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, compress, count, pairwise, product
from typing import NamedTuple

import numpy as np

from asr_cli.scoring import sclite_kernel
from asr_cli.scoring.alignment import Alignment
from asr_cli.scoring.sclite_kernel import MatchCosts, PackedGraphs
from asr_cli.scoring.word_graph import EPSILON, WordGraph, is_fragment

_MAX_INTERPRETED_CELLS = 100_000  # the interpreter fills this many in less time than numba takes to load


class EditCosts(NamedTuple):
    """A gap is a deletion or an insertion."""

    substitution: float
    gap: float
    optional_substitution: float
    """Of an optional word in the reference."""
    optional_gap: float
    epsilon_gap: float


EDIT_COSTS = {
    "unit": EditCosts(substitution=1, gap=1, optional_substitution=1, optional_gap=0, epsilon_gap=0),
    "sclite": EditCosts(substitution=4, gap=3, optional_substitution=4, optional_gap=2, epsilon_gap=0.001),
}


def align_graphs(
    references: Sequence[WordGraph],
    hypotheses: Sequence[WordGraph],
    costs: EditCosts,
    *,
    match_fragments: bool = False,
    call_count: int = 1,
) -> list[Alignment]:
    """Return the minimum-cost alignment of each reference with the hypothesis at the same index.

    `call_count` is how many calls of about this size the caller makes, which decides whether loading numba pays off.
    """
    vocabulary = defaultdict(count(sclite_kernel.EPSILON + 1).__next__, {EPSILON: sclite_kernel.EPSILON})
    packed = _pack_graphs(references, vocabulary, costs), _pack_graphs(hypotheses, vocabulary, costs)
    match_costs = MatchCosts(
        np.float32(costs.substitution),
        np.float32(costs.optional_substitution),
        np.array([match_fragments and is_fragment(token) for token in vocabulary]),
        np.array(_find_fragment_matches(references, hypotheses, vocabulary) if match_fragments else [], np.int64),
    )
    edits = np.zeros(sum(len(graphs.tokens) for graphs in packed), np.uint8)
    edit_ends = np.zeros(len(references), np.int64)
    is_small = call_count * sum(map(_count_cells, references, hypotheses)) <= _MAX_INTERPRETED_CELLS
    align_all = sclite_kernel.align_all if is_small else sclite_kernel.compile_align_all()
    align_all(*packed, match_costs, edits, edit_ends)
    codes = edits.tobytes().decode()
    pair_edits = (codes[start:end][::-1] for start, end in pairwise([0, *edit_ends.tolist()]))
    best_paths = _get_best_paths(references, packed[0]), _get_best_paths(hypotheses, packed[1])
    return list(map(Alignment, *best_paths, pair_edits))


def _count_cells(reference: WordGraph, hypothesis: WordGraph) -> int:
    return (len(reference.tokens) + 1) * (len(hypothesis.tokens) + 1)


def _is_fragment_match(reference: str, hypothesis: str) -> bool:
    """Where both words are fragments, sclite tests only the reference as one."""
    fragment, word = (reference, hypothesis) if is_fragment(reference) else (hypothesis, reference)
    return word.endswith(fragment[1:]) if fragment[0] == "-" else word.startswith(fragment[:-1])


def _find_fragment_matches(
    references: Sequence[WordGraph], hypotheses: Sequence[WordGraph], vocabulary: dict[str, int]
) -> list[int]:
    keys = set()
    for reference, hypothesis in zip(references, hypotheses, strict=True):
        reference_tokens, hypothesis_tokens = set(reference.tokens), set(hypothesis.tokens)
        pairs = chain(
            product(filter(is_fragment, reference_tokens), hypothesis_tokens),
            product(reference_tokens, filter(is_fragment, hypothesis_tokens)),
        )
        keys |= {
            vocabulary[token] * len(vocabulary) + vocabulary[other]
            for token, other in pairs
            if _is_fragment_match(token, other)
        }
    return sorted(keys)


def _pack_graphs(graphs: Sequence[WordGraph], vocabulary: dict[str, int], costs: EditCosts) -> PackedGraphs:
    starts = np.cumsum([0, *(len(graph.tokens) + 1 for graph in graphs)], dtype=np.int64)
    state_count = int(starts[-1])
    tokens = np.fromiter(map(vocabulary.__getitem__, chain.from_iterable(graph.tokens for graph in graphs)), np.int32)
    tokens = np.insert(tokens, starts[:-1] - np.arange(len(graphs)), sclite_kernel.EPSILON)
    primary, alternative = np.ones(state_count, np.int32), np.zeros(state_count, np.int32)
    is_optional, is_on_path = np.zeros(state_count, np.bool_), np.zeros(state_count, np.bool_)
    for start, graph in zip(starts.tolist(), graphs, strict=False):
        if graph.links:
            states = slice(start + 1, start + 1 + len(graph.links))
            primary[states], alternative[states], is_optional[states] = zip(*graph.links, strict=True)
    skip_costs = np.full(state_count, costs.gap, np.float32)
    skip_costs[is_optional], skip_costs[tokens == sclite_kernel.EPSILON] = costs.optional_gap, costs.epsilon_gap
    return PackedGraphs(starts, tokens, primary, alternative, is_optional, skip_costs, is_on_path)


def _get_best_paths(graphs: Sequence[WordGraph], packed: PackedGraphs) -> list[Sequence[str]]:
    return [
        tuple(compress(graph.tokens, packed.is_on_path[start + 1 :])) if graph.links else graph.tokens
        for start, graph in zip(packed.graph_starts.tolist(), graphs, strict=False)
    ]
