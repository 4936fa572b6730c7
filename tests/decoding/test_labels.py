import numpy as np
import pytest

from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.lm.estimation import estimate
from tests.decoding.synthetic import (
    CAT_OR_CAP,
    LETTERS,
    build_word_lm,
    decode_text,
    make_log_probs,
)


@pytest.mark.parametrize("convert_case", [str.lower, str.upper])
def test_matching_ignores_case_and_lists_unspellable_words(convert_case):
    labels, log_probs = [convert_case(label) for label in LETTERS], make_log_probs(CAT_OR_CAP)
    lower, upper = (
        BeamDecoder(labels, build_word_lm(fold("the cat sat"), fold("b2b"))) for fold in (str.lower, str.upper)
    )
    assert lower.decode(log_probs) == upper.decode(log_probs)
    assert upper.decode(log_probs)[0].text == convert_case("the cat sat")
    assert upper.unspellable == ["B2B"]
    closed = BeamDecoder(labels, build_word_lm("the cat sat"), lexicon=["THE", "Cat", "sat", "B2B"], hotwords=["r2 d2"])
    assert closed.decode(log_probs)[0].text == convert_case("the cat sat")
    assert closed.unspellable == ["r2 d2", "B2B"]


def test_matching_is_case_sensitive_if_labels_and_lm_are_mixed_case():
    labels, units = [*LETTERS, "B"], [*"ask ", {"b": 0.6, "B": 0.4}, *"ob"]
    assert decode_text(BeamDecoder(labels, build_word_lm("ask Bob")), units, labels) == "ask Bob"
    assert decode_text(BeamDecoder(labels, build_word_lm("ASK BOB")), units, labels) == "ask bob"


@pytest.mark.parametrize("accent", [["é"], ["e", "\u0301"]])
@pytest.mark.parametrize("word", ["café", "cafe\u0301"])
@pytest.mark.parametrize("source", ["lm", "lexicon", "hotwords"])
def test_nfc_and_nfd_spellings_match(accent, word, source):
    labels = [*LETTERS, accent[-1]]
    decoder = BeamDecoder(labels, **{source: build_word_lm(word) if source == "lm" else [word]})
    assert decode_text(decoder, [*"ca", {"f": 0.4, "v": 0.6}, *accent], labels) == "café"


def test_bars_underscores_and_double_letters_are_ordinary_text():
    labels = [*LETTERS, "_", "|", "▁"]
    for text in ("a_b|c", "kaa ttu", "a▁b", ""):
        assert decode_text(BeamDecoder(labels, build_word_lm("a_b|c")), text, labels) == text
        assert decode_text(BeamDecoder(labels, greedy=True), text, labels) == text


def test_labels_of_several_code_points():
    labels = ["", " ", "t", "s", "tsʰ", "a", "˧˥"]
    decoder = BeamDecoder(labels, build_word_lm("tsʰa˧˥", "tʰa"))
    assert decode_text(decoder, [{"tsʰ": 0.4, "t": 0.6}, "a", "˧˥"], labels) == "tsʰa˧˥"
    assert decoder.unspellable == ["tʰa"]


@pytest.mark.parametrize("greedy", [False, True])
def test_wav2vec2_and_sentencepiece_label_conventions(greedy):
    labels = ["<pad>", "<s>", "<unk>", "|", "A", "T"]
    log_probs = make_log_probs(["<s>", "A", "<unk>", "T", "|", "|", "A", "|"], labels)
    assert BeamDecoder(labels, word_delimiter="|", greedy=greedy).decode(log_probs)[0].text == "AT A"
    pieces = ["#", "▁a", "t"]
    log_probs = np.roll(make_log_probs(["▁a", "t", "▁a"], pieces), -1, axis=1)
    assert BeamDecoder([*pieces[1:], "#"], blank=2, greedy=greedy).decode(log_probs)[0].text == "at a"


def test_script_without_spaces():
    labels, units = ["", *"你好号吗"], ["你", {"好": 0.4, "号": 0.6}, "吗"]
    decoder = BeamDecoder(labels, estimate(["你好吗", "你好", "号"], 2, "character"))
    log_probs = make_log_probs(units, labels)
    best = decoder.decode(log_probs)[0]
    assert best.text == "你好吗"
    assert [word.text for word in decoder.words(log_probs, best, 0.02)] == [*"你好吗"]
    assert decode_text(BeamDecoder(labels, hotwords=["好吗"]), units, labels) == "你好吗"
