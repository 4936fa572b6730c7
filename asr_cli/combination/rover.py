"""ROVER (Fiscus 1997): aligns the systems' words into a confusion network, and votes in each slot."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean
from typing import Literal

from asr_cli.combination.chunking import split_at_shared_pauses
from asr_cli.combination.spelling import WordNormalizer
from asr_cli.errors import UsageError
from asr_cli.lattice.confusion_network import Slot, build_confusion_networks
from asr_cli.scoring.items import normalize_id
from asr_cli.text.rules import join_alignment_units
from asr_cli.transcript import Segment, Transcript, Word


@dataclass(frozen=True)
class RoverConfig:
    """A word's score is ``alpha × its fraction of the votes + (1 - alpha) × its confidence``."""

    vote: Literal["frequency", "average", "maximum"] = "maximum"
    """How the confidences of a word's votes are reduced to one. ``frequency`` ignores them."""
    alpha: float = 0.7
    null_confidence: float = 0.6
    """The confidence of a system that has no word in a slot."""


def has_confidences(systems: Sequence[Sequence[Transcript]]) -> bool:
    return all(0 <= word.confidence <= 1 for system in systems for transcript in system for word in transcript.words)


def combine_transcripts(systems: Sequence[Sequence[Transcript]], config: RoverConfig) -> list[Transcript]:
    """Combine by ID and channel. The best system should come first. A missing ID counts as an empty transcript."""
    if config.vote != "frequency" and not has_confidences(systems):
        raise UsageError(f"`vote={config.vote!r}` needs a confidence from 0 to 1 for every word, as in CTM or JSON")
    ids = {normalize_id(transcript.id): transcript.id for system in systems for transcript in system}
    words: dict[str, dict[int, list[list[Word]]]] = {key: defaultdict(lambda: [[] for _ in systems]) for key in ids}
    channel_names: dict[tuple[str, int], str | None] = {}
    for system_index, system in enumerate(systems):
        for transcript in system:
            for segment in transcript.segments:
                key, channel = normalize_id(transcript.id), segment.channel or 1
                words[key][channel][system_index] += segment.words
                channel_names[key, channel] = channel_names.get((key, channel)) or segment.channel_name
    tracks = [(key, channel) for key in ids for channel in sorted(words[key])]
    segments: dict[str, list[Segment]] = {key: [] for key in ids}
    normalizer = WordNormalizer(transcript.text for system in systems for transcript in system)
    winners = _vote_in_tracks([words[key][channel] for key, channel in tracks], config, normalizer)
    for (key, channel), track_words in zip(tracks, winners, strict=True):
        if track_words:
            segment = _build_segment(track_words, None if list(words[key]) == [1] else channel)
            segments[key].append(replace(segment, channel_name=channel_names[key, channel]))
    return [
        Transcript(tuple(segments[key]), max((segment.end for segment in segments[key]), default=0), transcript_id)
        for key, transcript_id in ids.items()
    ]


def _vote_in_tracks(
    tracks: Sequence[Sequence[Sequence[Word]]], config: RoverConfig, normalizer: WordNormalizer
) -> list[list[Word]]:
    """A track is one channel of one recording, with one word sequence per system. All are aligned in one batch."""
    track_chunks = [list(split_at_shared_pauses(normalizer.split_joined_words(systems))) for systems in tracks]
    networks = iter(
        build_confusion_networks([chunk for chunks in track_chunks for chunk in chunks], normalizer.get_key)
    )
    return [
        [
            word
            for network in islice(networks, len(chunks))
            for slot in network
            if (word := _select_word(slot, config, normalizer))
        ]
        for chunks in track_chunks
    ]


def _select_word(slot: Slot, config: RoverConfig, normalizer: WordNormalizer) -> Word | None:
    """The earlier entry wins a tie. Times and confidence are the means over the winning votes."""
    votes = defaultdict(list)
    for word in slot:
        votes[normalizer.get_key(word.text) if word else ""].append(word or Word("", 0, 0, config.null_confidence))
    best, *alternatives = votes.values()
    if alternatives:
        best = max(votes.values(), key=lambda words: _score_votes(words, len(slot), config))
    if not best[0].text:
        return None
    start, end = sum([word.start for word in best]) / len(best), sum([word.end for word in best]) / len(best)
    confidence = sum([word.confidence for word in best]) / len(best)
    return Word(
        normalizer.select_spelling(best), start, end, len(best) / len(slot) if math.isnan(confidence) else confidence
    )


def _score_votes(words: Sequence[Word], system_count: int, config: RoverConfig) -> float:
    if config.vote == "frequency":
        return len(words)
    confidence = (fmean if config.vote == "average" else max)([word.confidence for word in words])
    return config.alpha * len(words) / system_count + (1 - config.alpha) * confidence


def _build_segment(words: Sequence[Word], channel: int | None) -> Segment:
    """Words from different systems may overlap, but their start times are made non-decreasing."""
    ordered: list[Word] = []
    for word in words:
        start = max(word.start, ordered[-1].start if ordered else 0)
        ordered.append(Word(word.text, start, max(start, word.end), word.confidence))
    text = join_alignment_units([word.text for word in words])
    return Segment(ordered[0].start, max(word.end for word in ordered), text, tuple(ordered), channel)
