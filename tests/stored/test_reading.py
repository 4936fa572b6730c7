"""Files written by released versions give the outputs that those versions computed."""

import numpy as np
import pytest
import torch

from asr_cli import KeywordIndex, Recognizer
from asr_cli.lm.loading import load_lm
from asr_cli.model_io.dev_nbest import read_dev_nbest
from asr_cli.model_io.directory import ModelDirectory
from asr_cli.model_io.network import load_network_with_frontend
from asr_cli.neural_lm.storage import NeuralLm
from asr_cli.runtime.model import load_model
from tests.stored.samples import EXPECTED_LOG_PROBS, FORMAT_1, MODELS, WAVEFORM
from tests.synthetic_audio import synthesize_speech


@pytest.fixture
def float32_cpu(monkeypatch):
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)


@pytest.mark.parametrize("name", MODELS)
def test_weights_give_the_expected_log_probs_in_torch(name, float32_cpu):
    directory = ModelDirectory.open(FORMAT_1 / name)
    network = load_network_with_frontend(directory, "cpu")
    assert network.parameter_count == directory.spec.training.parameter_count
    log_probs = network(torch.from_numpy(WAVEFORM)).detach()
    np.testing.assert_allclose(log_probs, EXPECTED_LOG_PROBS[f"{name}/torch"], atol=2e-3)


@pytest.mark.parametrize("name", MODELS)
def test_default_runtime_gives_the_expected_log_probs(name, float32_cpu):
    log_probs = load_model(FORMAT_1 / name, "cpu").compute_log_probs(WAVEFORM)
    is_int8 = (
        ModelDirectory.open(FORMAT_1 / name).spec.onnx_precision == "int8"
    )  # rounding then depends on the processor
    np.testing.assert_allclose(log_probs, EXPECTED_LOG_PROBS[f"{name}/runtime"], atol=0.2 if is_int8 else 2e-3)


@pytest.mark.parametrize("name", ["model", "subwords", "phones"])
def test_model_transcribes_with_its_tokenizer_and_lm(name):
    assert Recognizer.load(FORMAT_1 / name).transcribe(synthesize_speech("tama tok oka"), 16_000).text == "tama tok oka"


def test_dev_nbest_lists_load():
    nbest_lists = read_dev_nbest(FORMAT_1 / "model")
    assert len(nbest_lists) == 10
    assert nbest_lists[0].reference == nbest_lists[0].hypotheses[0].text == "tok tama ka"
    assert nbest_lists[0].hypotheses[0].lm_score == pytest.approx(-10.4826, abs=1e-4)


def test_compiled_lm_gives_the_expected_probability():
    lm = load_lm(FORMAT_1 / "model/lm.bin")
    assert lm.counts == [13, 101, 197, 175]
    assert lm.advance(lm.start_state, lm.words.index("tama"))[0] == pytest.approx(-2.0424, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("neural", {"ka mo": -13.0917}),
        ("neural-lstm", {"ka mo": -6.1327, "tama tok oka": -8.4834}),
        ("neural-feed-forward", {"ka mo": -5.1633, "tama tok oka": -8.4721}),
    ],
)
def test_neural_lm_gives_the_expected_scores(name, expected):
    scores = NeuralLm.load(FORMAT_1 / f"{name}.safetensors").score(list(expected))
    assert scores.tolist() == pytest.approx(list(expected.values()), abs=1e-3)


def test_keyword_index_gives_the_expected_hit():
    (hit,) = KeywordIndex(FORMAT_1 / "index").search("tama tok")
    assert (hit.file, round(hit.start)) == ("/archive/a.wav", 2)
