"""Converts pairs of transcripts to word graphs under a `ScoringConfig`, and aligns them."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, islice

from asr_cli.scoring.alignment import Alignment, align_levenshtein, concatenate_alignments
from asr_cli.scoring.config import ScoringConfig
from asr_cli.scoring.items import ScoringItem
from asr_cli.scoring.splitting import split_pair
from asr_cli.scoring.tokenization import UNIT_PLURALS, get_word_splitter
from asr_cli.scoring.word_graph import (
    EPSILON,
    ArcLabel,
    MarkupError,
    WordGraph,
    build_linear_graph,
    build_word_graph,
    is_fragment,
    parse_alternatives,
)
from asr_cli.text.rules import VERBATIM

MAX_UNSPLIT_CELLS = 400_000_000
MAX_CELLS = 3_000_000_000
"""The limit on reference length times hypothesis length in one weighted alignment. Four cells take one byte."""

_WORD = re.compile(r"\S+", re.ASCII)
_NIST_MARKUP = re.compile(r"[{@;\\*]")
_NIST_TAGS = re.compile(r"(?<!\\);.*")


def align_pairs(pairs: Sequence[tuple[ScoringItem, ScoringItem]], config: ScoringConfig) -> list[Alignment]:
    """Align each (reference, hypothesis): linear graphs at unit costs with rapidfuzz, and the rest as sclite does."""
    references = _build_graphs([reference for reference, _ in pairs], config)
    hypotheses = _build_graphs([hypothesis for _, hypothesis in pairs], config)
    alignments: dict[int, Alignment] = {}
    pieces: dict[int, list[tuple[WordGraph, WordGraph]]] = {}
    for index, (reference, hypothesis) in enumerate(zip(references, hypotheses, strict=True)):
        is_linear = not (reference.links or hypothesis.links)
        if is_linear and (config.costs == "unit" or reference.tokens == hypothesis.tokens):
            alignments[index] = align_levenshtein(reference.tokens, hypothesis.tokens)
            continue
        pieces[index] = [(reference, hypothesis)]
        if is_linear and _count_cells(reference, hypothesis) > MAX_UNSPLIT_CELLS:
            token_pieces = split_pair(reference.tokens, hypothesis.tokens)
            pieces[index] = [(WordGraph(first), WordGraph(second)) for first, second in token_pieces]
        if max(_count_cells(*piece) for piece in pieces[index]) > MAX_CELLS:
            raise pairs[index][0].make_error(
                f"has {len(reference.tokens):,} {UNIT_PLURALS[config.unit]}, and the limit is about "
                f"{int(MAX_CELLS**0.5):,} with markup, or at sclite's costs between two matching passages; "
                "split it, or use unit costs on plain text"
            )
    if pieces:
        alignments.update(zip(pieces, _align_weighted(list(pieces.values()), config), strict=True))
    return [alignments[index] for index in range(len(pairs))]


def _count_cells(reference: WordGraph, hypothesis: WordGraph) -> int:
    return len(reference.tokens) * len(hypothesis.tokens)


def _align_weighted(pairs: Sequence[Sequence[tuple[WordGraph, WordGraph]]], config: ScoringConfig) -> list[Alignment]:
    """Return one alignment for each of `pairs`, which is given as consecutive pieces."""
    from asr_cli.scoring.sclite import EDIT_COSTS, align_graphs

    references, hypotheses = zip(*chain.from_iterable(pairs), strict=True)
    aligned = iter(align_graphs(references, hypotheses, EDIT_COSTS[config.costs], match_fragments=config.fragments))
    return [concatenate_alignments(list(islice(aligned, len(pieces)))) for pieces in pairs]


def _build_graphs(items: Sequence[ScoringItem], config: ScoringConfig) -> list[WordGraph]:
    if config.pronunciations and config.pronunciations.is_phonetic([item.text for item in items]):
        config = replace(config, normalizer=VERBATIM, pronunciations=None)
    return list(map(_GraphBuilder(config).build_graph, items))


class _GraphBuilder:
    def __init__(self, config: ScoringConfig) -> None:
        self._config = config
        self._split_word = get_word_splitter(config.unit, config.phones)
        if config.pronunciations:
            self._split_word = config.pronunciations.split_word

    def build_graph(self, item: ScoringItem) -> WordGraph:
        text, split_word = item.text, self._split_word
        if item.has_nist_markup and _NIST_MARKUP.search(text):
            try:
                return build_word_graph(parse_alternatives(text, partial(self._make_labels, is_nist=True)), split_word)
            except MarkupError as error:
                raise item.make_error(str(error)) from None
        if (self._config.optional_words and "(" in text) or (self._config.fragments and "-" in text):
            labels = self._make_labels(_WORD.findall(text), is_nist=False)
            return build_word_graph(build_linear_graph(labels), split_word)
        words = self._normalize_words(text)
        tokens = (token for word in words for token in split_word(word)) if split_word else words
        # Interned strings in tuples, which the garbage collector skips, halve the time and memory of a large input.
        return WordGraph(tuple(map(sys.intern, tokens)))

    def _normalize_words(self, text: str) -> list[str]:
        text = self._config.normalizer(text)
        words = text.split(" ") if text else []
        return [word.replace("-", "") or word for word in words] if self._config.delete_hyphens else words

    def _make_labels(self, words: list[str], is_nist: bool) -> list[ArcLabel]:
        """Normalise `words` but keep their markup, which the normaliser would remove as punctuation or tags."""
        labels: list[ArcLabel] = []
        untagged = map(_strip_nist_tags, words) if is_nist else words
        for has_markup, group in groupby(untagged, lambda word: self._has_markup(word, is_nist)):
            if has_markup:
                labels += (label for word in group for label in self._parse_markup(word))
            else:
                labels += map(ArcLabel, self._normalize_words(" ".join(group)))
        return labels

    def _has_markup(self, word: str, is_nist: bool) -> bool:
        return (is_nist and word == "@") or self._is_optional(word) or (self._config.fragments and is_fragment(word))

    def _is_optional(self, word: str) -> bool:
        return self._config.optional_words and word.startswith("(") and word.endswith(")")

    def _parse_markup(self, word: str) -> list[ArcLabel]:
        if word == "@":
            return [ArcLabel(EPSILON)]
        is_optional = self._is_optional(word)
        content = word[1:-1] if is_optional else word
        if self._config.fragments and is_fragment(content) and not self._config.delete_hyphens:
            prefix, stem, suffix = content.partition(content.strip("-") or content)
            texts = f"{prefix}{self._config.normalizer(stem)}{suffix}".split(" ")
        else:
            texts = self._normalize_words(content)
        return [ArcLabel(text, is_optional) for text in texts]


def _strip_nist_tags(word: str) -> str:
    """Remove a trailing ``;tags`` or ``*``. A backslash escapes a semicolon."""
    untagged = _NIST_TAGS.sub("", word).replace("\\", "") or ";"
    return untagged.removesuffix("*") or untagged
