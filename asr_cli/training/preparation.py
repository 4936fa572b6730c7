"""Data preparation: from corpora to cached features, a tokenizer, training examples and a dev set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from asr_cli.corpus.splits import DevSplit
from asr_cli.corpus.utterance import Corpus, Utterance
from asr_cli.data import dataset
from asr_cli.data.dataset import CachedUtterance, sum_seconds
from asr_cli.data.feature_cache import CacheEntry, cache_features
from asr_cli.data.sampler import Example
from asr_cli.errors import AsrError, UsageError
from asr_cli.features.extractor import FeatureExtractor
from asr_cli.huggingface.download import RECOMMENDED_FRONTEND
from asr_cli.model_io.audio_hashes import read_audio_hashes
from asr_cli.model_io.directory import ModelDirectory
from asr_cli.recognition.model_vad import choose_vad
from asr_cli.reporting import Reporter, format_duration
from asr_cli.text.rules import TextRules
from asr_cli.text.tokenizer import Tokenizer
from asr_cli.training.config import TrainingConfig
from asr_cli.training.semi_supervised.pseudo_labels import PseudoLabels, Teacher, label_with_teacher
from asr_cli.training.semi_supervised.unlabelled import exclude_overlapping, segment_recordings
from asr_cli.training.tokenization import build_tokenizer

_SMALL_CORPUS_SECONDS = 10 * 3600


@dataclass(frozen=True)
class DataSources:
    corpus: Corpus
    dev: Corpus | None
    unlabelled: Corpus | None
    teacher: Teacher | None
    phone_tokenizer: Tokenizer | None
    skip_bad: bool


@dataclass(frozen=True)
class TrainingData:
    config: TrainingConfig
    """With the stride that the transcripts need."""
    train: list[CachedUtterance]
    transcribed: list[CachedUtterance]
    """The subset of `train` that is not pseudo-labelled."""
    dev: list[CachedUtterance]
    split: DevSplit | None
    """How `dev` was split off from the training corpus. None if the user gave it."""
    unlabelled: list[CachedUtterance]
    """The segments for self-training."""
    teacher_labels: PseudoLabels
    """Their utterances are in `train`, or without any transcripts also in `dev`."""
    initial_audio_hashes: set[str]
    """Of the audio that the initial model was trained on."""
    features: NDArray[np.float16]
    cmvn_stats: Tensor
    tokenizer: Tokenizer
    examples: list[Example]
    dev_examples: list[Example]
    """Those of a dev set that was split off, for the final phase of the run."""

    @property
    def is_dev_seen(self) -> bool:
        """Whether the initial model was trained on the dev set."""
        return dataset.is_seen(self.dev, self.initial_audio_hashes)

    def get_transcribed_examples(self) -> list[Example]:
        first_frames = {cached.entry.first_frame for cached in self.transcribed}
        return [example for example in self.examples if example.first_frame in first_frames]


def prepare_data(
    sources: DataSources,
    config: TrainingConfig,
    extractor: FeatureExtractor,
    *,
    initial_model: ModelDirectory | None,
    may_lower_stride: bool,
    cache_directory: Path,
    deadline: float | None,
    reporter: Reporter,
) -> TrainingData:
    """Decode and validate all audio, so that no corpus error can surface after the first step."""
    transcribed_utterances, dev_utterances, segments = _select_utterances(sources, config.text, reporter)
    teacher_labels: PseudoLabels = {}
    if sources.teacher:
        teacher_labels = label_with_teacher(
            sources.teacher, segments, config.text, sources.skip_bad, cache_directory, deadline, reporter
        )
        if not transcribed_utterances:
            reporter.log_info("With no transcripts, the pseudo-labels replace them in the LM and in any dev split")
    subsets = [transcribed_utterances, list(teacher_labels), dev_utterances, [] if teacher_labels else segments]
    cache = cache_features(
        [utterance for subset in subsets for utterance in subset],
        extractor,
        cmvn_utterance_count=0 if initial_model else len(transcribed_utterances) + len(teacher_labels),
        max_utterance_seconds=config.data.max_utterance_seconds,
        directory=cache_directory,
        deadline=deadline,
        reporter=reporter,
    )
    dataset.report_corpus_errors([entry.error for entry in cache.entries if entry.error], sources.skip_bad, reporter)
    transcribed, pseudo_labelled, dev, unlabelled = _attach_entries(subsets, cache.entries, config, reporter)
    texts = [cached.text for cached in (*transcribed, *pseudo_labelled)]
    initial_tokenizer = initial_model.tokenizer if initial_model else None
    tokenizer = sources.phone_tokenizer or build_tokenizer(
        texts, config.units, config.text, initial_tokenizer, reporter
    )

    initial_audio_hashes = read_audio_hashes(initial_model.path) if initial_model else set()
    train, split = transcribed or pseudo_labelled, None
    if not dev:
        train, dev, split = dataset.split_train_dev(train, config.data.dev_fraction, initial_audio_hashes)
    dataset.log_data_summary(train, dev, split, config.text, reporter)
    if transcribed:
        transcribed, train = train, train + pseudo_labelled
    if extra := unlabelled or (transcribed and pseudo_labelled):
        reporter.log_info(f"More:  {len(extra):,} untranscribed segments, {format_duration(sum_seconds(extra))}")
    if initial_model and dataset.is_seen(dev, initial_audio_hashes):
        reporter.log_warning(
            f"{initial_model.path} was trained on the dev set, so its decoder settings are kept and no dev score is "
            "recorded. To tune and score, give unseen speech as `dev`."
        )
    is_from_scratch = not (initial_model or config.features.pretrained or teacher_labels)
    if is_from_scratch and sum_seconds(train) < _SMALL_CORPUS_SECONDS:
        reporter.log_info(f"Tip:   on so little speech, `frontend='{RECOMMENDED_FRONTEND}'` makes far fewer errors")

    held_out = dev if split else []
    examples, stride = dataset.make_examples(
        train + held_out, tokenizer, config.network.stride, may_lower_stride, reporter
    )
    dev_examples = [examples.pop(cached.utterance) for cached in held_out if cached.utterance in examples]
    if not examples:
        raise AsrError("no utterance is left to train on; check that the transcripts belong to the audio")
    return TrainingData(
        config=replace(config, network=replace(config.network, stride=stride)),  # type: ignore[arg-type]
        train=train,
        transcribed=transcribed,
        dev=dev,
        split=split,
        unlabelled=unlabelled,
        teacher_labels=teacher_labels,
        initial_audio_hashes=initial_audio_hashes,
        features=cache.features,
        cmvn_stats=cache.cmvn_stats,
        tokenizer=tokenizer,
        examples=list(examples.values()),
        dev_examples=dev_examples,
    )


def _select_utterances(
    sources: DataSources, normalizer: TextRules, reporter: Reporter
) -> tuple[list[Utterance], list[Utterance], list[Utterance]]:
    """Return the transcribed training utterances, the given dev utterances, and the segments to pseudo-label."""
    corpus = sources.corpus
    errors = [error for source in (corpus, sources.dev, sources.unlabelled) if source for error in source.errors]
    dataset.report_corpus_errors(errors, sources.skip_bad, reporter)
    dev = dataset.select_transcribed(sources.dev, normalizer, reporter) if sources.dev else []
    if not (sources.unlabelled or sources.teacher):
        return dataset.select_transcribed(corpus, normalizer, reporter), dev, []
    with_text = [utterance for utterance in corpus.utterances if utterance.text is not None]
    without_text = [utterance for utterance in corpus.utterances if utterance.text is None]
    train = []
    if with_text or not sources.teacher:
        train = dataset.select_transcribed(replace(corpus, utterances=with_text), normalizer, reporter)
    unlabelled = [*without_text, *(sources.unlabelled.utterances if sources.unlabelled else ())]
    segmented = segment_recordings(unlabelled, choose_vad(train or unlabelled))
    dataset.report_corpus_errors(segmented.errors, sources.skip_bad, reporter)
    if not segmented.utterances and not sources.unlabelled:
        raise UsageError("`teacher` needs audio to label: `unlabelled`, or utterances without text in the corpus")
    # A teacher's pseudo-labels for the dev speech would leak its transcripts into training.
    segments = exclude_overlapping(segmented.utterances, [*train, *(dev if sources.teacher else ())])
    if not segments:
        raise AsrError("the unlabelled audio has no speech that lacks a transcript")
    if excluded_count := len(segmented.utterances) - len(segments):
        reporter.log_info(f"Skipped {excluded_count:,} unlabelled segments that have transcripts or are duplicates")
    return train, dev, segments


def _attach_entries(
    subsets: Sequence[Sequence[Utterance]], entries: Sequence[CacheEntry], config: TrainingConfig, reporter: Reporter
) -> list[list[CachedUtterance]]:
    """Return the usable utterances of each subset. `entries` has those of all `subsets`, in order."""
    remaining, max_seconds = iter(entries), config.data.max_utterance_seconds
    return [
        dataset.select_usable(subset, list(islice(remaining, len(subset))), config.text, max_seconds, reporter)
        for subset in subsets
    ]
