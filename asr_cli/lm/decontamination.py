"""Removes held-out sentences from LM training text, so that decoder weights are tuned on unseen text."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from asr_cli.lm.tokens import find_sentence_starts, keep_sentences
from asr_cli.lm.trie import BOS_ID, EOS_ID, Int32Array

Uint64Array = NDArray[np.uint64]

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_FILTER_SHIFT = np.uint64(40)
_BLOCK_LENGTH = 1 << 16


def remove_sentences(tokens: Int32Array, held_out: Int32Array) -> Int32Array:
    """Return `tokens` without the sentences that also occur in `held_out`."""
    if not len(tokens) or not len(held_out):
        return tokens
    excluded = {sentence.tobytes() for sentence in np.split(held_out, find_sentence_starts(held_out)[1:])}
    text, bounds = tokens.tobytes(), [*(find_sentence_starts(tokens) * tokens.itemsize).tolist(), tokens.nbytes]
    is_kept = [text[start:stop] not in excluded for start, stop in pairwise(bounds)]
    return keep_sentences(tokens, np.array(is_kept))


def remove_shared_ngrams(tokens: Int32Array, held_out: Int32Array, length: int) -> Int32Array:
    """Return `tokens` without the words of any `length`-gram that also occurs in `held_out`.

    N-grams may cross sentence boundaries. This finds a held-out sentence inside a paragraph or split across lines, as
    when the text is the book that was read aloud.
    """
    positions = np.flatnonzero(_is_word(tokens))
    words = tokens[positions]
    excluded = np.unique(_hash_ngrams(held_out[_is_word(held_out)], length))
    prefilter = np.zeros(1 << (64 - int(_FILTER_SHIFT)), np.bool_)  # avoids almost every binary search
    prefilter[excluded >> _FILTER_SHIFT] = True
    is_kept = np.ones(len(tokens), np.bool_)
    for start in range(0, len(words), _BLOCK_LENGTH):
        hashes = _hash_ngrams(words[start : start + _BLOCK_LENGTH + length - 1], length)
        matches = np.flatnonzero(prefilter[hashes >> _FILTER_SHIFT])
        matches = matches[excluded.take(np.searchsorted(excluded, hashes[matches]), mode="clip") == hashes[matches]]
        is_kept[positions[start + matches[:, None] + np.arange(length)]] = False
    tokens = tokens[is_kept]
    return keep_sentences(tokens, tokens[find_sentence_starts(tokens) + 1] != EOS_ID)


def _is_word(tokens: Int32Array) -> NDArray[np.bool_]:
    return (tokens != BOS_ID) & (tokens != EOS_ID)


def _hash_ngrams(words: Int32Array, length: int) -> Uint64Array:
    values = words.astype(np.uint64)
    hashes = np.zeros(max(len(words) - length + 1, 0), np.uint64)
    for offset in range(length):
        hashes += values[offset : offset + len(hashes)]
        hashes *= _MULTIPLIER
    return hashes
