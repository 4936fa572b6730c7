"""Inference with ONNX Runtime on the CPU."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from asr_cli.audio.samples import Samples
from asr_cli.core_budget import CoreBudget
from asr_cli.errors import InputError
from asr_cli.files import open_bytes
from asr_cli.parallel import count_cores
from asr_cli.runtime.base import ALL_FRAMES, Capabilities, LogProbs, RecurrentState


class OnnxRuntime:
    """Runs each utterance on one thread. That is fastest, and keeps int8 results independent of other utterances."""

    def __init__(self, path: Path, labels: Sequence[str], capabilities: Capabilities) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it would cache an allocation plan for every input length
        options.log_severity_level = 4
        with open_bytes(path) as file:
            content = file.read()
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            graph_labels = json.loads(self._session.get_modelmeta().custom_metadata_map["labels"])
        except Exception as error:  # ONNX Runtime's errors have no more specific base class
            raise InputError(path, "is damaged; copy the model again") from error
        if len(graph_labels) != len(labels):
            raise InputError(
                path, f"has {len(graph_labels)} labels, but model.json has {len(labels)}; copy the model again"
            )
        self.capabilities, self.concurrency = capabilities, count_cores()
        self._core_budget = CoreBudget()
        self._state_shape = {node.name: node.shape for node in self._session.get_inputs()}.get("state")

    def __call__(self, samples: Samples) -> LogProbs:
        if self._state_shape:
            return self.run_chunk(samples, 0, ALL_FRAMES, None)[0]
        with self._core_budget.reserve_cores():
            return self._session.run(None, {"samples": samples})[0]

    def run_chunk(
        self, samples: Samples, start_frame: int, end_frame: int, state: RecurrentState | None
    ) -> tuple[LogProbs, RecurrentState]:
        state = np.zeros(self._state_shape or 0, np.float32) if state is None else state
        frame_range = np.array([start_frame, end_frame], np.int64)
        with self._core_budget.reserve_cores():
            log_probs, next_state = self._session.run(None, {"samples": samples, "keep": frame_range, "state": state})
        return log_probs, next_state
