import json

import numpy as np
import onnxruntime
import pytest
import torch

from asr_cli.decoding.settings import SearchSettings
from asr_cli.model_io.directory import ModelDirectory
from asr_cli.model_io.network import load_network
from asr_cli.parallel import ordered_map
from asr_cli.runtime.base import ALL_FRAMES, Capabilities
from asr_cli.runtime.decoder import build_decoder
from asr_cli.runtime.model import load_model
from asr_cli.runtime.pytorch import TorchRuntime
from tests.pretrained import write_wav2vec2
from tests.stored.samples import EXPECTED_LOG_PROBS, FORMAT_1, WAVEFORM
from tests.synthetic_audio import generate_sentences, synthesize_speech


def load_torch_runtime(name):
    return TorchRuntime(load_network(ModelDirectory.open(FORMAT_1 / name)), torch.device("cpu"))


def test_exported_graph_equals_batched_torch(asr, tmp_path):
    assert asr("export", FORMAT_1 / "model", "--out", tmp_path / "m.onnx").exit_code == 0
    session, runtime = onnxruntime.InferenceSession(tmp_path / "m.onnx"), load_torch_runtime("model")
    labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
    assert labels == list(ModelDirectory.open(FORMAT_1 / "model").spec.labels)
    waveforms = [synthesize_speech(text) for text in generate_sentences(12)]
    for waveform, batched in zip(waveforms, ordered_map(runtime, waveforms, runtime.concurrency), strict=True):
        np.testing.assert_allclose(np.exp(session.run(None, {"samples": waveform})[0]), np.exp(batched), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("model", Capabilities()),
        ("projections", Capabilities(cmvn_type="speaker")),
        ("streaming", Capabilities(context_frames=3, cmvn_type="corpus")),
    ],
)
def test_every_backend_states_the_same_capabilities(name, expected):
    assert load_model(FORMAT_1 / name, "cpu").capabilities == load_torch_runtime(name).capabilities == expected
    assert expected.supports_stateful_streaming == (name == "streaming")


def test_huggingface_runtime_puts_the_blank_at_its_stated_index(tmp_path):
    model = load_model(write_wav2vec2(tmp_path), "cpu")
    assert model.tokenizer.labels[model.capabilities.blank_index] == ""
    assert model.capabilities.min_step_seconds == 1


@pytest.mark.parametrize("backend", ["onnx", "torch"])
def test_chunks_with_carried_state_equal_the_whole_utterance(backend):
    runtime = load_torch_runtime("streaming") if backend == "torch" else load_model(FORMAT_1 / "streaming").runtime
    head, state = runtime.run_chunk(WAVEFORM, 0, 7, None)
    tail, _ = runtime.run_chunk(WAVEFORM, 7, ALL_FRAMES, state)
    tolerance = 1e-3 if backend == "torch" else 0.1  # the stored graph is int8
    np.testing.assert_allclose(np.concatenate([head, tail]), EXPECTED_LOG_PROBS["streaming/torch"], atol=tolerance)


@pytest.mark.parametrize("name", ["subwords", "phones"])
def test_build_decoder_needs_no_runtime(name):
    directory = ModelDirectory.open(FORMAT_1 / name)
    decoder = build_decoder(directory.tokenizer, directory.lm_path, SearchSettings(), normalizer=directory.normalizer)
    assert decoder.decode(EXPECTED_LOG_PROBS[f"{name}/torch"])[0].text == "ka mo"
