"""Hugging Face speech encoders, truncated at a layer. The layers above it are never loaded."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.models.whisper import modeling_whisper

from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.errors import InputError
from asr_cli.huggingface.checkpoint import Checkpoint
from asr_cli.huggingface.loader import SAFE_LOAD_OPTIONS, HuggingFaceModel, probe_output_shape, translate_load_errors
from asr_cli.nn.pretrained_encoder import PretrainedEncoder, resolve_layer

_WHISPER_MAX_SAMPLES = 30 * SAMPLE_RATE
_WHISPER_KEY_MAPPING = {r"^(model\.)?encoder\.": ""}
_AUDIO_TOWER_KEY_MAPPING = {r"^(model\.)?audio_tower\.": ""}


class HuggingFaceEncoder(PretrainedEncoder):
    """Batches only waveforms of equal length: in many architectures, padding reaches group norms or convolutions."""

    def __init__(self, model: HuggingFaceModel, layer: int) -> None:
        super().__init__()
        self.model, self.layer = model, layer
        with self.inference_mode():
            self.frame_samples, self.output_dim = probe_output_shape(
                lambda samples: self.encode([torch.from_numpy(samples)])[0]
            )

    def encode(self, waveforms: Sequence[Tensor]) -> list[Tensor]:
        indices_by_length: dict[int, list[int]] = defaultdict(list)
        for index, waveform in enumerate(waveforms):
            indices_by_length[len(waveform)].append(index)
        outputs: dict[int, Tensor] = {}
        for indices in indices_by_length.values():
            batch = [waveforms[index].cpu().numpy() for index in indices]
            outputs.update(zip(indices, self.model(batch, "last_hidden_state"), strict=True))
        return [outputs[index] for index in range(len(waveforms))]

    def save(self, directory: Path) -> None:
        self.model.save(directory)

    def inference_mode(self) -> AbstractContextManager[Any]:
        return self.model.inference_mode()


class WhisperEncoder(HuggingFaceEncoder):
    """Runs on the audio's own length, where the `forward` of transformers requires padding to 30 s."""

    def encode(self, waveforms: Sequence[Tensor]) -> list[Tensor]:
        """A waveform over 30 s is split into equal chunks. Each batch holds at most one chunk per waveform."""
        chunks = [waveform.tensor_split(math.ceil(len(waveform) / _WHISPER_MAX_SAMPLES)) for waveform in waveforms]
        outputs: list[list[Tensor]] = [[] for _ in waveforms]
        for position in range(max(map(len, chunks))):
            batch = {index: parts[position] for index, parts in enumerate(chunks) if position < len(parts)}
            for index, output in zip(batch, self._encode_chunks(list(batch.values())), strict=True):
                outputs[index].append(output)
        return [torch.cat(parts) for parts in outputs]

    def _encode_chunks(self, chunks: Sequence[Tensor]) -> list[Tensor]:
        network, gelu = self.model.network, nn.functional.gelu
        log_mels = [
            self.model.preprocess([chunk.cpu().numpy()], padding="longest").input_features[0].T for chunk in chunks
        ]
        lengths = [len(log_mel) for log_mel in log_mels]
        hidden = gelu(network.conv1(nn.utils.rnn.pad_sequence(log_mels, batch_first=True).mT.contiguous()))
        attention_mask = None
        if min(lengths) < max(lengths):
            is_padding = (torch.arange(max(lengths)) >= torch.tensor(lengths)[:, None]).to(hidden.device)
            hidden = hidden.masked_fill(is_padding[:, None], 0)
            attention_mask = is_padding[:, None, None, ::2].to(hidden.dtype) * torch.finfo(hidden.dtype).min
        hidden = gelu(network.conv2(hidden)).transpose(1, 2)  # stride 2
        hidden = hidden + network.embed_positions.weight[: hidden.shape[1]]
        for layer in network.layers:
            hidden = layer(hidden, attention_mask)
        return [output[: (length + 1) // 2] for output, length in zip(hidden, lengths, strict=True)]


def load_huggingface_encoder(
    checkpoint: Checkpoint, layer: int | None, device: str, trainable: bool
) -> HuggingFaceEncoder:
    with translate_load_errors(checkpoint, "a speech encoder"):
        config = transformers.AutoConfig.from_pretrained(checkpoint.path, **SAFE_LOAD_OPTIONS)
        # A front end stored by release 0.3.0 has both attributes, and its network was trained on the whole audio tower.
        if hasattr(config, "audio_config") and not hasattr(config, "num_hidden_layers"):
            config, key_mapping = config.audio_config, _AUDIO_TOWER_KEY_MAPPING
        else:
            config, key_mapping = getattr(config, "encoder_config", config), None
        if not (layer_count := getattr(config, "num_hidden_layers", None)):
            reason = f"has model_type {config.model_type!r} without num_hidden_layers, so it cannot be truncated"
            raise InputError(checkpoint.name, f"{reason}; name another speech encoder")
        layer = config.num_hidden_layers = resolve_layer(layer, layer_count)
        if config.model_type == "whisper":
            options = {"config": config, "key_mapping": _WHISPER_KEY_MAPPING}
            model = HuggingFaceModel(checkpoint, device, modeling_whisper.WhisperEncoder, trainable, **options)
            return WhisperEncoder(model, layer)
        options = {"config": config, "key_mapping": key_mapping}
        model = HuggingFaceModel(checkpoint, device, transformers.AutoModel, trainable, **options)
        if config.model_type == "granite_speech5_encoder":
            model.network.config.num_hidden_layers = layer_count  # self-conditioning follows layer `layer_count // 2`
        return HuggingFaceEncoder(model, layer)
