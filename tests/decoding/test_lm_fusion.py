from dataclasses import replace

import pytest

from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.lm.estimation import estimate
from tests.decoding.synthetic import (
    CAT_OR_CAP,
    LETTERS,
    PHONES,
    PRONUNCIATIONS,
    build_word_lm,
    decode_text,
    make_log_probs,
    random_log_probs,
)


def test_lm_resolves_ambiguous_letter():
    lm = build_word_lm("the cat sat", "a cap")
    assert decode_text(BeamDecoder(LETTERS, lm), CAT_OR_CAP) == "the cat sat"
    assert decode_text(BeamDecoder(LETTERS, lm, greedy=True), CAT_OR_CAP) == "the cap sat"
    assert decode_text(BeamDecoder(LETTERS), CAT_OR_CAP) == "the cap sat"


def test_oov_words_are_decoded_unless_vocabulary_is_closed():
    lm = build_word_lm("call now")
    assert decode_text(BeamDecoder(LETTERS, lm), "call zorba quill now") == "call zorba quill now"
    closed = decode_text(BeamDecoder(LETTERS, lm, lexicon=["call", "now"]), "call zorba quill now").split()
    assert set(closed) == {"call", "now"}


def test_oov_character_lm_prefers_familiar_spelling():
    lm = build_word_lm("wasipi llaktapi urkupi yakupi wasi chakra")
    assert decode_text(BeamDecoder(LETTERS, lm), [*"chakra", {"p": 0.3, "b": 0.7}, "i"]) == "chakrapi"


def test_closed_vocabulary_drops_truncated_final_word():
    decoder = BeamDecoder(LETTERS, lexicon=["call", "extraordinary"], beam=1)
    log_probs = make_log_probs("call extraord")
    best = decoder.decode(log_probs)[0]
    assert best.text == "call"
    assert [word.text for word in decoder.words(log_probs, best, 0.02)] == ["call"]


def test_lexicon_word_missing_from_lm_is_decoded():
    assert (
        decode_text(BeamDecoder(LETTERS, build_word_lm("call now"), lexicon=["call", "zorba"]), "call zorba")
        == "call zorba"
    )


@pytest.mark.parametrize("order", [1, 10, None])
def test_unigram_ten_gram_and_word_list_files_load(tmp_path, order):
    path = tmp_path / ("lm.arpa" if order else "words.txt")
    if order:
        build_word_lm("the cat sat on the mat by the door of the house", order=order).save(path)
    else:
        path.write_text("the\ncat\nsat\n")
    assert decode_text(BeamDecoder(LETTERS, path), CAT_OR_CAP) == "the cat sat"


def test_lm_disambiguates_homophones():
    decoder = BeamDecoder(PHONES, build_word_lm("GO TO TWO", "GO TO"), lexicon=PRONUNCIATIONS, phones=True)
    log_probs = make_log_probs(["G", "OW", " ", "T", "AH", " ", "T", "UW"], PHONES)
    best = decoder.decode(log_probs)[0]
    assert best.text == "go to two"
    assert [(word.text, word.start) for word in decoder.words(log_probs, best, 1)] == [
        ("go", 0),
        ("to", 6),
        ("two", 12),
    ]
    assert decoder.unspellable == ["zoo"]
    assert decoder.with_settings(replace(decoder.settings, greedy=True)).decode(log_probs)[0].text == "go to to"


def test_arpa_compiled_and_kenlm_files_give_the_same_transcripts(shared, tmp_path):
    pytest.importorskip("kenlm")
    from asr_cli.lm.loading import load_lm

    directory = shared / "formats" / "arpa"
    load_lm(directory / "sample.lmplz-3gram.arpa.gz").save(tmp_path / "compiled.lm")
    paths = [directory / "sample.lmplz-3gram.arpa.gz", tmp_path / "compiled.lm", directory / "sample.probing.bin"]
    clean = make_log_probs(" ".join((directory / "sample.txt").read_text().lower().split()[:60]), noise_floor=1e-3)
    log_probs = clean + random_log_probs(0, *clean.shape, logit_scale=2)
    arpa, *others = (BeamDecoder(LETTERS, path).decode(log_probs, nbest=3) for path in paths)
    for other in others:
        assert [hypothesis.text for hypothesis in other] == [hypothesis.text for hypothesis in arpa]
        assert [hypothesis.score for hypothesis in other] == pytest.approx(
            [hypothesis.score for hypothesis in arpa], abs=1e-2
        )


@pytest.mark.parametrize("unit", ["word", "character"])
def test_external_lm_matches_native_lm(unit):
    class ExternalLm:
        def __getattr__(self, name):
            return getattr(lm, name)

    text = "the quick brown fox jumps over the lazy dog"
    lm = estimate([text.split() if unit == "word" else text.replace(" ", "▁")], 4, unit)
    log_probs = random_log_probs(1, 200, len(LETTERS), logit_scale=2)
    assert BeamDecoder(LETTERS, ExternalLm(), beam=200).decode(log_probs) == BeamDecoder(LETTERS, lm, beam=200).decode(
        log_probs
    )
