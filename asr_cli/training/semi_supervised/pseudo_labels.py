"""Pseudo-labels: generating them with a teacher model, filtering them by confidence, and writing them out."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from asr_cli.corpus.manifest import write_manifest
from asr_cli.corpus.utterance import Utterance
from asr_cli.data.dataset import report_corpus_errors
from asr_cli.data.feature_cache import compute_cache_key
from asr_cli.data.resource_guard import ResourceGuard
from asr_cli.errors import AsrError
from asr_cli.files import write_text
from asr_cli.recognition.recognizer import Recognizer
from asr_cli.reporting import Reporter
from asr_cli.text.rules import TextRules
from asr_cli.transcript import Word

_ALWAYS_KEPT_CONFIDENCE = 0.8


class PseudoLabel(NamedTuple):
    text: str
    confidence: float
    """The mean word confidence."""

    @classmethod
    def from_words(cls, text: str, words: Sequence[Word]) -> "PseudoLabel":
        return cls(text, round(fmean(word.confidence for word in words), 4) if words else 0.0)


PseudoLabels = dict[Utterance, PseudoLabel]


@dataclass(frozen=True)
class Teacher:
    """The arguments of `Recognizer.load`. The model is loaded only if there are uncached segments to label."""

    name: str
    device: str
    may_download: Callable[[str], bool] | None


def select_confident(
    utterances: Sequence[Utterance], labels: Sequence[PseudoLabel], keep_fraction: float = 0.5
) -> PseudoLabels:
    """Return the top `keep_fraction` of non-empty pseudo-labels (Metze et al. 2015), plus all with confidence >= 0.8.

    The keys are `utterances` with their text set.
    """
    non_empty = {utterance: label for utterance, label in zip(utterances, labels, strict=True) if label.text}
    quantile = np.quantile([label.confidence for label in non_empty.values()] or [0], 1 - keep_fraction)
    threshold = min(float(quantile), _ALWAYS_KEPT_CONFIDENCE)
    return {
        replace(utterance, text=label.text): label
        for utterance, label in non_empty.items()
        if label.confidence >= threshold
    }


def label_with_teacher(
    teacher: Teacher,
    segments: Sequence[Utterance],
    normalizer: TextRules,
    skip_bad: bool,
    cache_directory: Path,
    deadline: float | None,
    reporter: Reporter,
) -> PseudoLabels:
    """Return the confident pseudo-labels. Those made so far are cached on any exit, for a run that resumes."""
    cache_path = cache_directory / f"teacher-{compute_cache_key(segments, teacher.name)}.json"
    labels = [PseudoLabel(*fields) for fields in json.loads(cache_path.read_bytes())] if cache_path.exists() else []
    if remaining := segments[len(labels) :]:
        recognizer = Recognizer.load(teacher.name, device=teacher.device, may_download=teacher.may_download)
        guard = ResourceGuard(cache_directory, deadline, "pseudo-labelling")
        try:
            for done_count, (_, result) in enumerate(recognizer.transcribe_corpus(remaining), 1):
                if isinstance(result, AsrError):
                    report_corpus_errors([result], skip_bad, reporter)
                    labels.append(PseudoLabel("", 0))
                else:
                    labels.append(PseudoLabel.from_words(normalizer(result.text), result.words))
                guard.check_progress(done_count / len(remaining))
                reporter.on_preprocessing_progress(len(labels), len(segments), "pseudo-labelling")
        finally:
            write_text(cache_path, json.dumps(labels))
    if not (selected := select_confident(segments, labels)):
        raise AsrError(f"the teacher {teacher.name} recognised no words in the unlabelled audio")
    reporter.log_info(f"Teacher: kept pseudo-labels for {len(selected):,} of {len(segments):,} segments")
    return selected


def write_pseudo_labels(path: Path, labels: PseudoLabels, labeller: str) -> None:
    """Write a manifest whose rows name `labeller`. Audio from a shell pipeline has no path, and is omitted."""
    utterances = [utterance for utterance in labels if not utterance.pipeline]
    extra_keys = [
        {"model_labelled": True, "labelled_by": labeller, "confidence": labels[utterance].confidence}
        for utterance in utterances
    ]
    write_manifest(path, utterances, extra_keys)
