"""Exporting a torch network, feature extraction included, as an ONNX graph."""

import io
import json
import logging
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.errors import AsrError, InputError
from asr_cli.files import PathLike, atomic_write
from asr_cli.model_io.directory import ModelDirectory, ModelSpec
from asr_cli.model_io.network import load_network
from asr_cli.nn.acoustic_model import AcousticModel
from asr_cli.nn.streaming import StatefulModel
from asr_cli.nn.weights import to_stored_name
from asr_cli.runtime.base import Capabilities
from asr_cli.runtime.onnx import OnnxRuntime

_VERIFIED_SAMPLE_COUNTS = (801, 23_457, 100_000)  # none is the traced length
_PROBABILITY_TOLERANCE = 1e-3


def export_onnx(model_path: PathLike, output_path: PathLike, int8: bool = False) -> None:
    """Write a standalone graph with the input ``samples`` (16 kHz) and the output ``log_probs`` (frames, labels)."""
    directory = ModelDirectory.open(model_path)
    if reason := find_export_obstacle(directory.spec):
        raise InputError(model_path, f"cannot be exported: {reason}")
    network = load_network(directory)
    with atomic_write(output_path) as temporary_path:
        write_onnx_graph(network, directory.spec.labels, temporary_path)
        if int8:
            quantize_onnx_graph(temporary_path, temporary_path)


def find_export_obstacle(spec: ModelSpec) -> str | None:
    """Return the reason why the model cannot be exported, or None if it can."""
    if spec.network.has_projected_lstm:
        return "ONNX has no operator for LSTMP or LSTM-IP layers"
    if spec.features.pretrained:
        return f"it uses the pretrained front end {spec.features.pretrained.name}"
    return "it normalises by speaker, and that CMVN takes two passes" if spec.features.cmvn_type == "speaker" else None


def write_onnx_graph(network: AcousticModel, labels: Sequence[str], path: Path, stateful: bool = False) -> None:
    """Write the float32 graph and verify it against torch. With `stateful`, it has `StatefulModel`'s signature."""
    module: nn.Module = network
    inputs, output_names, buffer = {"samples": torch.zeros(SAMPLE_RATE)}, ["log_probs"], io.BytesIO()
    if stateful:
        module = stateful_model = StatefulModel(network)
        inputs |= {"keep": torch.tensor([1, 3]), "state": torch.zeros(stateful_model.state_size)}
        output_names.append("next_state")
    with warnings.catch_warnings(action="ignore"):  # they concern batches, which this graph does not have
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=output_names,
            dynamic_axes={"samples": {0: "samples"}, "log_probs": {0: "frames"}},
            opset_version=17,
            dynamo=False,  # tracing takes under a second, and keeps each LSTM one operator
        )
    graph = onnx.load_from_string(buffer.getvalue())
    frame_seconds = network.feature_extractor.config.hop_samples * network.config.stride / SAMPLE_RATE
    metadata = {"labels": list(labels), "sample_rate": SAMPLE_RATE, "frame_seconds": frame_seconds}
    onnx.helper.set_model_props(graph, {key: json.dumps(value, ensure_ascii=False) for key, value in metadata.items()})
    path.write_bytes(graph.SerializeToString())
    _verify_graph(network, OnnxRuntime(path, labels, Capabilities()))


@torch.no_grad()
def _verify_graph(network: AcousticModel, runtime: OnnxRuntime) -> None:
    for sample_count in _VERIFIED_SAMPLE_COUNTS:
        samples = np.random.default_rng(sample_count).normal(0, 0.1, sample_count).astype(np.float32)
        expected, actual = network(torch.from_numpy(samples)).exp().numpy(), np.exp(runtime(samples))
        if expected.shape != actual.shape or not np.allclose(expected, actual, atol=_PROBABILITY_TOLERANCE):
            raise AsrError(
                f"the ONNX graph exported by torch {torch.__version__} differs from the network "
                f"on an input of {sample_count} samples"
            )


def quantize_onnx_graph(input_path: Path, output_path: Path) -> None:
    """Quantize the encoder's matrices to int8. The dynamic range of feature extraction is too wide for that."""
    from onnxruntime.quantization import quantize_dynamic

    graph = onnx.load_from_string(input_path.read_bytes())
    logging.disable(logging.WARNING)  # it logs advice about image models to the root logger
    try:
        with tempfile.TemporaryDirectory() as temporary_directory:
            quantized_path = Path(temporary_directory, "int8.onnx")
            quantize_dynamic(
                graph,
                quantized_path,
                op_types_to_quantize=["LSTM", "MatMul"],
                nodes_to_exclude=[node.name for node in graph.graph.node if _is_feature_node(node.name)],
                per_channel=True,
                reduce_range=True,  # 7-bit weights cannot saturate on CPUs without VNNI
            )
            output_path.write_bytes(quantized_path.read_bytes())
    finally:
        logging.disable(logging.NOTSET)


def _is_feature_node(name: str) -> bool:
    """The tracer names a node by its module's attribute path. The DCT of MFCCs is traced outside any submodule."""
    return to_stored_name(name).startswith(("/frontend", "/MatMul"))
