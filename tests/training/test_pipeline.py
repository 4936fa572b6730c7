import json

import pytest

from asr_cli import Recognizer, score
from asr_cli.model_io.directory import ModelDirectory
from tests.recipes import make_lstm_layer, make_tiny_recipe, write_recipe
from tests.synthetic_audio import (
    LETTER_FREQUENCIES,
    WORDS,
    generate_sentences,
    synthesize_speech,
    write_corpus,
    write_jsonl,
)
from tests.training.helpers import run_training


def test_train_transcribe_and_score_end_to_end(asr, toy_corpus, toy_dev, tmp_path):
    recipe = write_recipe(tmp_path / "tiny.toml", make_tiny_recipe(300))
    trained = asr("train", toy_corpus, "--out", tmp_path / "m", "--config", recipe)
    assert (trained.exit_code, trained.stdout) == (0, "")
    assert all(part in trained.stderr for part in ("split off by", "Plan:", "loss", "dev CER", "real time", "left"))
    assert sorted(path.name for path in (tmp_path / "m").iterdir()) == [
        "SHA256SUMS",
        "curves.svg",
        "dev-lists.jsonl",
        "dev-split.json",
        "lm.bin",
        "metrics.jsonl",
        "model.json",
        "network.onnx",
        "training-audio.txt",
        "weights.safetensors",
    ]
    (tmp_path / "hyp.tsv").write_text(asr("transcribe", "-m", tmp_path / "m", "--corpus", toy_dev).stdout, "utf-8")
    scored = json.loads(asr("score", toy_dev, tmp_path / "hyp.tsv", "--json").stdout)
    assert scored["wer"] < 0.1
    assert json.loads(asr("score", toy_dev, "--model", tmp_path / "m", "--json").stdout)["wer"] == scored["wer"]


@pytest.mark.parametrize(
    "tables",
    [
        {"units": {"kind": "subwords", "size": 14}},
        {"network": {"layers": [make_lstm_layer(recurrent_projection=16)]}},
        {"features": {"kind": "spectrogram"}},
    ],
    ids=["subwords", "lstmp", "spectrogram"],
)
def test_other_configurations_learn_and_transcribe(toy_corpus, tmp_path, tables):
    run_training(toy_corpus, tmp_path / "m", 200, tables=tables)
    recognizer, texts = Recognizer.load(tmp_path / "m"), generate_sentences(8, seed=5)
    assert score(texts, [recognizer.transcribe(synthesize_speech(text), 16_000).text for text in texts]).cer < 0.15


def test_phone_units_are_trained_from_words_and_a_lexicon(toy_corpus, tmp_path):
    lines = [f"{word.upper()} {' '.join(f'P{LETTER_FREQUENCIES[letter]}' for letter in word)}\n" for word in WORDS]
    (tmp_path / "words.dic").write_text("".join(lines), "utf-8")
    run_training(toy_corpus, tmp_path / "m", 200, lexicon=tmp_path / "words.dic")
    assert "P300" in ModelDirectory.open(tmp_path / "m").spec.labels
    assert Recognizer.load(tmp_path / "m").transcribe(synthesize_speech("tama ŋa tok"), 16_000).text == "tama ŋa tok"
    (tmp_path / "subset.txt").write_text("tama\nka\n", "utf-8")
    closed = Recognizer.load(tmp_path / "m", lexicon=tmp_path / "subset.txt")
    assert set(closed.transcribe(synthesize_speech("tama ŋa tok"), 16_000).text.split()) - {"ka"} == {"tama"}


def test_unspaced_script_gets_a_character_lm(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", texts := generate_sentences(40))
    han = str.maketrans("akmŋot", "啊可么鞥哦特", " ")
    write_jsonl(corpus, [{"audio_filepath": f"u{i}.wav", "text": text.translate(han)} for i, text in enumerate(texts)])
    assert "characters, from" in run_training(corpus, tmp_path / "m", 200).log
    transcript = Recognizer.load(tmp_path / "m").transcribe(synthesize_speech("tama ŋa"), 16_000)
    assert transcript.text == "".join(word.text for word in transcript.words) == "特啊么啊鞥啊"
