import pytest
import torch

from asr_cli.features.config import FeatureConfig
from asr_cli.nn.acoustic_model import AcousticModel
from asr_cli.nn.config import (
    Conv2dSubsamplingConfig,
    ConvPoolingConfig,
    DenseConfig,
    FrameStackingConfig,
    LstmConfig,
    NetworkConfig,
    RnnConfig,
)
from asr_cli.nn.layers import apply_dropout, make_layer
from asr_cli.nn.rnn import InputProjectedLstm
from asr_cli.nn.streaming import StatefulModel
from benchmarks.packed import PackedLstm

SUBSAMPLING_CONFIGS = [
    Conv2dSubsamplingConfig(channels=4, dim=8),
    ConvPoolingConfig(filters=4, context=3),
    FrameStackingConfig(context=2),
]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=[pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]),
]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("projection", [0, 5])
def test_padded_lstm_matches_packed_lstm(projection, device):
    torch.manual_seed(0)
    padded = make_layer(LstmConfig(hidden_size=8, recurrent_projection=projection), 6).rnn.to(device)
    lengths = torch.tensor([9, 1, 14, 5], device=device)
    packed = PackedLstm(padded, lengths.cpu()).to(device)
    frames = torch.randn(16, 4, 6, device=device, requires_grad=True)
    is_real = (torch.arange(16, device=device)[:, None] < lengths)[..., None]
    weights = torch.randn(16, 4, padded.output_dim, device=device) * is_real
    results = []
    for module in (padded, packed):
        output = module(frames, lengths) * is_real
        results.append([output, *torch.autograd.grad((output * weights).sum(), [frames, *module.parameters()])])
    for actual, expected in zip(*results, strict=True):
        torch.testing.assert_close(actual, expected, atol=1e-5 if device == "cpu" else 1e-2, rtol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("stride", [1, 2, 3, 4, 6, 8])
@pytest.mark.parametrize("subsampling", SUBSAMPLING_CONFIGS, ids=lambda subsampling: subsampling.kind)
def test_log_probs_are_independent_of_padding(subsampling, stride, device):
    config = NetworkConfig(stride, subsampling, (LstmConfig(hidden_size=8, residual=True, repeat=2),))
    model = AcousticModel(FeatureConfig(num_mel_bins=16, delta_order=2, pitch=True), config, 5).to(device)
    clips = [torch.randn(length, device=device) for length in (16_000, 64_000, 16_160, 16_320, 16_480)]
    batched = model.infer_utterances([model.feature_extractor(clip) for clip in clips])
    for clip, log_probs in zip(clips, batched, strict=True):
        torch.testing.assert_close(log_probs, model(clip).cpu(), atol=1e-4 if device == "cpu" else 1e-2, rtol=0)


@torch.no_grad()
@pytest.mark.parametrize("subsampling", SUBSAMPLING_CONFIGS, ids=lambda subsampling: subsampling.kind)
def test_chunked_unidirectional_model_matches_full_pass(subsampling):
    sizes = {"hidden_size": 8, "bidirectional": False}
    layers = (
        LstmConfig(**sizes, residual=True),
        LstmConfig(**sizes, recurrent_projection=4),
        LstmConfig(**sizes, input_projection=5),
    )
    config = NetworkConfig(4, subsampling, (*layers, RnnConfig(**sizes), DenseConfig(dim=6)))
    model, samples = AcousticModel(FeatureConfig(cmvn_type="corpus"), config, 5), torch.randn(16_000)
    stateful = StatefulModel(model)
    first, state = stateful(samples, torch.tensor([0, 9]), torch.zeros(stateful.state_size))
    rest, _ = stateful(samples, torch.tensor([9, 99]), state)
    torch.testing.assert_close(torch.cat([first, rest]), model(samples))


@torch.no_grad()
def test_identity_input_projection_matches_plain_lstm():
    plain, projected, scale = torch.nn.LSTM(3, 4), InputProjectedLstm(3, 4, 4), 1e-3

    def reorder_gates(weights):
        input_gate, forget_gate, cell, output_gate = weights.chunk(4)
        return torch.cat(
            [input_gate, forget_gate, output_gate, cell * scale]
        )  # near zero, the hidden layer's tanh is the identity

    projected.load_state_dict(
        {
            "input_linear.weight": reorder_gates(plain.weight_ih_l0),
            "input_linear.bias": reorder_gates(plain.bias_ih_l0 + plain.bias_hh_l0),
            "recurrent_linear.weight": reorder_gates(plain.weight_hh_l0),
            "cell_linear.weight": torch.eye(4) / scale,
            "cell_linear.bias": torch.zeros(4),
        }
    )
    frames = torch.randn(7, 2, 3)
    torch.testing.assert_close(projected(frames)[0], plain(frames)[0], atol=1e-4, rtol=0)


def test_dropout_has_expected_rate_and_preserves_mean():
    dropped = apply_dropout(torch.ones(100_003), 0.25, torch.Generator().manual_seed(0))
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
