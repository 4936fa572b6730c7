"""Turns trained weights into a model directory: exports the network to ONNX, and tunes and scores the decoder."""

import json
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import safetensors.torch

from asr_cli.data.dataset import CachedUtterance
from asr_cli.decoding.settings import SearchSettings
from asr_cli.files import atomic_write, write_text
from asr_cli.integrity import write_checksums
from asr_cli.model_io import directory as files
from asr_cli.model_io.audio_hashes import write_audio_hashes
from asr_cli.model_io.dev_nbest import write_dev_nbest
from asr_cli.model_io.directory import ModelDirectory, ModelSpec
from asr_cli.nn.acoustic_model import AcousticModel
from asr_cli.nn.pretrained_encoder import FrozenEncoder
from asr_cli.nn.weights import get_stored_weights
from asr_cli.recognition.evaluation import compute_corpus_log_probs, compute_dev_score, tune_decoder
from asr_cli.recognition.model_vad import choose_vad
from asr_cli.reporting import Reporter
from asr_cli.runtime.base import LogProbs
from asr_cli.runtime.model import load_trained_model
from asr_cli.runtime.onnx_export import find_export_obstacle, quantize_onnx_graph, write_onnx_graph
from asr_cli.text.lexicon import write_lexicon
from asr_cli.text.tokenizer import PhoneTokenizer, SubwordTokenizer, Tokenizer
from asr_cli.training.checkpoint import Workspace
from asr_cli.training.language_model import LanguageModels
from asr_cli.training.metrics import CURVES_FILE, METRICS_FILE
from asr_cli.training.preparation import TrainingData
from asr_cli.training.publishing import DEV_SPLIT_FILE
from asr_cli.training.semi_supervised.pseudo_labels import PseudoLabels, write_pseudo_labels
from asr_cli.training.validation import Validator

# int8 quantization may raise dev CER by 2 % relative or by 0.1 points, whichever is more.
_INT8_MAX_CER_RATIO, _INT8_MAX_CER_INCREASE = 1.02, 0.001
_CHECKSUMMED_SUFFIXES = (".safetensors", ".onnx", ".model")  # text files may be edited, and an LM has its own checksum


@dataclass(frozen=True)
class TrainingResult:
    network: AcousticModel
    pretrained_encoder: FrozenEncoder | None
    spec: ModelSpec
    lms: LanguageModels
    fixed_search: SearchSettings | None
    """Decoder settings to store instead of tuning."""
    utterances: Sequence[CachedUtterance]
    """All that the network was trained on."""
    pseudo_labels: PseudoLabels
    labeller: str
    held_out_steps: int | None
    held_out_log_probs: Sequence[LogProbs] | None
    """Of the dev set after `held_out_steps`, when it joined the training data. None if it never did."""


def write_model(
    result: TrainingResult,
    data: TrainingData,
    validator: Validator,
    workspace: Workspace,
    deadline: float | None,
    reporter: Reporter,
) -> ModelDirectory:
    """Write the complete model into a staging directory in `workspace`."""
    vad = choose_vad([cached.utterance for cached in result.utterances])
    if vad != "silero":
        reporter.log_info(f"VAD:   {vad}, because Silero rejects part of this corpus as non-speech")
    # The validator runs no VAD, so the exported graph is compared with it without one.
    staged = ModelDirectory(workspace.directory / "model", replace(result.spec, vad="off"))
    shutil.rmtree(staged.path, ignore_errors=True)
    log_probs: Sequence[LogProbs] = validator.compute_log_probs(result.network)
    _write_weights_and_tokenizer(result.network.cpu(), data.tokenizer, staged.path)
    result.lms.final.save(staged.path / files.LM_FILE)
    _write_provenance(result, data, staged.path, workspace.output_directory)
    if data.split and result.held_out_steps is None:
        reporter.log_warning("The run ended before the dev set could join the training data")
    for name in (METRICS_FILE, CURVES_FILE):
        shutil.copyfile(workspace.directory / name, staged.path / name)
    if result.pretrained_encoder:  # it has no ONNX graph, and is too slow to run over the dev set again
        result.pretrained_encoder.save(staged.path / files.FRONTEND_DIRECTORY)
    else:
        torch_cer = validator.score_log_probs(log_probs).cer
        staged, log_probs = _export_onnx(result.network, staged, validator, torch_cer, reporter)
    log_probs, references = result.held_out_log_probs or log_probs, [cached.text for cached in data.dev]
    max_seconds = None if deadline is None else max(0.5, 0.55 * (deadline - time.monotonic()) - 1)
    model = load_trained_model(staged, "cpu")
    search = result.fixed_search or tune_decoder(model, result.lms.for_tuning, log_probs, references, max_seconds)
    dev_score = None
    if not data.is_dev_seen:
        lm = result.lms.for_scoring
        dev_score = compute_dev_score(model, lm, search, log_probs, references)
        write_dev_nbest(staged.path, model.create_decoder(lm=lm, settings=search), log_probs, references)
    write_checksums(
        staged.path, sorted(path for path in staged.path.rglob("*") if path.suffix in _CHECKSUMMED_SUFFIXES)
    )
    return staged.save(lm=files.LM_FILE, search=search, dev=dev_score, vad=vad)


def _write_weights_and_tokenizer(network: AcousticModel, tokenizer: Tokenizer, directory: Path) -> None:
    with atomic_write(directory / files.WEIGHTS_FILE) as temporary_path:
        temporary_path.write_bytes(safetensors.torch.save(get_stored_weights(network)))
    if isinstance(tokenizer, SubwordTokenizer):
        (directory / files.SUBWORDS_FILE).write_bytes(tokenizer.model)
    if isinstance(tokenizer, PhoneTokenizer):
        write_lexicon(directory / files.LEXICON_FILE, tokenizer.lexicon)


def _write_provenance(result: TrainingResult, data: TrainingData, directory: Path, output_directory: Path) -> None:
    """Record which audio was trained on, which was held out, and the pseudo-labels."""
    audio_hashes = {cached.entry.audio_hash for cached in result.utterances}
    write_audio_hashes(directory, data.initial_audio_hashes | audio_hashes)
    if data.split:
        record = {
            "by": data.split.grouping,
            "held_out_steps": result.spec.training.steps if result.held_out_steps is None else result.held_out_steps,
            "utterances": [utterance.id for utterance in data.split.dev],
        }
        write_text(directory / DEV_SPLIT_FILE, json.dumps(record, indent=2) + "\n")
    if result.pseudo_labels:
        # A manifest's audio paths are relative to the directory that it is written in.
        manifest_path = output_directory / f".{files.PSEUDO_LABELS_FILE}"
        write_pseudo_labels(manifest_path, result.pseudo_labels, result.labeller)
        manifest_path.replace(directory / files.PSEUDO_LABELS_FILE)


def _export_onnx(
    network: AcousticModel, staged: ModelDirectory, validator: Validator, torch_cer: float, reporter: Reporter
) -> tuple[ModelDirectory, Sequence[LogProbs]]:
    """Return the model in the fastest form whose dev CER matches `torch_cer`, and that form's dev log-probabilities."""
    utterances = [cached.utterance for cached in validator.utterances]
    graph_path, float32_path = staged.path / files.ONNX_FILE, staged.path.with_name("float32.onnx")
    if not find_export_obstacle(staged.spec):
        write_onnx_graph(network, staged.spec.labels, float32_path, stateful=bool(staged.spec.context_frames))
        quantize_onnx_graph(float32_path, graph_path)
        quantized = ModelDirectory(staged.path, replace(staged.spec, onnx_precision="int8"))
        log_probs = compute_corpus_log_probs(load_trained_model(quantized), utterances)
        int8_cer = validator.score_log_probs(log_probs).cer
        if int8_cer <= max(torch_cer * _INT8_MAX_CER_RATIO, torch_cer + _INT8_MAX_CER_INCREASE):
            return quantized, log_probs
        reporter.log_info(f"Keeping float32 weights: int8 would raise dev CER from {torch_cer:.1%} to {int8_cer:.1%}")
        float32_path.replace(graph_path)
        staged = ModelDirectory(staged.path, replace(staged.spec, onnx_precision="float32"))
    return staged, compute_corpus_log_probs(load_trained_model(staged, "cpu"), utterances)
