import numpy as np
import pytest

from asr_cli import CTCBeamDecoder
from asr_cli.errors import UsageError
from tests.decoding.synthetic import LETTERS, build_word_lm, make_log_probs

LABELS = ["_", *LETTERS[1:]]
AMBIGUOUS = make_log_probs([*"the ca", {"t": 0.4, "p": 0.6}])


def get_text(results, lengths, row, beam=0):
    return "".join(LABELS[label] for label in results[row][beam][: lengths[row][beam]])


def test_padded_tensor_batch_returns_four_tensors():
    torch = pytest.importorskip("torch")
    probs = torch.tensor(np.stack([AMBIGUOUS, make_log_probs("hi junk")])).exp()
    results, scores, timesteps, lengths = CTCBeamDecoder(LABELS, beam_width=8).decode(probs, torch.tensor([14, 4]))
    assert results.shape == timesteps.shape == (2, 8, 14)
    assert scores.shape == lengths.shape == (2, 8)
    assert (results.dtype, scores.dtype, lengths.dtype) == (torch.int32, torch.float32, torch.int32)
    assert [get_text(results, lengths, *index) for index in ((0, 0), (0, 1), (1, 0))] == ["the cap", "the cat", "hi"]
    assert (-scores[0, :2]).exp().tolist() == pytest.approx([0.6, 0.4], abs=0.01)
    assert timesteps[0, 0, :7].tolist() == [0, 2, 4, 6, 8, 10, 12]


def test_timesteps_are_peak_frames():
    scores = make_log_probs([{"a": 0.6, "": 0.4}, "a", {"a": 0.7, "": 0.3}, "b"])[::2]
    timesteps = CTCBeamDecoder(LABELS, log_probs_input=True).decode(scores[None])[2]
    assert timesteps[0, 0, :2].tolist() == [1, 3]


def test_reset_params_changes_lm_weight(tmp_path):
    build_word_lm("the cat").save(tmp_path / "lm.arpa")
    decoder = CTCBeamDecoder("".join(LABELS), str(tmp_path / "lm.arpa"), 0.5, 1, 40, 1.0, 4, 2, 0, True)
    assert (decoder.character_based(), decoder.max_order(), decoder.dict_size()) == (False, 2, 2)
    results, _, _, lengths = decoder.decode(AMBIGUOUS[None])
    assert get_text(results, lengths, 0) == "the cat"
    decoder.reset_params(0, 0)
    results, _, _, lengths = decoder.decode(AMBIGUOUS[None])
    assert get_text(results, lengths, 0) == "the cap"


def test_log_probs_without_log_probs_input_are_rejected():
    with pytest.raises(UsageError, match="log_probs_input=True"):
        CTCBeamDecoder(LABELS).decode(AMBIGUOUS[None])
