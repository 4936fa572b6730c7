import json

import pytest

from asr_cli import train
from asr_cli.model_io.dev_nbest import read_dev_nbest
from asr_cli.training import finalization
from asr_cli.training.trainer import Trainer
from asr_cli.training.validation import Validator
from tests.recipes import make_tiny_recipe
from tests.synthetic_audio import generate_sentences, write_corpus, write_jsonl
from tests.training.helpers import read_dev_split, read_weights, run_training

TEXTS = generate_sentences(12, seed=11)


@pytest.fixture
def three_speakers(tmp_path):
    manifest = write_corpus(tmp_path / "corpus", TEXTS)
    rows = [{"audio_filepath": f"u{i}.wav", "text": text, "speaker": f"s{i % 3}"} for i, text in enumerate(TEXTS)]
    return write_jsonl(manifest, rows)


@pytest.fixture
def trained_frames(monkeypatch):
    """For each step, the first cache frame of each example."""
    steps, original = [], Trainer.train_step

    def record_step(trainer, step, progress):
        steps.append({example.first_frame for batch in step.batches for example in batch.examples})
        return original(trainer, step, progress)

    monkeypatch.setattr(Trainer, "train_step", record_step)
    return steps


@pytest.mark.parametrize("mode", ["supervised", "self-training", "teacher"])
def test_dev_is_scored_unseen_and_then_trained_on(mode, three_speakers, trained_frames, tmp_path, monkeypatch, request):
    evaluations, tuned_on = [], []
    compute_scores, fit_decoder = Validator.compute_log_probs, finalization.tune_decoder

    def record_scores(monitor, network):
        log_probs = compute_scores(monitor, network)
        evaluations.append((len(trained_frames), log_probs, {item.entry.first_frame for item in monitor.utterances}))
        return log_probs

    def record_tuning(model, lm, log_probs, *arguments):
        tuned_on.append(log_probs)
        return fit_decoder(model, lm, log_probs, *arguments)

    options = {"config": make_tiny_recipe(20, data={"dev_share": 0.33})}
    if mode != "supervised":
        start = request.getfixturevalue("toy_model")
        schedule = {"steps": 20, "batch_seconds": 16, "learning_rate": 1e-4, "transcripts_alone": 0.25}
        options = {"config": {"schedule": schedule, "data": {"dev_share": 0.33}}, "init": start}
        options |= {"unlabelled": request.getfixturevalue("toy_dev"), "teacher": start if mode == "teacher" else None}
    trained_frames.clear()
    monkeypatch.setattr(Validator, "compute_log_probs", record_scores)
    monkeypatch.setattr(finalization, "tune_decoder", record_tuning)
    model = train(three_speakers, tmp_path / "m", device="cpu", **options)

    ((scored_at, _, dev_frames),) = [entry for entry in evaluations if entry[1] is tuned_on[0]]
    assert scored_at == read_dev_split(model.path)["held_out_steps"] >= 13
    assert dev_frames.isdisjoint(set().union(*trained_frames[:scored_at]))
    assert dev_frames <= set().union(*trained_frames[scored_at:])
    assert len(trained_frames) == model.spec.training.steps == 20
    assert model.spec.dev.utterances == len(read_dev_nbest(model)) == 4
    metrics = [json.loads(line) for line in (model.path / "metrics.jsonl").read_text().splitlines()]
    assert max(row["step"] for row in metrics if "dev_cer" in row) <= scored_at


def test_split_is_named_and_all_utterances_are_recorded(three_speakers, tmp_path):
    log = run_training(three_speakers, tmp_path / "m", tables={"data": {"dev_share": 0.33}}).log
    split = read_dev_split(tmp_path / "m")
    (speaker,) = {int(name[1:]) % 3 for name in split["utterances"]}
    assert (split["by"], len(split["utterances"])) == ("speaker", 4)
    assert f"split off by speaker (s{speaker})" in log
    training = json.loads((tmp_path / "m/model.json").read_text())["training"]
    assert (training["utterances"], training["model_labelled_hours"]) == (12, 0)


def test_given_dev_set_is_never_trained_on(three_speakers, toy_dev, trained_frames, tmp_path):
    run_training(three_speakers, tmp_path / "m", 20, dev=toy_dev)
    assert len(set().union(*trained_frames)) == 12
    assert not (tmp_path / "m/dev-split.json").exists()


def test_resuming_around_the_merge_gives_the_same_model(three_speakers, tmp_path, checkpoint_every_step):
    run_training(three_speakers, tmp_path / "whole", 20)
    merge_step = read_dev_split(tmp_path / "whole")["held_out_steps"]
    for step in (merge_step, merge_step + 1, merge_step + 3):
        run_training(three_speakers, tmp_path / "resumed", 20, interrupt_step=step)
    assert f"Resuming from step {merge_step + 2}" in run_training(three_speakers, tmp_path / "resumed", 20).log
    run_training(three_speakers, tmp_path / "damaged", 20, interrupt_step=merge_step + 3)
    (tmp_path / "damaged/.training/dev-log-probs.safetensors").write_bytes(b"truncated")
    assert "are damaged" in run_training(three_speakers, tmp_path / "damaged", 20).log
    for name in ("resumed", "damaged"):
        assert read_weights(tmp_path / name) == read_weights(tmp_path / "whole")
        assert read_dev_nbest(tmp_path / name) == read_dev_nbest(tmp_path / "whole")


def test_time_limit_leaves_steps_for_the_dev_set(three_speakers, tmp_path, simulated_clock):
    step_count = len(run_training(three_speakers, tmp_path / "m", 10**8, max_minutes=10).statuses)
    assert 0.6 * step_count < read_dev_split(tmp_path / "m")["held_out_steps"] < 0.9 * step_count
