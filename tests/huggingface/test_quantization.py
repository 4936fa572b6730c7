import pytest
import torch

from asr_cli.huggingface.quantization import quantize_to_int8


@pytest.mark.parametrize("layer", [torch.nn.Linear(400, 400), torch.nn.Conv1d(400, 400, 1, bias=False)], ids=repr)
def test_int8_error_is_small_in_every_frame_whatever_its_magnitude(layer):
    frames = torch.randn(1, 400, 400, generator=torch.manual_seed(0)) * torch.logspace(-2, 2, 400)[:, None]
    frames = frames if isinstance(layer, torch.nn.Linear) else frames.transpose(1, 2)
    with torch.inference_mode():
        expected = layer(frames)
        quantize_to_int8(layer)
        axis = 2 if isinstance(layer, torch.nn.Linear) else 1
        assert 0 < ((layer(frames) - expected).norm(dim=axis) / expected.norm(dim=axis)).max() < 0.03
