"""Perplexity and OOV rate of a language model on a text."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from asr_cli.lm.loading import LanguageModel
from asr_cli.lm.tokens import Normalizer, Vocabulary, count_words, find_sentence_starts
from asr_cli.lm.trie import SPECIAL_TOKENS, UNK_ID
from asr_cli.serialization import Key

TOP_OOV_COUNT = 10


@dataclass(frozen=True)
class LmEvaluation:
    """The metrics of `asr lm eval`."""

    perplexity: float
    """Includes OOV words and `</s>`, as in KenLM."""
    perplexity_without_oov: Annotated[float, Key("perplexity_without_unknown")]
    sentence_count: Annotated[int, Key("sentences")]
    word_count: Annotated[int, Key("words")]
    oov_count: Annotated[int, Key("unknown_words")]
    oov_rate: Annotated[float, Key("unknown_rate")]
    top_oov_counts: Annotated[dict[str, int], Key("commonest_unknown")]


def evaluate_lm(
    model: LanguageModel, sentences: Iterable[Sequence[str]], normalize: Normalizer | None = None
) -> LmEvaluation | None:
    """Score tokenized `sentences`. Return None if they contain no tokens.

    An OOV token is matched to the most probable LM word that `normalize` maps to that token.
    """
    vocabulary = Vocabulary()
    tokens = vocabulary.encode(sentences)
    sentence_count = len(find_sentence_starts(tokens))
    word_count = len(tokens) - 2 * sentence_count
    if not word_count:
        return None
    words, ids = vocabulary.words, _map_words_to_ids(model, normalize)
    model_ids = np.array([ids.get(word, UNK_ID) for word in words], np.int32)
    is_oov = (model_ids == UNK_ID)[tokens]
    log_probs = model.score(model_ids[tokens])
    oov_counts = count_words([tokens[is_oov]], len(words))
    oov_count, token_count = int(is_oov.sum()), word_count + sentence_count
    top_oov_ids = np.argsort(-oov_counts, kind="stable")[:TOP_OOV_COUNT]
    return LmEvaluation(
        perplexity=compute_perplexity(log_probs, token_count),
        perplexity_without_oov=compute_perplexity(log_probs[~is_oov], token_count - oov_count),
        sentence_count=sentence_count,
        word_count=word_count,
        oov_count=oov_count,
        oov_rate=oov_count / word_count,
        top_oov_counts={words[word]: int(oov_counts[word]) for word in top_oov_ids if oov_counts[word]},
    )


def compute_perplexity(log_probs: np.ndarray, token_count: int) -> float:
    """Return the perplexity of `token_count` tokens whose natural-log probabilities sum to that of `log_probs`."""
    return math.exp(min(-log_probs.sum(dtype=np.float64) / token_count, 700))  # a larger exponent would overflow


def _map_words_to_ids(model: LanguageModel, normalize: Normalizer | None) -> dict[str, int]:
    ascending_ids = np.argsort(model.unigram_log_probs, kind="stable").tolist()
    ids = (
        {normalize(model.words[word]): word for word in ascending_ids if word >= len(SPECIAL_TOKENS)}
        if normalize
        else {}
    )
    return (
        ids
        | {model.words[word]: word for word in ascending_ids}
        | {token: word for word, token in enumerate(SPECIAL_TOKENS)}
    )
