"""The search's lexicon: the words and hotwords that a model can output, as sequences of letter or phone symbols."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from asr_cli.decoding.labels import SPECIAL_TOKEN_PATTERN, Labels
from asr_cli.decoding.text_matching import SymbolMapper, TokenIndex
from asr_cli.lm.trie import SPECIAL_TOKENS, UNK_ID
from asr_cli.text.lexicon import Lexicon

_NOT_FOUND = -1
_FIRST_SYNTHETIC_SYMBOL = 0x10000


@dataclass(frozen=True)
class SearchLexicon:
    label_symbols: list[str]
    label_hash_keys: list[str]
    """What each label adds to a hypothesis's text hash: its symbols without case folding."""
    words: list[str]
    """One entry for each pronunciation."""
    spellings: list[str]
    """The symbols of each entry."""
    lm_tokens: NDArray[np.int64]
    word_end_symbols: list[str]
    """For a phone model, the hotword automaton's input at the end of each entry. Otherwise empty."""
    hotword_lengths: dict[str, int]
    """Maps the symbols of each hotword to its letter or phone count."""
    unspellable: list[str]


def build_grapheme_lexicon(
    labels: Labels, mapper: SymbolMapper, lm_words: Sequence[str], lexicon: Lexicon | None, hotwords: Sequence[str]
) -> SearchLexicon:
    """Use the words of `lexicon`, or else `lm_words` (which start with the special tokens), plus the hotwords."""
    boundary, hotword_lengths, unspellable = " " * labels.has_word_boundaries, {}, []
    hotword_words: dict[str, str] = {}
    for phrase in hotwords:
        folded = mapper.fold_words(phrase.split())
        if mapper.can_spell(folded).all():
            hotword_lengths[boundary + boundary.join(folded) + boundary] = sum(map(len, folded))
            hotword_words.update(zip(folded, phrase.split(), strict=True))
        else:
            unspellable.append(phrase)
    words = list(lm_words[len(SPECIAL_TOKENS) :] if lexicon is None else lexicon)
    spellings, lm_word_count = mapper.fold_words(words), len(words) if lexicon is None else 0
    if words and hotword_words:
        added = sorted(hotword_words.keys() - spellings)
        words, spellings = [*words, *map(hotword_words.__getitem__, added)], [*spellings, *added]
    lm_tokens = np.arange(len(SPECIAL_TOKENS), len(SPECIAL_TOKENS) + len(words))
    lm_tokens[lm_word_count:] = _find_lm_tokens(words[lm_word_count:], lm_words)
    is_spellable = mapper.can_spell(spellings)
    if not is_spellable.all():
        unspellable += [
            words[index] for index in np.flatnonzero(~is_spellable) if not SPECIAL_TOKEN_PATTERN.fullmatch(words[index])
        ]
        mask = is_spellable.tolist()
        words, spellings = list(compress(words, mask)), list(compress(spellings, mask))
    return SearchLexicon(
        label_symbols=mapper.label_symbols,
        label_hash_keys=[unicodedata.normalize("NFD", spelling.strip()) for spelling in labels.spellings],
        words=words,
        spellings=spellings,
        lm_tokens=lm_tokens[is_spellable],
        word_end_symbols=[],
        hotword_lengths=hotword_lengths,
        unspellable=unspellable,
    )


def build_phone_lexicon(
    labels: Labels, lm_words: Sequence[str], lexicon: Lexicon, hotwords: Sequence[str]
) -> SearchLexicon:
    """Use the pronunciations of `lexicon`. Homophones share their phones, so hotwords are matched as word sequences."""
    phone_index, words, spellings, unspellable_words = TokenIndex(labels.spellings), [], [], []
    for word, pronunciations in lexicon.items():
        encoded = [[phone_index.get(phone, _NOT_FOUND) for phone in phones] for phones in pronunciations]
        valid = ["".join(map(make_symbol, phones)) for phones in encoded if phones and _NOT_FOUND not in phones]
        words += [word] * len(valid)
        spellings += valid
        if not valid and not SPECIAL_TOKEN_PATTERN.fullmatch(word):
            unspellable_words.append(word)
    word_index, hotword_lengths, unspellable_hotwords = TokenIndex(words if hotwords else []), {}, []
    word_symbols: dict[str, str] = {}
    for phrase in hotwords:
        entries = [word_index.get(word, _NOT_FOUND) for word in phrase.split()]
        if _NOT_FOUND in entries:
            unspellable_hotwords.append(phrase)
        else:
            key = "".join(word_symbols.setdefault(words[entry], make_symbol(len(word_symbols))) for entry in entries)
            hotword_lengths[key] = sum(len(spellings[entry]) for entry in entries)
    label_symbols = [make_symbol(label) if spelling.strip() else "" for label, spelling in enumerate(labels.spellings)]
    return SearchLexicon(
        label_symbols=label_symbols,
        label_hash_keys=label_symbols,
        words=words,
        spellings=spellings,
        lm_tokens=_find_lm_tokens(words, lm_words),
        word_end_symbols=[word_symbols.get(word, " ") for word in words],
        hotword_lengths=hotword_lengths,
        unspellable=unspellable_hotwords + unspellable_words,
    )


def make_symbol(index: int) -> str:
    """Return a code point that represents a phone, subword or word, and is neither a space nor a line separator."""
    return chr(_FIRST_SYNTHETIC_SYMBOL + index)


def _find_lm_tokens(words: Sequence[str], lm_words: Sequence[str]) -> NDArray[np.int64]:
    token_index = TokenIndex(lm_words if words else [])
    return np.array([token_index.get(word, UNK_ID) for word in words], np.int64)
