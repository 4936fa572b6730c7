"""A keyword as an acyclic graph of all the label sequences that spell it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asr_cli.text.byte_tokens import has_byte_symbols, join_bytes, split_into_bytes
from asr_cli.text.rules import UNSPACED_SCRIPT
from asr_cli.text.tokenizer import SPACE, OovError, PhoneTokenizer, Tokenizer

ARC_DTYPE = np.dtype(
    [("source", np.int32), ("target", np.int32), ("label_row", np.int32), ("is_letter", np.bool_)], align=True
)


class QueryGraph(NamedTuple):
    """State `i` is reached after `i` symbols (letters, phones or word boundaries) of the keyword."""

    arcs: NDArray[np.void]
    """Sorted by source state. `label_row` is an index into `labels`."""
    labels: list[int]
    """The labels on the arcs, after the blank."""
    state_count: int


def build_query_graph(text: str, tokenizer: Tokenizer) -> QueryGraph:
    """Word boundaries enclose the keyword, so ``art`` does not match ``party``, except in unspaced scripts."""
    is_spaced = any(label.startswith(SPACE) for label in tokenizer.labels) and not UNSPACED_SCRIPT.match(text)
    labels: Sequence[str] = tokenizer.labels
    if has_byte_symbols("".join(labels)):  # labels that split characters are compared as UTF-8 bytes
        text, labels = split_into_bytes(text), [split_into_bytes(label) for label in labels]
    symbols: Sequence[str] = tokenizer.tokenize(text) if isinstance(tokenizer, PhoneTokenizer) else text
    symbols = [SPACE, *symbols, SPACE] if is_spaced else [symbol for symbol in symbols if symbol != SPACE]
    boundary_label = len(tokenizer.labels)
    label_ids = {label: index for index, label in enumerate(labels)} | {SPACE: boundary_label}
    max_label_length = 1 if isinstance(tokenizer, PhoneTokenizer) else max(map(len, label_ids))
    arcs, label_rows, reachable = [], {0: 0}, {0}
    for source in range(len(symbols)):
        for target in range(source + 1, min(source + max_label_length, len(symbols)) + 1):
            if source in reachable and (label := label_ids.get("".join(symbols[source:target]))):
                arcs.append((source, target, label_rows.setdefault(label, len(label_rows)), label != boundary_label))
                reachable.add(target)
    if len(symbols) not in reachable:
        raise OovError(join_bytes(symbols[max(reachable)]))
    return QueryGraph(np.array(arcs, ARC_DTYPE), list(label_rows), len(symbols) + 1)
