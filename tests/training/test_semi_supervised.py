import json
from types import SimpleNamespace

import numpy as np
import pytest

from asr_cli import Recognizer, score, train
from asr_cli.corpus.reading import read_corpus
from asr_cli.corpus.utterance import Utterance
from asr_cli.training.semi_supervised.pseudo_labels import PseudoLabel, select_confident
from asr_cli.training.trainer import Trainer
from tests.recipes import InterruptingReporter, make_tiny_recipe, write_recipe
from tests.synthetic_audio import generate_sentences, synthesize_speech, write_audio, write_corpus, write_jsonl

RECORDING_TEXTS = generate_sentences(40, seed=7)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    pause = np.zeros(24_000, np.float32)
    samples = np.concatenate([part for text in RECORDING_TEXTS for part in (synthesize_speech(text), pause)])
    return write_audio(tmp_path_factory.mktemp("unlabelled") / "long talk.wav", samples)


def read_pseudo_labels(model):
    return [json.loads(line) for line in (model / "model-labelled.jsonl").read_text().splitlines()]


def test_selection_keeps_the_top_fraction_and_all_above_the_threshold():
    rows = [Utterance(str(number), None, None) for number in range(5)]

    def select_ids(*confidences, **options):
        labels = [*(PseudoLabel("a", confidence) for confidence in confidences), PseudoLabel("", 0)]
        return [row.id for row in select_confident(rows, labels, **options)]

    assert select_ids(0.3, 0.6, 0.1, 0.5) == ["1", "3"]
    assert select_ids(0.85, 0.99, 0.1, 0.95) == ["0", "1", "3"]
    assert select_ids(0.3, 0.6, 0.1, 0.5, keep_fraction=0.75) == ["0", "1", "3"]


def test_self_training_labels_a_long_recording_and_resumes_exactly(recording, toy_dev, tmp_path):
    small_corpus = write_corpus(tmp_path / "small", generate_sentences(20))
    options = {
        "dev": toy_dev,
        "unlabelled": [recording, small_corpus.parent],
        "config": make_tiny_recipe(160),
        "device": "cpu",
    }
    model = train(small_corpus, tmp_path / "m", **options)
    rows = read_pseudo_labels(model.path)
    assert len(rows) >= 20
    assert all(row["model_labelled"] and row["id"].endswith(tuple("0123456789")) for row in rows)
    assert {row.audio.name for row in read_corpus(model.path / "model-labelled.jsonl").utterances} == {recording.name}
    assert score([RECORDING_TEXTS[int(row["id"][-4:]) - 1] for row in rows], [row["text"] for row in rows]).wer < 0.2
    assert 0 < model.spec.training.pseudo_labelled_hours < model.spec.training.hours
    reporter = InterruptingReporter()
    for reporter.max_progress in (0.6, 0.95):  # between two rounds, and in the final supervised phase
        with pytest.raises(KeyboardInterrupt):
            train(small_corpus, tmp_path / "again", reporter=reporter, **options)
    again = train(small_corpus, tmp_path / "again", **options)
    assert (again.path / "weights.safetensors").read_bytes() == (model.path / "weights.safetensors").read_bytes()


@pytest.mark.parametrize("has_teacher", [False, True])
def test_supervised_steps_precede_each_round_and_end_the_run(
    toy_model, toy_dev, recording, tmp_path, monkeypatch, has_teacher
):
    small_corpus, step_frames, step = write_corpus(tmp_path / "small", generate_sentences(20)), [], Trainer.train_step

    def record_step(trainer, inputs, progress):
        step_frames.append({example.first_frame for batch in inputs.batches for example in batch.examples})
        return step(trainer, inputs, progress)

    monkeypatch.setattr(Trainer, "train_step", record_step)
    schedule = {"steps": 40, "batch_seconds": 16, "learning_rate": 1e-4, "transcripts_alone": 0.25, "labellings": 2}
    config = {"schedule": schedule}
    options = {"init": toy_model, "dev": toy_dev, "unlabelled": recording, "config": config, "device": "cpu"}
    train(small_corpus, tmp_path / "m", teacher=toy_model if has_teacher else None, **options)
    transcribed = set(sorted(set().union(*step_frames))[:20])  # they come first in the cache
    assert set().union(*step_frames[10:22]) - transcribed
    assert (set().union(*step_frames[23:27]) <= transcribed) != has_teacher  # the second round follows step 27
    assert set().union(*step_frames[27:30]) - transcribed
    assert set().union(*step_frames[30:]) == transcribed


def test_round_is_skipped_if_dev_cer_has_risen(asr, toy_model, toy_corpus, recording, tmp_path, monkeypatch):
    rates = iter([0.2, 0.3, 0.205, 0.1])
    monkeypatch.setattr(
        "asr_cli.training.semi_supervised.self_training.score", lambda *_, **__: SimpleNamespace(cer=next(rates))
    )
    recipe = write_recipe(tmp_path / "r.toml", {"schedule": {"steps": 12, "learning_rate": 1e-4, "labellings": 4}})
    options = ["--init", toy_model, "--unlabelled", recording, "--config", recipe, "--out", tmp_path / "m"]
    rounds = [line for line in asr("train", toy_corpus, *options).stderr.splitlines() if "Self-training" in line]
    assert ["kept pseudo-labels" in line for line in rounds] == [True, False, True, True]


def test_teacher_needs_no_transcripts(asr, toy_model, toy_corpus, tmp_path):
    options = ["--teacher", toy_model, "--config", write_recipe(tmp_path / "recipe.toml", make_tiny_recipe(200))]
    assert (
        "pseudo-labels replace them"
        in asr("train", "--unlabelled", toy_corpus.parent, "-o", tmp_path / "m", *options).stderr
    )
    assert {row["labelled_by"] for row in read_pseudo_labels(tmp_path / "m")} == {str(toy_model)}
    student, texts = Recognizer.load(tmp_path / "m"), generate_sentences(8, seed=5)
    assert score(texts, [student.transcribe(synthesize_speech(text), 16_000).text for text in texts]).cer < 0.15


def test_teacher_labels_untranscribed_recordings_of_the_corpus(toy_model, recording, tmp_path):
    train(recording.parent, tmp_path, teacher=toy_model, config=make_tiny_recipe(1))
    assert (
        score([" ".join(RECORDING_TEXTS)], [" ".join(row["text"] for row in read_pseudo_labels(tmp_path))]).wer < 0.05
    )


def test_teacher_never_labels_transcribed_or_dev_speech(toy_model, toy_corpus, toy_dev, recording, tmp_path):
    unlabelled = [toy_corpus.parent, toy_dev, write_jsonl(tmp_path / "p.jsonl", [{"audio_filepath": str(recording)}])]
    train(toy_corpus, tmp_path / "m", dev=toy_dev, unlabelled=unlabelled, teacher=toy_model, config=make_tiny_recipe(1))
    assert all(row["audio_filepath"].endswith(recording.name) for row in read_pseudo_labels(tmp_path / "m"))


def test_teacher_requires_readable_unlabelled_audio(asr, toy_model, toy_corpus, tmp_path):
    options = ["train", toy_corpus, "-o", tmp_path / "m", "--teacher", toy_model]
    assert "needs audio to label" in asr(*options).stderr
    assert "no speech that lacks a transcript" in asr(*options, "--unlabelled", toy_corpus.parent).stderr
    (tmp_path / "bad.wav").write_text("not audio")
    assert "bad.wav" in asr(*options, "--unlabelled", tmp_path / "bad.wav").stderr
