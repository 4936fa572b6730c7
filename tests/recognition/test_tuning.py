import json
import shutil
from dataclasses import replace

import pytest

from asr_cli.decoding.settings import SearchSettings
from asr_cli.lm.estimation import estimate
from asr_cli.model_io.dev_nbest import read_dev_nbest
from asr_cli.model_io.directory import DevScore, ModelDirectory
from tests.synthetic_audio import generate_sentences, write_corpus

TEXTS = generate_sentences(60, seed=21)


@pytest.fixture(scope="module")
def unseen_corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("unseen"), TEXTS)


@pytest.fixture
def model(toy_model, tmp_path):
    directory = ModelDirectory.open(shutil.copytree(toy_model, tmp_path / "m"))
    return directory.save(dev=replace(directory.spec.dev, wer=0.0))


@pytest.fixture
def mistuned_model(model):
    """Its settings delete words, so that tuning on any corpus gains."""
    return model.save(search=SearchSettings(lm_weight=30.0, word_bonus=-50.0))


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.path.iterdir()}


def assert_rejected(asr, directory, arguments, reason):
    expected = read_files(directory)
    result = asr("tune", directory.path, *arguments)
    assert (result.exit_code, reason in result.stderr) == (1, True), result.stderr
    assert read_files(directory) == expected


def test_better_settings_are_stored_and_each_tuning_can_be_undone(asr, mistuned_model, unseen_corpus, toy_model):
    original = read_files(mistuned_model)
    assert "--restore" in asr("tune", mistuned_model.path, unseen_corpus).stderr
    tuned = ModelDirectory.open(mistuned_model).spec
    assert tuned.search.lm_weight < 5
    assert (
        json.loads(asr("score", unseen_corpus, "--model", mistuned_model.path, "--json").stdout)["wer"] == tuned.dev.wer
    )
    assert len(read_dev_nbest(mistuned_model)) == tuned.dev.utterances == len(TEXTS)
    asr("tune", mistuned_model.path, unseen_corpus, "--lm", toy_model / "lm.bin", "--force")
    lm_name = ModelDirectory.open(mistuned_model).spec.lm
    assert lm_name != "lm.bin"
    asr("tune", mistuned_model.path, "--restore")
    assert ModelDirectory.open(mistuned_model).spec == tuned
    asr("tune", mistuned_model.path, "--restore")
    (mistuned_model.path / lm_name).unlink()
    assert read_files(mistuned_model) == original
    assert_rejected(asr, mistuned_model, ["--restore"], "no earlier settings")


def test_settings_that_gain_nothing_are_not_stored(asr, model, unseen_corpus, tmp_path):
    expected = read_files(model)
    result = asr("tune", model.path, unseen_corpus)
    assert (result.exit_code, "unchanged" in result.stderr, read_files(model)) == (0, True, expected)
    estimate([["mama", "tata"]], 2).save(tmp_path / "other.arpa")
    assert_rejected(asr, model, [unseen_corpus, "--lm", tmp_path / "other.arpa"], "not clearly better")


def test_forced_switch_to_an_unrelated_lm_is_never_worse_than_greedy(asr, model, unseen_corpus, tmp_path):
    estimate([["mama", "tata", "kaka"], ["mat", "tot"]], 2).save(tmp_path / "other.arpa")
    asr("tune", model.path, unseen_corpus, "--lm", tmp_path / "other.arpa", "--force")
    (tmp_path / "other.arpa").unlink()
    spec = ModelDirectory.open(model).spec
    assert spec.lm != "lm.bin"
    assert json.loads(asr("score", unseen_corpus, "--model", model.path, "--json").stdout)["wer"] == spec.dev.wer
    assert spec.dev.wer <= spec.dev.greedy_wer


def test_too_few_words_are_rejected(asr, mistuned_model, tmp_path):
    assert_rejected(asr, mistuned_model, [write_corpus(tmp_path / "one", TEXTS[:1])], "at least 200")


def test_training_audio_is_rejected_under_any_name_or_excluded(
    asr, mistuned_model, toy_corpus, unseen_corpus, tmp_path
):
    copy = shutil.copytree(toy_corpus.parent, tmp_path / "copy") / toy_corpus.name
    assert_rejected(asr, mistuned_model, [copy], "trained on 60 of its 60")
    assert "Excluded 60 utterances" in asr("tune", mistuned_model.path, copy, unseen_corpus).stderr
    assert ModelDirectory.open(mistuned_model).spec.dev.utterances == len(TEXTS)


def test_training_data_is_recognised_without_audio_hashes(asr, model, toy_corpus, unseen_corpus):
    (model.path / "training-audio.txt").unlink()
    assert_rejected(asr, model, [toy_corpus], "built from its transcripts")
    assert_rejected(asr, model.save(dev=DevScore(10, 0.6, 0.3, 0.5, 0.2)), [unseen_corpus], "looks like training data")


def test_lm_of_the_tuning_transcripts_is_rejected(asr, mistuned_model, unseen_corpus, tmp_path):
    estimate([text.upper().split() for text in TEXTS], 4).save(tmp_path / "leak.arpa")
    assert_rejected(asr, mistuned_model, [unseen_corpus, "--lm", tmp_path / "leak.arpa"], "built from its transcripts")


def test_forced_tuning_on_an_invalid_corpus_records_no_score(asr, mistuned_model, toy_corpus):
    nbest_lists = read_dev_nbest(mistuned_model)
    assert asr("tune", mistuned_model.path, toy_corpus, "--force").exit_code == 0
    spec = ModelDirectory.open(mistuned_model).spec
    assert (spec.dev, spec.search != mistuned_model.spec.search, read_dev_nbest(mistuned_model)) == (
        None,
        True,
        nbest_lists,
    )


def test_dry_run_changes_nothing(asr, mistuned_model, unseen_corpus):
    expected = read_files(mistuned_model)
    assert "Best:" in asr("tune", mistuned_model.path, unseen_corpus, "--dry-run", "--force").stdout
    assert read_files(mistuned_model) == expected
