import shutil

import pytest

from asr_cli import Recognizer
from asr_cli.lm.estimation import estimate
from asr_cli.lm.loading import load_lm
from asr_cli.model_io.directory import ModelDirectory
from tests.recipes import STORED
from tests.synthetic_audio import WORDS, generate_sentences, synthesize_speech, write_corpus
from tests.training.helpers import read_dev_split, run_training

SHORT = {"schedule": {"steps": 2, "learning_rate": 1e-5}}


@pytest.fixture(scope="module")
def new_corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("new"), generate_sentences(12, words=["kɛ", "mo"]))


def read_vocabulary(model_directory):
    return set(load_lm(ModelDirectory.open(model_directory).lm_path).words[3:])


def copy_with_lm(source, destination, lm):
    lm.save(shutil.copytree(source, destination) / "lm-0123abcd.bin")
    return ModelDirectory.open(destination).save(lm="lm-0123abcd.bin").path


def test_initial_lm_is_interpolated_with_new_transcripts_and_text(toy_model, new_corpus, tmp_path):
    assert f"the LM of {toy_model} 25%" in run_training(new_corpus, tmp_path / "m", init=toy_model, config=SHORT).log
    assert read_vocabulary(tmp_path / "m") == {*WORDS, "kɛ"}
    (tmp_path / "more.txt").write_text("mama kaka\n")
    run_training(
        new_corpus, tmp_path / "m", init=tmp_path / "m", text=tmp_path / "more.txt", config=SHORT, overwrite=True
    )
    assert read_vocabulary(tmp_path / "m") == {*WORDS, "kɛ", "mama", "kaka"}


def test_lm_of_a_stored_model_is_kept(new_corpus, tmp_path):
    run_training(new_corpus, tmp_path / "m", init=STORED / "model", config=SHORT)
    assert read_vocabulary(tmp_path / "m") == {*read_vocabulary(STORED / "model"), "kɛ"}


def test_lm_chosen_by_tuning_is_the_one_interpolated(toy_model, new_corpus, tmp_path):
    start = copy_with_lm(toy_model, tmp_path / "start", estimate([["TOTO", "MAMA"]], 2))
    run_training(new_corpus, tmp_path / "m", init=start, config=SHORT)
    assert read_vocabulary(tmp_path / "m") == {"toto", "mama", "kɛ", "mo"}


def test_lm_of_another_unit_falls_back_to_the_trained_lm(toy_model, new_corpus, tmp_path):
    start = copy_with_lm(toy_model, tmp_path / "start", estimate([list("ka▁mo")], 2, "character"))
    assert "cannot be interpolated" in run_training(new_corpus, tmp_path / "m", init=start, config=SHORT).log
    assert read_vocabulary(tmp_path / "m") == {*WORDS, "kɛ"}


def test_lm_is_dropped_on_request_or_for_another_language(toy_model, new_corpus, tmp_path, monkeypatch):
    run_training(new_corpus, tmp_path / "asked", init=toy_model, config=SHORT | {"lm": {"init_weight": 0}})
    assert read_vocabulary(tmp_path / "asked") == {"kɛ", "mo"}
    monkeypatch.setattr("asr_cli.training.language_model._OTHER_LANGUAGE_MIN_TOKENS", 20)
    foreign = write_corpus(tmp_path / "foreign", generate_sentences(12, words=["kɛ", "tɛ"]))
    assert "another language" in run_training(foreign, tmp_path / "dropped", init=toy_model, config=SHORT).log
    assert read_vocabulary(tmp_path / "dropped") == {"kɛ", "tɛ"}
    run_training(foreign, tmp_path / "kept", init=toy_model, config=SHORT | {"lm": {"init_weight": 0.3}})
    assert read_vocabulary(tmp_path / "kept") == {*WORDS, "kɛ", "tɛ"}


def test_dev_set_that_the_initial_model_trained_on_is_neither_tuned_on_nor_scored(toy_model, toy_corpus, tmp_path):
    assert "was trained on the dev set" in run_training(toy_corpus, tmp_path / "m", init=toy_model, config=SHORT).log
    spec = ModelDirectory.open(tmp_path / "m").spec
    assert (spec.dev, spec.search) == (None, ModelDirectory.open(toy_model).spec.search)


def test_dev_set_is_split_from_audio_that_is_new_to_the_initial_model(toy_model, tmp_path):
    extended = write_corpus(tmp_path / "extended", [*generate_sentences(60), *generate_sentences(12, seed=9)])
    run_training(extended, tmp_path / "m", init=toy_model, config=SHORT)
    dev_indices = [int(name[1:]) for name in read_dev_split(tmp_path / "m")["utterances"]]
    assert min(dev_indices) >= 60
    assert ModelDirectory.open(tmp_path / "m").spec.dev.utterances == len(dev_indices)


def test_output_rows_are_matched_by_label(toy_model, tmp_path):
    corpus = write_corpus(tmp_path / "new", generate_sentences(12, words=["kɛ", "mo"]))
    frozen = {"schedule": {"steps": 1, "learning_rate": 0}}
    assert "new symbols: ɛ" in run_training(corpus, tmp_path / "m", init=toy_model, config=frozen, dev=corpus).log
    assert Recognizer.load(tmp_path / "m", greedy=True).transcribe(synthesize_speech("ŋa tok"), 16_000).text == "ŋa tok"
