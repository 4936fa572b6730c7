"""The Triton kernels against torch's own LSTM and CTC loss: on a GPU if there is one, else in Triton's interpreter."""

import os

import pytest
import torch
from torch import nn

HAS_GPU = torch.cuda.is_available()
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"  # read when a kernel is defined
pytest.importorskip("triton")

from asr_cli.losses.ctc_kernel import TritonCtc  # noqa: E402
from asr_cli.nn.persistent_lstm import Tiling, run_lstms, select_tiling  # noqa: E402
from asr_cli.nn.rnn import PaddedRnn  # noqa: E402

pytestmark = pytest.mark.cuda
DEVICE = torch.device("cuda" if HAS_GPU else "cpu")
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="no GPU: the interpreter runs programs sequentially")


def assert_relatively_close(actual, expected, tolerance):
    assert (actual.double() - expected).norm() <= tolerance * expected.norm()


@pytest.mark.parametrize(
    ("hidden_size", "bidirectional", "row_count", "frame_count"),
    [
        (32, True, 19, 5),
        (32, False, 3, 4),
        (32, True, 2, 1),
        pytest.param(192, True, 40, 300, marks=needs_gpu),
        pytest.param(256, False, 7, 300, marks=needs_gpu),
        pytest.param(512, True, 300, 60, marks=needs_gpu),
    ],
)
def test_persistent_lstm_matches_torch(hidden_size, bidirectional, row_count, frame_count):
    torch.manual_seed(0)
    layer = PaddedRnn(lambda: nn.LSTM(24, hidden_size), hidden_size, bidirectional).to(DEVICE)
    lengths = torch.randint(0, frame_count + 1, (row_count,), device=DEVICE)
    lengths[1] = frame_count
    is_real = (torch.arange(frame_count, device=DEVICE)[:, None] < lengths)[..., None]
    frames = torch.randn(frame_count, row_count, 24, device=DEVICE, requires_grad=True)
    output_gradients = torch.randn(frame_count, row_count, layer.output_dim, device=DEVICE)
    lstms = list(layer.children())
    tiling = select_tiling(hidden_size, row_count, len(lstms), DEVICE) if HAS_GPU else Tiling(32, 16, 4)
    with torch.autocast(DEVICE.type, torch.bfloat16, enabled=HAS_GPU):
        outputs = run_lstms(lstms, frames, lengths, tiling)
    actual = outputs, *torch.autograd.grad(outputs, [frames, *layer.parameters()], output_gradients.to(outputs.dtype))
    outputs = layer.double()(frames.double(), lengths) * is_real
    expected = outputs, *torch.autograd.grad(outputs, [frames, *layer.parameters()], output_gradients.double())
    for pair in zip(actual, expected, strict=True):
        assert_relatively_close(*pair, 0.02 if HAS_GPU else 1e-5)


@pytest.mark.parametrize(
    ("lengths", "label_counts", "vocabulary_size"),
    [
        ([9, 7, 1, 4, 0, 1], [4, 3, 1, 0, 0, 0], 3),
        pytest.param([900, 400, 10], [300, 150, 2], 30, marks=needs_gpu),
        pytest.param([5000], [2100], 2000, marks=needs_gpu),
    ],
)
def test_ctc_matches_torch(lengths, label_counts, vocabulary_size):
    torch.manual_seed(0)
    logits = torch.randn(max(lengths) + 2, len(lengths), vocabulary_size, device=DEVICE, requires_grad=True)
    labels = torch.randint(1, vocabulary_size, (len(lengths), max(label_counts)), device=DEVICE)
    weights = torch.rand(len(lengths), device=DEVICE)
    sizes = [torch.tensor(values, device=DEVICE) for values in (lengths, label_counts)]
    actual = TritonCtc.apply(logits.log_softmax(2), sizes[0], labels, sizes[1])
    expected = nn.functional.ctc_loss(logits.double().log_softmax(2), labels, lengths, label_counts, reduction="none")
    assert_relatively_close(actual, expected, 1e-5)
    gradients = [torch.autograd.grad(losses @ weights.to(losses.dtype), logits)[0] for losses in (actual, expected)]
    assert_relatively_close(*gradients, 0.05 if max(lengths) > 1000 else 0.005 if max(lengths) > 100 else 1e-5)


def test_ctc_is_infinite_without_enough_frames():
    labels, log_probs = torch.tensor([[1, 1], [1, 2], [1, 2]], device=DEVICE), torch.zeros(2, 3, 3, device=DEVICE)
    lengths, label_counts = torch.tensor([[2, 2, 0], [2, 2, 1]], device=DEVICE)
    assert TritonCtc.apply(log_probs, lengths, labels, label_counts).isinf().tolist() == [True, False, True]
