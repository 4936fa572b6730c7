"""Estimates an n-gram model from one text, or a linear interpolation of several."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from asr_cli.errors import UsageError
from asr_cli.lm import pruning
from asr_cli.lm.counting import NgramTrie, find_ngrams
from asr_cli.lm.model import NgramModel, validate_unit
from asr_cli.lm.smoothing import smooth_kneser_ney
from asr_cli.lm.tokens import Vocabulary, count_words, restrict_vocabulary
from asr_cli.lm.trie import BOS_ID, MAX_ORDER, SPECIAL_TOKENS, UNK_ID, Float32Array, Int32Array, convert_to_log

DEFAULT_ORDERS = {"word": 4, "piece": 5, "character": 6}
MIN_WEIGHT = 1e-4  # keeps every text's words at a non-zero probability
NO_TOKENS = np.empty(0, np.int32)


def estimate(
    sentences: Iterable[Sequence[str]],
    order: int,
    unit: str = "word",
    *,
    prune: Sequence[int] = (),
    max_words: int | None = None,
) -> NgramModel:
    """Estimate an interpolated modified Kneser-Ney model from tokenized `sentences`.

    `prune` gives, for each order, the count at or below which an n-gram is dropped. `max_words` keeps the most frequent
    words, and counts the others as `<unk>`.
    """
    validate_unit(unit)
    validate_options(order, prune)
    vocabulary = Vocabulary()
    tokens = vocabulary.encode(sentences)
    return Estimator([tokens], vocabulary.words, order, unit, max_words=max_words).build_model(prune=prune)


def build_uniform_lm(words: Sequence[str]) -> NgramModel:
    """Return a unigram model with a uniform distribution over `words`."""
    vocabulary = Vocabulary()
    dictionary = vocabulary.encode([words])
    return Estimator([NO_TOKENS], vocabulary.words, 1, dictionary=dictionary).build_model()


def validate_options(order: int, prune: Sequence[int] = ()) -> None:
    if not 1 <= order <= MAX_ORDER:
        raise UsageError(f"`order` must be from 1 to {MAX_ORDER}, got {order}")
    if len(prune) > order:
        raise UsageError(f"`prune` takes at most {order} counts for a {order}-gram, got {len(prune)}")
    if prune and (prune[0] != 0 or list(prune) != sorted(prune)):
        raise UsageError(
            f"`prune` must start at 0 and be non-decreasing, as in 0,1,1, got {','.join(map(str, prune))}; "
            "use `max_words` to drop unigrams"
        )


class Estimator:
    """Holds the n-grams of several texts in one trie, so that interpolation is a weighted sum of arrays.

    The vocabulary is the words of `texts` and of `dictionary`. The latter are attributed to the first text.
    """

    def __init__(
        self,
        texts: Sequence[Int32Array],
        words: Sequence[str],
        order: int,
        unit: str = "word",
        *,
        max_words: int | None = None,
        dictionary: Int32Array = NO_TOKENS,
    ) -> None:
        counts = count_words([*texts, dictionary], len(words))
        if max_words is not None:
            counts[: len(SPECIAL_TOKENS)] = 0
            counts[np.argsort(-counts, kind="stable")[max_words:]] = 0
        self._words, self._new_ids = restrict_vocabulary(words, counts > 0)
        self._unit, self._dictionary = unit, self._new_ids[dictionary]
        self._trie, longest_ngrams = find_ngrams(self._new_ids[np.concatenate(texts)], len(self._words), order)
        self._texts = [longest_ngrams[start:stop] for start, stop in pairwise(np.cumsum([0, *map(len, texts)]))]

    def fit_weights(self, dev: Int32Array) -> list[float]:
        """Return the interpolation weights that maximize the likelihood of `dev`."""
        if len(self._texts) == 1:
            return [1.0]
        tokens = self._new_ids[dev]
        is_scored = (tokens != BOS_ID) & (tokens != UNK_ID)  # <unk> would favour small texts
        log_probs = [
            self._to_model(self._trie, *self._smooth_text(text_index)[1:]).score(tokens)[is_scored]
            for text_index in range(len(self._texts))
        ]
        return fit_mixture_weights(np.exp(log_probs, dtype=np.float64))

    def build_model(
        self, weights: Sequence[float] = (1.0,), *, prune: Sequence[int] = (), max_ngrams: int | None = None
    ) -> NgramModel:
        """Return the interpolation as one back-off model. `prune` uses total counts, `max_ngrams` weighted ones."""
        trie = self._trie
        if len(self._texts) == 1 and not any(prune) and max_ngrams is None:
            return self._to_model(trie, *self._smooth_text(0)[1:])
        probs, frequencies = np.zeros((2, len(trie.words)), np.float32)
        counts = np.zeros(len(trie.words), np.int32)
        for text_index, weight in enumerate(weights):
            text_counts, text_probs, _ = self._smooth_text(text_index)
            probs += np.multiply(text_probs, weight, out=text_probs)
            if any(prune):
                counts += text_counts
            if max_ngrams is not None:
                token_weight = weight / max(len(self._texts[text_index]), 1)
                frequencies += np.multiply(text_counts, token_weight, out=text_probs, dtype=np.float32)
        is_kept = pruning.select_by_count(trie, counts, prune if any(prune) else ())
        if max_ngrams is not None:
            is_kept &= pruning.select_by_frequency(trie, frequencies, max_ngrams)
        if not is_kept.all():
            trie, probs = pruning.extract_subtrie(trie, is_kept), probs[is_kept]
        return self._to_model(trie, probs, pruning.fit_backoffs(trie, probs))

    def _smooth_text(self, text_index: int) -> tuple[Int32Array, Float32Array, Float32Array]:
        """Return the raw counts, probabilities and back-off weights of one text."""
        raw_counts, adjusted_counts = self._trie.count_ngrams(self._texts[text_index])
        return raw_counts, *smooth_kneser_ney(
            self._trie, adjusted_counts, self._dictionary if text_index == 0 else NO_TOKENS
        )

    def _to_model(self, trie: NgramTrie, probs: Float32Array, backoffs: Float32Array) -> NgramModel:
        return NgramModel(trie.to_tables(convert_to_log(probs), convert_to_log(backoffs)), self._words, self._unit)


def fit_mixture_weights(probs: NDArray[np.float64]) -> list[float]:
    """Fit mixture weights by expectation maximization. `probs` has shape (texts, tokens)."""
    weights = np.full(len(probs), 1 / len(probs))
    for _ in range(500 if probs.size else 0):
        previous, weights = weights, weights * (probs @ (1 / (weights @ probs))) / probs.shape[1]
        if np.abs(weights - previous).max() < 1e-6:
            break
    weights = np.maximum(weights, MIN_WEIGHT)
    return (weights / weights.sum()).tolist()
