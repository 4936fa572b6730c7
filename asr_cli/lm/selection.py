"""In-domain data selection by cross-entropy difference (Moore and Lewis, 2010)."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from asr_cli.lm.estimation import NO_TOKENS, Estimator
from asr_cli.lm.tokens import Vocabulary, count_words, find_sentence_starts, keep_sentences, restrict_vocabulary
from asr_cli.lm.trie import Int32Array

ORDERS = {"word": 2, "piece": 3, "character": 5}  # low, because the in-domain text is small

SENTENCES_PER_BATCH = 100_000


def encode_with_limit(
    max_tokens: int, sentences: Iterator[Sequence[str]], vocabulary: Vocabulary, domain: Int32Array, unit: str
) -> Int32Array:
    """Encode `sentences` in bounded memory. Beyond `max_tokens`, keep those most similar to `domain`."""

    def merge_batches(batches: list[Int32Array]) -> Int32Array:
        text = np.concatenate(batches)
        return (
            select_in_domain(text, domain, vocabulary.words, max_tokens / len(text), unit)
            if len(text) > max_tokens
            else text
        )

    batches = [NO_TOKENS]
    for first_sentence in sentences:
        batches.append(vocabulary.encode(chain([first_sentence], islice(sentences, SENTENCES_PER_BATCH))))
        if sum(map(len, batches)) > 2 * max_tokens:
            batches = [merge_batches(batches)]
    return merge_batches(batches)


def select_in_domain(
    text: Int32Array, domain: Int32Array, words: Sequence[str], keep_fraction: float, unit: str = "word"
) -> Int32Array:
    """Return the sentences of `text` with the lowest cross-entropy difference, up to `keep_fraction` of its tokens."""
    starts = find_sentence_starts(text)
    lengths = np.diff(starts, append=len(text))
    # The shared vocabulary omits in-domain singletons, so that both models estimate <unk> from data.
    domain_words, new_ids = restrict_vocabulary(words, count_words([domain], len(words)) > 1)
    tokens, dictionary = new_ids[text], np.arange(len(domain_words), dtype=np.int32)

    def score_sentences(training_tokens: Int32Array) -> np.ndarray:
        model = Estimator([training_tokens], domain_words, ORDERS[unit], dictionary=dictionary).build_model()
        return np.add.reduceat(model.score(tokens), starts)

    # The general model trains on a sample of the in-domain size, so that size does not bias the difference.
    sample = keep_sentences(tokens, np.random.default_rng(0).random(len(starts)) < len(domain) / len(text))
    ranking = np.argsort((score_sentences(sample) - score_sentences(new_ids[domain])) / lengths, kind="stable")
    is_kept = np.zeros(len(starts), np.bool_)
    is_kept[ranking[: np.searchsorted(lengths[ranking].cumsum(), keep_fraction * len(text)) + 1]] = True
    return keep_sentences(text, is_kept)
