import shutil
from pathlib import Path

import pytest

from asr_cli import Recognizer, train
from asr_cli.corpus.reading import read_corpus
from tests.recipes import make_frontend_recipe, make_tiny_recipe
from tests.synthetic_audio import LETTER_FREQUENCIES, WORDS, generate_sentences, write_corpus
from tests.training.helpers import run_training


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"), generate_sentences(12))


@pytest.fixture(scope="module")
def plain_files(corpus, tmp_path_factory):
    return list_files(train(corpus, tmp_path_factory.mktemp("plain"), config=make_tiny_recipe(), device="cpu").path)


def list_files(directory):
    return {path.relative_to(directory).as_posix() for path in directory.rglob("*")}


def write_user_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(f"user's {name}")
    return set(names)


def write_lexicon(path):
    path.write_text(
        "".join(f"{word} {' '.join(f'P{LETTER_FREQUENCIES[c]}' for c in word)}\n" for word in WORDS), "utf-8"
    )
    return path


@pytest.mark.parametrize("kind", ["tuned", "teacher", "frontend", "subwords", "phones", "damaged"])
def test_overwrite_removes_the_old_model_only(kind, asr, corpus, toy_model, toy_dev, plain_files, tmp_path):
    out = tmp_path / "m"
    options = {
        "teacher": {"teacher": toy_model, "unlabelled": toy_dev},
        "frontend": {"frontend": toy_model, "config": make_frontend_recipe(3)},
        "subwords": {"tables": {"units": {"kind": "subwords", "size": 14}}},
        "phones": {"lexicon": write_lexicon(tmp_path / "words.dic")},
    }
    run_training(corpus, out, **options.get(kind, {}))
    if kind == "tuned":
        assert asr("tune", out, toy_dev, "--lm", toy_model / "lm.bin", "--force").exit_code == 0
    if kind == "damaged":
        (out / "model.json").write_text("{")
    else:
        assert list_files(out) > plain_files or kind == "frontend"
    user_files = write_user_files(out, "notes.txt", "lm-mine.bin", *["lexicon.txt"] * (kind != "phones"))
    run_training(corpus, out, overwrite=True)
    assert list_files(out) == plain_files | user_files
    assert all((out / name).read_text() == f"user's {name}" for name in user_files)


def test_user_files_with_colliding_names_are_renamed(corpus, tmp_path):
    names = write_user_files(tmp_path, "model.json", "lm.bin", "lm.backup-1.bin", "frontend/encoder.safetensors")
    assert "lm.backup-2.bin" in run_training(corpus, tmp_path, overwrite=True).log
    contents = {path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert contents >= {f"user's {name}".encode() for name in names}
    assert Recognizer.load(tmp_path).transcribe([0.0] * 16_000, 16_000).text == ""


def test_file_of_the_old_model_survives_if_it_is_an_input(corpus, toy_model, toy_dev, tmp_path):
    run_training(corpus, tmp_path, teacher=toy_model, unlabelled=toy_dev)
    labels = tmp_path / "model-labelled.jsonl"
    assert all(utterance.audio.is_file() for utterance in read_corpus(labels).utterances)
    expected = labels.read_bytes()
    run_training([corpus, labels], tmp_path, overwrite=True)
    assert labels.read_bytes() == expected


def test_interrupted_replacement_is_completed_by_the_same_command(
    corpus, toy_model, plain_files, tmp_path, monkeypatch
):
    out, replace = shutil.copytree(toy_model, tmp_path / "m"), Path.replace

    def interrupt_at_weights(path, target):
        if target == out / "weights.safetensors":
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupt_at_weights)
        run_training(corpus, out, overwrite=True)
    assert not (out / "model.json").exists()
    run_training(corpus, out, overwrite=True)
    assert list_files(out) == plain_files
