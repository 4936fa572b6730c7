"""Static linear interpolation of finished back-off models, whose training texts are no longer available."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from asr_cli.jit import kernel
from asr_cli.lm.assembly import Ngrams, assemble_trie
from asr_cli.lm.counting import NgramTrie
from asr_cli.lm.estimation import fit_mixture_weights
from asr_cli.lm.model import NgramModel
from asr_cli.lm.pruning import fit_backoffs
from asr_cli.lm.tokens import Normalizer, Vocabulary
from asr_cli.lm.trie import (
    BOS_ID,
    ROOT,
    SPECIAL_TOKENS,
    UNK_ID,
    Float32Array,
    Int32Array,
    NgramTables,
    advance_state,
    convert_to_log,
    find_child,
)

_OOV = -1


def interpolate_models(models: Sequence[NgramModel], weights: Sequence[float]) -> NgramModel:
    """Return a model with the n-grams of all `models`, each with the weighted sum of their probabilities."""
    words = list(dict.fromkeys(word for model in models for word in model.words))
    trie = _merge_tries(models, words)
    probs = np.zeros(len(trie.words), np.float32)
    for model, weight in zip(models, weights, strict=True):
        last_words, states = _map_words(words, model.words)[trie.words], np.zeros(len(probs), np.int32)
        _add_probabilities(model.tables, trie.parents, last_words, weight, states, probs)
    probs[BOS_ID + 1] = 0
    backoffs = fit_backoffs(trie, probs)
    return NgramModel(trie.to_tables(convert_to_log(probs), convert_to_log(backoffs)), words, models[0].unit)


def fit_interpolation_weights(models: Sequence[NgramModel], sentences: Sequence[Sequence[str]]) -> list[float]:
    """Return the weights that maximize the likelihood of the tokens in `sentences` that any model knows."""
    vocabulary = Vocabulary()
    tokens = vocabulary.encode(sentences)
    probs = np.zeros((len(models), len(tokens)))
    for row, model in zip(probs, models, strict=True):
        ids = _map_words(vocabulary.words, model.words)[tokens]
        row[:] = np.exp(model.score(np.maximum(ids, UNK_ID)), dtype=np.float64) * (ids > BOS_ID)
    return fit_mixture_weights(probs[:, probs.any(axis=0)])


def find_memorized_sentences(model: NgramModel, sentences: Sequence[Sequence[str]]) -> list[bool]:
    """Return, for each sentence, whether `model` lists all its n-grams, as it does for its training text."""
    vocabulary = Vocabulary()
    encoded = [vocabulary.encode([sentence]) for sentence in sentences]
    ids = _map_words(vocabulary.words, model.words)
    return [_contains_all_ngrams(model.tables, ids[tokens], model.order) for tokens in encoded]


def normalize_vocabulary(model: NgramModel, normalize: Normalizer) -> NgramModel:
    """Respell each word that `normalize` turns into one word that `model` lacks, most probable first."""
    words, used_words = list(model.words), set(model.words)
    for index in np.argsort(-model.unigram_log_probs, kind="stable").tolist():
        if (
            index >= len(SPECIAL_TOKENS)
            and (word := normalize(words[index])) not in used_words
            and len(word.split()) == 1
        ):
            words[index] = word
            used_words.add(word)
    return NgramModel(model.tables, words, model.unit)


def _map_words(words: Sequence[str], target_words: Sequence[str]) -> Int32Array:
    ids = {word: index for index, word in enumerate(target_words)}
    return np.array([ids.get(word, _OOV) for word in words], np.int32)


def _list_parents(tables: NgramTables) -> Int32Array:
    child_counts = np.diff(tables.first_children)
    return np.concatenate([[ROOT], np.repeat(np.arange(len(child_counts)), child_counts)], dtype=np.int32)


def _merge_tries(models: Sequence[NgramModel], words: Sequence[str]) -> NgramTrie:
    """Return the union of the models' n-grams, with the suffix of each, which fitting back-off weights needs."""
    by_order: list[list[Int32Array]] = [[] for _ in range(max(model.order for model in models))]
    for model in models:
        tables, starts = model.tables, [ROOT, *model.order_starts]
        parents, last_words = _list_parents(tables), _map_words(model.words, words)[tables.words]
        rows = np.zeros((1, 0), np.int32)  # (n-grams, order)
        for order, (start, stop) in enumerate(pairwise(starts[1:]), 1):
            rows = np.column_stack([rows[parents[start:stop] - starts[order - 1]], last_words[start:stop]])
            by_order[order - 1].append(rows)
            without_suffix = rows[tables.suffixes[start:stop] < starts[order - 1]]  # other toolkits prune these
            for length in range(2, order):
                by_order[length - 1].append(sliding_window_view(without_suffix, length, axis=1).reshape(-1, length))
    by_order[0] = [np.arange(len(words), dtype=np.int32)[:, None]]
    union = assemble_trie(
        [Ngrams(rows, *np.zeros((2, len(rows)), np.float32)) for rows in map(np.concatenate, by_order)]
    )
    return NgramTrie(union.words, _list_parents(union), union.suffixes, union.first_children, union.get_order_starts())


@kernel
def _add_probabilities(
    tables: NgramTables, parents: Int32Array, words: Int32Array, weight: float, states: Int32Array, probs: Float32Array
) -> None:
    """Add `weight` times the probability in `tables` of each trie node's last word. An OOV word has none."""
    for node in range(1, len(parents)):
        if words[node] != _OOV:
            log_prob, states[node] = advance_state(tables, states[parents[node]], words[node])
            probs[node] += weight * np.exp(log_prob)


@kernel
def _contains_all_ngrams(tables: NgramTables, tokens: Int32Array, order: int) -> bool:
    for start in range(max(len(tokens) - order + 1, 1)):
        node = ROOT
        for token in tokens[start : start + order]:
            node = find_child(tables, node, token)
            if node == ROOT:
                return False
    return True
