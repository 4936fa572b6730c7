import numpy as np
import pytest

from asr_cli.decoding.decoder import BeamDecoder
from tests.decoding.synthetic import (
    CAT_OR_CAP,
    LETTERS,
    build_word_lm,
    make_log_probs,
    random_log_probs,
)


@pytest.mark.parametrize("greedy", [False, True])
def test_streaming_result_is_independent_of_chunking(greedy):
    decoder = BeamDecoder(LETTERS, build_word_lm("the cat sat"), greedy=greedy)
    log_probs = random_log_probs(0, 3000, len(LETTERS), logit_scale=3)
    search = decoder.stream()
    for chunk in np.split(log_probs, [0, 1, 2, 50, 50, 777]):
        search.feed(chunk)
        search.best()
    streamed, whole = search.finish()[0], decoder.decode(log_probs)[0]
    assert (streamed.labels, streamed.score) == (whole.labels, pytest.approx(whole.score))


def test_long_stream_applies_lm_and_frees_backpointers():
    search = BeamDecoder(LETTERS, build_word_lm("the cat sat", "a cap")).stream()
    log_probs = make_log_probs([*CAT_OR_CAP, " "], noise_floor=1e-3)
    for _ in range(2000):
        search.feed(log_probs)
    search.feed(make_log_probs("the c"))
    assert search.best().text == "the cat sat " * 2000 + "the c"
    assert len(search._beam.backpointers) < 3 * len(search.best().labels)


def test_nbest_is_full_and_distinct_for_peaked_posteriors():
    hypotheses = BeamDecoder(LETTERS, build_word_lm("the cat sat")).decode(make_log_probs("the cat"), nbest=5)
    assert hypotheses[0].text == "the cat"
    assert len({hypothesis.text for hypothesis in hypotheses}) == 5
