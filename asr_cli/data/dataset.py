"""Corpus validation, the train/dev split, and training examples. Every skipped utterance is reported."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from asr_cli.corpus.alphabet import describe_text_issues
from asr_cli.corpus.audio_loader import sort_by_recording
from asr_cli.corpus.splits import DevSplit, measure_overlap, split_dev
from asr_cli.corpus.utterance import Corpus, Utterance
from asr_cli.data.feature_cache import CacheEntry
from asr_cli.data.sampler import Example
from asr_cli.errors import AsrError, format_list
from asr_cli.reporting import Reporter, format_corpus_size
from asr_cli.text.rules import TextRules
from asr_cli.text.tokenizer import OovError, Tokenizer

_MAX_DEV_SECONDS = 1800
_MAX_UNALIGNABLE_FRACTION = 0.03  # above this, the subsampling stride is too large for the speaking rate
_MAX_LISTED_GROUPS = 5
_MIN_UNSEEN_UTTERANCES = 10
_MAX_SEEN_FRACTION = 0.2
_SPLIT_SEED = 0  # independent of the training seed, so that runs with different seeds are comparable


@dataclass(frozen=True, slots=True)
class CachedUtterance:
    """An utterance with its normalised text and its location in the feature cache."""

    utterance: Utterance
    text: str
    entry: CacheEntry


def sum_seconds(utterances: Sequence[CachedUtterance]) -> float:
    return sum(cached.entry.seconds for cached in utterances)


def is_seen(utterances: Sequence[CachedUtterance], seen_hashes: set[str]) -> bool:
    """Whether too much of the audio of `utterances` is in `seen_hashes` for them to serve as a dev set."""
    seen = [cached for cached in utterances if cached.entry.audio_hash in seen_hashes]
    return sum_seconds(seen) > _MAX_SEEN_FRACTION * sum_seconds(utterances)


def report_corpus_errors(errors: Sequence[object], skip_bad: bool, reporter: Reporter) -> None:
    """Raise if there are `errors`, or with `skip_bad` only list them."""
    advice = "or pass `skip_bad=True` to train without"
    if len(errors) == 1 and not skip_bad:
        raise AsrError(f"{errors[0]} (correct it, {advice} it)")
    reporter.log_warning_list("Invalid utterances", errors, "; `asr data check` lists them all")
    if errors and not skip_bad:
        raise AsrError(f"{len(errors):,} utterances are invalid, the first {errors[0]} (correct them, {advice} them)")


def select_transcribed(corpus: Corpus, normalizer: TextRules, reporter: Reporter) -> list[Utterance]:
    """Return the utterances whose normalised text is not empty, sorted by recording."""
    for note in corpus.notes:
        reporter.log_info(note)
    transcribed: list[Utterance] = []
    empty: list[Utterance] = []
    for utterance in corpus.utterances:
        (transcribed if normalizer(utterance.text or "") else empty).append(utterance)
    if not transcribed:
        raise AsrError(f"{empty[0].location if empty else 'the corpus'}: no utterance has a transcript to train on")
    reporter.log_warning_list("Skipped, empty transcript", [*map(_format_utterance, empty)])
    return sort_by_recording(transcribed)


def select_usable(
    utterances: Sequence[Utterance],
    entries: Sequence[CacheEntry],
    normalizer: TextRules,
    max_seconds: float,
    reporter: Reporter,
) -> list[CachedUtterance]:
    """Return the utterances that have features, and report those that are silent or longer than `max_seconds`."""
    usable, silent, too_long = [], [], []
    for utterance, entry in zip(utterances, entries, strict=True):
        if entry.frame_count:
            usable.append(CachedUtterance(utterance, normalizer(utterance.text or ""), entry))
        elif entry.seconds > max_seconds:
            too_long.append(f"{_format_utterance(utterance)}, {entry.seconds:.0f} s")
        elif not entry.error:
            silent.append(_format_utterance(utterance))
    reporter.log_warning_list("Skipped, silent or empty audio", silent)
    reporter.log_warning_list(
        f"Skipped, longer than {max_seconds:g} s (`asr align --manifest` segments long recordings)", too_long
    )
    if utterances and not usable:
        raise AsrError(f"{utterances[0].location}: neither this utterance nor any other in its corpus can be used")
    return usable


def split_train_dev(
    utterances: Sequence[CachedUtterance], dev_fraction: float, seen_hashes: set[str]
) -> tuple[list[CachedUtterance], list[CachedUtterance], DevSplit]:
    """Split off a dev set. It avoids `seen_hashes`, an initial model's training audio, if enough else is left."""
    unseen = [cached for cached in utterances if cached.entry.audio_hash not in seen_hashes]
    candidates = unseen if len(unseen) >= _MIN_UNSEEN_UTTERANCES else utterances
    dev_seconds = min(dev_fraction * sum_seconds(utterances), sum_seconds(candidates) / 2, _MAX_DEV_SECONDS)
    durations = {cached.utterance.id: cached.entry.seconds for cached in candidates}
    split = split_dev([cached.utterance for cached in candidates], durations, dev_seconds, _SPLIT_SEED)
    dev_ids = {utterance.id for utterance in split.dev}
    train = [cached for cached in utterances if cached.utterance.id not in dev_ids]
    return train, [cached for cached in utterances if cached.utterance.id in dev_ids], split


def log_data_summary(
    train: Sequence[CachedUtterance],
    dev: Sequence[CachedUtterance],
    split: DevSplit | None,
    normalizer: TextRules,
    reporter: Reporter,
) -> None:
    train_utterances, dev_utterances = ([cached.utterance for cached in subset] for subset in (train, dev))
    origin = f"split off by {split.grouping} ({_format_dev_groups(split)})" if split else "as given"
    overlap = measure_overlap(train_utterances, dev_utterances, normalizer)
    reporter.log_info(f"Train: {format_corpus_size(len(train), sum_seconds(train))}")
    reporter.log_info(f"Dev:   {format_corpus_size(len(dev), sum_seconds(dev))}, {origin}; {overlap}")
    reporter.log_info(f"Text:  {normalizer.describe()}")
    for issue in describe_text_issues(train_utterances, normalizer, dev_utterances):
        reporter.log_info(f"       {issue}")


def make_example(cached: CachedUtterance, tokenizer: Tokenizer) -> Example:
    labels = np.array(tokenizer.encode(cached.text), np.int32)
    return Example(cached.entry.first_frame, cached.entry.frame_count, labels)


def is_alignable(example: Example, stride: int) -> bool:
    """Whether subsampling by `stride` leaves enough frames for a CTC alignment of the labels."""
    return example.count_min_frames(stride) <= example.frame_count


def make_examples(
    utterances: Sequence[CachedUtterance], tokenizer: Tokenizer, stride: int, may_lower_stride: bool, reporter: Reporter
) -> tuple[dict[Utterance, Example], int]:
    """Return the alignable examples and the stride, which is lowered if too many would be unalignable."""
    examples, oov_errors = {}, []
    for cached in utterances:
        try:
            examples[cached.utterance] = make_example(cached, tokenizer)
        except OovError as error:
            oov_errors.append(f"{_format_utterance(cached.utterance)}: {error}")
    reporter.log_warning_list("Skipped, OOV for the lexicon or the tokenizer", oov_errors)

    def count_unalignable(stride: int) -> int:
        return sum(not is_alignable(example, stride) for example in examples.values())

    # Those that are unalignable even without subsampling have wrong transcripts.
    max_unalignable = max(count_unalignable(1) + _MAX_UNALIGNABLE_FRACTION * len(examples), 1)
    if may_lower_stride and (count := count_unalignable(stride)) > max_unalignable:
        lowered = next(value for value in (3, 2, 1) if value < stride and count_unalignable(value) <= max_unalignable)
        reporter.log_info(f"Stride lowered from {stride} to {lowered}: {count:,} transcripts need more frames")
        stride = lowered
    unalignable = [utterance for utterance, example in examples.items() if not is_alignable(example, stride)]
    reporter.log_warning_list(
        "Skipped, more labels than frames",
        [f"{_format_utterance(utterance)}, {len(examples[utterance].labels)} labels" for utterance in unalignable],
    )
    for utterance in unalignable:
        del examples[utterance]
    return examples, stride


def _format_dev_groups(split: DevSplit) -> str:
    names = [Path(name).name if split.grouping == "recording" else name for name in split.dev_groups]
    return format_list(names, _MAX_LISTED_GROUPS)


def _format_utterance(utterance: Utterance) -> str:
    return f"{utterance.location} ({utterance.id})"
