import numpy as np
import pytest

from asr_cli.model_io.directory import ModelDirectory
from tests.synthetic_audio import (
    generate_sentences,
    generate_tone,
    synthesize_speech,
    write_corpus,
    write_jsonl,
)
from tests.training.helpers import add_utterance, run_training


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus", generate_sentences(12))


def test_unusable_utterances_are_reported_and_skipped(corpus, toy_dev, tmp_path):
    for name, samples in {
        "none": [],
        "ten": np.ones(10),
        "frame": generate_tone(0.025),
        "zeros": np.zeros(32_000),
    }.items():
        add_utterance(corpus, f"{name}.wav", samples, "ka")
    add_utterance(corpus, "rushed.wav", generate_tone(0.2), "ka mo " * 10)
    add_utterance(corpus, "long.wav", np.tile(synthesize_speech("ka"), 341), "ka")
    add_utterance(corpus, "tag.wav", synthesize_speech("ka"), "<noise>")
    log = run_training(corpus, tmp_path / "m", dev=toy_dev).log
    for row, name in enumerate(["none", "ten", "frame", "zeros", "rushed", "long", "tag"], 13):
        assert f"corpus.jsonl:{row} ({name})" in log
    spec = ModelDirectory.open(tmp_path / "m").spec
    assert (spec.training.utterance_count, spec.network.stride) == (12, 4)


def test_stride_is_lowered_if_many_utterances_are_unalignable(corpus, toy_dev, tmp_path):
    for index in range(5):
        add_utterance(corpus, f"fast{index}.wav", generate_tone(0.5), "kamo kamo kamo kamo")
    assert "Stride lowered from 4 to 2" in run_training(corpus, tmp_path / "m", dev=toy_dev).log
    assert ModelDirectory.open(tmp_path / "m").spec.training.utterance_count == 17


def test_invalid_utterances_stop_training_before_the_first_step(asr, corpus, tmp_path):
    write_jsonl(corpus, [{"audio_filepath": "gone.wav", "text": "ka"}], "a")
    result = asr("train", corpus, "--out", tmp_path / "m")
    assert result.exit_code == 1
    assert all(part in result.stderr.splitlines()[-1] for part in ("corpus.jsonl:13", "gone.wav", "--skip-bad"))
    assert not (tmp_path / "m").exists()
    assert "gone.wav" in run_training(corpus, tmp_path / "m", skip_bad=True).log


def test_rare_characters_and_tags_are_reported_before_training(corpus, toy_dev, tmp_path):
    add_utterance(corpus, "odd.wav", synthesize_speech("kam tok moŋ tama"), "kaс 7 [UNK]")
    log = run_training(corpus, tmp_path / "m", dev=toy_dev).log.partition("Plan:")[0]
    assert all(part in log for part in ("U+0441", "corpus.jsonl:13", "[UNK]", "remove_digits"))
    assert "u" not in ModelDirectory.open(tmp_path / "m").spec.labels
