"""Inference with torch: on a GPU, and for networks that cannot be exported to ONNX."""

import copy
import threading
from collections import deque
from concurrent.futures import Future
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from asr_cli.audio.samples import Samples, is_silent
from asr_cli.nn.acoustic_model import AcousticModel
from asr_cli.nn.streaming import StatefulModel
from asr_cli.runtime.base import Capabilities, LogProbs, RecurrentState

_MAX_QUEUED_UTTERANCES = 32


class TorchRuntime:
    """Batches concurrent calls: the caller that takes the lock runs all queued utterances, sorted by length."""

    concurrency = _MAX_QUEUED_UTTERANCES

    def __init__(self, network: AcousticModel, device: torch.device) -> None:
        self.capabilities = Capabilities.from_configs(network.feature_extractor.config, network.config)
        # Features are computed on the CPU: a GPU's TF32 is too coarse for low-energy bins.
        self._feature_extractor = copy.deepcopy(network.feature_extractor)
        self._network, self._device = network.to(device), device
        self._queue: deque[tuple[Tensor, Future[LogProbs]]] = deque()
        self._lock = threading.Lock()
        self._speaker_stats: Tensor | None = None

    def __call__(self, samples: Samples) -> LogProbs:
        future: Future[LogProbs] = Future()
        self._queue.append((self._feature_extractor(torch.tensor(samples), self._speaker_stats), future))
        with self._lock:
            if not future.done():
                self._run_requests([self._queue.popleft() for _ in range(len(self._queue))])
        return future.result()

    def compute_cmvn_stats(self, samples: Samples) -> Tensor | int:
        if is_silent(samples):
            return 0
        spectrum = self._feature_extractor.compute_log_spectrum(torch.tensor(samples))
        return self._feature_extractor.compute_speaker_stats(spectrum)

    def with_cmvn_stats(self, stats: Tensor) -> Self:
        """The view shares the network and the queue."""
        view = copy.copy(self)
        view._speaker_stats = stats
        return view

    @torch.no_grad()
    def run_chunk(
        self, samples: Samples, start_frame: int, end_frame: int, state: RecurrentState | None
    ) -> tuple[LogProbs, RecurrentState]:
        state = np.zeros(self._stateful_model.state_size, np.float32) if state is None else state
        inputs = (torch.tensor(values, device=self._device) for values in (samples, [start_frame, end_frame], state))
        log_probs, next_state = self._stateful_model(*inputs)
        return log_probs.cpu().numpy(), next_state.cpu().numpy()

    @cached_property
    def _stateful_model(self) -> StatefulModel:
        return StatefulModel(self._network)

    def _run_requests(self, requests: list[tuple[Tensor, Future[LogProbs]]]) -> None:
        try:
            outputs = self._network.infer_utterances([features for features, _ in requests])
        except BaseException as error:  # otherwise the other callers would block forever
            for _, future in requests:
                future.set_exception(error)
        else:
            for (_, future), log_probs in zip(requests, outputs, strict=True):
                future.set_result(np.asarray(log_probs))
