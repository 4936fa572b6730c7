import json
import tomllib

import numpy as np
import pytest
import safetensors.numpy
import torch

from asr_cli import AsrError, Recognizer, score, train
from asr_cli.corpus.reading import read_corpus
from asr_cli.losses.mwer import MwerLoss
from asr_cli.model_io.directory import ModelDirectory
from asr_cli.model_io.network import load_network
from asr_cli.recognition.evaluation import compute_corpus_log_probs
from asr_cli.recognition.streaming.stateful import run_stateful_encoder
from asr_cli.runtime.model import load_model
from asr_cli.runtime.onnx_export import export_onnx
from tests.recipes import RECIPE_NAMES, ROOT, load_small_recipe, make_lstm_layer, make_tiny_recipe, write_recipe
from tests.synthetic_audio import generate_sentences, synthesize_speech, write_audio, write_corpus, write_jsonl

MWER_RECIPE = "expected-errors"  # it fine-tunes a trained model, so it has a test of its own


def load_tensors(model):
    return safetensors.numpy.load_file(model / "weights.safetensors")


@pytest.fixture(scope="module")
def small_corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("small"), generate_sentences(8))


@pytest.mark.parametrize("name", [name for name in RECIPE_NAMES if name != MWER_RECIPE])
def test_recipe_trains_transcribes_and_is_padding_invariant(name, small_corpus, tmp_path):
    model = train(small_corpus, tmp_path / "m", config=load_small_recipe(name, 12), device="cpu")
    assert model.spec.training.parameter_count == pytest.approx(100_000, rel=0.25)
    losses = [json.loads(line)["loss"] for line in (model.path / "metrics.jsonl").read_text().splitlines()]
    assert losses[-1] < losses[0]
    clips = [synthesize_speech("tama tok oka"), synthesize_speech("ka")]
    assert Recognizer.load(model).transcribe(clips[0], 16_000).duration == len(clips[0]) / 16_000
    network = load_network(model)
    batched = network.infer_utterances([network.feature_extractor(torch.from_numpy(clip)) for clip in clips])[1]
    torch.testing.assert_close(batched, network(torch.from_numpy(clips[1])), atol=1e-3, rtol=0)


def test_train_only_freezes_all_other_parts(asr, small_corpus, tmp_path):
    train(small_corpus, tmp_path / "m", config=load_small_recipe("highway", 2), device="cpu")
    recipe = write_recipe(tmp_path / "short.toml", {"schedule": {"steps": 3}})
    options = ["train", small_corpus, "--config", recipe, "--init", tmp_path / "m", "--out", tmp_path / "adapted"]
    assert "no part 'gate'; choose from layers, linear, hidden, gates" in asr(*options, "--train-only", "gate").stderr
    assert asr(*options, "--train-only", "gates").exit_code == 0
    before, after = load_tensors(tmp_path / "m"), load_tensors(tmp_path / "adapted")
    assert [name for name in before if not np.array_equal(before[name], after[name])] == ["layers.1.gates.weight"]
    assert "needs --init" in asr("train", small_corpus, "--out", tmp_path / "new", "--train-only", "gates").stderr


def test_mwer_recipe_reduces_the_wer_of_an_undertrained_model(toy_corpus, toy_dev, tmp_path, monkeypatch):
    monkeypatch.setattr("asr_cli.losses.mwer._CTC_WEIGHT", 0)  # so that any gain is the MWER loss's
    mwer_calls, compute_loss = [], MwerLoss.__call__
    monkeypatch.setattr(MwerLoss, "__call__", lambda *arguments: mwer_calls.append(1) or compute_loss(*arguments))
    before = train(toy_corpus, tmp_path / "a", dev=toy_dev, config=make_tiny_recipe(28), device="cpu")
    schedule = tomllib.loads((ROOT / f"models/{MWER_RECIPE}.toml").read_text())["schedule"]
    recipe = make_tiny_recipe(60, schedule=schedule | {"learning_rate": 0.005})
    after = train(toy_corpus, tmp_path / "b", dev=toy_dev, config=recipe, init=before, device="cpu")
    assert len(mwer_calls) >= 60
    assert after.spec.dev.greedy_wer < before.spec.dev.greedy_wer


@pytest.fixture(scope="module", params=[{}, {"recurrent_projection": 16}], ids=["onnx", "torch"])
def unidirectional_model(request, toy_corpus, toy_dev, tmp_path_factory):
    layers = [make_lstm_layer(bidirectional=False, **request.param)]
    recipe = make_tiny_recipe(200, features={"normalise": "corpus", "deltas": 1}, network={"layers": layers})
    return train(toy_corpus, tmp_path_factory.mktemp("unidirectional"), dev=toy_dev, config=recipe, device="cpu")


@pytest.mark.parametrize("options", [{"beam": 16, "lm_weight": 0.5}, {"greedy": True}], ids=["search", "greedy"])
def test_unidirectional_model_streams_its_offline_transcript(unidirectional_model, options):
    texts, recognizer = generate_sentences(12, seed=3), Recognizer.load(unidirectional_model, **options)
    samples = np.concatenate(
        [synthesize_speech(text, gap_seconds=0.7 if index % 5 == 4 else 0.12) for index, text in enumerate(texts)]
    )
    assert score([" ".join(texts)], [recognizer.transcribe(samples, 16_000).text]).cer < 0.25
    noisy = samples + np.random.default_rng(0).normal(0, 0.01, len(samples)).astype(np.float32)  # lowers the confidence
    blocks = iter(np.array_split(noisy, 101))
    words = recognizer.stream(blocks, 16_000)
    first = next(words)
    assert blocks.__length_hint__() > 70
    assert " ".join(word.text for word in [first, *words]) == recognizer.transcribe(noisy, 16_000).text


def test_stateful_chunks_match_whole_utterance_log_probs(unidirectional_model):
    model, network = load_model(unidirectional_model.path), load_network(unidirectional_model)
    for cut in (1, 333, 640, 3200):
        samples = synthesize_speech("tama tok oka ka")[:-cut]
        stepped = np.concatenate([step.log_probs for step in run_stateful_encoder([samples], model)])
        tolerance = 0.2 if unidirectional_model.spec.onnx_precision == "int8" else 1e-4
        np.testing.assert_allclose(np.exp(stepped), network(torch.from_numpy(samples)).exp().detach(), atol=tolerance)


def test_speaker_cmvn_pools_the_utterances_of_a_speaker(toy_corpus, tmp_path):
    model = train(
        toy_corpus, tmp_path / "m", config=make_tiny_recipe(200, features={"normalise": "speaker"}), device="cpu"
    )
    assert Recognizer.load(model).transcribe(synthesize_speech("tama tok") / 10, 16_000).text == "tama tok"
    write_audio(tmp_path / "a.wav", synthesize_speech("tama tok"))
    write_audio(tmp_path / "b.wav", synthesize_speech("ŋa moŋ") / 30)

    def compute_first_log_probs(*speakers):
        rows = [{"audio_filepath": f"{name}.wav", "speaker": who} for name, who in zip("ab", speakers, strict=False)]
        return compute_corpus_log_probs(
            load_model(model.path), read_corpus(write_jsonl(tmp_path / "c.jsonl", rows)).utterances
        )[0]

    np.testing.assert_allclose(compute_first_log_probs("x"), compute_first_log_probs("x", "y"), atol=1e-3)
    assert np.abs(compute_first_log_probs("x") - compute_first_log_probs("x", "x")).max() > 0.1
    with pytest.raises(AsrError, match="speaker"):
        export_onnx(ModelDirectory.open(model), tmp_path / "m.onnx")
