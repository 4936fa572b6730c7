import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pytest

from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.decoding.greedy import decode_greedy
from asr_cli.decoding.settings import SearchSettings
from asr_cli.errors import UsageError
from asr_cli.lm.estimation import estimate
from tests.decoding.synthetic import (
    CAT_OR_CAP,
    LETTERS,
    PHONES,
    build_word_lm,
    decode_text,
    make_log_probs,
    random_log_probs,
)


def test_decoder_is_thread_safe():
    decoder = BeamDecoder(LETTERS, build_word_lm("the cat sat"))
    utterances = [random_log_probs(seed, 200, len(LETTERS), logit_scale=3) for seed in range(16)]
    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(decoder.decode, utterances)) == [decoder.decode(log_probs) for log_probs in utterances]


@pytest.mark.parametrize("greedy", [False, True])
def test_zero_frames_and_silence_give_empty_text(greedy):
    decoder = BeamDecoder(LETTERS, build_word_lm("the cat"), greedy=greedy)
    for log_probs in (make_log_probs([]), make_log_probs([""] * 5)):
        (best,) = decoder.decode(log_probs)
        assert best.text == ""
        assert decoder.words(log_probs, best, 0.02) == ()


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (LETTERS, {"beam": 0}, "`beam` must be an integer"),
        (LETTERS, {"beam": 10**9}, "`beam` must be an integer"),
        (LETTERS, {"lm_weight": float("nan")}, "finite"),
        (LETTERS, {"blank": 99}, "only 29 labels"),
        (LETTERS, {"word_delimiter": "|"}, "not among the labels"),
        ({"<pad>": 0, "a": 1}, {}, "not a mapping"),
        (LETTERS, {"greedy": True, "hotwords": ["a"]}, "require beam search"),
        (LETTERS, {"lexicon": []}, "no words"),
        (LETTERS, {"lm": build_word_lm("да нет")}, "can spell no word"),
        (LETTERS, {"lm": estimate([["▁a", "b"]], 2, "piece")}, "labels are not subwords"),
        (PHONES, {"phones": True, "lexicon": ["go"]}, "pronunciations"),
        (["<pad>", "|", "A"], {"lm": build_word_lm("A")}, 'word_delimiter="\\|"'),
    ],
)
def test_invalid_options_are_rejected(labels, options, message):
    with pytest.raises(UsageError, match=message):
        BeamDecoder(labels, **options)


def test_settings_round_trip_through_json_and_options_override_them():
    stored = SearchSettings(**json.loads(json.dumps(asdict(SearchSettings(greedy=True, use_lm=False, beam=7)))))
    lm = build_word_lm("the cat sat")
    assert decode_text(BeamDecoder(LETTERS, lm, settings=stored), CAT_OR_CAP) == "the cap sat"
    for option in ({"lm_weight": 0.5}, {"hotwords": ["cat"]}, {"lexicon": ["the", "cat", "sat"]}):
        assert decode_text(BeamDecoder(LETTERS, lm, settings=stored, **option), CAT_OR_CAP) == "the cat sat"


def test_greedy_merges_repeats_without_importing_numba():
    assert decode_greedy(np.log(np.eye(3)[[1, 1, 0, 1, 2, 2, 0]] * 0.97 + 0.01)) == [1, 1, 2]
    script = (
        "import sys; from asr_cli.decoding.decoder import BeamDecoder;"
        "print(BeamDecoder(['', 'a'], greedy=True).decode([[-9, 0]])[0].text, 'numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["a", "False"]
