"""`KeywordIndex`: searches indexed recordings for words and phrases, without the audio or the model."""

from collections import defaultdict
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asr_cli.errors import InputError, UsageError
from asr_cli.files import PathLike
from asr_cli.formats.kws.records import DEFAULT_THRESHOLD, Hit
from asr_cli.keywords import storage
from asr_cli.keywords.calibration import Floats, build_features, normalize_scores, predict_probabilities
from asr_cli.keywords.posteriors import (
    COST_UNITS_PER_NAT,
    MAX_PHRASE_PAUSE_MS,
    PRUNED_LABEL_COST,
    concatenate_posteriors,
)
from asr_cli.keywords.query_graph import QueryGraph, build_query_graph
from asr_cli.keywords.viterbi import find_matches, get_max_cost
from asr_cli.text.lexicon import read_stored_lexicon
from asr_cli.text.rules import join_alignment_units, split_alignment_units
from asr_cli.text.tokenizer import OovError, PhoneTokenizer, Tokenizer

MAX_KEYWORD_LENGTH = 200  # characters
MIN_REJECTED_SCORE = 0.05
"""Rejected candidates are listed down to this score."""

_TRACK_GAP_MS = 10_000
_CONTEXT_WORD_COUNT = 4

Spans = NDArray[np.int64]
"""(spans, 2): starts and ends in milliseconds, on one global timeline that holds all tracks in sequence."""


class Candidates(NamedTuple):
    spans: Spans
    features: Floats


class KeywordIndex:
    """An index, loaded into memory. It is thread-safe."""

    def __init__(self, directory: PathLike) -> None:
        self.spec = spec = storage.read_index_spec(directory)
        if not (tracks := storage.read_tracks(directory, len(spec.labels))):
            raise InputError(directory, "contains no recordings yet; `asr kws index` adds them")
        lexicon = read_stored_lexicon(Path(directory, storage.LEXICON_FILE)) if spec.unit_kind == "phones" else None
        self._tokenizer = PhoneTokenizer(lexicon, spec.labels) if lexicon else Tokenizer(spec.labels)
        self.sources = [track.source for track in tracks]
        self.seconds = sum(source.seconds for source in self.sources)
        self._track_starts = np.cumsum([0, *(round(1000 * source.seconds) + _TRACK_GAP_MS for source in self.sources)])
        tracks_with_starts = list(zip(tracks, self._track_starts, strict=False))

        # An inverted index: the posting list of a label is the slice between two of `_posting_starts`.
        posteriors = concatenate_posteriors(track.posteriors.shift_times(start) for track, start in tracks_with_starts)
        self._frame_times_ms, self._entry_counts = posteriors.times_ms, posteriors.entry_counts
        order = np.argsort(posteriors.labels, kind="stable")
        self._posting_starts = np.cumsum([0, *np.bincount(posteriors.labels, minlength=len(spec.labels) + 1)])
        self._posting_frames = np.arange(len(self._entry_counts), dtype=np.int32).repeat(self._entry_counts)[order]
        self._posting_costs = posteriors.costs[order]

        self._words = [word for track in tracks for word in track.words]
        self._vocabulary: dict[str, int] = defaultdict(count().__next__)
        self._word_ids = np.fromiter(map(self._vocabulary.__getitem__, self._words), np.int32)
        word_spans = np.concatenate([track.word_times_ms + start for track, start in tracks_with_starts])
        self._word_starts, self._word_ends = word_spans.T.copy()
        confidences = np.concatenate([[0], *(track.confidences for track in tracks)])
        self._confidence_sums = confidences.cumsum() / storage.CONFIDENCE_SCALE

    def search(self, keyword: str, threshold: float = DEFAULT_THRESHOLD, rejected: bool = False) -> list[Hit]:
        """Return the hits of a word or phrase, best first. With `rejected`, candidates below `threshold` follow."""
        spans, features = self.find_candidates(keyword)
        scores = normalize_scores(predict_probabilities(features), self.seconds).round(4)
        indices = np.flatnonzero(scores >= (min(MIN_REJECTED_SCORE, threshold) if rejected else threshold))
        indices = indices[np.argsort(-scores[indices], kind="stable")]
        return self.build_hits(keyword, spans[indices], scores[indices], threshold)

    def find_candidates(self, keyword: str) -> Candidates:
        """Return the keyword's occurrences in the 1-best transcript, then its other matches in the posteriors."""
        text, graph = self._compile_query(keyword)
        match_spans, match_costs = self._search_posteriors(graph)
        one_best_spans = self.search_one_best(text)
        one_best_costs = np.full(len(one_best_spans), get_max_cost(graph))
        is_new = np.ones(len(match_spans), bool)
        overlaps = _find_overlaps(match_spans[:, 0], match_spans[:, 1], one_best_spans)
        for index, (first, end) in enumerate(zip(*overlaps, strict=True)):
            one_best_costs[index], is_new[first:end] = min([one_best_costs[index], *match_costs[first:end]]), False
        spans = np.concatenate([one_best_spans, match_spans[is_new]])
        first, end = _find_overlaps(self._word_starts, self._word_ends, spans)
        confidences = (self._confidence_sums[end] - self._confidence_sums[first]) / np.maximum(end - first, 1)
        nats = np.concatenate([one_best_costs, match_costs[is_new]]) / COST_UNITS_PER_NAT
        is_one_best = np.arange(len(spans)) < len(one_best_spans)
        return Candidates(spans, build_features(nats, graph.state_count - 1, is_one_best, confidences))

    def search_one_best(self, text: str) -> Spans:
        """Return the occurrences of `text`, which must already be normalised, in the 1-best transcript."""
        word_ids = [self._vocabulary.get(word, -1) for word in split_alignment_units(text)]
        starts = np.flatnonzero(self._word_ids[: max(0, len(self._words) + 1 - len(word_ids))] == word_ids[0])
        for offset, word_id in enumerate(word_ids[1:], 1):
            pauses_ms = self._word_starts[starts + offset] - self._word_ends[starts + offset - 1]
            starts = starts[(self._word_ids[starts + offset] == word_id) & (pauses_ms <= MAX_PHRASE_PAUSE_MS)]
        return np.column_stack([self._word_starts[starts], self._word_ends[starts + len(word_ids) - 1]])

    def build_hits(self, keyword: str, spans: Spans, scores: Floats, threshold: float = DEFAULT_THRESHOLD) -> list[Hit]:
        track_indices = np.searchsorted(self._track_starts, spans[:, 0], "right") - 1
        times = (spans - self._track_starts[track_indices, None]) / 1000
        first_words, end_words = _find_overlaps(self._word_starts, self._word_ends, spans)
        track_first_words = np.searchsorted(self._word_starts, self._track_starts[track_indices])
        track_end_words = np.searchsorted(self._word_starts, self._track_starts[track_indices + 1])
        context_starts = np.maximum(first_words - _CONTEXT_WORD_COUNT, track_first_words)
        context_ends = np.minimum(end_words + _CONTEXT_WORD_COUNT, track_end_words)
        word_bounds = np.column_stack([context_starts, first_words, end_words, context_ends])
        hits = []
        for track_index, (start, end), score, bounds in zip(
            track_indices.tolist(), times.tolist(), scores.tolist(), word_bounds.tolist(), strict=True
        ):
            before, inside, after = (
                join_alignment_units(self._words[bounds[part] : bounds[part + 1]]) for part in range(3)
            )
            source, context = self.sources[track_index], f"{before} [{inside}] {after}".strip()
            hits.append(Hit(keyword, source.path, start, end, score, source.channel, context, score >= threshold))
        return hits

    def _search_posteriors(self, graph: QueryGraph) -> tuple[Spans, NDArray[np.int32]]:
        costs = np.full((len(graph.labels), len(self._entry_counts)), PRUNED_LABEL_COST, np.uint8)
        for row, label in zip(costs, graph.labels, strict=True):
            postings = slice(*self._posting_starts[label : label + 2])
            row[self._posting_frames[postings]] = self._posting_costs[postings]
        matches = find_matches(graph, costs, self._entry_counts)
        starts, ends = self._frame_times_ms[matches["first_frame"]], self._frame_times_ms[matches["last_frame"]]
        return np.column_stack([starts, ends + self.spec.frame_ms]), matches["cost"]

    def _compile_query(self, keyword: str) -> tuple[str, QueryGraph]:
        """Return the normalised text of `keyword`, and its graph."""
        if len(keyword) > MAX_KEYWORD_LENGTH:
            raise UsageError(f"the keyword {keyword[:30]!r}… is longer than {MAX_KEYWORD_LENGTH} characters, the limit")
        if not (text := self.spec.normalizer(keyword)):
            raise UsageError(f"the keyword {keyword!r} has no letters")
        try:
            return text, build_query_graph(text, self._tokenizer)
        except OovError as error:
            is_phones = self.spec.unit_kind == "phones"
            reason = f"its lexicon lacks {error}" if is_phones else f"it has no label for {str(error)!r}"
            raise UsageError(f"the index's model cannot encode the keyword {keyword!r}: {reason}") from None


def _find_overlaps(
    starts: NDArray[np.int64], ends: NDArray[np.int64], spans: Spans
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return, for each span, the half-open index range of the sorted intervals that overlap it."""
    first = np.searchsorted(ends, spans[:, 0], "right")
    return first, np.maximum(first, np.searchsorted(starts, spans[:, 1]))
