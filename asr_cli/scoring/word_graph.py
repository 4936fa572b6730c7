"""A transcript as an acyclic graph of tokens, for NIST's alternatives, null words and optional words."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

EPSILON = ""
"""The token of NIST's null word ``@``, and of merge states."""
MAX_NESTING_DEPTH = 100

_OUTSIDE_BRACES = re.compile(r"\s*(\{|\S+)", re.ASCII)
_INSIDE_BRACES = re.compile(r"\s*([{/}]|(?:\\\S|[^\s{/}])+)", re.ASCII)

Node = tuple[int, ...]
"""A node is identified by the numbers of its incoming arcs, counted from 1."""
_START_NODE: Node = (0,)


class MarkupError(ValueError):
    """Braces that are unbalanced or nested too deeply."""


class ArcLabel(NamedTuple):
    text: str
    is_optional: bool = False


class ArcGraph(NamedTuple):
    """The parsed form, with words on arcs."""

    arcs: list[tuple[Node, ArcLabel]]
    """Each arc's source node and label."""
    end_node: Node


class Link(NamedTuple):
    """The predecessors of a state, as distances backwards."""

    primary_offset: int = 1
    alternative_offset: int = 0
    """Non-zero only in a merge state, which joins two paths. The primary path wins a tie."""
    is_optional: bool = False


class WordGraph(NamedTuple):
    """The form that is aligned, with one token per state, in topological order. Without `links` it is linear."""

    tokens: Sequence[str]
    links: Sequence[Link] = ()


def is_fragment(word: str) -> bool:
    return len(word) > 1 and (word[0] == "-" or word[-1] == "-")


def build_linear_graph(labels: Iterable[ArcLabel]) -> ArcGraph:
    arcs: list[tuple[Node, ArcLabel]] = [((index,), label) for index, label in enumerate(labels)]
    return ArcGraph(arcs, (len(arcs),))


def parse_alternatives(text: str, make_labels: Callable[[list[str]], list[ArcLabel]]) -> ArcGraph:
    """Parse ``a { b c / d / @ } e``. `make_labels` converts each run of words between delimiters to arc labels."""
    arcs: list[tuple[Node, ArcLabel]] = []
    node = _START_NODE
    open_groups: list[tuple[Node, list[int]]] = []  # each one's start node, and the last arcs of its alternatives
    for words, delimiter in _split_at_delimiters(text):
        for label in make_labels(words) or [ArcLabel(EPSILON)] * bool(words and open_groups):
            arcs.append((node, label))
            node = (len(arcs),)
        if delimiter == "{":
            open_groups.append((node, []))
        elif delimiter:
            start_node, last_arcs = open_groups[-1]
            last_arcs.extend(node if node != start_node else ())  # sclite ignores an empty alternative
            node = start_node if delimiter == "/" else tuple(open_groups.pop()[1]) or start_node
    return ArcGraph(arcs, node)


def _split_at_delimiters(text: str) -> Iterator[tuple[list[str], str]]:
    """Yield each run of words with the delimiter after it. Outside braces, ``/`` and ``}`` are ordinary characters."""
    depth = position = 0
    words: list[str] = []
    while match := (_INSIDE_BRACES if depth else _OUTSIDE_BRACES).match(text, position):
        token, position = match[1], match.end()
        if token == "{" or (depth and token in ("/", "}")):
            depth += (token == "{") - (token == "}")
            if depth > MAX_NESTING_DEPTH:
                raise MarkupError(f"nests alternatives more than {MAX_NESTING_DEPTH} deep")
            yield words, token
            words = []
        else:
            words.append(token)
    if depth:
        raise MarkupError("has a { that is never closed; alternatives are written { a / b }")
    yield words, ""


def build_word_graph(graph: ArcGraph, split_word: Callable[[str], Sequence[str]] | None = None) -> WordGraph:
    """Convert arcs to states. `split_word`, if given, splits each word into smaller tokens."""
    tokens: list[str] = []
    links: list[Link] = []
    node_states = {_START_NODE: 0}
    arc_tokens = [list(split_word(label.text) if split_word else [label.text]) or [EPSILON] for _, label in graph.arcs]
    # The alternative written first wins a tie, except that sclite moves a word to the end when it splits it.
    visit_order = enumerate(_iter_arcs_depth_first(graph), 1) if split_word else ()
    tie_ranks = {arc: rank for rank, arc in visit_order if len(arc_tokens[arc - 1]) > 1}

    def add_state(token: str, primary: int, alternative: int | None = None, is_optional: bool = False) -> int:
        tokens.append(token)
        links.append(Link(len(tokens) - primary, 0 if alternative is None else len(tokens) - alternative, is_optional))
        return len(tokens)

    def merge_arcs(node: Node) -> int:
        """Return the state of `node`, adding the merge states that it needs."""
        if node not in node_states:
            state, *alternatives = (node_states[arc,] for arc in sorted(node, key=lambda arc: tie_ranks.get(arc, 0)))
            for alternative in alternatives:
                state = add_state(EPSILON, state, alternative)
            node_states[node] = state
        return node_states[node]

    for arc, (node, label) in enumerate(graph.arcs, 1):
        state = merge_arcs(node)
        for token in arc_tokens[arc - 1]:
            state = add_state(token, state, is_optional=label.is_optional)
        node_states[arc,] = state
    merge_arcs(graph.end_node)
    is_linear = EPSILON not in tokens and set(links) <= {Link()}
    return WordGraph(tuple(tokens), () if is_linear else links)


def _iter_arcs_depth_first(graph: ArcGraph) -> Iterator[int]:
    """Yield the arc numbers in the order that sclite visits them."""
    outgoing_arcs = defaultdict(list)
    for arc, (node, _) in enumerate(graph.arcs, 1):
        outgoing_arcs[node].append(arc)
    targets = {arc: node for node in [*outgoing_arcs, graph.end_node] for arc in node}
    stack, visited = [_START_NODE], {_START_NODE}
    while stack:
        for arc in outgoing_arcs[stack.pop()]:
            yield arc
            if targets[arc] not in visited:
                visited.add(targets[arc])
                stack.append(targets[arc])
