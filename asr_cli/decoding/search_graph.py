"""Compiles a model's labels, an LM, a lexicon and hotwords into the tables that beam search traverses."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from asr_cli.decoding.beam import NO_BACKPOINTER
from asr_cli.decoding.hotwords import WORD_BOUNDARY, build_hotword_automaton
from asr_cli.decoding.kernel_support import NEG_INF, Array, entry_kernel, log_add_exp
from asr_cli.decoding.labels import Labels
from asr_cli.decoding.lexicon import SearchLexicon, build_grapheme_lexicon, build_phone_lexicon, make_symbol
from asr_cli.decoding.lm_fusion import (
    CHARACTER_LM,
    HYPOTHESIS,
    LABEL,
    NO_LM,
    NO_TOKEN,
    SUBWORD_LM,
    WORD,
    WORD_LM,
    GraphTables,
)
from asr_cli.decoding.log_probs import LOG_PROB_FLOOR
from asr_cli.decoding.text_matching import SymbolMapper, TokenIndex
from asr_cli.decoding.trie import NO_NODE, NO_WORD, ROOT, Trie, build_trie, find_child, to_code_points
from asr_cli.errors import UsageError
from asr_cli.jit import to_int64
from asr_cli.lm.estimation import estimate
from asr_cli.lm.loading import LanguageModel
from asr_cli.lm.model import SPACE_TOKEN, NgramModel
from asr_cli.lm.trie import BOS_ID, SPECIAL_TOKENS, UNK_ID, NgramTables, advance_state
from asr_cli.text.lexicon import Lexicon

OOV_LM_ORDER = 6
MIN_OOV_LM_WORDS, MAX_OOV_LM_WORDS = 100, 15_000
"""Bounds on the number of words that the OOV character LM is estimated from."""
_MAX_UNKNOWN_SUBWORD_FRACTION = 0.9
_HASH_FACTOR = 0xD1342543DE82EF95
_PLACEHOLDER_LM = NgramTables._make(np.zeros(2, dtype) for dtype in ("i4", "f4", "i4", "f4", "i4")).as_read_only()
"""Has the numba type of a real LM, so that the search kernel is compiled only once."""


class SearchGraph:
    """Immutable after construction, so concurrent searches can share it."""

    def __init__(
        self, labels: Labels, lm: LanguageModel | None, lexicon: Lexicon | None, hotwords: Sequence[str], phones: bool
    ) -> None:
        self.labels, self.lm = labels, lm
        lm_type = _get_lm_type(lm, labels)
        _validate_compatibility(labels, lm_type, lexicon is not None, phones)
        lm_words = lm.words if lm and lm_type == WORD_LM else []
        self._mapper = SymbolMapper(labels, list(lexicon or lm_words), "NFC" if lm_type == CHARACTER_LM else "NFD")
        if phones and lexicon:
            self.lexicon = build_phone_lexicon(labels, lm_words, lexicon, hotwords)
        else:
            self.lexicon = build_grapheme_lexicon(labels, self._mapper, lm_words, lexicon, hotwords)
        if (lexicon or lm_words) and not self.lexicon.words:
            source, examples = "lexicon" if lexicon else "language model", ", ".join(self.lexicon.unspellable[:3])
            raise UsageError(f"the model's labels can spell no word of the {source}, such as {examples}")
        self.tables = _build_tables(labels, self.lexicon, lm, lm_type, lexicon is not None, phones)
        self.max_partial_hotword_length = float(self.tables.hotwords.states["partial_length"].max())
        self.max_label_length = max(map(len, self.lexicon.label_symbols)) + 1
        self.initial_hypothesis = self._create_initial_hypothesis()

    def score_words(self, words: Sequence[str]) -> tuple[list[float], list[bool]]:
        """Return each word's LM log-probability in context (an empty list without a word LM), and its OOV flag."""
        if self.lm is None or self.tables.lm_type != WORD_LM:
            return [], [False] * len(words)
        tokens = [self._lm_token_by_word.get(word) for word in self._mapper.fold_words(words)]
        log_probs = self.lm.score(np.array([BOS_ID, *(token or UNK_ID for token in tokens)], np.int32))
        return log_probs[1:].tolist(), [token is None for token in tokens]

    @cached_property
    def _lm_token_by_word(self) -> dict[str, int]:
        words = self._mapper.fold_words(self.lexicon.words) if self.tables.is_phonetic else self.lexicon.spellings
        return dict(zip(words, self.lexicon.lm_tokens.tolist(), strict=True))

    def _create_initial_hypothesis(self) -> Array:
        hypothesis = np.zeros(1, HYPOTHESIS)
        hypothesis["non_blank_score"] = NEG_INF
        hypothesis["last_label"] = self.labels.blank if self.labels.delimiter is None else self.labels.delimiter
        hypothesis["last_word"] = NO_WORD
        hypothesis["backpointer"] = NO_BACKPOINTER
        hypothesis["lm_state"] = self.lm.start_state if self.lm else 0
        hypothesis["oov_state"] = self.tables.trie["oov_state"][ROOT]
        hypothesis["hotword_state"] = self.tables.hotwords.start_state
        return hypothesis


def _get_lm_type(lm: LanguageModel | None, labels: Labels) -> int:
    if lm is None:
        return NO_LM
    if labels.is_unspaced_script and all(len(word) == 1 for word in lm.words[len(SPECIAL_TOKENS) :]):
        return CHARACTER_LM  # ARPA files do not state their unit, and this one has no space token to infer it from
    return {"word": WORD_LM, "character": CHARACTER_LM, "piece": SUBWORD_LM}[lm.unit]


def _validate_compatibility(labels: Labels, lm_type: int, is_closed_vocabulary: bool, phones: bool) -> None:
    if phones and lm_type in (CHARACTER_LM, SUBWORD_LM):
        raise UsageError("a phone model requires a word LM, not a character or subword LM")
    if lm_type == SUBWORD_LM and not labels.are_subwords:
        raise UsageError("this is a subword LM, but the model's labels are not subwords; use a word LM")
    if (lm_type == WORD_LM or is_closed_vocabulary) and not labels.has_word_boundaries:
        if "|" in labels.spellings:
            raise UsageError('no label marks a word boundary; if | does, pass `word_delimiter="|"`')
        if labels.is_unspaced_script:
            raise UsageError("no label marks a word boundary, so this model supports a character LM and no lexicon")


def _build_tables(
    labels: Labels,
    lexicon: SearchLexicon,
    lm: LanguageModel | None,
    lm_type: int,
    is_closed_vocabulary: bool,
    phones: bool,
) -> GraphTables:
    words, unigram_log_probs, unk_log_prob = _build_word_table(lexicon, lm if lm_type == WORD_LM else None)
    trie, final_nodes = build_trie(lexicon.spellings)
    insertion_order = len(words) - 1 - np.argsort(unigram_log_probs[::-1], kind="stable")
    _attach_words(trie, final_nodes, insertion_order, unigram_log_probs, words)
    needs_oov_lm = lm_type == WORD_LM and not is_closed_vocabulary
    oov_lm = _estimate_oov_lm(lexicon, unigram_log_probs > unk_log_prob) if needs_oov_lm else None
    character_tokens = _map_character_tokens(lexicon, lm if lm_type == CHARACTER_LM else oov_lm)
    if oov_lm:
        trie["oov_state"][ROOT] = oov_lm.start_state
        _compute_oov_scores(trie, oov_lm.tables, character_tokens)
    label_table = _build_label_table(labels, lexicon, lm if lm_type == SUBWORD_LM else None)
    symbols = to_code_points("".join(lexicon.label_symbols))
    if lm_type == WORD_LM:
        _compute_label_lookahead(label_table, symbols, trie)
    return GraphTables(
        labels=label_table,
        symbols=symbols,
        character_tokens=character_tokens,
        trie=trie,
        words=words,
        hotwords=build_hotword_automaton(lexicon.hotword_lengths),
        lm=lm.tables if isinstance(lm, NgramModel) else _PLACEHOLDER_LM,
        oov_lm=oov_lm.tables if oov_lm else _PLACEHOLDER_LM,
        lm_type=lm_type,
        unk_log_prob=unk_log_prob,
        is_closed_vocabulary=is_closed_vocabulary,
        is_phonetic=bool(phones),
        is_external_lm=not isinstance(lm, NgramModel),
    )


def _build_word_table(lexicon: SearchLexicon, lm: LanguageModel | None) -> tuple[Array, NDArray[np.float32], float]:
    """Return the WORD array, each word's unigram log-probability, and that of `<unk>`."""
    words = np.zeros(len(lexicon.words), WORD)
    words["token"] = lexicon.lm_tokens
    end_symbols = lexicon.word_end_symbols
    words["hotword_symbol"] = to_code_points("".join(end_symbols)) if end_symbols else WORD_BOUNDARY
    if lm is None:
        return words, np.zeros(len(words), np.float32), 0.0
    unigrams = lm.unigram_log_probs
    log_probs, unk_log_prob = unigrams[lexicon.lm_tokens], float(unigrams[UNK_ID])
    if (is_oov := lexicon.lm_tokens == UNK_ID).any():
        median = np.median(unigrams[len(SPECIAL_TOKENS) :])
        log_probs[is_oov], words["lm_offset"][is_oov] = median, median - unk_log_prob
    return words, log_probs, unk_log_prob


def _estimate_oov_lm(lexicon: SearchLexicon, is_frequent: Array) -> NgramModel:
    """Exclude words rarer than `<unk>`: they come from a text of low mixture weight, perhaps in another language."""
    spellings = lexicon.spellings
    if is_frequent.sum() >= MIN_OOV_LM_WORDS:
        spellings = list(compress(spellings, is_frequent.tolist()))
    return estimate(spellings[:: len(spellings) // MAX_OOV_LM_WORDS + 1], OOV_LM_ORDER, "character")


def _map_character_tokens(lexicon: SearchLexicon, character_lm: LanguageModel | None) -> NDArray[np.int32]:
    alphabet = {" ", *"".join(lexicon.label_symbols)}
    tokens = np.zeros(ord(max(alphabet)) + 1, np.int32)
    token_index = TokenIndex(character_lm.words if character_lm else [])
    for character in alphabet:
        tokens[ord(character)] = token_index.get(character.replace(" ", SPACE_TOKEN), UNK_ID)
    return tokens


def _build_label_table(labels: Labels, lexicon: SearchLexicon, subword_lm: LanguageModel | None) -> Array:
    spellings, symbols = [*labels.spellings, " "], [*lexicon.label_symbols, ""]  # the last label ends the utterance
    hash_keys = [*lexicon.label_hash_keys, ""]
    table = np.zeros(len(spellings), LABEL)
    table["subword_token"] = NO_TOKEN
    if subword_lm:
        token_index = TokenIndex(subword_lm.words)
        for label, spelling in enumerate(labels.spellings):
            if spelling:
                table["subword_token"][label] = token_index.get(spelling.replace(" ", SPACE_TOKEN), UNK_ID)
                hash_keys[label] = make_symbol(label)  # segmentations differ in LM score, so they must not merge
        if (table["subword_token"] == UNK_ID).mean() > _MAX_UNKNOWN_SUBWORD_FRACTION:
            raise UsageError("the LM's subwords do not match the model's; build the LM with this model's tokenizer")
    lengths = np.array([len(label_symbols) for label_symbols in symbols])
    table["hash_factor"], table["hash_term"] = zip(*map(_compute_hash_terms, hash_keys), strict=True)
    table["stop"] = np.cumsum(lengths)
    table["start"] = table["stop"] - lengths
    table["boundary_before"] = [spelling.startswith(" ") for spelling in spellings]
    table["boundary_after"] = (lengths > 0) & [spelling.endswith(" ") for spelling in spellings]
    return table


def _compute_hash_terms(text: str) -> list[int]:
    """Return the int64 values with which hash(prefix + text) = hash(prefix) * factor + term."""
    factor, term = 1, 0
    for character in text:
        factor, term = factor * _HASH_FACTOR, (term + ord(character) + 1) * _HASH_FACTOR
    return [(value + 2**63) % 2**64 - 2**63 for value in (factor, term)]


@entry_kernel
def _attach_words(trie: Trie, final_nodes: Array, insertion_order: Array, log_probs: Array, words: Array) -> None:
    """Link the homophones of each node, and sum the look-ahead scores towards the root.

    Words are prepended, so `insertion_order` has the least probable first and, among ties, the highest index.
    """
    for node in trie:
        node.lm_lookahead = NEG_INF
    for word in insertion_order:
        node = trie[final_nodes[word]]
        words[word].next_homophone, node.word = node.word, word
        node.lm_lookahead = log_add_exp(np.float64(node.lm_lookahead), np.float64(log_probs[word]))
    for index in range(len(trie) - 1, ROOT, -1):
        parent = trie[trie[index].parent]
        parent.lm_lookahead = log_add_exp(np.float64(parent.lm_lookahead), np.float64(trie[index].lm_lookahead))


@entry_kernel
def _compute_oov_scores(trie: Trie, oov_lm: NgramTables, character_tokens: Array) -> None:
    for node in trie[ROOT + 1 :]:
        parent = trie[node.parent]
        log_prob, node.oov_state = advance_state(
            oov_lm, to_int64(parent.oov_state), to_int64(character_tokens[node.symbol])
        )
        node.oov_score = parent.oov_score + log_prob


@entry_kernel
def _compute_label_lookahead(labels: Array, symbols: Array, trie: Trie) -> None:
    for label in labels:
        node = to_int64(ROOT)
        for position in range(label.start, label.stop):
            node = find_child(trie, node, to_int64(symbols[position]))
            if node == NO_NODE:
                label.lm_lookahead = LOG_PROB_FLOOR
                break
            label.lm_lookahead, label.oov_score = trie[node].lm_lookahead, trie[node].oov_score
