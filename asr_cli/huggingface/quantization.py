"""Dynamic int8 quantization of a torch network's large matrix products, for CPUs without 16-bit arithmetic.

The products run in ONNX Runtime, because torch's dynamic quantization is deprecated.
"""

import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from asr_cli.parallel import ordered_map

_MIN_DIM = 320  # smaller layers gain little
_MAX_WEIGHT = 63  # 7-bit weights cannot saturate on CPUs without VNNI
_DOMAIN = "com.microsoft"


class _QuantizedLinear:
    """The forward pass of a linear layer or pointwise convolution, scaled per frame and per output channel."""

    def __init__(self, layer: nn.Linear | nn.Conv1d) -> None:
        weight, self._channel_axis = layer.weight.detach().flatten(1), 1 if isinstance(layer, nn.Conv1d) else -1
        scales = weight.abs().amax(dim=1).clamp_min(1e-12) / _MAX_WEIGHT
        self._bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias.detach()
        constants = {"weight": (weight / scales[:, None]).round_().to(torch.int8).T.contiguous(), "scales": scales}
        graph = helper.make_graph(
            [helper.make_node("DynamicQuantizeMatMul", ["inputs", *constants], ["product"], domain=_DOMAIN)],
            "product",
            [helper.make_tensor_value_info("inputs", TensorProto.FLOAT, None)],
            [helper.make_tensor_value_info("product", TensorProto.FLOAT, None)],
            [numpy_helper.from_array(values.numpy(), name) for name, values in constants.items()],
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_DOMAIN, 1)]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # each layer would retain its own buffers
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, inputs: Tensor) -> Tensor:
        frames = inputs.movedim(self._channel_axis, -1)
        scales = torch.maximum(frames.amax(dim=-1, keepdim=True), -frames.amin(dim=-1, keepdim=True)).clamp_min_(1e-12)
        product = torch.from_numpy(self._session.run(None, {"inputs": (frames / scales).contiguous().numpy()})[0])
        return torch.addcmul(self._bias, product, scales, out=product).movedim(-1, self._channel_axis)


def quantize_to_int8(network: nn.Module) -> None:
    """Replace `forward` of the large layers in place. They keep their float weights, which some architectures read."""
    layers = [layer for layer in network.modules() if _should_quantize(layer)]
    for layer, forward in zip(layers, ordered_map(_QuantizedLinear, layers), strict=True):  # type: ignore[arg-type]
        layer.forward = forward


def _should_quantize(layer: nn.Module) -> bool:
    """Convolutions with larger kernels stay in float: in wav2vec 2.0, quantizing them adds a point of WER."""
    if type(layer) is nn.Conv1d:
        is_pointwise = (layer.kernel_size, layer.stride, layer.padding, layer.groups) == ((1,), (1,), (0,), 1)
        return is_pointwise and min(layer.weight.shape[:2]) >= _MIN_DIM
    return type(layer) is nn.Linear and min(layer.weight.shape) >= _MIN_DIM
