"""Case- and normalization-insensitive matching of words (from the LM, lexicon and hotwords) with a model's labels."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from asr_cli.decoding.labels import Labels
from asr_cli.decoding.trie import SEPARATOR, to_code_points
from asr_cli.text.byte_tokens import split_into_bytes

_CASE_SAMPLE_SIZE = 2000


class SymbolMapper:
    """Maps text to the symbols that the search compares. Case is folded unless both labels and words are mixed-case."""

    def __init__(self, labels: Labels, words: Sequence[str], unicode_form: Literal["NFC", "NFD"]) -> None:
        self._unicode_form = unicode_form
        # Labels that split characters are compared as UTF-8 bytes, except under a character LM, which requires NFC.
        self._uses_bytes = labels.has_bytes and unicode_form == "NFD"
        self._ignores_case = not (_is_mixed_case(labels.spellings) and _is_mixed_case(words))
        self.label_symbols = [self._fold_text(spelling.strip()) for spelling in labels.spellings]

    def fold_words(self, words: Sequence[str]) -> list[str]:
        joined = "\n".join(words)
        folded = self._fold_text(joined)
        return list(words) if folded == joined else folded.split("\n")

    def can_spell(self, folded_words: Sequence[str]) -> NDArray[np.bool_]:
        """Return, for each word, whether it is a concatenation of labels."""
        symbols = to_code_points("\n".join([*folded_words, ""]))
        single_symbols = [ord(label) for label in self.label_symbols if len(label) == 1]
        needs_longer_label = np.isin(symbols, [SEPARATOR, *single_symbols], invert=True, kind="table")
        word_ends = np.flatnonzero(symbols == SEPARATOR)
        is_spellable = np.ones(len(folded_words), np.bool_)
        for index in np.unique(np.searchsorted(word_ends, np.flatnonzero(needs_longer_label))):
            is_spellable[index] = self._can_segment(folded_words[index])
        return is_spellable

    def _fold_text(self, text: str) -> str:
        text = text.casefold() if self._ignores_case else text
        if self._uses_bytes:
            return split_into_bytes(unicodedata.normalize("NFC", text))
        return unicodedata.normalize(self._unicode_form, text)

    def _can_segment(self, word: str) -> bool:
        if not self._alphabet_pattern.fullmatch(word):
            return False
        offsets = {0}
        for start in range(len(word)):
            if start in offsets:
                offsets.update(stop for stop in range(start + 1, len(word) + 1) if word[start:stop] in self._label_set)
        return len(word) in offsets

    @cached_property
    def _label_set(self) -> set[str]:
        return set(self.label_symbols)

    @cached_property
    def _alphabet_pattern(self) -> re.Pattern[str]:
        return re.compile(f"[ {re.escape(''.join(set(''.join(self.label_symbols))))}]+")


class TokenIndex:
    """Maps tokens to indices. An exact match takes precedence over one that ignores case and Unicode normalization."""

    def __init__(self, tokens: Iterable[str]) -> None:
        self._exact_indices = {token: index for index, token in enumerate(tokens)}

    def get(self, token: str, default: int) -> int:
        index = self._exact_indices.get(token)
        return self._folded_indices.get(_fold_token(token), default) if index is None else index

    @cached_property
    def _folded_indices(self) -> dict[str, int]:
        return {_fold_token(token): index for token, index in self._exact_indices.items()}


def _fold_token(token: str) -> str:
    return unicodedata.normalize("NFD", token.casefold())


def _is_mixed_case(words: Sequence[str]) -> bool:
    """Special tokens are ignored, such as `<unk>` in an upper-case vocabulary."""
    sample = "".join(word for word in words[:: len(words) // _CASE_SAMPLE_SIZE + 1] if word[:1] not in "<[")
    return sample != sample.lower() and sample != sample.upper()
