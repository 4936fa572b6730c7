import time
from types import SimpleNamespace

import pytest

from asr_cli.training.trainer import Trainer
from tests.synthetic_audio import generate_sentences, write_corpus


@pytest.fixture
def simulated_clock(monkeypatch):
    """Each step takes 10 s on the training loop's clock, whatever the machine's speed."""
    clock, original = SimpleNamespace(offset=0.0), Trainer.train_step

    def take_slow_step(trainer, step, progress):
        clock.offset += 10
        return original(trainer, step, progress)

    monkeypatch.setattr(Trainer, "train_step", take_slow_step)
    monkeypatch.setattr(
        "asr_cli.training.loop.time", SimpleNamespace(monotonic=lambda: time.monotonic() + clock.offset)
    )


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus", generate_sentences(12))


@pytest.fixture
def checkpoint_every_step(monkeypatch):
    monkeypatch.setattr("asr_cli.training.loop._CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("asr_cli.training.loop._CHECKPOINT_SPACING", 0)
