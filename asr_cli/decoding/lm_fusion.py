"""Shallow fusion: scoring one label extension with the lexicon, the LM, the OOV character LM and the hotwords.

A label is a sequence of symbols (letters or phones) with an optional word boundary on either side. The symbols traverse
the lexicon trie, where unigram look-ahead approximates the LM score until the word ends. Outside the trie, an open
vocabulary continues with the OOV character LM, and a closed vocabulary rejects the extension.
"""

from typing import NamedTuple

import numpy as np

from asr_cli.decoding.hotwords import WORD_BOUNDARY, HotwordAutomaton, get_next_state
from asr_cli.decoding.kernel_support import NEG_INF, Array, Record, hash_combine, make_record_dtype
from asr_cli.decoding.trie import NO_NODE, NO_WORD, ROOT, Trie, find_child
from asr_cli.jit import inline_kernel, to_int64
from asr_cli.lm.trie import EOS_ID, UNK_ID, NgramTables, advance_state

NO_LM, WORD_LM, CHARACTER_LM, SUBWORD_LM = range(4)
NO_TOKEN = -1
EMPTY_KEY = 0

LABEL = make_record_dtype(
    hash_factor=np.int64,  # of a polynomial hash, which does not depend on a word's segmentation into labels
    hash_term=np.int64,
    start=np.int32,  # the label's range in `GraphTables.symbols`
    stop=np.int32,
    subword_token=np.int32,  # its token in a subword LM, or NO_TOKEN
    lm_lookahead=np.float32,  # these two are copied from the trie node that the label reaches from the root
    oov_score=np.float32,
    boundary_before=np.bool_,
    boundary_after=np.bool_,
)
WORD = make_record_dtype(
    token=np.int32,
    lm_offset=np.float32,  # added to the score of <unk> for a lexicon word that the LM lacks
    next_homophone=np.int32,  # the next word with the same symbols, or NO_WORD
    hotword_symbol=np.int32,  # the hotword automaton's input at the end of this word
)
HYPOTHESIS = make_record_dtype(
    text_hash=np.int64,
    blank_score=np.float64,  # the acoustic log-probability of the paths that end in a blank
    non_blank_score=np.float64,  # that of the paths that end in `last_label`
    acoustic_score=np.float64,  # that of both
    next_blank_score=np.float64,  # accumulators for the current frame
    next_non_blank_score=np.float64,
    lm_score=np.float64,  # of the complete words, unweighted
    bonus=np.float64,  # insertion bonuses and complete hotword matches
    fusion_score=np.float64,  # the weighted LM score, look-ahead, `bonus` and partial hotword match
    last_label=np.int32,
    last_word=np.int32,  # the word that `last_label` completed, or NO_WORD
    backpointer=np.int32,
    lm_state=np.int32,
    trie_node=np.int32,
    oov_score=np.float32,
    oov_state=np.int32,
    hotword_state=np.int32,
    is_new=np.bool_,  # `last_label` has no backpointer yet
)
LM_CACHE_ENTRY = make_record_dtype(key=np.int64, log_prob=np.float32, next_state=np.int32)


class GraphTables(NamedTuple):
    """The read-only part of a `SearchGraph` that is passed to kernels."""

    labels: Array
    """The model's labels, then a bare word boundary that ends the utterance."""
    symbols: Array
    character_tokens: Array
    """By code point, the token in the character LM or the OOV character LM."""
    trie: Trie
    words: Array
    hotwords: HotwordAutomaton
    lm: NgramTables
    oov_lm: NgramTables
    lm_type: int
    unk_log_prob: float
    is_closed_vocabulary: bool
    is_phonetic: bool
    is_external_lm: bool
    """Kernels cannot call the LM, so Python resolves their queries."""


class FusionWeights(NamedTuple):
    lm_weight: float
    word_bonus: float
    oov_penalty: float
    hotword_bonus: float


class LmCache(NamedTuple):
    entries: Array
    """A hash table keyed by (LM state, token): direct-mapped, or with linear probing for an external LM."""
    oov_entries: Array
    """A direct-mapped table for the OOV character LM."""
    pending_slots: Array
    """The slots in `entries` that Python must fill in before the frame can complete."""
    pending_count: Array
    """One element."""


def create_lm_cache(size: int, oov_size: int) -> LmCache:
    return LmCache(
        entries=np.zeros(size, LM_CACHE_ENTRY),
        oov_entries=np.zeros(oov_size, LM_CACHE_ENTRY),
        pending_slots=np.zeros(size // 4 - 1, np.int64),
        pending_count=np.zeros(1, np.int64),
    )


def unpack_cache_key(key: int) -> tuple[int, int]:
    """Return (LM state, token)."""
    return divmod(~key, 1 << 32)


@inline_kernel
def _pack_cache_key(state: int, token: int) -> int:
    """The result is never EMPTY_KEY."""
    return ~((state << 32) | token)


@inline_kernel
def get_first_word(graph: GraphTables, hypothesis: Record) -> int:
    """Return the most probable word that ends at the trie node of `hypothesis`, or NO_WORD."""
    return graph.trie[hypothesis.trie_node].word if hypothesis.trie_node != NO_NODE else NO_WORD


@inline_kernel
def extend_text_hash(hypothesis: Record, label: Record, homophone_index: int) -> int:
    """`homophone_index` distinguishes the words that a leading boundary can complete."""
    completes_word = label.boundary_before and hypothesis.trie_node != ROOT
    text_hash = hash_combine(hypothesis.text_hash, homophone_index) if completes_word else hypothesis.text_hash
    text_hash = text_hash * label.hash_factor + label.hash_term
    return hash_combine(text_hash, 0) if label.boundary_after else text_hash


@inline_kernel
def append_label(
    graph: GraphTables, weights: FusionWeights, cache: LmCache, hypothesis: Record, label: Record, word: int
) -> bool:
    """Extend `hypothesis` in place. Return False if the lexicon rejects it. A leading boundary completes `word`."""
    hypothesis.last_word = NO_WORD
    for position in range(label.start - label.boundary_before, label.stop + label.boundary_after):
        if label.start <= position < label.stop:
            if not _append_symbol(graph, weights, cache, hypothesis, to_int64(graph.symbols[position])):
                return False
        elif hypothesis.trie_node != ROOT:
            hypothesis.last_word = word if position < label.start else get_first_word(graph, hypothesis)
            if not _finish_word(graph, weights, cache, hypothesis):
                return False
    if graph.lm_type == SUBWORD_LM and label.subword_token != NO_TOKEN:
        _advance_lm(graph, cache, hypothesis, to_int64(label.subword_token))
        hypothesis.bonus += weights.word_bonus
    partial_bonus = weights.hotword_bonus * graph.hotwords.states[hypothesis.hotword_state].partial_length
    lookahead = _get_lm_lookahead(graph, weights, hypothesis)
    hypothesis.fusion_score = weights.lm_weight * (hypothesis.lm_score + lookahead) + hypothesis.bonus + partial_bonus
    return True


@inline_kernel
def finish_sentence(graph: GraphTables, weights: FusionWeights, cache: LmCache, hypothesis: Record) -> None:
    if graph.lm_type != NO_LM:
        _advance_lm(graph, cache, hypothesis, to_int64(EOS_ID))
    hypothesis.fusion_score = weights.lm_weight * hypothesis.lm_score + hypothesis.bonus


@inline_kernel
def _append_symbol(graph: GraphTables, weights: FusionWeights, cache: LmCache, hypothesis: Record, symbol: int) -> bool:
    starts_word = hypothesis.trie_node == ROOT
    if hypothesis.trie_node != NO_NODE:
        hypothesis.trie_node = find_child(graph.trie, to_int64(hypothesis.trie_node), symbol)
    if hypothesis.trie_node == NO_NODE and graph.is_closed_vocabulary:
        return False
    if graph.lm_type == CHARACTER_LM:
        # A space is scored only when a letter follows it, so leading and trailing spaces cost nothing.
        for is_space in range(int(starts_word and hypothesis.lm_score != 0), -1, -1):
            _advance_lm(
                graph, cache, hypothesis, to_int64(graph.character_tokens[WORD_BOUNDARY if is_space else symbol])
            )
            hypothesis.bonus += weights.word_bonus
    elif starts_word and graph.lm_type != SUBWORD_LM:
        hypothesis.bonus += weights.word_bonus
    if hypothesis.trie_node != NO_NODE:
        node = graph.trie[hypothesis.trie_node]
        hypothesis.oov_score, hypothesis.oov_state = node.oov_score, node.oov_state
    elif graph.lm_type == WORD_LM:
        _advance_oov_lm(graph, cache, hypothesis, to_int64(graph.character_tokens[symbol]))
    if not graph.is_phonetic:
        _advance_hotwords(graph.hotwords, weights, hypothesis, symbol)
    return True


@inline_kernel
def _finish_word(graph: GraphTables, weights: FusionWeights, cache: LmCache, hypothesis: Record) -> bool:
    token, hotword_symbol = to_int64(UNK_ID), to_int64(WORD_BOUNDARY)
    if hypothesis.last_word != NO_WORD:
        word = graph.words[hypothesis.last_word]
        token, hotword_symbol = word.token, word.hotword_symbol
        hypothesis.lm_score += word.lm_offset
    elif graph.is_closed_vocabulary:
        return False
    elif graph.lm_type == WORD_LM:
        # The unigram probability of <unk> is arbitrary, so only the ratio P(<unk> | context) / P(<unk>) is used.
        _advance_oov_lm(graph, cache, hypothesis, to_int64(EOS_ID))
        hypothesis.lm_score += hypothesis.oov_score - weights.oov_penalty - graph.unk_log_prob
    if graph.lm_type == WORD_LM:
        _advance_lm(graph, cache, hypothesis, token)
    _advance_hotwords(graph.hotwords, weights, hypothesis, hotword_symbol)
    hypothesis.trie_node, hypothesis.oov_score = ROOT, 0
    hypothesis.oov_state = graph.trie[ROOT].oov_state
    return True


@inline_kernel
def _advance_lm(graph: GraphTables, cache: LmCache, hypothesis: Record, token: int) -> None:
    """Score `token` with the LM. For an external LM, a cache miss is queued and the frame must be repeated."""
    key = _pack_cache_key(to_int64(hypothesis.lm_state), token)
    mask = len(cache.entries) - 1
    slot = hash_combine(0, key) & mask
    while graph.is_external_lm and cache.entries[slot].key != key and cache.entries[slot].key != EMPTY_KEY:
        slot = (slot + 1) & mask
    entry = cache.entries[slot]
    if entry.key != key and not graph.is_external_lm:
        entry.key = key
        entry.log_prob, entry.next_state = advance_state(graph.lm, to_int64(hypothesis.lm_state), to_int64(token))
    elif entry.key != key and cache.pending_count[0] < len(cache.pending_slots):
        entry.key = key
        cache.pending_slots[cache.pending_count[0]] = slot
        cache.pending_count[0] += 1
    hypothesis.lm_score += entry.log_prob
    hypothesis.lm_state = entry.next_state


@inline_kernel
def _advance_oov_lm(graph: GraphTables, cache: LmCache, hypothesis: Record, token: int) -> None:
    key = _pack_cache_key(to_int64(hypothesis.oov_state), token)
    entry = cache.oov_entries[hash_combine(0, key) & (len(cache.oov_entries) - 1)]
    if entry.key != key:
        entry.key = key
        entry.log_prob, entry.next_state = advance_state(graph.oov_lm, to_int64(hypothesis.oov_state), token)
    hypothesis.oov_score += entry.log_prob
    hypothesis.oov_state = entry.next_state


@inline_kernel
def _advance_hotwords(hotwords: HotwordAutomaton, weights: FusionWeights, hypothesis: Record, symbol: int) -> None:
    if len(hotwords.states) > 1:
        hypothesis.hotword_state = get_next_state(hotwords, to_int64(hypothesis.hotword_state), symbol)
        hypothesis.bonus += weights.hotword_bonus * hotwords.states[hypothesis.hotword_state].matched_length


@inline_kernel
def _get_lm_lookahead(graph: GraphTables, weights: FusionWeights, hypothesis: Record) -> float:
    """Estimate the LM score of the incomplete word."""
    if graph.lm_type != WORD_LM or hypothesis.trie_node == ROOT:
        return 0.0
    lookahead = graph.trie[hypothesis.trie_node].lm_lookahead if hypothesis.trie_node != NO_NODE else NEG_INF
    return lookahead if graph.is_closed_vocabulary else max(lookahead, hypothesis.oov_score - weights.oov_penalty)
