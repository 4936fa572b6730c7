"""Loading a transformers model without remote code or pickles, in the device's fastest precision."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
import transformers
from huggingface_hub.errors import StrictDataclassError
from torch import Tensor, nn

from asr_cli.audio.samples import SAMPLE_RATE, Samples
from asr_cli.core_budget import CoreBudget
from asr_cli.errors import AsrError, InputError
from asr_cli.huggingface.checkpoint import Checkpoint
from asr_cli.huggingface.quantization import quantize_to_int8
from asr_cli.nn.devices import choose_device, get_fast_dtype

SAFE_LOAD_OPTIONS: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}

_PROBE_SAMPLES = 20_480
_HOP_SAMPLES = SAMPLE_RATE // 100
_SAFE_INPUT_SAMPLES = SAMPLE_RATE // 2  # above the receptive field of every architecture's subsampling
_OPTIONAL_WEIGHTS = ("masked_spec_embed", "num_batches_tracked")
_LOAD_ERRORS = (OSError, ValueError, TypeError, LookupError, AttributeError, RuntimeError, ImportError)


@contextmanager
def translate_load_errors(checkpoint: Checkpoint, expected_kind: str) -> Iterator[None]:
    """Silence the logging of transformers, and convert its errors to a one-line `InputError`."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    warnings.filterwarnings("ignore", "Using padding='same' with even kernel lengths")  # LASR's convolutions
    try:
        yield
    except AsrError:
        raise
    except (*_LOAD_ERRORS, safetensors.SafetensorError, StrictDataclassError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(checkpoint.name, f"cannot be loaded as {expected_kind}: {reason}") from error


class HuggingFaceModel(nn.Module):
    """A transformers network with its feature extractor. Construct it inside `translate_load_errors`.

    Unless `trainable`, the weights are frozen, and computation is in 16 bits where the device has them, else in int8.
    """

    def __init__(
        self, checkpoint: Checkpoint, device: str, model_class: Any, trainable: bool = False, **load_options: Any
    ) -> None:
        super().__init__()
        directory, torch_device = checkpoint.path, choose_device(device)
        dtype = torch.float32 if trainable else get_fast_dtype(torch_device)
        network, loading_info = model_class.from_pretrained(
            directory, dtype=dtype, use_safetensors=True, output_loading_info=True, **SAFE_LOAD_OPTIONS, **load_options
        )
        missing_keys = set(loading_info["missing_keys"])
        for name in checkpoint.adapter_files:
            missing_keys -= _load_adapter(network, directory / name)
        if any("head" in key.partition(".")[0] for key in missing_keys):
            raise checkpoint.make_missing_head_error("was not fine-tuned for recognition")
        if required_keys := sorted(key for key in missing_keys if not key.endswith(_OPTIONAL_WEIGHTS)):
            raise InputError(checkpoint.name, f"is missing weights, such as {required_keys[0]}")
        self.feature_extractor = transformers.AutoFeatureExtractor.from_pretrained(directory, **SAFE_LOAD_OPTIONS)
        if (sample_rate := getattr(self.feature_extractor, "sampling_rate", None)) != SAMPLE_RATE:
            raise InputError(checkpoint.name, f"has sampling_rate {sample_rate}; only {SAMPLE_RATE} Hz is supported")
        self.network: Any = network.to(torch_device).eval()
        self._core_budget = CoreBudget()
        if not trainable:
            self.requires_grad_(False)
            if dtype == torch.float32:
                quantize_to_int8(self.network)

    def forward(self, waveforms: Sequence[Samples], output_name: str) -> Tensor:
        """Return the (batch, frames, dim) output `output_name` for waveforms of equal length.

        No configuration states a minimum length. Input that the network rejects as too short is padded with zeros.
        """
        sample_count = len(waveforms[0])
        if sample_count >= _SAFE_INPUT_SAMPLES:
            return self.network(**self.preprocess(waveforms))[output_name]
        with suppress(RuntimeError):
            if (output := self.network(**self.preprocess(waveforms))[output_name]).shape[1]:
                return output
        output = self.forward(
            [np.pad(each, (0, _SAFE_INPUT_SAMPLES - sample_count)) for each in waveforms], output_name
        )
        return output[:, : math.ceil(output.shape[1] * sample_count / _SAFE_INPUT_SAMPLES)]

    def preprocess(self, waveforms: Sequence[Samples], **options: Any) -> Any:
        """Return the network's keyword inputs for a batch of waveforms, on its device and in its dtype."""
        inputs = self.feature_extractor(list(waveforms), sampling_rate=SAMPLE_RATE, return_tensors="pt", **options)
        return inputs.to(self.network.device, self.network.dtype)

    @contextmanager
    def inference_mode(self) -> Iterator[None]:
        """Disable autograd, and divide the cores among concurrent callers. A single caller gets all of them."""
        with torch.inference_mode(), self._core_budget.reserve_cores() as thread_count:
            if (previous_count := torch.get_num_threads()) != thread_count:
                torch.set_num_threads(thread_count)
            try:
                yield
            finally:
                if previous_count != thread_count:
                    torch.set_num_threads(previous_count)

    def save(self, directory: Path) -> None:
        self.network.save_pretrained(directory, save_original_format=False)
        self.feature_extractor.save_pretrained(directory)


def _load_adapter(network: Any, path: Path) -> set[str]:
    """Load an MMS language's adapter layers and output layer, and return the keys that were set.

    The `load_adapter` of transformers rejects a network that is truncated or has no output layer.
    """
    weights = safetensors.torch.load_file(path)
    if hasattr(network, "lm_head"):
        label_count, dim = weights["lm_head.weight"].shape
        network.lm_head = nn.Linear(dim, label_count, dtype=network.dtype)
    else:
        weights = {key.removeprefix(f"{network.base_model_prefix}."): value for key, value in weights.items()}
    keys = {key for key in network.state_dict() if ".adapter_layer." in key or key.startswith("lm_head.")}
    if missing_keys := sorted(keys - weights.keys()):
        raise InputError(path, f"is missing weights, such as {missing_keys[0]}")
    network.load_state_dict({key: weights[key] for key in keys}, strict=False)
    return keys


def probe_output_shape(forward: Callable[[Samples], Tensor]) -> tuple[int, int]:
    """Return the samples per frame and the dimension of `forward`'s output. A frame is 10 ms times a power of two."""
    frame_count, dim = forward(np.sin(np.arange(_PROBE_SAMPLES, dtype=np.float32))).shape
    if frame_count > 1.5 * _PROBE_SAMPLES / _HOP_SAMPLES:
        raise ValueError(f"it returns {frame_count} frames for {_PROBE_SAMPLES} samples, over one per 10 ms")
    return _HOP_SAMPLES * 2 ** round(math.log2(_PROBE_SAMPLES / frame_count / _HOP_SAMPLES)), dim
