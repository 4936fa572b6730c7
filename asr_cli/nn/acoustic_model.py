"""The acoustic model: feature extraction, subsampling, a stack of encoder layers and a CTC output layer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from asr_cli.features.config import FeatureConfig
from asr_cli.features.extractor import FeatureExtractor
from asr_cli.nn.bucketing import group_by_length
from asr_cli.nn.config import NetworkConfig
from asr_cli.nn.layers import ForwardContext, ResidualRnnLayer, apply_dropout, make_layer
from asr_cli.nn.rnn import RnnStates
from asr_cli.nn.subsampling import make_subsampling

_MAX_BATCH_FRAMES = 12_000


class AcousticModel(nn.Module):
    def __init__(self, features: FeatureConfig, config: NetworkConfig, label_count: int) -> None:
        super().__init__()
        self.config = config
        self.feature_extractor = FeatureExtractor(features)
        self.subsampling = make_subsampling(config.subsampling, features, config.stride)
        self.layers = nn.ModuleList()
        self.layer_dims = [self.subsampling.output_dim]
        """The output dimension of the subsampling, and of each layer."""
        for layer in config.layers:
            for _ in range(layer.repeat):
                self.layers.append(module := make_layer(layer, self.layer_dims[-1]))
                self.layer_dims.append(module.output_dim)
        self.final_norm = nn.LayerNorm(self.layer_dims[-1])
        self.output = nn.Linear(self.layer_dims[-1], label_count)

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    @property
    def intermediate_layer_index(self) -> int | None:
        """The middle of the final residual layers, for intermediate CTC. The output layer can read any of them."""
        count = [*(isinstance(layer, ResidualRnnLayer) for layer in reversed(self.layers)), False].index(False)
        return len(self.layers) - count + (count - 1) // 2 if count > 1 else None

    def forward(self, samples: Tensor) -> Tensor:
        """Map one utterance's (samples,) to (frames, labels) log-probabilities. This is the exported ONNX graph."""
        return self.compute_log_probs(self.encode(self.feature_extractor(samples)[None], None)[-1])[:, 0]

    def forward_chunk(self, samples: Tensor, frame_range: Tensor, states: RnnStates) -> Tensor:
        """Return the log-probabilities of the frames in `frame_range`, and update `states`. The rest is context."""
        frames = self._subsample(self.feature_extractor(samples)[None], None)[frame_range[0] : frame_range[1]]
        return self.compute_log_probs(self._run_layers(frames, ForwardContext(None, states=states))[-1])[:, 0]

    def encode(
        self, features: Tensor, lengths: Tensor | None, generator: torch.Generator | None = None
    ) -> list[Tensor]:
        """Map zero-padded (rows, frames, dim) to each layer's (frames, rows, dim). A `generator` enables dropout."""
        frames, rate = self._subsample(features, lengths), self.config.dropout
        context = ForwardContext(None if lengths is None else self.get_output_lengths(lengths), rate, generator)
        return self._run_layers(apply_dropout(frames, rate / 2, generator), context)

    def _subsample(self, features: Tensor, lengths: Tensor | None) -> Tensor:
        return self.subsampling(*self.feature_extractor.split_channels(features, lengths), lengths)

    def _run_layers(self, frames: Tensor, context: ForwardContext) -> list[Tensor]:
        return [frames := layer(frames, context) for layer in self.layers]

    def compute_log_probs(self, encoded: Tensor) -> Tensor:
        return self.output(self.final_norm(encoded)).float().log_softmax(dim=2)

    def get_output_lengths(self, lengths: Tensor) -> Tensor:
        return (lengths + self.config.stride - 1) // self.config.stride

    def infer_utterances(self, features: Sequence[Tensor]) -> list[Tensor]:
        """Map each utterance's (frames, dim) to its (frames, labels) log-probabilities on the CPU."""
        log_probs: dict[int, Tensor] = {}
        for group in group_by_length(np.array([len(utterance) for utterance in features]), _MAX_BATCH_FRAMES):
            log_probs.update(zip(group, self._infer_batch([features[index] for index in group]), strict=True))
        return [log_probs[index] for index in range(len(features))]

    @torch.no_grad()
    def _infer_batch(self, features: Sequence[Tensor]) -> list[Tensor]:
        device = self.output.weight.device
        lengths = torch.tensor([len(utterance) for utterance in features])
        padded = nn.utils.rnn.pad_sequence(list(features), batch_first=True).to(device, torch.float32)
        log_probs = self.compute_log_probs(self.encode(padded, lengths.to(device))[-1]).cpu()
        return [
            log_probs[:count, row].contiguous() for row, count in enumerate(self.get_output_lengths(lengths).tolist())
        ]
