"""Write ``asr_cli/audio/silero/vad.onnx`` from ``silero_vad_16k_sequence.onnx`` of the silero-vad 6.3 wheel.

The weights and the function are unchanged. Each convolution becomes matrix products over all frames, which ONNX
Runtime computes about three times faster than convolutions over four time steps.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

OUTPUT_PATH = Path(__file__).parent.parent / "asr_cli/audio/silero/vad.onnx"
ENCODER_STRIDES = (1, 2, 2, 1)
STFT_STEPS, HOP_SAMPLES, BIN_COUNT, HIDDEN_SIZE = 4, 128, 129, 128


class GraphBuilder:
    def __init__(self) -> None:
        self.nodes, self.initializers = [], []

    def add_node(self, op_type, *inputs, outputs=None, **attributes) -> str:
        """Return the name of the first output. An input is a name, or a constant."""
        names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        self.nodes.append(helper.make_node(op_type, names, outputs or [f"node{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def _add_constant(self, value) -> str:
        name = f"constant{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.ascontiguousarray(value), name))
        return name


def add_stft(builder: GraphBuilder, basis: np.ndarray) -> tuple[str, np.ndarray]:
    """Return the magnitudes (frames, steps, bins), and the order of their bins.

    `basis` is a windowed DFT. One radix-2 step halves its cost: the even bins depend only on the sum of a window's two
    halves, and the odd bins on their difference.
    """
    add_node, window = builder.add_node, basis[0]
    hops = add_node("Reshape", add_node("Pad", "input", [0, 0, 0, 64], mode="reflect"), [-1, 5, HOP_SAMPLES])
    halves = [
        add_node("Mul", add_node("Slice", hops, [start], [start + STFT_STEPS], [1]), weights)
        for start, weights in enumerate(np.split(window, 2))
    ]
    powers, bins = [], [np.arange(parity, BIN_COUNT, 2) for parity in (0, 1)]
    for op_type, indices in zip(("Add", "Sub"), bins, strict=True):
        folded = add_node(op_type, *halves)
        phases = np.pi * np.outer(np.arange(HOP_SAMPLES), indices) / HOP_SAMPLES
        parts = [add_node("MatMul", folded, function(phases).astype(np.float32)) for function in (np.cos, np.sin)]
        powers.append(add_node("Add", *(add_node("Mul", part, part) for part in parts)))
    return add_node("Sqrt", add_node("Concat", *powers, axis=2)), np.concatenate(bins)


def add_convolution(
    builder: GraphBuilder, hidden: str, kernel: np.ndarray, bias: np.ndarray, step_count: int, stride: int
) -> str:
    """Add a zero-padded convolution and a ReLU over (frames, steps * inputs). `kernel` is (outputs, inputs, 3)."""
    add_node, input_count, outputs = builder.add_node, kernel.shape[1], []
    for step in range(0, step_count, stride):
        start, end = max(step - 1, 0), min(step + 2, step_count)
        matrix = kernel.T[start - step + 1 : end - step + 1].reshape(-1, len(kernel))
        inputs = add_node("Slice", hidden, [start * input_count], [end * input_count], [1])
        outputs.append(add_node("Relu", add_node("Gemm", inputs, matrix, bias)))
    return add_node("Concat", *outputs, axis=1)


def convert_model(source: onnx.ModelProto) -> onnx.ModelProto:
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in source.graph.initializer}
    builder = GraphBuilder()
    add_node = builder.add_node
    magnitudes, bin_order = add_stft(builder, weights["stft.forward_basis_buffer"][:, 0])
    weights["encoder.0.weight"] = weights["encoder.0.weight"][:, bin_order]
    hidden, step_count = add_node("Reshape", magnitudes, [-1, STFT_STEPS * BIN_COUNT]), STFT_STEPS
    for index, stride in enumerate(ENCODER_STRIDES):
        kernel, bias = weights[f"encoder.{index}.weight"], weights[f"encoder.{index}.bias"]
        hidden = add_convolution(builder, hidden, kernel, bias, step_count, stride)
        step_count = -(-step_count // stride)
    lstm_inputs = [add_node("Reshape", hidden, [-1, 1, HIDDEN_SIZE])]
    lstm_inputs += [*(weights[f"onnx::LSTM_{number}"] for number in (209, 210, 211)), "", "h", "c"]
    hidden = add_node("LSTM", *lstm_inputs, outputs=["lstm", "hn", "cn"], hidden_size=HIDDEN_SIZE)
    hidden = add_node("Relu", add_node("Reshape", hidden, [-1, HIDDEN_SIZE]))
    logits = add_node("Gemm", hidden, weights["output.weight"][:, :, 0].T, weights["output.bias"])
    add_node("Reshape", add_node("Sigmoid", logits), [-1], outputs=["speech_probs"])
    graph = helper.make_graph(builder.nodes, "silero", source.graph.input, source.graph.output, builder.initializers)
    return helper.make_model(graph, opset_imports=source.opset_import, ir_version=source.ir_version)


def compute_probabilities(model: onnx.ModelProto, frames: np.ndarray) -> np.ndarray:
    state = np.zeros((1, 1, HIDDEN_SIZE), np.float32)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(["speech_probs"], {"input": frames, "h": state, "c": state})[0].ravel()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    source = onnx.load(parser.parse_args().source)
    converted = convert_model(source)
    frames = np.random.default_rng(0).normal(0, 0.1, (200, 576)).astype(np.float32)
    np.testing.assert_allclose(*(compute_probabilities(model, frames) for model in (converted, source)), atol=1e-4)
    onnx.save(converted, OUTPUT_PATH)


if __name__ == "__main__":
    main()
