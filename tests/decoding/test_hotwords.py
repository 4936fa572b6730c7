import itertools

import numpy as np
import pytest

from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.decoding.settings import SearchSettings
from asr_cli.errors import UsageError
from tests.decoding.synthetic import (
    LETTERS,
    PHONES,
    PRONUNCIATIONS,
    build_word_lm,
    decode_text,
    make_log_probs,
)


def test_hotword_disambiguates_homophones():
    units, options = ["G", "OW", " ", "T", "UW"], {"lexicon": PRONUNCIATIONS, "phones": True}
    assert decode_text(BeamDecoder(PHONES, **options), units, PHONES) == "go to"
    assert decode_text(BeamDecoder(PHONES, hotwords=["Go Two"], **options), units, PHONES) == "go two"


class TestHotwords:
    lm = build_word_lm("the acne is here", "the turbot is here", "the tools are here")
    acme = ("a", "c", {"m": 0.1, "n": 0.9}, "e")

    def test_oov_phrase_is_decoded(self):
        units = [*"the ", *self.acme, *" turbo", {"t": 0.7, "": 0.3}, *" is here"]
        assert decode_text(BeamDecoder(LETTERS, self.lm), units) == "the acne turbot is here"
        assert decode_text(BeamDecoder(LETTERS, self.lm, hotwords=["Acme Turbo"]), units) == "the acme turbo is here"

    @pytest.mark.parametrize("suffix", ["", " tools are here", " turbines"])
    def test_partial_match_gets_no_bonus(self, suffix):
        decoder = BeamDecoder(LETTERS, self.lm, hotwords=["Acme Turbo"])
        assert decode_text(decoder, [*"the ", *self.acme, *suffix]) == "the acne" + suffix

    def test_result_without_match_is_unchanged(self):
        log_probs = make_log_probs("the tools are here")
        unbiased, biased = (
            BeamDecoder(LETTERS, self.lm, hotwords=words).decode(log_probs)[0] for words in ([], "Acme Turbo")
        )
        assert (biased.text, biased.score) == (unbiased.text, pytest.approx(unbiased.score, abs=0.01))

    def test_with_hotwords_extends_a_copy(self, tmp_path):
        self.lm.save(tmp_path / "lm.bin")
        original = BeamDecoder(LETTERS, tmp_path / "lm.bin")
        (tmp_path / "lm.bin").unlink()  # the copy must use the LM that is already loaded
        biased, units = original.with_hotwords(["Acme"]), [*"the ", *self.acme]
        assert [decode_text(decoder, units) for decoder in (biased, original)] == ["the acme", "the acne"]
        expected = BeamDecoder(LETTERS, self.lm, hotwords=["Acme", "the"]).decode(make_log_probs(units))
        assert biased.with_hotwords(["the"]).decode(make_log_probs(units)) == expected

    def test_with_hotwords_overrides_tuned_but_not_explicit_greedy(self):
        with pytest.raises(UsageError, match="require beam search"):
            BeamDecoder(LETTERS, greedy=True).with_hotwords(["acme"])
        greedy = BeamDecoder(LETTERS, settings=SearchSettings(greedy=True))
        assert decode_text(greedy.with_hotwords("acme"), self.acme) == "acme"
        assert decode_text(greedy, self.acme) == "acne"

    def test_hotwords_extend_closed_vocabulary(self):
        assert decode_text(BeamDecoder(LETTERS, lexicon=["the"], hotwords=["acme"]), "the acme") == "the acme"


def test_hotword_bonus_shrinks_with_list_size():
    labels, others = ["", " ", "a", "b", "c"], ["".join(letters) for letters in itertools.product("bc", repeat=11)]
    log_probs = np.log(np.eye(5, dtype=np.float32)[[2]] * 0.95 + 0.01)
    unbiased, few, many = (
        BeamDecoder(labels, hotwords=words).decode(log_probs)[0].score for words in ([], ["a"], ["a", *others[:1599]])
    )
    assert (few - unbiased, many - unbiased) == pytest.approx((1.5, 0.75), abs=0.01)
