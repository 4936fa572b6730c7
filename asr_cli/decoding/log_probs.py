"""Validation of acoustic model output, and its conversion to the one array type that the kernels are compiled for."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asr_cli.errors import UsageError

LogProbs = NDArray[np.float32]
"""(frames, labels), C-contiguous and writeable."""

LOG_PROB_FLOOR = -1e4
"""Replaces log(0) where at least one path must keep a finite score."""


def prepare_log_probs(values: Any, label_count: int | None = None) -> tuple[LogProbs, NDArray[np.float32]]:
    """Validate a numpy or torch array of log-probabilities or logits. Return log-probabilities and frame maxima."""
    log_probs = to_float32_array(values)
    if log_probs.ndim == 3 and len(log_probs) == 1:
        log_probs = log_probs[0]
    if log_probs.ndim != 2 or not log_probs.shape[1] or label_count not in (None, log_probs.shape[1]):
        expected = f"(frames, {label_count or 'labels'})"
        raise UsageError(f"`log_probs` must have shape {expected}, one utterance at a time, got {log_probs.shape}")
    frame_maxima = log_probs[np.arange(len(log_probs)), log_probs.argmax(axis=1)]  # 3x as fast as max() on short rows
    if not len(log_probs):
        return log_probs, frame_maxima
    maximum = frame_maxima.max()
    if not math.isfinite(maximum + frame_maxima.min()):
        raise UsageError(f"`log_probs` contains NaN or infinity at frame {np.argmin(np.isfinite(frame_maxima))}")
    if maximum > 0 and log_probs.min() >= 0 and np.allclose(log_probs.sum(axis=1), 1, atol=0.02):
        raise UsageError("`log_probs` contains probabilities; pass their logarithms")
    if maximum > 1e-3 or abs(np.exp(log_probs[0]).sum() - 1) > 0.02:  # logits: apply log-softmax
        log_probs = log_probs - frame_maxima[:, None]
        frame_maxima = -np.log(np.exp(log_probs).sum(axis=1))
        log_probs += frame_maxima[:, None]
    return log_probs, frame_maxima


def to_float32_array(values: Any) -> NDArray[np.float32]:
    if hasattr(values, "detach"):
        values = values.detach().float().cpu().numpy()
    try:
        array = np.ascontiguousarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise UsageError(f"the model output must be an array of numbers: {error}") from error
    return array if array.flags.writeable else array.copy()
