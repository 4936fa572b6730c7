"""Files written by released versions. They must open in every later release, so they are never regenerated.

Release 0.3.0 computed ``expected.npz`` in float32: the log-probabilities of its ``samples`` array from each model's
torch modules (``NAME/torch``) and from its default runtime (``NAME/runtime``). It also wrote ``json-keys.json``,
through `tests.stored.json_keys`.
"""

import json
from pathlib import Path

import numpy as np

FORMAT_1 = Path(__file__).parent / "format-1"
ONNX_MODELS = [
    "model",  # log-mel, utterance CMVN, convolutional subsampling, residual BLSTM, characters
    "subwords",
    "phones",  # MFCCs, deltas, frame stacking, ReLU, plain BLSTM
    "streaming",  # spectrogram, corpus CMVN, pooling, maxout, highway, unidirectional RNN and LSTM
]
TORCH_MODELS = [
    "projections",  # pitch, speaker CMVN, LSTMP, LSTM-IP, bidirectional RNN, linear layer
    "frontend-trained",
    "frontend-wav2vec2",
    "frontend-whisper",
]
MODELS = ONNX_MODELS + TORCH_MODELS

with np.load(FORMAT_1 / "expected.npz") as _arrays:
    EXPECTED_LOG_PROBS = dict(_arrays)
WAVEFORM = EXPECTED_LOG_PROBS.pop("samples").astype(np.float32) / 32768


def read_json(path):
    return json.loads(path.read_bytes())


def assert_contains(actual, expected, path=""):
    """Assert that two JSON values are equal, apart from keys that only `actual` has."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"missing key {path}.{key}"
            assert_contains(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        for index, (actual_item, expected_item) in enumerate(zip(actual, expected, strict=True)):
            assert_contains(actual_item, expected_item, f"{path}[{index}]")
    else:
        assert actual == expected, path
