import shutil

import pytest
import torch

from asr_cli import AsrError, Recognizer, train
from asr_cli.model_io.network import load_frozen_encoder
from tests.pretrained import write_whisper
from tests.recipes import make_frontend_recipe, make_tiny_recipe, write_recipe
from tests.synthetic_audio import synthesize_speech


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return write_whisper(tmp_path_factory.mktemp("whisper"))


def test_model_stores_its_encoder_and_can_be_fine_tuned(asr, whisper, toy_corpus, tmp_path):
    source = shutil.copytree(whisper, tmp_path / "source")
    recipe = write_recipe(tmp_path / "recipe.toml", make_frontend_recipe(120, layer=1))
    assert not asr("train", toy_corpus, "-o", tmp_path / "m", "--frontend", source, "--config", recipe).exit_code
    shutil.rmtree(source)
    moved = (tmp_path / "m").rename(tmp_path / "moved")
    assert Recognizer.load(moved).transcribe(synthesize_speech("tama tok oka"), 16_000).text == "tama tok oka"
    assert "layer 1 of" in asr("info", moved).stdout
    tuned = train(toy_corpus, moved, init=moved, config={"schedule": {"steps": 2}}, overwrite=True, device="cpu")
    assert Recognizer.load(tuned).transcribe(synthesize_speech("tama tok oka"), 16_000).text == "tama tok oka"


@pytest.mark.parametrize("joined", [False, True])
def test_trained_model_works_as_frontend(toy_model, toy_corpus, tmp_path, joined):
    model = train(
        toy_corpus, tmp_path, frontend=toy_model, config=make_frontend_recipe(60, joined=joined), device="cpu"
    )
    assert model.spec.features.dim == 32 + 24 * joined
    assert Recognizer.load(model).transcribe(synthesize_speech("tama tok oka"), 16_000).text == "tama tok oka"


def test_default_layer_is_the_bottleneck(toy_corpus, tmp_path):
    layers = [{"kind": "dense", "width": width} for width in (8, 32, 32)]
    model = train(toy_corpus, tmp_path, config=make_tiny_recipe(1, network={"layers": layers}), device="cpu")
    assert load_frozen_encoder(model.path, None, "cpu")(torch.ones(6400)).shape[1] == 8


@pytest.mark.parametrize(
    ("recipe", "message"),
    [({"frontend": {"layer": 4}}, "from 1 to 3"), ({"features": {"bands": 40}}, "joined = true")],
)
def test_invalid_frontend_settings_are_rejected(whisper, toy_corpus, tmp_path, recipe, message):
    with pytest.raises(AsrError, match=message):
        train(toy_corpus, tmp_path / "m", frontend=whisper, config=recipe)


def test_frontend_is_suggested_for_a_small_corpus(asr, toy_corpus, tmp_path):
    recipe = write_recipe(tmp_path / "recipe.toml", make_tiny_recipe(1))
    assert "--frontend" in asr("train", toy_corpus, "-o", tmp_path / "m", "--config", recipe).stderr
