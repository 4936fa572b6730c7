"""Builds an n-gram model from texts, with optional data selection, interpolation and pruning."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from asr_cli.errors import InputError, UsageError
from asr_cli.files import PathLike
from asr_cli.lm.estimation import DEFAULT_ORDERS, Estimator, validate_options
from asr_cli.lm.model import NgramModel
from asr_cli.lm.selection import select_in_domain
from asr_cli.lm.tokens import (
    InMemoryText,
    LmTokenizer,
    TextSource,
    Vocabulary,
    find_sentence_starts,
    validate_text_file,
)
from asr_cli.lm.trie import Int32Array


@dataclass(frozen=True)
class BuildOptions:
    order: int | None = None
    """By default 4 for words, 5 for pieces and 6 for characters."""
    prune: Sequence[int] = ()
    """For each order, the count at or below which an n-gram is dropped. The last value applies to higher orders."""
    max_ngrams: int | None = None
    """The maximum number of n-grams above order 1. The most frequent are kept."""
    max_words: int | None = None
    """The maximum vocabulary size. Less frequent words are counted as `<unk>`."""
    dev: PathLike | None = None
    """Interpolate one model per text, with weights fitted on this text. By default texts are concatenated."""
    like: PathLike | None = None
    """In-domain text for Moore-Lewis selection from every other text."""
    keep: float = 0.25
    """The fraction of tokens that selection keeps."""


@dataclass(frozen=True)
class BuiltLm:
    model: NgramModel
    token_counts: list[int]
    """The number of tokens used from each text, excluding `<s>` and `</s>`."""
    weights: list[float] | None


def _is_same_file(source: TextSource, path: PathLike) -> bool:
    return not isinstance(source, InMemoryText) and Path(path).samefile(source)


def build_lm(sources: Sequence[TextSource], options: BuildOptions, tokenizer: LmTokenizer) -> BuiltLm:
    order = DEFAULT_ORDERS[tokenizer.unit] if options.order is None else options.order
    validate_options(order, options.prune)
    for source in filter(None, [*sources, options.dev, options.like]):
        validate_text_file(source)
    if options.dev and any(_is_same_file(source, options.dev) for source in sources):
        raise UsageError(f"{options.dev} cannot be both a text and the dev text: it would get all the weight")
    vocabulary = Vocabulary()

    def read_tokens(source: TextSource) -> Int32Array:
        tokens = vocabulary.encode(tokenizer.read(source))
        if not len(tokens):
            raise InputError(str(source), "has no words")
        return tokens

    texts = [read_tokens(source) for source in sources]
    if options.like:
        domain_tokens = read_tokens(options.like)
        texts = [
            text
            if _is_same_file(source, options.like)
            else select_in_domain(text, domain_tokens, vocabulary.words, options.keep, tokenizer.unit)
            for source, text in zip(sources, texts, strict=True)
        ]
    token_counts = [len(text) - 2 * len(find_sentence_starts(text)) for text in texts]
    dev_tokens = read_tokens(options.dev) if options.dev else None
    if dev_tokens is None:
        texts = [np.concatenate(texts)]
    estimator = Estimator(texts, vocabulary.words, order, tokenizer.unit, max_words=options.max_words)
    weights = None if dev_tokens is None else estimator.fit_weights(dev_tokens)
    return BuiltLm(
        estimator.build_model(weights or [1.0], prune=options.prune, max_ngrams=options.max_ngrams),
        token_counts,
        weights,
    )
