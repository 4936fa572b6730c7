import math
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from asr_cli import AsrError
from asr_cli.model_io.directory import ModelDirectory
from asr_cli.training.trainer import Trainer
from tests.recipes import make_tiny_recipe, write_recipe
from tests.synthetic_audio import (
    write_jsonl,
)
from tests.training.helpers import read_weights, run_training


def inject_nan_gradients(monkeypatch, is_affected):
    original, calls = Trainer.train_step, iter(range(10**6))

    def step(self, batches, rate):
        hook = self.model.output.weight.register_hook(lambda g: g * math.nan) if is_affected(next(calls)) else None
        loss = original(self, batches, rate)
        if hook:
            hook.remove()
        return loss

    monkeypatch.setattr(Trainer, "train_step", step)


def test_step_with_nan_gradient_is_skipped_and_counted(corpus, tmp_path, monkeypatch):
    inject_nan_gradients(monkeypatch, lambda step: step == 2)
    assert "Skipped 1 of the steps" in run_training(corpus, tmp_path / "m", 6).log
    assert all(np.isfinite(value).all() for value in safetensors.numpy.load(read_weights(tmp_path / "m")).values())


def test_consecutive_nan_gradients_stop_training(corpus, tmp_path, monkeypatch):
    inject_nan_gradients(monkeypatch, lambda step: step > 2)
    with pytest.raises(AsrError, match="diverged"):
        run_training(corpus, tmp_path / "m", 100)
    assert not (tmp_path / "m/model.json").exists()


def test_time_limit_drives_the_schedule_to_its_end(corpus, tmp_path, simulated_clock):
    statuses = run_training(corpus, tmp_path / "m", 10**8, max_minutes=10).statuses
    learning_rates = [status.learning_rate for status in statuses]
    assert 20 < len(statuses) <= 60  # at 10 s a step
    assert statuses[-1].progress == 1
    assert max(learning_rates) == pytest.approx(0.02)
    assert learning_rates[-1] < 0.1 * max(learning_rates)
    assert ModelDirectory.open(tmp_path / "m").spec.dev


def run_on_two_ranks(*arguments):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*torchrun, "--nproc-per-node=2", "-m", "asr_cli", "train", "--device=cpu", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=240)


def test_two_ranks_match_one_rank_and_count_dev_once(corpus, toy_dev, tmp_path):
    write_jsonl(corpus, [{"audio_filepath": "gone.wav", "text": "ka"}], "a")
    options = [corpus, "--dev", toy_dev, "--config", write_recipe(tmp_path / "tiny.toml", make_tiny_recipe(5))]
    refused = run_on_two_ranks(*options, "--out", tmp_path / "two")
    assert refused.returncode != 0
    assert refused.stderr.count("gone.wav") == 1
    result = run_on_two_ranks(*options, "--out", tmp_path / "two", "--skip-bad")
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Finished") == result.stderr.count("on 2 cpu ranks") == 1
    assert ModelDirectory.open(tmp_path / "two").spec.dev.utterances == 10
    run_training(corpus, tmp_path / "one", 5, dev=toy_dev, skip_bad=True)
    one, two = (safetensors.numpy.load(read_weights(tmp_path / name)) for name in ("one", "two"))
    assert all(np.allclose(one[name], two[name], atol=1e-3) for name in one)


def test_two_ranks_support_self_training(corpus, toy_model, toy_dev, tmp_path):
    recipe = write_recipe(tmp_path / "short.toml", {"schedule": {"steps": 10, "learning_rate": 1e-4}})
    options = ["--init", toy_model, "--unlabelled", toy_dev, "--config", recipe, "--out", tmp_path / "m"]
    result = run_on_two_ranks(corpus, *options)
    assert (result.returncode, "kept pseudo-labels for" in result.stderr) == (0, True), result.stderr
