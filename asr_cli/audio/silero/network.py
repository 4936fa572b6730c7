"""Speech probabilities from Silero VAD, behind an automatic gain control (AGC)."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asr_cli.audio.samples import Samples

SILERO_FRAME_SAMPLES = 512

_CONTEXT_SAMPLES = 64
_STATE_SHAPE = (1, 1, 128)
# Silero misses quiet speech, so the AGC scales the last second's peak RMS to -18 dBFS.
_AGC_FRAMES, _AGC_TARGET_RMS, _AGC_MAX_GAIN = 32, 0.12, 700
# It does not raise the noise floor above -48 dBFS: amplified noise before an onset makes Silero miss the first word.
_AGC_MAX_NOISE_RMS = 0.004


class SileroNetwork:
    """The recurrent state for one channel. Each probability depends only on the samples up to the end of its frame."""

    def __init__(self) -> None:
        self._context = np.zeros(_CONTEXT_SAMPLES, np.float32)
        self._recent_rms = np.full(_AGC_FRAMES - 1, np.nan, np.float32)  # fmax and fmin ignore NaN
        self._hidden = self._cell = np.zeros(_STATE_SHAPE, np.float32)

    def compute_speech_probs(self, frames: Samples, frame_rms: NDArray[np.float32]) -> NDArray[np.float32]:
        """`frames` are the next (frames, samples), at least one and without DC offset. `frame_rms` has their levels."""
        rms = np.concatenate([self._recent_rms, frame_rms])
        windows = rms[np.arange(len(frames))[:, None] + np.arange(_AGC_FRAMES)]
        peak_rms, noise_rms = (reduce(windows, axis=1, keepdims=True) for reduce in (np.fmax.reduce, np.fmin.reduce))
        max_gain = np.clip(_AGC_MAX_NOISE_RMS / (noise_rms + 1e-12), 1, _AGC_MAX_GAIN)
        inputs = np.empty((len(frames), _CONTEXT_SAMPLES + SILERO_FRAME_SAMPLES), np.float32)
        inputs[0, :_CONTEXT_SAMPLES], inputs[1:, :_CONTEXT_SAMPLES] = self._context, frames[:-1, -_CONTEXT_SAMPLES:]
        inputs[:, _CONTEXT_SAMPLES:] = frames
        inputs *= np.minimum(_AGC_TARGET_RMS / (peak_rms + 1e-12), max_gain)
        self._recent_rms, self._context = rms[len(frames) :], frames[-1, -_CONTEXT_SAMPLES:].copy()
        probs, self._hidden, self._cell = _load_session().run(
            ["speech_probs", "hn", "cn"], {"input": inputs, "h": self._hidden, "c": self._cell}
        )
        return probs


@cache
def _load_session() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it would cache an allocation plan for every input length
    graph = Path(__file__).with_name("vad.onnx").read_bytes()
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
