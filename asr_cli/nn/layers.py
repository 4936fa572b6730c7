"""The encoder layers after subsampling. Each maps (frames, rows, input dim) to (frames, rows, `output_dim`)."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from asr_cli.nn import config
from asr_cli.nn.rnn import InputProjectedLstm, PaddedRnn, RnnStates

_MAXOUT_PIECES = 2


@dataclass(frozen=True)
class ForwardContext:
    """What all layers share in one forward pass."""

    lengths: Tensor | None
    """None where there is no padding."""
    dropout: float = 0.0
    generator: torch.Generator | None = None
    states: RnnStates | None = None

    def apply_dropout(self, values: Tensor) -> Tensor:
        return apply_dropout(values, self.dropout, self.generator)


class RnnLayer(nn.Module):
    def __init__(self, rnn: PaddedRnn) -> None:
        super().__init__()
        self.rnn, self.output_dim = rnn, rnn.output_dim

    def forward(self, frames: Tensor, context: ForwardContext) -> Tensor:
        return context.apply_dropout(self.rnn(frames, context.lengths, context.states))


class ResidualRnnLayer(nn.Module):
    """Layer norm, an RNN and a projection, added to the input."""

    def __init__(self, rnn: PaddedRnn, dim: int) -> None:
        super().__init__()
        self.norm, self.rnn, self.output_dim = nn.LayerNorm(dim), rnn, dim
        self.projection = nn.Linear(rnn.output_dim, dim)

    def forward(self, frames: Tensor, context: ForwardContext) -> Tensor:
        return frames + self.projection(
            context.apply_dropout(self.rnn(self.norm(frames), context.lengths, context.states))
        )


class DenseLayer(nn.Module):
    def __init__(self, input_dim: int, dim: int, activation: str) -> None:
        super().__init__()
        self.output_dim, self.activation = dim, activation
        self.linear = nn.Linear(input_dim, dim * (_MAXOUT_PIECES if activation == "maxout" else 1))
        nn.init.kaiming_uniform_(self.linear.weight, nonlinearity="relu" if activation == "relu" else "linear")

    def forward(self, frames: Tensor, context: ForwardContext) -> Tensor:
        frames = self.linear(frames)
        if self.activation == "linear":
            return frames
        if self.activation == "maxout":
            return context.apply_dropout(torch.maximum(frames[..., : self.output_dim], frames[..., self.output_dim :]))
        return context.apply_dropout(frames.relu())


class HighwayLayer(nn.Module):
    """All layers share the gates, whose few parameters suit speaker adaptation (Lu and Renals 2016)."""

    def __init__(self, dim: int, depth: int) -> None:
        super().__init__()
        self.output_dim = dim
        self.hidden = nn.ModuleList(DenseLayer(dim, dim, "relu") for _ in range(depth))
        self.gates = nn.Linear(dim, 2 * dim, bias=False)

    def forward(self, frames: Tensor, context: ForwardContext) -> Tensor:
        for layer in self.hidden:
            gates = self.gates(frames).sigmoid()
            frames = layer(frames, context) * gates[..., : self.output_dim] + frames * gates[..., self.output_dim :]
        return frames


def make_layer(layer: config.LayerConfig, dim: int) -> RnnLayer | ResidualRnnLayer | DenseLayer | HighwayLayer:
    """Build one repetition of `layer`, for input of dimension `dim`."""
    match layer:
        case config.DenseConfig():
            return DenseLayer(dim, layer.dim, layer.activation)
        case config.HighwayConfig():
            return HighwayLayer(dim, layer.depth)
        case config.RnnConfig():
            return RnnLayer(PaddedRnn(partial(nn.RNN, dim, layer.hidden_size), layer.hidden_size, layer.bidirectional))
        case config.LstmConfig():
            rnn = PaddedRnn(
                partial(InputProjectedLstm, dim, layer.hidden_size, layer.input_projection)
                if layer.input_projection
                else partial(nn.LSTM, dim, layer.hidden_size, proj_size=layer.recurrent_projection),
                layer.recurrent_projection or layer.hidden_size,
                layer.bidirectional,
            )
            return ResidualRnnLayer(rnn, dim) if layer.residual else RnnLayer(rnn)


def apply_dropout(values: Tensor, rate: float, generator: torch.Generator | None) -> Tensor:
    """Apply dropout with the caller's `generator`, which keeps threads reproducible. Without one, return `values`.

    Each 64-bit random number masks eight values, since one number per value costs a tenth of a training step.
    """
    if generator is None or not rate:
        return values
    random_words = torch.empty(-(-values.numel() // 8), dtype=torch.int64, device=values.device)
    random_bytes = (
        random_words.random_(-(2**63), None, generator=generator).view(torch.uint8)[: values.numel()].view(values.shape)
    )
    threshold = min(255, round(256 * rate))
    return values * random_bytes.ge_(threshold).to(values.dtype).mul_(256 / (256 - threshold))
