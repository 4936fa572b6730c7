"""Builds a trained model's LM by interpolating the transcripts with any external texts."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from asr_cli.files import COMPRESSORS
from asr_cli.lm.decontamination import remove_sentences, remove_shared_ngrams
from asr_cli.lm.estimation import DEFAULT_ORDERS, NO_TOKENS, Estimator, validate_options
from asr_cli.lm.model import NgramModel, validate_unit
from asr_cli.lm.selection import encode_with_limit
from asr_cli.lm.tokens import InMemoryText, LmTokenizer, Normalizer, TextSource, Vocabulary, validate_text_file
from asr_cli.lm.trie import Int32Array

OVERLAP_LENGTHS = {"word": 8, "character": 20}  # a shared n-gram of this length is not a coincidence
MIN_TRANSCRIPT_WEIGHT = 0.05  # a small held-out set may contain none of the transcripts' rare words
UNFITTED_TRANSCRIPT_WEIGHT = 0.5  # the minimum if the held-out set cannot estimate it
MAX_NGRAMS = 5_000_000  # about 100 MB
MAX_TOKENS = 30_000_000  # over all external texts: about 3 GB of memory
MIN_TOKENS_PER_TEXT = 1_000_000

_COMPRESSION_RATIO = 3.5
_BYTES_PER_TOKEN = {"word": 5, "character": 1.5}
_READING_SECONDS, _COUNTING_SECONDS, _SMOOTHING_SECONDS = 0.6e-6, 0.7e-6, 0.1e-6  # per token


def estimate_build_seconds(texts: Sequence[TextSource], unit: str = "word") -> float:
    """Estimate the single-core time to build both models of an `InterpolatedLmBuilder`."""
    token_count = sum(map(_estimate_text_bytes, texts)) / _BYTES_PER_TOKEN[unit]
    kept_token_count = min(token_count, MAX_TOKENS)
    return (
        2
        + token_count * _READING_SECONDS
        + kept_token_count * (_COUNTING_SECONDS + (len(texts) + 1) * _SMOOTHING_SECONDS)
    )


def _estimate_text_bytes(source: TextSource) -> float:
    if isinstance(source, InMemoryText):
        return sum(map(len, source.sentences))
    return Path(source).stat().st_size * (_COMPRESSION_RATIO if Path(source).suffix.lower() in COMPRESSORS else 1)


class InterpolatedLmBuilder:
    """Builds two LMs with the same weights: one without the held-out sentences, for tuning, and a final one.

    `transcripts` and `held_out` must be normalized already; `normalize` is applied to the lines of `texts`.
    """

    def __init__(
        self,
        transcripts: Sequence[str],
        texts: Sequence[TextSource],
        normalize: Normalizer,
        held_out: Sequence[str],
        unit: str = "word",
        order: int | None = None,
    ) -> None:
        validate_unit(unit, OVERLAP_LENGTHS)
        self.unit, self.order = unit, DEFAULT_ORDERS[unit] if order is None else order
        validate_options(self.order)
        for text in texts:
            validate_text_file(text)
        self._sources, self._tokenizer = list(texts), LmTokenizer(unit, normalize)
        self._vocabulary = Vocabulary()
        self._transcripts, self._held_out = self._encode(transcripts), self._encode(held_out)
        self._weights: list[float] = [] if texts else [1.0]

    @property
    def weights(self) -> list[float]:
        """The interpolation weights: the transcripts first, then each text."""
        if not self._weights:
            self._fit_estimator()
        return self._weights

    def build_tuning_lm(self) -> NgramModel:
        return self._fit_estimator().build_model(self.weights, max_ngrams=MAX_NGRAMS)

    def build_final_lm(self, extra: Sequence[str] = ()) -> NgramModel:
        """Return the LM of all the transcripts, the `extra` sentences and the texts."""
        weights = self.weights
        transcripts = np.concatenate([self._transcripts, self._encode(extra)])
        estimator = Estimator([transcripts, *self._texts], self._vocabulary.words, self.order, self.unit)
        return estimator.build_model(weights, max_ngrams=MAX_NGRAMS)

    def _encode(self, normalized: Sequence[str]) -> Int32Array:
        return self._vocabulary.encode(self._tokenizer.split(normalized))

    @cached_property
    def _texts(self) -> list[Int32Array]:
        texts: list[Int32Array] = []
        sizes = [_estimate_text_bytes(source) + 1 for source in self._sources]
        for source, size in zip(self._sources, sizes, strict=True):
            max_tokens = max(MIN_TOKENS_PER_TEXT, int(MAX_TOKENS * size / sum(sizes)))
            texts.append(
                encode_with_limit(
                    max_tokens, self._tokenizer.read(source), self._vocabulary, self._transcripts, self.unit
                )
            )
        return texts

    def _fit_estimator(self) -> Estimator:
        """Return the estimator without the held-out sentences, and fit the weights on the first call."""
        held_out, overlap_length = self._held_out, OVERLAP_LENGTHS[self.unit]
        transcripts = remove_sentences(self._transcripts, held_out)
        texts = [
            remove_shared_ngrams(remove_sentences(text, held_out), held_out, overlap_length) for text in self._texts
        ]
        # If both sets consist of the same prompts, few transcripts remain, so their vocabulary is added explicitly.
        is_prompted = len(transcripts) < len(self._transcripts) / 2
        dictionary = self._transcripts if is_prompted else NO_TOKENS
        estimator = Estimator(
            [transcripts, *texts], self._vocabulary.words, self.order, self.unit, dictionary=dictionary
        )
        if not self._weights:
            weights = estimator.fit_weights(held_out)
            min_weight = UNFITTED_TRANSCRIPT_WEIGHT if is_prompted or not len(held_out) else MIN_TRANSCRIPT_WEIGHT
            if weights[0] < min_weight:
                weights = [min_weight, *((1 - min_weight) * weight / (1 - weights[0]) for weight in weights[1:])]
            self._weights = weights
        return estimator
