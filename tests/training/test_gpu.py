"""Every part that runs on a GPU. `make gpu-check` runs these."""

import json

import numpy as np
import pytest
import torch

from asr_cli import Recognizer, score, train
from asr_cli.neural_lm.storage import NeuralLm
from asr_cli.runtime.model import load_model
from asr_cli.training.neural_lm import train_neural_lm
from tests.pretrained import write_wav2vec2, write_whisper
from tests.recipes import (
    RECIPE_NAMES,
    InterruptingReporter,
    load_small_recipe,
    make_frontend_recipe,
    make_lstm_layer,
    make_tiny_recipe,
)
from tests.synthetic_audio import generate_sentences, synthesize_speech, write_corpus

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"),
    pytest.mark.filterwarnings("error:RNN module weights are not part"),
]
OPTIMIZED = {"cuda_graphs": True, "persistent_lstm": True}


def measure_cer(model, **options):
    recognizer, texts = Recognizer.load(model, **options), generate_sentences(8, seed=5)
    return score(texts, [recognizer.transcribe(synthesize_speech(text), 16_000).text for text in texts]).cer


@pytest.mark.parametrize("schedule", [{}, {"mixed_precision": False}, OPTIMIZED], ids=str)
def test_run_resumes_and_model_works_on_both_devices(toy_corpus, tmp_path, schedule):
    recipe = make_tiny_recipe(300, schedule=schedule)
    with pytest.raises(KeyboardInterrupt):
        train(toy_corpus, tmp_path, config=recipe, reporter=InterruptingReporter())
    model = train(toy_corpus, tmp_path, config=recipe)
    assert model.spec.training.device == "cuda"
    assert max(measure_cer(model, device="cuda"), measure_cer(model, device="cpu")) < 0.1


@pytest.mark.parametrize("name", RECIPE_NAMES)
def test_recipe_trains_and_matches_cpu_inference(name, tmp_path):
    recipe = load_small_recipe(name, 12)
    recipe["schedule"] |= OPTIMIZED
    if recipe["schedule"].get("expected_errors"):
        recipe["schedule"]["expected_errors"] = 0.25  # from random weights, MWER alone does not lower the CTC loss
    model = train(write_corpus(tmp_path / "few", generate_sentences(8)), tmp_path / "m", config=recipe)
    losses = [json.loads(line)["loss"] for line in (model.path / "metrics.jsonl").read_text().splitlines()]
    assert losses[-1] < losses[0]
    on_gpu, on_cpu = (
        np.exp(load_model(model.path, device).runtime(synthesize_speech("tama tok"))) for device in ("cuda", "cpu")
    )
    np.testing.assert_allclose(on_gpu, on_cpu, atol=0.2 if model.spec.onnx_precision == "int8" else 0.01)


def test_unidirectional_model_streams(toy_corpus, tmp_path):
    recipe = make_tiny_recipe(
        300, features={"normalise": "corpus"}, network={"layers": [make_lstm_layer(bidirectional=False)]}
    )
    recognizer, samples = (
        Recognizer.load(train(toy_corpus, tmp_path, config=recipe), device="cuda"),
        synthesize_speech("tama tok ka"),
    )
    streamed = " ".join(word.text for word in recognizer.stream(np.array_split(samples, 9), 16_000))
    assert streamed == recognizer.transcribe(samples, 16_000).text != ""


def test_pretrained_model_matches_cpu_inference(tmp_path, monkeypatch):
    on_gpu = load_model(write_wav2vec2(tmp_path, spread=0.2), "cuda").runtime(synthesize_speech("tama"))
    monkeypatch.setattr("asr_cli.huggingface.loader.quantize_to_int8", lambda module: None)
    np.testing.assert_allclose(
        np.exp(on_gpu), np.exp(load_model(tmp_path, "cpu").runtime(synthesize_speech("tama"))), atol=0.05
    )


def test_frontend_teacher_and_self_training(toy_corpus, toy_dev, tmp_path):
    first = train(
        toy_corpus, tmp_path / "a", frontend=write_whisper(tmp_path), config=make_frontend_recipe(200, layer=1)
    )
    assert max(measure_cer(first, device="cuda"), measure_cer(first, device="cpu")) < 0.15
    student = train([], tmp_path / "b", unlabelled=toy_corpus.parent, teacher=first.path, config=make_tiny_recipe(300))
    assert measure_cer(student) < 0.15
    adapted = train(
        toy_corpus, tmp_path / "c", frontend=student.path, unlabelled=toy_dev, config=make_frontend_recipe(200)
    )
    assert (measure_cer(adapted) < 0.15, adapted.spec.training.pseudo_labelled_hours > 0) == (True, True)


@pytest.mark.parametrize("kind", ["lstm", "feed-forward"])
def test_neural_lm_trains_and_loads_on_cpu(kind, tmp_path):
    (tmp_path / "text.txt").write_text("\n".join(generate_sentences(300)), encoding="utf-8")
    trained = train_neural_lm([tmp_path / "text.txt"], tmp_path / "lm", kind=kind, device="cuda")
    texts = generate_sentences(20, seed=1)
    assert NeuralLm.load(tmp_path / "lm").compute_perplexity(texts) == pytest.approx(
        trained.compute_perplexity(texts), rel=0.02
    )
    assert trained.compute_perplexity(texts) < trained.compute_perplexity([text[::-1] for text in texts])
