"""Neural language models over subwords: an LSTM, or a feed-forward network over the last few tokens."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import torch
from torch import Tensor, nn

from asr_cli.nn.bucketing import group_by_length
from asr_cli.nn.layers import apply_dropout
from asr_cli.serialization import Key, Range

TokenIds = Sequence[int]

_CONTEXT_LENGTH = 6  # tokens of history in the feed-forward network
_SCORING_BATCH_TOKENS = 4_000
_POSITION_MULTIPLE = 4  # oneDNN compiles kernels for each new shape


@dataclass(frozen=True)
class NeuralLmConfig:
    kind: Literal["lstm", "feed-forward"]
    vocabulary_size: Annotated[int, Range(2, 100_000), Key("pieces")]
    """Excludes the sentence boundary token, whose id is `vocabulary_size`."""
    dim: Annotated[int, Range(8, 4096), Key("width")]
    layer_count: Annotated[int, Range(1, 8), Key("layers")]


class NeuralLmNetwork(nn.Module):
    """The input embeddings are tied to the output layer (Press and Wolf, 2017)."""

    def __init__(self, config: NeuralLmConfig) -> None:
        super().__init__()
        self.config, dim = config, config.dim
        self.output, self.norm = nn.Linear(dim, config.vocabulary_size + 1), nn.LayerNorm(dim)
        self.context_projection = nn.Linear(_CONTEXT_LENGTH * dim, dim) if config.kind == "feed-forward" else None
        self.layers = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 2 * dim), nn.GELU(), nn.Linear(2 * dim, dim))
            if self.context_projection
            else nn.LSTM(dim, dim)
            for _ in range(config.layer_count)
        )

    def forward(
        self, tokens: Tensor, lengths: Tensor, dropout: float = 0, generator: torch.Generator | None = None
    ) -> Tensor:
        """Return each sentence's natural-log probability, including its end. The inputs are from `pad_sentences`."""
        inputs, targets = tokens.T[:-1], tokens.T[1:]  # (positions, rows)
        embeddings = nn.functional.embedding(inputs, self.output.weight)
        states = apply_dropout(embeddings, dropout, generator) * self.config.dim**0.5
        if self.context_projection:
            history = nn.functional.pad(states, (0, 0, 0, 0, _CONTEXT_LENGTH - 1, 0))
            states = self.context_projection(history.unfold(0, _CONTEXT_LENGTH, 1).flatten(2))
            for layer in self.layers:
                states = states + apply_dropout(layer(states), dropout, generator)
        else:
            for layer in self.layers:
                states, _ = layer(states)
        logits = self.output(apply_dropout(self.norm(states), dropout, generator)).float()
        losses = nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
        mask = torch.arange(len(targets), device=lengths.device)[:, None] < lengths
        return -(losses.view_as(mask) * mask).sum(dim=0)

    @torch.no_grad()
    def score_sentences(self, sentences: Sequence[TokenIds]) -> np.ndarray:
        """Return each sentence's natural-log probability, computed in batches of similar length."""
        scores, device = np.zeros(len(sentences)), self.output.weight.device
        for group in group_by_length(np.array([len(sentence) + 1 for sentence in sentences]), _SCORING_BATCH_TOKENS):
            tokens, lengths = pad_sentences([sentences[index] for index in group], self.config.vocabulary_size)
            scores[group] = self(tokens.to(device), lengths.to(device)).cpu().numpy()
        return scores


def pad_sentences(
    sentences: Sequence[TokenIds], boundary_id: int, shape: tuple[int, int] | None = None
) -> tuple[Tensor, Tensor]:
    """Return `tokens` (rows, positions + 1) and `lengths` (rows,) on the CPU.

    Each row starts with `boundary_id` and is padded with it. A length counts the predicted tokens, including the
    sentence end, and is 0 for a padding row. `shape` is (rows, positions); by default it just fits `sentences`.
    """
    position_count = math.ceil((max(map(len, sentences)) + 1) / _POSITION_MULTIPLE) * _POSITION_MULTIPLE
    row_count, position_count = shape or (len(sentences), position_count)
    tokens, lengths = np.full((row_count, position_count + 1), boundary_id, np.int64), np.zeros(row_count, np.int64)
    for row, sentence in enumerate(sentences):
        tokens[row, 1 : 1 + len(sentence)] = sentence
        lengths[row] = len(sentence) + 1
    return torch.from_numpy(tokens), torch.from_numpy(lengths)
