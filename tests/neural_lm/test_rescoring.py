import json
import math
import random

import pytest
import torch

from asr_cli import AsrError, Recognizer
from asr_cli.model_io.dev_nbest import NbestList, read_dev_nbest
from asr_cli.neural_lm.model import NeuralLmConfig, NeuralLmNetwork, pad_sentences
from asr_cli.neural_lm.rescoring import Rescorer, tune_neural_weight
from asr_cli.neural_lm.storage import NeuralLm
from asr_cli.transcript import Hypothesis
from tests.synthetic_audio import WORDS, synthesize_speech, write_audio


@pytest.fixture(scope="module")
def text(tmp_path_factory, toy_model):
    """A sentence's last word repeats its first."""
    generator, path = random.Random(0), tmp_path_factory.mktemp("text") / "text.txt"
    lines = [" ".join((words := generator.choices(WORDS, k=3)) + words[:1]) for _ in range(250)]
    path.write_text("\n".join([*lines, *(nbest.reference for nbest in read_dev_nbest(toy_model))]), encoding="utf-8")
    return path


@pytest.fixture(scope="module", params=["--neural", "--feed-forward"])
def lm(request, asr, text, toy_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("neural") / "lm.safetensors"
    dev = path.with_name("dev.txt")
    dev.write_text("\n".join(text.read_text(encoding="utf-8").split("\n")[:50]), encoding="utf-8")
    assert not asr("lm", "build", text, request.param, "--model", toy_model, "--dev", dev, "--out", path).exit_code
    return path


@pytest.mark.parametrize("kind", ["lstm", "feed-forward"])
def test_sentence_probabilities_sum_to_one_and_are_batch_independent(kind):
    network = NeuralLmNetwork(NeuralLmConfig(kind, 2, 8, 2))
    with torch.no_grad():
        network.output.bias[-1] = 4  # long sentences become too rare to count
    sentences = [[int(bit) for bit in bin(number)[3:]] for number in range(1, 1024)]
    scores = network.score_sentences(sentences)
    assert sum(map(math.exp, scores)) == pytest.approx(1, abs=0.01)
    assert network.score_sentences(sentences[5:6])[0] == pytest.approx(scores[5], abs=1e-5)


@pytest.mark.parametrize("kind", ["lstm", "feed-forward"])
def test_padding_to_a_fixed_shape_does_not_change_scores(kind):
    network, sentences = NeuralLmNetwork(NeuralLmConfig(kind, 5, 8, 1)), [[1, 2, 3, 4], [], [0]]
    scores = network(*pad_sentences(sentences, 5, shape=(5, 16))).tolist()
    assert scores == pytest.approx([*network.score_sentences(sentences), 0, 0], abs=1e-5)


def test_rescoring_uses_long_range_context(lm):
    hypotheses = [Hypothesis("ka mo ta mo", -1, 0, -9), Hypothesis("ka mo ta ka", -1.2, 0, -9)]
    assert [result.text for result in Rescorer(NeuralLm.load(lm), 1, 1).rescore(hypotheses)] == [
        "ka mo ta ka",
        "ka mo ta mo",
    ]


def test_tuning_is_never_worse_than_the_ngram(lm):
    hypotheses = (Hypothesis("ka mo ta mo", -1, 0, -9), Hypothesis("ka mo ta ka", -1.2, 0, -9))
    assert tune_neural_weight(NeuralLm.load(lm), [NbestList("ka mo ta ka", hypotheses)], 1) > 0
    assert tune_neural_weight(NeuralLm.load(lm), [NbestList("ka mo ta mo", hypotheses)], 1) == 0


def test_commands_accept_neural_lm(asr, lm, text, toy_model, tmp_path):
    audio = write_audio(tmp_path / "a.wav", synthesize_speech("tama tok oka tama"))
    tuned = asr("transcribe", audio, "-m", toy_model, "--rescore", lm)
    assert (tuned.stdout, "tuned on the model's dev set" in tuned.stderr) == ("tama tok oka tama\n", True)
    fixed = asr(
        "transcribe", audio, "-m", toy_model, "--rescore", lm, "--rescore-weight", 1, "--nbest", 3, "-f", "json"
    )
    (segment,) = json.loads(fixed.stdout)["segments"]
    assert [word["text"] for word in segment["words"]] == segment["hypotheses"][0]["text"].split()
    assert segment["hypotheses"][0]["lm_score"] == pytest.approx(
        NeuralLm.load(lm).score([segment["text"]])[0], abs=0.01
    )
    assert 1 < json.loads(asr("lm", "eval", lm, text, "--json").stdout)["perplexity"] < len(WORDS)
    assert "pass it as --rescore" in asr("transcribe", audio, "-m", toy_model, "--lm", lm).stderr


def test_training_sentences_are_excluded_from_tuning(asr, text, toy_model, tmp_path):
    asr("lm", "build", text, "--neural", "--out", tmp_path / "all", "--max-minutes", 0.01)
    audio = write_audio(tmp_path / "a.wav", synthesize_speech("ka"))
    assert "was trained on its dev" in asr("transcribe", audio, "-m", toy_model, "--rescore", tmp_path / "all").stderr


def test_other_file_types_are_rejected(lm, toy_model, tmp_path):
    (tmp_path / "cut").write_bytes(lm.read_bytes()[:-9])
    for path, message in ((tmp_path / "cut", "damaged"), (toy_model / "lm.bin", "n-gram LM as `lm`")):
        with pytest.raises(AsrError, match=message):
            Recognizer.load(toy_model, rescore=path)
