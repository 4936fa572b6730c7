"""`BeamDecoder`, the public decoder for any CTC model. Numba is imported only for beam search and alignment."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from asr_cli.decoding.confidence import Floats, cap_confidences, compute_word_features, predict_confidences
from asr_cli.decoding.greedy import GreedySearch
from asr_cli.decoding.labels import Labels, SpelledWord
from asr_cli.decoding.log_probs import prepare_log_probs
from asr_cli.decoding.settings import SearchSettings
from asr_cli.errors import UsageError
from asr_cli.files import PathLike
from asr_cli.text.lexicon import Lexicon, read_lexicon
from asr_cli.text.rules import normalize_nfc
from asr_cli.transcript import Hypothesis, Word

if TYPE_CHECKING:
    from asr_cli.decoding.alignment import WordAlignment
    from asr_cli.decoding.beam_search import BeamSearch
    from asr_cli.decoding.search_graph import SearchGraph
    from asr_cli.lm.loading import LanguageModel

LexiconSource = PathLike | Mapping[str, Sequence[Sequence[str]]] | Iterable[str]


class BeamDecoder:
    """CTC prefix beam search with an optional LM, lexicon and hotwords. It is thread-safe.

    `labels` has the text of each column of the model output. The vocabulary is open unless `lexicon` is given. With
    `phones`, the labels are the lexicon's phones. `normalizer` is applied to lexicon words and hotwords. Keyword
    arguments override `settings`: `lm_weight` enables the LM, and any search option disables greedy decoding.
    """

    def __init__(
        self,
        labels: Sequence[str],
        lm: PathLike | LanguageModel | None = None,
        *,
        lm_weight: float | None = None,
        word_bonus: float | None = None,
        beam: int | None = None,
        lexicon: LexiconSource | None = None,
        hotwords: Iterable[str] = (),
        blank: int = 0,
        word_delimiter: str = " ",
        phones: bool = False,
        normalizer: Callable[[str], str] | None = None,
        greedy: bool | None = None,
        settings: SearchSettings = SearchSettings(),  # noqa: B008 (it is frozen)
    ) -> None:
        self.labels, self.phones = Labels(labels, blank, word_delimiter), phones
        self._normalizer = normalizer or normalize_nfc
        self.hotwords = _normalize_hotwords(hotwords, self._normalizer)
        self.lexicon = None if lexicon is None else _load_lexicon(lexicon, self._normalizer, phones)
        if phones and not any((self.lexicon or {}).values()):
            raise UsageError("a phone model requires a `lexicon` with pronunciations")
        self._lm = lm
        self._graphs: dict[bool, SearchGraph] = {}  # by whether the graph includes the LM
        overrides: dict[str, Any] = {"lm_weight": lm_weight, "word_bonus": word_bonus, "beam": beam}
        overrides = {name: value for name, value in overrides.items() if value is not None}
        self._is_greedy_explicit = bool(greedy)
        self._validate_greedy()
        if greedy is None:
            greedy = settings.greedy and not overrides and not self.requires_beam_search
        use_lm = lm is not None and (settings.use_lm or lm_weight is not None)
        if not use_lm:
            overrides.setdefault("word_bonus", 0.0)  # the bonus exists to offset the LM's cost per word
        self.settings = replace(settings, **overrides, greedy=greedy, use_lm=use_lm)
        if not greedy:
            self._get_graph()

    @property
    def has_lm(self) -> bool:
        return self._lm is not None

    @property
    def requires_beam_search(self) -> bool:
        """True with hotwords or a closed vocabulary, which greedy decoding would ignore."""
        return bool(self.hotwords) or (self.lexicon is not None and not self.phones)

    @property
    def unspellable(self) -> list[str]:
        """The hotwords, and then the lexicon or LM words, that no label sequence spells."""
        return [] if self.settings.greedy else self._get_graph().lexicon.unspellable

    def with_settings(self, settings: SearchSettings) -> BeamDecoder:
        """Return a decoder with exactly `settings` that shares this one's search graphs."""
        other = copy.copy(self)
        other.settings = settings
        vars(other).pop("nbest_decoder", None)
        if not settings.greedy:
            other._get_graph()
        return other

    def with_hotwords(self, hotwords: Iterable[str]) -> BeamDecoder:
        """Return a decoder with this one's hotwords plus `hotwords`. It builds a new search graph on the loaded LM."""
        phrases = tuple(dict.fromkeys(self.hotwords + _normalize_hotwords(hotwords, self._normalizer)))
        if phrases == self.hotwords:
            return self
        other = copy.copy(self)
        other.hotwords, other._graphs = phrases, {}
        other._validate_greedy()
        if graph := self._graphs.get(True):
            other._lm = graph.lm
        return other.with_settings(replace(self.settings, greedy=False))

    @cached_property
    def nbest_decoder(self) -> BeamDecoder:
        """This decoder with greedy decoding disabled, because N-best lists require beam search."""
        return self.with_settings(replace(self.settings, greedy=False))

    def decode(self, log_probs: Any, nbest: int = 1) -> list[Hypothesis]:
        """Return 1 to `nbest` hypotheses for `log_probs`, of shape (frames, labels), best first."""
        search = self.stream(nbest)
        search.feed(log_probs)
        return search.finish(nbest)

    def stream(self, nbest: int = 1) -> BeamSearch | GreedySearch:
        """Start an incremental search. `nbest` must be given here too, because 1-best search recombines hypotheses."""
        if self.settings.greedy:
            return GreedySearch(self.labels, self._phones_to_text if self.phones else self.labels.to_text)
        from asr_cli.decoding.beam_search import BeamSearch

        return BeamSearch(self._get_graph(), self.settings, nbest)

    def words(self, log_probs: Any, hypothesis: Hypothesis, frame_seconds: float) -> tuple[Word, ...]:
        """Return the words of `hypothesis` with timestamps and confidences, by forced alignment with `log_probs`."""
        texts, alignment, features = self.align_hypothesis(log_probs, hypothesis)
        confidences = predict_confidences(features, self.settings)
        if self.lexicon is not None:
            confidences = cap_confidences(confidences, alignment.log_posteriors)
        return alignment.to_words(texts, confidences, frame_seconds)

    def align_hypothesis(self, log_probs: Any, hypothesis: Hypothesis) -> tuple[list[str], WordAlignment, Floats]:
        """Return the words of `hypothesis`, their alignment and their confidence features."""
        from asr_cli.decoding.alignment import compute_word_alignment

        log_probs, _ = prepare_log_probs(log_probs, len(self.labels))
        words = self._split_words(hypothesis)
        texts, label_counts = [text for text, _ in words], [len(labels) for _, labels in words]
        alignment = compute_word_alignment(log_probs, words, self.labels.blank, self.labels.delimiter)
        lm_features = ([], [False] * len(texts)) if self.settings.greedy else self._get_graph().score_words(texts)
        return texts, alignment, compute_word_features(alignment.log_posteriors, label_counts, *lm_features)

    def count_stable_words(self, hypotheses: Sequence[Hypothesis]) -> int:
        """Return the number of complete words in the common prefix of the partial `hypotheses`."""
        columns = zip(*(self._split_words(hypothesis)[:-1] for hypothesis in hypotheses), strict=False)
        return len(list(takewhile(lambda words: len({text for text, _ in words}) == 1, columns)))

    def _validate_greedy(self) -> None:
        if self._is_greedy_explicit and self.requires_beam_search:
            raise UsageError("`greedy` cannot be combined with hotwords or a lexicon, which require beam search")

    def _split_words(self, hypothesis: Hypothesis) -> list[SpelledWord]:
        spellings = self.labels.split_words(hypothesis.labels)
        texts = hypothesis.text.split() if self.phones else [self.labels.to_text(word) for word in spellings]
        if hypothesis.text and not spellings:
            raise UsageError("`hypothesis` has no labels; pass one that this decoder returned")
        return list(zip(texts, spellings, strict=False))  # an incomplete word has phones but no text

    def _get_graph(self) -> SearchGraph:
        use_lm = self.settings.use_lm and self.has_lm
        if use_lm not in self._graphs:
            from asr_cli.decoding.search_graph import SearchGraph
            from asr_cli.lm.loading import load_lm

            lm = self._lm if use_lm else None
            lm = load_lm(lm) if isinstance(lm, str | os.PathLike) else lm
            self._graphs[use_lm] = SearchGraph(self.labels, lm, self.lexicon, self.hotwords, self.phones)
        return self._graphs[use_lm]

    def _phones_to_text(self, labels: Sequence[int]) -> str:
        """Map each pronunciation to its first lexicon word, or else to its concatenated phones."""
        words = (tuple(self.labels.spellings[label] for label in word) for word in self.labels.split_words(labels))
        return " ".join(self._word_by_pronunciation.get(phones) or "".join(phones) for phones in words)

    @cached_property
    def _word_by_pronunciation(self) -> dict[tuple[str, ...], str]:
        return {phones: word for word, variants in reversed((self.lexicon or {}).items()) for phones in variants}


def _normalize_hotwords(hotwords: Iterable[str], normalizer: Callable[[str], str]) -> tuple[str, ...]:
    phrases = [hotwords] if isinstance(hotwords, str) else hotwords
    return tuple(dict.fromkeys(filter(None, (" ".join(normalizer(phrase).split()) for phrase in phrases))))


def _load_lexicon(source: LexiconSource, normalizer: Callable[[str], str], phones: bool) -> Lexicon:
    entries = read_lexicon(source) if isinstance(source, str | os.PathLike) else source
    lexicon: Lexicon = {}
    for entry in entries:
        words = normalizer(entry).split()
        if phones and len(words) == 1 and isinstance(entries, Mapping):
            variants = lexicon.setdefault(words[0], [])
            variants += [tuple(variant) for variant in entries[entry] if tuple(variant) not in variants]
        elif not phones:
            lexicon.update({word: [] for word in words})
        elif len(words) > 1:  # its phones cannot be assigned to its words, so it is reported as unspellable
            lexicon.setdefault(" ".join(words), [])
    if not lexicon and not phones:
        raise UsageError("`lexicon` has no words")
    return lexicon
