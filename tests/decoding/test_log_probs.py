import numpy as np
import pytest

from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.errors import UsageError
from tests.decoding.synthetic import (
    CAT_OR_CAP,
    LETTERS,
    build_word_lm,
    make_log_probs,
)


def test_logits_tensors_and_array_layouts_are_accepted():
    torch = pytest.importorskip("torch")
    decoder, log_probs = BeamDecoder(LETTERS, build_word_lm("the cat sat")), make_log_probs(CAT_OR_CAP)
    read_only = np.frombuffer(log_probs.tobytes(), np.float32).reshape(log_probs.shape)
    logits, tensor = [log_probs + 7, log_probs - 7], torch.tensor(log_probs, requires_grad=True)
    with_neg_inf = np.where(log_probs < -5, -np.inf, log_probs)
    for form in (
        *logits,
        tensor,
        tensor.bfloat16(),
        read_only,
        log_probs[None],
        np.asfortranarray(log_probs),
        with_neg_inf,
    ):
        best = decoder.decode(form)[0]
        assert (best.text, best.acoustic_score) == ("the cat sat", pytest.approx(np.log(0.4), abs=0.02))


@pytest.mark.parametrize(
    ("log_probs", "message"),
    [
        (make_log_probs("abc").T, r"shape \(frames, 29\)"),
        (make_log_probs("abc")[0], "shape"),
        (np.stack([make_log_probs("abc")] * 2), "one utterance at a time"),
        (
            np.where(np.arange(6)[:, None] * np.arange(29) == 81, np.nan, make_log_probs("abc")),
            "NaN or infinity at frame 3",
        ),
        (np.exp(make_log_probs("abc")), "pass their logarithms"),
        ("output.npy", "array of numbers"),
    ],
)
def test_invalid_log_probs_are_rejected(log_probs, message):
    with pytest.raises(UsageError, match=message):
        BeamDecoder(LETTERS).decode(log_probs)
