"""Pairs whole-recording hypotheses with segmented references, as sclite does for CTM against STM."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from asr_cli.formats.ctm import AlternativeGroup
from asr_cli.scoring.items import ScoringItem, Span, normalize_id
from asr_cli.transcript import Word

_SPAN_TOLERANCE_SECONDS = 0.25


def get_recording_ids(items: Sequence[ScoringItem]) -> set[str]:
    return set(map(normalize_id, {item.span.recording for item in items if item.span}))


def select_spans(references: Sequence[ScoringItem], hypotheses: Sequence[ScoringItem]) -> Sequence[ScoringItem]:
    """Return `references` with their `corpus_span` as `span`, if that is how `hypotheses` name the recordings."""
    if not any(item.corpus_span for item in references):
        return references
    renamed = [replace(item, span=item.corpus_span or item.span) for item in references]
    ids = {normalize_id(item.id) for item in hypotheses}
    corpus_count, file_count = (len(ids & get_recording_ids(items)) for items in (renamed, references))
    return renamed if corpus_count and corpus_count >= file_count else references


def have_different_spans(reference: ScoringItem, hypothesis: ScoringItem) -> bool:
    first, second = reference.span, hypothesis.span
    if not first or not second:
        return False
    return max(abs(first.start - second.start), abs(first.end - second.end)) > _SPAN_TOLERANCE_SECONDS


def merge_by_recording(items: Sequence[ScoringItem]) -> list[ScoringItem]:
    """Concatenate each recording's segments in time order. Items without a span are returned unchanged."""
    groups: dict[str, list[ScoringItem]] = defaultdict(list)
    for span, item in _sort_by_start(items):
        groups[span.recording].append(item)
    return [item for item in items if not item.span] + [merge_items(name, group) for name, group in groups.items()]


def merge_items(merged_id: str, items: Sequence[ScoringItem]) -> ScoringItem:
    text = " ".join(item.text for item in items if not item.is_ignored)
    return ScoringItem(merged_id, text, items[0].path, has_nist_markup=items[0].has_nist_markup)


def assign_words_to_segments(references: Sequence[ScoringItem], hypotheses: Sequence[ScoringItem]) -> list[ScoringItem]:
    """Split each recording's hypothesis into one per reference segment. Other hypotheses are returned unchanged."""
    segments_by_recording: dict[str, dict[str, list[tuple[Span, ScoringItem]]]] = defaultdict(lambda: defaultdict(list))
    for span, item in _sort_by_start(references):
        segments_by_recording[normalize_id(span.recording)][_normalize_channel(span.channel)].append((span, item))
    results = []
    for hypothesis in hypotheses:
        if not (segments_by_channel := segments_by_recording.pop(normalize_id(hypothesis.id), None)):
            results.append(hypothesis)
            continue
        words_by_channel: dict[str, list[Word]] = defaultdict(list)
        for channel, words in (hypothesis.words_by_channel or {}).items():
            words_by_channel[_match_channel(channel, list(segments_by_channel), hypothesis)] += words
        for channel, segments in segments_by_channel.items():
            texts = _split_words(words_by_channel[channel], [span.end for span, _ in segments])
            results += (
                replace(hypothesis, id=item.id, text=text, words_by_channel=None)
                for (_, item), text in zip(segments, texts, strict=True)
            )
    return results


def _sort_by_start(items: Sequence[ScoringItem]) -> list[tuple[Span, ScoringItem]]:
    return sorted(((item.span, item) for item in items if item.span), key=lambda pair: pair[0].start)


def _normalize_channel(channel: str) -> str:
    return {"a": "1", "b": "2"}.get(channel.lower(), channel.lower())


def _match_channel(channel: str, reference_channels: list[str], hypothesis: ScoringItem) -> str:
    """Return the reference channel that `channel` is scored against. An empty name means the mix of all channels."""
    if _normalize_channel(channel) in reference_channels:
        return _normalize_channel(channel)
    if len(reference_channels) == 1 and not (channel and reference_channels[0]):
        return reference_channels[0]
    source = f"channel {channel}" if channel else "the mixed channels"
    raise hypothesis.make_error(
        f"has words from {source} of {hypothesis.id}, whose references are on {' and '.join(reference_channels)}"
    )


def _split_words(words: Sequence[Word], segment_ends: Sequence[float]) -> list[str]:
    """Apply sclite's rule: a word belongs to the first segment that ends after its midpoint, or else to the last."""
    segment_ends = array("f", segment_ends)  # sclite rounds them to float32, which decides a midpoint on a boundary
    segment_words: list[list[str]] = [[] for _ in segment_ends]
    index = 0
    for word in sorted(words, key=attrgetter("start")):
        if max(word.start, word.end) >= segment_ends[index]:  # most words lie wholly before the end
            midpoint = _compute_midpoint(word)
            while index < len(segment_ends) - 1 and midpoint >= segment_ends[index]:
                index += 1
        segment_words[index].append(word.text)
    return [" ".join(texts) for texts in segment_words]


def _compute_midpoint(word: Word) -> float:
    if isinstance(word, AlternativeGroup):
        return max(map(_compute_midpoint, word.members))
    # sclite adds half of the duration as it is written in the file. Rounding recovers that value exactly.
    return word.start + round(word.end - word.start, 9) / 2
