"""The current code writes and accepts the keys and tensor names of released versions."""

import json
import tomllib
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy

from asr_cli import train
from asr_cli.model_io.directory import ModelDirectory
from asr_cli.model_io.network import load_network
from asr_cli.neural_lm.storage import NeuralLm
from asr_cli.nn.weights import get_stored_weights
from asr_cli.serialization import from_dict, to_dict
from asr_cli.training.config import TrainingConfig
from tests.stored.json_keys import collect_json_keys, list_key_paths
from tests.stored.samples import EXPECTED_LOG_PROBS, FORMAT_1, MODELS, ONNX_MODELS, WAVEFORM, assert_contains, read_json
from tests.synthetic_audio import generate_sentences, write_corpus

RECIPE = tomllib.loads((FORMAT_1 / "every-key.toml").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"), generate_sentences(8))


def load_weights(model_directory):
    return safetensors.numpy.load_file(model_directory / "weights.safetensors")


@pytest.mark.parametrize("name", MODELS)
def test_spec_and_weights_are_written_under_the_released_names(name, tmp_path):
    directory = ModelDirectory.open(FORMAT_1 / name)
    ModelDirectory(tmp_path, directory.spec).save()
    assert_contains(read_json(tmp_path / "model.json"), read_json(FORMAT_1 / name / "model.json"))
    assert get_stored_weights(load_network(directory)).keys() == load_weights(FORMAT_1 / name).keys()


@pytest.mark.parametrize("name", ["neural-lstm", "neural-feed-forward"])
def test_neural_lm_is_rewritten_byte_for_byte(name, tmp_path):
    NeuralLm.load(FORMAT_1 / f"{name}.safetensors").save(tmp_path / "copy.safetensors")
    assert (tmp_path / "copy.safetensors").read_bytes() == (FORMAT_1 / f"{name}.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("streaming", ["opening", "gates", "output"]),
        ("projections", ["layers.0", "opening.extras", "cells.backward", "to_cells", "final_norm"]),
    ],
)
def test_fine_tuning_accepts_the_released_parts_and_writes_the_released_names(name, parts, corpus, tmp_path):
    recipe = {"schedule": {"steps": 3, "batch_seconds": 4}}
    train(corpus, tmp_path / "m", init=FORMAT_1 / name, train_only=parts, config=recipe, device="cpu")
    before, after = load_weights(FORMAT_1 / name), load_weights(tmp_path / "m")
    assert after.keys() == before.keys()
    changed = {key for key in before if not np.array_equal(before[key], after[key])} - {"frontend.moments"}
    assert changed == {key for key in before if any(f".{part}." in f".{key}" for part in parts)}
    for sample, written in [
        (read_json(FORMAT_1 / name / "model.json"), read_json(tmp_path / "m/model.json")),
        (read_first_row(FORMAT_1 / "model/dev-lists.jsonl"), read_first_row(tmp_path / "m/dev-lists.jsonl")),
    ]:
        assert set(list_key_paths(sample)) <= set(list_key_paths(written))


def read_first_row(path):
    return json.loads(path.read_bytes().splitlines()[0])


def test_every_released_recipe_key_round_trips():
    assert_contains(to_dict(from_dict(TrainingConfig, RECIPE)), RECIPE)


def test_training_applies_a_recipe_with_every_released_key(corpus, tmp_path):
    recipe = RECIPE | {"schedule": RECIPE["schedule"] | {"train_only": []}}
    train(corpus, tmp_path / "m", config=recipe, frontend=FORMAT_1 / "phones", device="cpu")
    features = RECIPE["features"] | {"borrowed": RECIPE["frontend"]}
    expected = {"text": RECIPE["text"], "units": "subwords", "features": features, "network": {"stride": 3}}
    assert_contains(read_json(tmp_path / "m/model.json"), expected)
    assert read_json(tmp_path / "m/model.json")["training"]["parameters"] == pytest.approx(10_000, rel=0.3)


@pytest.mark.parametrize("name", ONNX_MODELS)
def test_export_gives_the_released_interface_and_log_probs(name, asr, tmp_path):
    assert asr("export", FORMAT_1 / name, "--out", tmp_path / "m.onnx").exit_code == 0
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    (log_probs,) = session.run(["log_probs"], {"samples": WAVEFORM})
    np.testing.assert_allclose(log_probs, EXPECTED_LOG_PROBS[f"{name}/torch"], atol=5e-3)
    released = onnxruntime.InferenceSession(FORMAT_1 / name / "network.onnx").get_modelmeta().custom_metadata_map
    for key in ("labels", "sample_rate", "frame_seconds"):
        assert session.get_modelmeta().custom_metadata_map[key] == released[key]


@pytest.mark.parametrize("name", ["subwords", "phones"])
def test_int8_export_quantizes_the_same_matrices(name, asr, tmp_path):
    """The mel filters and the DCT must stay in float32."""

    def count_products(path):
        return Counter(node.op_type for node in onnx.load(path).graph.node if "MatMul" in node.op_type)

    assert asr("export", FORMAT_1 / name, "--int8", "--out", tmp_path / "m.onnx").exit_code == 0
    assert count_products(tmp_path / "m.onnx") == count_products(FORMAT_1 / name / "network.onnx")


def test_json_outputs_and_keyword_indexes_have_every_released_key(asr, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    actual, expected = collect_json_keys(asr), read_json(FORMAT_1 / "json-keys.json")
    assert [f"{name}: {key}" for name, keys in expected.items() for key in keys if key not in actual[name]] == []
