"""Writes the ARPA text format, with six decimals."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from asr_cli.errors import InputError
from asr_cli.files import PathLike, atomic_write_bytes
from asr_cli.jit import kernel, to_int64
from asr_cli.lm.arpa_parsing import MINUS, NEWLINE, POINT, SPACE, TAB, UNIT_COMMENT, ZERO, Uint8Array
from asr_cli.lm.trie import LN_10, Float32Array, Int32Array, NgramTables
from asr_cli.parallel import ordered_map

ROWS_PER_BLOCK = 100_000
DECIMALS = 6
_NUMBER_BYTES = 12  # a sign, three digits, the point, the decimals and a separator


class _PackedWords(NamedTuple):
    text: Uint8Array
    starts: np.ndarray  # (words + 1,)


def write_arpa(tables: NgramTables, vocabulary: Sequence[str], unit: str, path: PathLike) -> None:
    words, order_starts = [word.encode() for word in vocabulary], tables.get_order_starts()
    if invalid := [word.decode() for word in words if word.split() != [word]]:
        raise InputError(path, f"ARPA cannot represent the token {invalid[0]!r}; use the compiled format")
    packed_words = _PackedWords(np.frombuffer(b"".join(words), np.uint8), np.cumsum([0, *map(len, words)]))
    with atomic_write_bytes(path) as file:
        file.write(UNIT_COMMENT + unit.encode() + b"\n\\data\\\n")  # KenLM skips lines that begin with #
        file.writelines(b"ngram %d=%d\n" % entry for entry in enumerate(np.diff(order_starts), 1))
        for order, (start, stop) in enumerate(pairwise(order_starts), 1):
            file.write(b"\n\\%d-grams:\n" % order)
            file.writelines(_format_blocks(tables, packed_words, order, start, stop, path))
        file.write(b"\n\\end\\\n")


def _format_blocks(
    tables: NgramTables, packed_words: _PackedWords, order: int, start: int, stop: int, path: PathLike
) -> Iterator[memoryview]:
    lengths = np.diff(packed_words.starts)

    def format_block(first_row: int) -> memoryview:
        rows = slice(first_row, min(first_row + ROWS_PER_BLOCK, stop))
        words = _get_word_ids(tables, rows, order)
        if words.min() < 0 or words.max() >= len(lengths):
            raise InputError(path, "cannot be written from a damaged model")
        text = np.empty(lengths[words].sum() + len(words) * (order + 2 * _NUMBER_BYTES), np.uint8)
        return text[: _format_rows(words, tables.log_probs[rows], tables.backoffs[rows], packed_words, text)].data

    return ordered_map(format_block, range(start, stop, ROWS_PER_BLOCK))


def _get_word_ids(tables: NgramTables, rows: slice, order: int) -> Int32Array:
    """Return the word ids of the nodes in `rows`, with shape (nodes, order)."""
    nodes = np.arange(rows.start, rows.stop, dtype=np.int32)
    words = np.empty((len(nodes), order), np.int32)
    for column in reversed(range(order)):
        words[:, column] = tables.words[nodes]
        nodes = (np.searchsorted(tables.first_children, nodes, side="right") - 1).astype(np.int32)
    return words


@kernel
def _format_logarithm(value: float, text: Uint8Array, offset: int) -> int:
    """Write the natural logarithm `value` in base 10 at `offset`, and return the end offset."""
    magnitude = abs(value) / LN_10
    digits = int((magnitude if magnitude < 999 else 999) * 10**DECIMALS + 0.5)
    if value < 0:
        text[offset] = MINUS
        offset += 1
    point_offset = offset + 1 + (digits >= 10 ** (DECIMALS + 1)) + (digits >= 10 ** (DECIMALS + 2))
    for index in range(point_offset + DECIMALS, offset - 1, -1):
        if index == point_offset:
            text[index] = POINT
        else:
            text[index] = ZERO + digits % 10
            digits //= 10
    return point_offset + DECIMALS + 1


@kernel
def _format_rows(
    words: Int32Array, log_probs: Float32Array, backoffs: Float32Array, packed_words: _PackedWords, text: Uint8Array
) -> int:
    """Write one line per n-gram and return the end offset. `backoffs` is empty for the highest order."""
    offset = to_int64(0)
    for row in range(len(words)):
        offset = _format_logarithm(log_probs[row], text, offset)
        for column in range(words.shape[1]):
            text[offset] = SPACE if column else TAB
            offset += 1
            for byte in range(packed_words.starts[words[row, column]], packed_words.starts[words[row, column] + 1]):
                text[offset] = packed_words.text[byte]
                offset += 1
        if len(backoffs) and backoffs[row] != 0:
            text[offset] = TAB
            offset = _format_logarithm(backoffs[row], text, offset + 1)
        text[offset] = NEWLINE
        offset += 1
    return offset
