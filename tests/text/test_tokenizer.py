import pytest

from asr_cli.text.rules import TextRules
from asr_cli.text.tokenizer import OovError, PhoneTokenizer, SubwordTokenizer, Tokenizer
from tests.synthetic_audio import generate_sentences

EDGE_CASES = ["a_b|c", "kaa ttu", "", "<s> ⁇ ³"]


@pytest.mark.parametrize(
    "tokenizer",
    [Tokenizer.from_texts(EDGE_CASES), SubwordTokenizer.train(EDGE_CASES, 40)],
    ids=["characters", "subwords"],
)
def test_encoding_round_trips_without_blank(tokenizer):
    for text in EDGE_CASES:
        assert tokenizer.decode(tokenizer.encode(text)) == text
        assert 0 not in tokenizer.encode(text)


def test_nfc_equivalent_characters_share_one_label():
    assert Tokenizer.from_texts(map(TextRules(), ["\u00e9", "e\u0301"])).labels == ("", " ", "é")


def test_symbols_are_tokenized_by_longest_match():
    tokenizer = Tokenizer.from_texts(["tsʰa˧˥"], ["t", "s", "tsʰ", "a", "˧˥"])
    assert [tokenizer.labels[label] for label in tokenizer.encode("tsʰa˧˥")] == ["tsʰ", "a", "˧˥"]


@pytest.mark.parametrize("size", [2, 1000])
def test_subword_vocabulary_adapts_to_text_and_covers_all_characters(size):
    texts = [*generate_sentences(200), "ž"]
    tokenizer = SubwordTokenizer.train(texts, size)
    assert len(tokenizer.labels) < 100
    assert all(tokenizer.decode(tokenizer.encode(text)) == text for text in texts)


def test_oov_character_is_reported_or_skipped():
    for tokenizer in (Tokenizer.from_texts(["ab ba"]), SubwordTokenizer.train(["ab ba"], 10)):
        with pytest.raises(OovError, match="x"):
            tokenizer.encode("axb")
        assert tokenizer.decode(tokenizer.encode_known("axb x b")) == "ab b"


def test_phone_tokenizer_uses_first_pronunciation():
    tokenizer = PhoneTokenizer({"to": [("T", "UW"), ("T", "AH")], "a": [("AH",)]})
    assert tokenizer.tokenize("to a") == ["T", "UW", " ", "AH"]
    assert tokenizer.encode_known("tea a") == tokenizer.encode("a")
