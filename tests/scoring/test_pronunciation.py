import json
from pathlib import Path

import pytest

from asr_cli import Recognizer, score
from asr_cli.errors import UsageError
from asr_cli.scoring.alignment import ErrorCounts
from tests.synthetic_audio import synthesize_speech, write_audio

LEXICON = {
    "BAT": [("B", "AE", "T")],
    "bad": [("B", "AE", "D"), ("B", "AA", "D")],
    "two": [("T", "UW")],
    "too": [("T", "UW")],
    "b": [("B", "IY")],
}


@pytest.mark.parametrize("hypothesis", ["bad too", "B AE D T UW", "BAED two"], ids=["words", "phones", "greedy"])
def test_both_sides_become_phones(hypothesis):
    result = score(["Bat, two."], [hypothesis], lexicon=LEXICON)
    assert (result.counts, result.words.total, result.get_warnings()) == (ErrorCounts(4, 1, 0, 0), 2, [])


def test_oov_word_is_one_token_and_is_reported():
    result = score(["bat zoo"], ["bat"], lexicon=LEXICON)
    assert result.counts == ErrorCounts(3, 0, 1, 0)
    assert result.get_warnings()[0].endswith(": zoo")


def test_words_without_a_lexicon_are_reported():
    assert "give `lexicon`" in score(["several longer words"], ["words"], unit="phone").get_warnings()[0]
    with pytest.raises(UsageError, match="has no pronunciations"):
        score(["bat"], ["bat"], lexicon={"bat": []})


def test_lexicon_file_applies_to_a_hypothesis_file(asr, tmp_path):
    for name, text in {"lexicon": "bat B AE T\nbad B AE D\n", "ref": "u1\tBat\n", "hyp": "u1\tbad\n"}.items():
        (tmp_path / name).write_text(text)
    arguments = ["score", tmp_path / "ref", tmp_path / "hyp", "--lexicon", tmp_path / "lexicon", "--json"]
    assert json.loads(asr(*arguments, "--unit", "phone").stdout)["error_rate"] == 1 / 3
    assert "--unit phone" in asr(*arguments).stderr


def test_phone_model_supplies_its_lexicon(asr, tmp_path):
    model = next((Path(__file__).parents[1] / "stored").glob("*/phones"))
    recognizer = Recognizer.load(model)
    lexicon = recognizer.model.tokenizer.lexicon
    write_audio(tmp_path / "a.wav", synthesize_speech("tama tok"))
    (tmp_path / "test.csv").write_text("path,text\na.wav,Tama tok\n")
    result = json.loads(asr("score", tmp_path / "test.csv", "--model", model, "--unit", "phone", "--json").stdout)
    assert (result["total"], result["words"]["total"]) == (len(lexicon["tama"][0] + lexicon["tok"][0]), 2)
