"""The beam search of one utterance: allocates the kernel's arrays, and traces hypotheses back from them."""

import math
from typing import Any

import numpy as np

from asr_cli.decoding.beam import BACKPOINTER, BEAM_STATE, HISTOGRAM_BINS, NO_BACKPOINTER, Beam, PruningConfig
from asr_cli.decoding.kernel_support import Array, Record, entry_kernel, get_hash_table_size
from asr_cli.decoding.lm_fusion import HYPOTHESIS, FusionWeights, create_lm_cache, unpack_cache_key
from asr_cli.decoding.log_probs import LogProbs, prepare_log_probs
from asr_cli.decoding.prefix_search import search_frames
from asr_cli.decoding.search_graph import SearchGraph
from asr_cli.decoding.settings import SearchSettings, validate_beam_size
from asr_cli.decoding.trie import NO_WORD
from asr_cli.transcript import Hypothesis

MAX_LABELS_PER_FRAME = 32
CANDIDATES_PER_HYPOTHESIS = 12
CLOSED_VOCABULARY_THRESHOLD_FACTOR = 2.5
"""A closed vocabulary must force labels of low acoustic probability, so its thresholds are multiplied by this."""
MAX_HOTWORD_THRESHOLD_INCREASE = 15.0
MAX_HOTWORDS_AT_FULL_BONUS = 100
INITIAL_BACKPOINTERS = 4096
INITIAL_LM_CACHE_SIZE = 1024
OOV_CACHE_SIZE = 1024

_NO_FRAMES = np.empty((0, 1), np.float32), np.empty(0, np.float32)


class BeamSearch:
    """An incremental search, whose result does not depend on how the frames are chunked. It is not thread-safe."""

    def __init__(self, graph: SearchGraph, settings: SearchSettings, nbest: int = 1) -> None:
        self._graph = graph
        self._weights = FusionWeights(
            lm_weight=float(settings.lm_weight),
            word_bonus=float(settings.word_bonus),
            oov_penalty=float(settings.unknown_word_cost),
            hotword_bonus=float(_scale_hotword_bonus(graph, settings)),
        )
        self._config = _make_pruning_config(graph, settings, nbest)
        capacity = (self._config.beam_size + 4) * CANDIDATES_PER_HYPOTHESIS
        state = np.zeros(1, BEAM_STATE)
        state["active_count"], state["candidate_count"], state["threshold"] = 1, 1, self._config.beam_threshold
        self._beam = Beam(
            state=state,
            hypotheses=np.empty(capacity, HYPOTHESIS),
            slots=np.zeros(get_hash_table_size(capacity), np.int64),
            backpointers=np.empty(INITIAL_BACKPOINTERS + self._config.beam_size, BACKPOINTER),
            candidate_labels=np.empty(MAX_LABELS_PER_FRAME, np.int64),
            histogram=np.empty(HISTOGRAM_BINS + 1, np.int64),
            lm_cache=create_lm_cache(INITIAL_LM_CACHE_SIZE, OOV_CACHE_SIZE),
        )
        self._beam.hypotheses[:1] = graph.initial_hypothesis
        self._cached_query_count = 0

    def feed(self, log_probs: Any) -> None:
        """Advance the search by `log_probs`, of shape (frames, labels)."""
        log_probs, frame_maxima = prepare_log_probs(log_probs, len(self._graph.labels))
        while len(log_probs):
            frames_done = self._search_frames(log_probs, frame_maxima)
            log_probs, frame_maxima = log_probs[frames_done:], frame_maxima[frames_done:]
            if len(log_probs) and not self._resolve_lm_queries():
                self._compact_backpointers()

    def best(self) -> Hypothesis:
        """Return the best partial hypothesis. Its last word may be incomplete."""
        record = self._beam.hypotheses[0]
        return self._trace_back(record, float(record["acoustic_score"]))

    def get_active_hypotheses(self) -> list[Hypothesis]:
        """Return all hypotheses in the beam. The final result extends one of them."""
        return [self._trace_back(record, float(record["acoustic_score"])) for record in self._active_records]

    def finish(self, nbest: int = 1) -> list[Hypothesis]:
        """Return 1 to `nbest` distinct texts, scored as complete sentences, best first."""
        validate_beam_size("nbest", nbest)
        self._search_frames(*_NO_FRAMES)
        while self._resolve_lm_queries():
            self._search_frames(*_NO_FRAMES)
        state = self._beam.state[0]
        finished = self._beam.hypotheses[state["active_count"] : state["candidate_count"]]
        acoustic_scores = finished["next_non_blank_score"]
        by_text: dict[str, Hypothesis] = {}
        for index in np.argsort(-(acoustic_scores + finished["fusion_score"]), kind="stable"):
            hypothesis = self._trace_back(finished[index], float(acoustic_scores[index]))
            by_text.setdefault(hypothesis.text, hypothesis)
            if len(by_text) == nbest:
                break
        return list(by_text.values()) or [self._drop_incomplete_word()]

    @property
    def _active_records(self) -> Array:
        return self._beam.hypotheses[: self._beam.state["active_count"][0]]

    def _search_frames(self, log_probs: LogProbs, frame_maxima: Array) -> int:
        return search_frames(log_probs, frame_maxima, self._graph.tables, self._weights, self._config, self._beam)

    def _trace_back(self, record: Record, acoustic_score: float) -> Hypothesis:
        backpointers = self._beam.backpointers
        path = np.empty(len(backpointers), BACKPOINTER)
        path = path[_follow_backpointers(backpointers, int(record["backpointer"]), path) :]
        labels = tuple(path["label"].tolist())
        if self._graph.tables.is_phonetic:
            words = [*path["word"].tolist(), int(record["last_word"]) if record["is_new"] else NO_WORD]
            text = " ".join(self._graph.lexicon.words[word] for word in words if word != NO_WORD)
        else:
            text = self._graph.labels.to_text(labels)
        score = acoustic_score + float(record["fusion_score"])
        return Hypothesis(text, score, acoustic_score, float(record["lm_score"]), labels)

    def _drop_incomplete_word(self) -> Hypothesis:
        """Return the result for a closed vocabulary when the audio ends inside a word of every hypothesis."""
        best, labels = self.best(), self._graph.labels
        words = labels.split_words(best.labels)[:-1]
        delimiter = [] if labels.delimiter is None else [labels.delimiter]
        kept_labels = tuple(label for word in words for label in (*word, *delimiter))
        text = " ".join(best.text.split()[: len(words)])
        return Hypothesis(text, best.score, best.acoustic_score, best.lm_score, kept_labels)

    def _resolve_lm_queries(self) -> bool:
        """Fill in the pending cache entries from an external LM. Return False if there were none."""
        cache, lm = self._beam.lm_cache, self._graph.lm
        pending_count = int(cache.pending_count[0])
        if not pending_count or lm is None:
            return False
        slots = cache.pending_slots[:pending_count]
        keys = cache.entries["key"][slots].tolist()
        cache.entries[slots] = [(key, *lm.advance(*unpack_cache_key(key))) for key in keys]
        cache.pending_count[0] = 0
        self._cached_query_count += pending_count
        if self._cached_query_count > len(cache.entries) // 2:
            max_size = max(1 << 18, get_hash_table_size(8 * len(self._beam.hypotheses) * self._graph.max_label_length))
            cache = create_lm_cache(min(8 * len(cache.entries), max_size), OOV_CACHE_SIZE)
            self._beam, self._cached_query_count = self._beam._replace(lm_cache=cache), 0
        return True

    def _compact_backpointers(self) -> None:
        """Garbage-collect the backpointers of pruned hypotheses, and reallocate at over twice the remaining size."""
        state, backpointers = self._beam.state, self._beam.backpointers
        heads = self._active_records["backpointer"]
        is_reachable = np.zeros(state["backpointer_count"][0] + 1, np.bool_)  # index -1 is NO_BACKPOINTER
        _mark_reachable(backpointers, heads.copy(), is_reachable)
        new_indices = np.cumsum(is_reachable, dtype=np.int32) - 1
        new_indices[NO_BACKPOINTER] = NO_BACKPOINTER
        reachable = backpointers[: len(is_reachable) - 1][is_reachable[:-1]]
        reachable["previous"], heads[:] = new_indices[reachable["previous"]], new_indices[heads]
        capacity = 2 * len(reachable) + 4 * INITIAL_BACKPOINTERS + 64 * self._config.beam_size
        backpointers = np.empty(capacity, BACKPOINTER)
        backpointers[: len(reachable)], state["backpointer_count"] = reachable, len(reachable)
        self._beam = self._beam._replace(backpointers=backpointers)


def _scale_hotword_bonus(graph: SearchGraph, settings: SearchSettings) -> float:
    """Reduce the bonus for a long list, where each phrase has a lower prior and false matches are more frequent."""
    phrase_count = len(graph.lexicon.hotword_lengths)
    return settings.hotword_bonus * min(1, MAX_HOTWORDS_AT_FULL_BONUS / phrase_count) ** 0.25 if phrase_count else 0


def _make_pruning_config(graph: SearchGraph, settings: SearchSettings, nbest: int) -> PruningConfig:
    validate_beam_size("nbest", nbest)
    beam_size = int(settings.beam)
    factor = CLOSED_VOCABULARY_THRESHOLD_FACTOR if graph.tables.is_closed_vocabulary else 1.0
    beam_threshold, label_threshold = float(settings.beam_margin) * factor, float(settings.label_margin) * factor
    if nbest > 1:  # alternatives score far below a confident best hypothesis
        beam_size, increase = 2 * beam_size + 2 * int(nbest), 4 + 2 * math.log(nbest)
        beam_threshold, label_threshold = beam_threshold + increase, label_threshold + increase
    # A failed hotword match loses its partial bonus, so the hypotheses that it outscored must stay in the beam.
    max_partial_bonus = graph.max_partial_hotword_length * abs(_scale_hotword_bonus(graph, settings))
    increase = min(max_partial_bonus, MAX_HOTWORD_THRESHOLD_INCREASE)
    return PruningConfig(
        beam_size=beam_size,
        beam_threshold=beam_threshold + increase,
        label_threshold=label_threshold + increase / 3,
        blank=graph.labels.blank,
        recombine=bool(nbest == 1),
    )


@entry_kernel
def _follow_backpointers(backpointers: Array, index: int, path: Array) -> int:
    """Copy the list that ends at `index` to the end of `path`, in time order. Return its start index."""
    start = len(path)
    while index != NO_BACKPOINTER:
        start -= 1
        path[start] = backpointers[index]
        index = backpointers[index].previous
    return start


@entry_kernel
def _mark_reachable(backpointers: Array, heads: Array, is_reachable: Array) -> None:
    for index in heads:
        while index != NO_BACKPOINTER and not is_reachable[index]:
            is_reachable[index] = True
            index = backpointers[index].previous
