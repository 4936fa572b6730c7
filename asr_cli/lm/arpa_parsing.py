"""Kernels that parse ARPA rows. Words are identified by a 64-bit FNV-1a hash; KenLM also relies on 64-bit hashes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asr_cli.jit import kernel
from asr_cli.lm.assembly import Ngrams
from asr_cli.lm.trie import LN_10, LOG_ZERO, Int32Array

Uint8Array = NDArray[np.uint8]

NEWLINE, SPACE, TAB, MINUS, PLUS, POINT, ZERO, LETTER_E, LETTER_I = b"\n \t-+.0ei"
UNIT_COMMENT = b"# unit: "
_LOWERCASE_BIT = 0x20
_FNV_OFFSET, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_EMPTY_SLOT = -1


class WordIndex(NamedTuple):
    """An open-addressing hash table from word hash to word id. Its size is a power of two."""

    hashes: NDArray[np.uint64]
    ids: Int32Array


def hash_word(word: bytes) -> int:
    return _hash_field(np.frombuffer(word + b"\n", np.uint8), 0)[0]


def build_word_index(ids: dict[bytes, int]) -> WordIndex:
    size = 2 << len(ids).bit_length()
    index = WordIndex(np.zeros(size, np.uint64), np.full(size, _EMPTY_SLOT, np.int32))
    _fill_index(index, np.frombuffer(b"\n".join([*ids, b""]), np.uint8), np.fromiter(ids.values(), np.int32))
    return index


@kernel
def _hash_field(text: Uint8Array, offset: int) -> tuple[int, int]:
    """Return the hash and the end offset of the field that starts at `offset`."""
    value = _FNV_OFFSET
    while text[offset] > SPACE or (text[offset] != SPACE and text[offset] != TAB and text[offset] != NEWLINE):
        value = (value ^ np.uint64(text[offset])) * _FNV_PRIME
        offset += 1
    return value, offset  # type: ignore[return-value]


@kernel
def _find_slot(index: WordIndex, value: int) -> int:
    mask = len(index.ids) - 1
    slot = int(np.int64(value ^ (value >> np.uint64(32)))) & mask
    while index.hashes[slot] != value and index.ids[slot] != _EMPTY_SLOT:
        slot = (slot + 1) & mask
    return slot


@kernel
def _fill_index(index: WordIndex, words: Uint8Array, ids: Int32Array) -> None:
    offset = -1
    for word in range(len(ids)):
        value, offset = _hash_field(words, offset + 1)
        slot = _find_slot(index, value)
        index.hashes[slot], index.ids[slot] = value, ids[word]


@kernel
def _skip_whitespace(text: Uint8Array, offset: int) -> int:
    while text[offset] == SPACE or text[offset] == TAB:
        offset += 1
    return offset


@kernel
def _parse_decimal(text: Uint8Array, offset: int) -> tuple[float, int]:
    """Return a signed decimal without exponent (NaN if it has no digits) and its end offset."""
    sign = -1.0 if text[offset] == MINUS else 1.0
    offset += (text[offset] == MINUS) | (text[offset] == PLUS)
    start, value, divisor = offset, 0.0, 1.0
    while ZERO <= text[offset] <= ZERO + 9:
        value = 10 * value + (text[offset] - ZERO)
        offset += 1
    if text[offset] == POINT:
        offset, start = offset + 1, start + 1
        while ZERO <= text[offset] <= ZERO + 9:
            value, divisor = 10 * value + (text[offset] - ZERO), 10 * divisor
            offset += 1
    return sign * value / divisor if offset > start else np.nan, offset


@kernel
def _parse_logarithm(text: Uint8Array, start: int) -> tuple[float, int]:
    """Return a base-10 logarithm converted to base e (NaN if malformed) and the offset of the next field."""
    value, offset = _parse_decimal(text, start)
    if text[offset] | _LOWERCASE_BIT == LETTER_E:
        exponent, offset = _parse_decimal(text, offset + 1)
        value *= 10.0**exponent
    elif text[start] == MINUS and text[start + 1] | _LOWERCASE_BIT == LETTER_I:
        value, offset = LOG_ZERO / LN_10, _hash_field(text, start)[1]
    return value * LN_10 if text[offset] <= SPACE else np.nan, _skip_whitespace(text, offset)


@kernel
def parse_rows(text: Uint8Array, start: int, index: WordIndex, ngrams: Ngrams, row: int) -> tuple[int, int]:
    """Fill `ngrams` from `row` until it is full or a line is malformed. Return the offset and the row reached.

    `text` must end in a newline, which terminates every loop.
    """
    while start < len(text) and row < len(ngrams.log_probs):
        offset = _skip_whitespace(text, start)
        if text[offset] != NEWLINE:
            log_prob, offset = _parse_logarithm(text, offset)
            for column in range(ngrams.words.shape[1]):
                value, offset = _hash_field(text, offset)
                word = index.ids[_find_slot(index, value)]
                if word == _EMPTY_SLOT:
                    return start, row
                ngrams.words[row, column] = word
                offset = _skip_whitespace(text, offset)
            backoff = 0.0
            if text[offset] != NEWLINE:
                backoff, offset = _parse_logarithm(text, offset)
            if text[offset] != NEWLINE or not log_prob + backoff < np.inf:
                return start, row
            ngrams.log_probs[row], ngrams.backoffs[row] = log_prob, backoff
            row += 1
        start = offset + 1
    return start, row
