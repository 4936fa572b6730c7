"""Tuning a trained model's decoder for another LM or domain, and restoring earlier settings."""

import hashlib
import json
import math
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from asr_cli.corpus.audio_loader import map_audio_segments, sort_by_recording
from asr_cli.corpus.utterance import Corpus, Utterance
from asr_cli.decoding.settings import SearchSettings
from asr_cli.errors import AsrError, InputError
from asr_cli.files import atomic_write, read_lines, write_text
from asr_cli.lm.loading import load_lm
from asr_cli.lm.model import NgramModel
from asr_cli.lm.static_interpolation import find_memorized_sentences, normalize_vocabulary
from asr_cli.lm.tokens import LmTokenizer
from asr_cli.model_io.audio_hashes import hash_samples, read_audio_hashes
from asr_cli.model_io.dev_nbest import write_dev_nbest
from asr_cli.model_io.directory import DEV_NBEST_FILE, DevScore, ModelDirectory
from asr_cli.recognition.evaluation import compute_corpus_log_probs, compute_dev_score, evaluate_decoder, tune_decoder
from asr_cli.runtime.model import Model
from asr_cli.scoring.result import Score
from asr_cli.serialization import from_dict, to_dict
from asr_cli.text.rules import TextRules, is_unspaced

TUNING_HISTORY_FILE = "tuning-history.jsonl"
TUNED_LM_PATTERN = f"lm-{'[0-9a-f]' * 8}.bin"
EARLIER_DEV_LISTS_PATTERN = "dev-lists.before-tuning-*.jsonl"
MIN_TOKEN_COUNT = 200

_MIN_ERROR_REDUCTION = 3
# An error rate under this fraction of the recorded dev rate marks training data that no audio hash identifies: that
# of a model without hashes, or audio that was re-encoded or cut differently.
_SEEN_RATE_FRACTION_WITHOUT_HASHES, _SEEN_RATE_FRACTION = 0.5, 0.25


@dataclass(frozen=True)
class TuningResult:
    before: Score
    """With the model's current LM and settings."""
    after: DevScore
    settings: SearchSettings
    excluded_count: int
    """The utterances that were excluded because the network was trained on them."""
    corpus_error: str | None
    """Why the corpus is invalid for tuning, or None."""
    is_better: bool
    """Whether `settings` reduce the error count by more than its sampling noise."""
    is_saved: bool


@dataclass(frozen=True)
class _TuningRecord:
    """The fields of ``model.json`` that tuning replaces."""

    lm: str | None
    search: SearchSettings
    dev: DevScore | None


def tune_model(
    model: Model, corpus: Corpus, lm_path: Path | None = None, save: bool = True, force: bool = False
) -> TuningResult:
    """Tune the decoder's settings on `corpus`, with the LM at `lm_path` or else the model's own.

    With `save`, they are stored in the model directory if they beat its settings on enough unseen speech. `force` uses
    all of `corpus` and stores them regardless, and if the corpus is invalid for tuning, clears the dev record.
    """
    if corpus.errors:
        raise corpus.errors[0]
    utterances = sort_by_recording(
        utterance for utterance in corpus.utterances if model.normalizer(utterance.text or "")
    )
    if not utterances:
        raise AsrError("tuning needs transcripts, and the corpus has none")
    directory = model.directory
    hashes = read_audio_hashes(directory.path) if directory else set()
    unseen = _exclude_training_audio(utterances, hashes)
    selected = utterances if force or not unseen else unseen
    lm = load_lm(selected_lm_path) if (selected_lm_path := lm_path or model.lm_path) else None
    log_probs = compute_corpus_log_probs(model, selected)
    references = [model.normalizer(utterance.text or "") for utterance in selected]
    before = evaluate_decoder(model, model.create_decoder(), log_probs, references)
    settings = tune_decoder(model, lm, log_probs, references)
    after = compute_dev_score(model, lm, settings, log_probs, references)

    unit, metric = ("character", "cer") if is_unspaced(references) else ("word", "wer")
    token_count = sum(len("".join(text.split()) if unit == "character" else text.split()) for text in references)
    rate_before, rate_after = getattr(before, metric), getattr(after, metric)
    dev_rate = getattr(directory.spec.dev, metric) if directory and directory.spec.dev else 0
    corpus_error = None
    if (seen_count := len(selected) - len(unseen)) > 0:
        corpus_error = f"the network was trained on {seen_count:,} of its {len(utterances):,} utterances"
    elif token_count < MIN_TOKEN_COUNT:
        corpus_error = f"it has {token_count} unseen {unit}s, and tuning needs at least {MIN_TOKEN_COUNT}"
    elif isinstance(lm, NgramModel) and _has_memorized(lm, references, model.normalizer):
        corpus_error = "the LM was built from its transcripts"
    elif rate_before < dev_rate * (_SEEN_RATE_FRACTION if hashes else _SEEN_RATE_FRACTION_WITHOUT_HASHES):
        corpus_error = (
            f"it looks like training data: its {metric.upper()} is {rate_before:.1%}, and the dev set's {dev_rate:.1%}"
        )
    error_reduction = round((rate_before - rate_after) * token_count)
    is_better = error_reduction >= max(_MIN_ERROR_REDUCTION, math.sqrt(rate_before * token_count))

    is_saved = save and directory is not None and (force or (is_better and not corpus_error))
    if directory and is_saved:
        lm_name = _store_lm(lm, lm_path, directory) if lm_path else directory.spec.lm
        _push_history(directory)
        if not corpus_error:
            write_dev_nbest(directory.path, model.create_decoder(lm=lm, settings=settings), log_probs, references)
        directory.save(lm=lm_name, search=settings, dev=None if corpus_error else after)
    return TuningResult(before, after, settings, len(utterances) - len(selected), corpus_error, is_better, is_saved)


def restore_tuning(directory: ModelDirectory) -> ModelDirectory:
    """Undo the last stored tuning: its settings, LM, dev record and dev N-best lists."""
    path, lines = directory.path / TUNING_HISTORY_FILE, _read_history(directory)
    if not lines:
        raise InputError(directory.path, "has no earlier settings to restore")
    try:
        record = from_dict(_TuningRecord, json.loads(lines[-1]))
    except (ValueError, RecursionError) as error:
        raise InputError(path, f"is corrupt: {error}", len(lines)) from error
    if record.lm and not (directory.path / record.lm).is_file():
        raise InputError(directory.path / record.lm, "is missing, and the earlier settings use this LM")
    if (backup_path := _get_nbest_backup_path(directory, len(lines))).exists():
        backup_path.replace(directory.path / DEV_NBEST_FILE)
    restored = directory.save(lm=record.lm, search=record.search, dev=record.dev)
    if lines[:-1]:
        write_text(path, "".join(f"{line}\n" for line in lines[:-1]))
    else:
        path.unlink()
    return restored


def _exclude_training_audio(utterances: list[Utterance], hashes: set[str]) -> list[Utterance]:
    """Utterances with unreadable audio are kept, so that inference reports them."""
    if not hashes:
        return utterances
    results = map_audio_segments(lambda _, audio: hash_samples(audio.samples), utterances)
    return [utterance for utterance, audio_hash in results if audio_hash not in hashes]


def _has_memorized(lm: NgramModel, references: list[str], normalizer: TextRules) -> bool:
    """Whether `lm` contains every n-gram of most sentences.

    Repeated sentences are prompts, which the LM should cover. Reversed sentences estimate the chance coverage.
    """
    lm = normalize_vocabulary(lm, normalizer)
    sentences = list(LmTokenizer(lm.unit).split(text for text, count in Counter(references).items() if count == 1))
    memorized_count = sum(find_memorized_sentences(lm, sentences))
    chance_count = sum(find_memorized_sentences(lm, [sentence[::-1] for sentence in sentences]))
    return memorized_count - chance_count > len(references) / 2


def _read_history(directory: ModelDirectory) -> list[str]:
    path = directory.path / TUNING_HISTORY_FILE
    return read_lines(path) if path.exists() else []


def _get_nbest_backup_path(directory: ModelDirectory, tuning_number: int) -> Path:
    return directory.path / EARLIER_DEV_LISTS_PATTERN.replace("*", str(tuning_number))


def _push_history(directory: ModelDirectory) -> None:
    spec = directory.spec
    lines = [*_read_history(directory), json.dumps(to_dict(_TuningRecord(spec.lm, spec.search, spec.dev)))]
    if (nbest_path := directory.path / DEV_NBEST_FILE).exists():
        with atomic_write(_get_nbest_backup_path(directory, len(lines))) as temporary_path:
            shutil.copyfile(nbest_path, temporary_path)
    write_text(directory.path / TUNING_HISTORY_FILE, "".join(f"{line}\n" for line in lines))


def _store_lm(lm: object, source: Path, directory: ModelDirectory) -> str:
    """Store the LM under a content-hashed name, so that ``model.json`` switches LM and weights atomically."""
    with source.open("rb") as file:
        name = f"lm-{hashlib.file_digest(file, 'sha256').hexdigest()[:8]}.bin"
    if isinstance(lm, NgramModel):
        lm.save(directory.path / name)
    else:
        with atomic_write(directory.path / name) as temporary_path:
            shutil.copyfile(source, temporary_path)
    return name
