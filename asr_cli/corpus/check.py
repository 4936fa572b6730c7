"""Validating a corpus against its audio, and its summary statistics."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from asr_cli.corpus.alphabet import (
    CharacterStats,
    count_characters,
    describe_normalization,
    describe_unusual_characters,
    format_locations,
)
from asr_cli.corpus.audio_loader import AudioSegment, map_audio_segments, sort_by_recording
from asr_cli.corpus.utterance import Corpus, Utterance
from asr_cli.errors import AsrError, InputError
from asr_cli.text.rules import TextRules

DURATION_BIN_EDGES = (0, 1, 2, 4, 8, 16, 32, 64)
"""The lower edges of the histogram's bins, in seconds."""
MIN_SECONDS = 0.1
MAX_CHARACTERS_PER_SECOND = 35
"""Fast speech reaches about 25."""


class AudioStats(NamedTuple):
    seconds: float
    source_rate: int
    is_silent: bool


@dataclass(frozen=True)
class CheckResult:
    usable: list[Utterance]
    audio_stats: dict[str, AudioStats]
    """By ID, for the usable utterances."""
    errors: list[InputError]

    @property
    def seconds_by_id(self) -> dict[str, float]:
        return {name: stats.seconds for name, stats in self.audio_stats.items()}

    def sum_seconds(self, subset: Corpus) -> float:
        return sum(
            self.audio_stats[utterance.id].seconds
            for utterance in subset.utterances
            if utterance.id in self.audio_stats
        )


def check_audio(corpus: Corpus, on_progress: Callable[[], object] = lambda: None) -> CheckResult:
    """Decode every utterance, since audio headers can be wrong. `on_progress` is called after each."""
    audio_stats, errors = {}, list(corpus.errors)
    for utterance, result in map_audio_segments(
        _measure_audio, sort_by_recording(corpus.utterances), max_loaded_seconds=120
    ):
        if isinstance(result, AsrError):
            errors.append(result if isinstance(result, InputError) else utterance.make_error(str(result)))
        else:
            audio_stats[utterance.id] = result
        on_progress()
    errors.sort(key=lambda error: (str(error.path), error.line or 0))
    return CheckResult(
        [utterance for utterance in corpus.utterances if utterance.id in audio_stats], audio_stats, errors
    )


def _measure_audio(_: Utterance, segment: AudioSegment) -> AudioStats:
    return AudioStats(segment.seconds, segment.source_rate, not segment.samples.any())


@dataclass(frozen=True)
class CorpusSummary:
    row_count: int
    """The rows read, usable or not."""
    usable_count: int
    seconds: float
    recording_count: int
    speaker_seconds: dict[str, float]
    sample_rates: dict[int, int]
    """The utterance count for each rate."""
    duration_histogram: list[int]
    """The utterance count in each bin of `DURATION_BIN_EDGES`."""
    alphabet: list[CharacterStats]
    notes: list[str]
    errors: list[InputError]


def summarize_corpus(
    corpus: Corpus, check_result: CheckResult, rules: TextRules, held_out: Sequence[Utterance] = ()
) -> CorpusSummary:
    """`held_out` is the tail of `corpus.utterances` that comes from the paths after the first, such as a dev set."""
    audio_stats, characters = check_result.audio_stats, count_characters(corpus.utterances, rules)
    speakers: dict[str, float] = {}
    for utterance in check_result.usable:
        if utterance.speaker:
            speakers[utterance.speaker] = speakers.get(utterance.speaker, 0) + audio_stats[utterance.id].seconds
    bins = Counter(bisect_right(DURATION_BIN_EDGES, stats.seconds) - 1 for stats in audio_stats.values())
    train_characters = count_characters(corpus.utterances[: -len(held_out)], rules) if held_out else characters
    text_notes = [
        *describe_unusual_characters(train_characters, count_characters(held_out, rules)),
        *describe_normalization(corpus.utterances, rules),
    ]
    return CorpusSummary(
        row_count=len(corpus.utterances) + len(corpus.errors),
        usable_count=len(check_result.usable),
        seconds=sum(stats.seconds for stats in audio_stats.values()),
        recording_count=len({utterance.recording_key for utterance in check_result.usable}),
        speaker_seconds=dict(sorted(speakers.items(), key=lambda item: -item[1])),
        sample_rates=dict(Counter(stats.source_rate for stats in audio_stats.values()).most_common()),
        duration_histogram=[bins[index] for index in range(len(DURATION_BIN_EDGES))],
        alphabet=characters,
        notes=[*corpus.notes, *text_notes, *_describe_suspicious_rows(check_result.usable, audio_stats, rules)],
        errors=check_result.errors,
    )


def _describe_suspicious_rows(
    utterances: Sequence[Utterance], audio_stats: Mapping[str, AudioStats], rules: TextRules
) -> Iterator[str]:
    """Warnings about valid rows that are useless or harmful in training."""
    flagged: dict[str, list[Utterance]] = {}
    spans = set()
    for utterance in utterances:
        stats, text = audio_stats[utterance.id], rules(utterance.text or "")
        span = (utterance.recording_key, utterance.offset, utterance.duration, utterance.channel)
        checks = {
            "no transcript": utterance.text is None,
            "a transcript without words": utterance.text is not None and not text,
            f"audio under {MIN_SECONDS} s": stats.seconds < MIN_SECONDS,
            "silent audio": stats.is_silent and stats.seconds >= MIN_SECONDS,
            f"over {MAX_CHARACTERS_PER_SECOND} characters per second": len(text)
            > MAX_CHARACTERS_PER_SECOND * stats.seconds,
            "the same audio as an earlier row": span in spans,
        }
        spans.add(span)
        for warning in (warning for warning, applies in checks.items() if applies):
            flagged.setdefault(warning, []).append(utterance)
    return (f"{warning}, {format_locations(rows)}" for warning, rows in flagged.items())
