"""Unidirectional and bidirectional RNNs over padded (frames, rows, dim)."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from asr_cli.nn.devices import supports_triton

warnings.filterwarnings("ignore", "LSTM with projections is not supported with oneDNN")

RnnStates = dict[nn.Module, Any]
"""Each unidirectional RNN's final state, which is its initial state for the next chunk."""


class PaddedRnn(nn.Module):
    """Equivalent to torch's RNN on packed input, but computed on padded input, one direction at a time.

    Packing disables oneDNN's fused kernels and is many times slower. Reversing each utterance within its own
    length keeps the padding last in both directions, where it affects no real frame.
    """

    def __init__(self, make_rnn: Callable[[], nn.Module], dim: int, bidirectional: bool) -> None:
        super().__init__()
        self.forward_rnn = make_rnn()
        self.backward_rnn = make_rnn() if bidirectional else None
        self.output_dim = dim * (1 + bidirectional)
        self.allows_persistent_kernel = False

    def forward(self, frames: Tensor, lengths: Tensor | None, states: RnnStates | None = None) -> Tensor:
        if lengths is not None and (outputs := self._run_persistent_kernel(frames, lengths)) is not None:
            return outputs
        if states is None:
            outputs, _ = self.forward_rnn(frames)
        else:
            outputs, states[self] = self.forward_rnn(frames, states.get(self))
        if self.backward_rnn is None:
            return outputs
        reversed_outputs, _ = self.backward_rnn(reverse_padded(frames, lengths))
        return torch.cat([outputs, reverse_padded(reversed_outputs, lengths)], dim=2)

    def _run_persistent_kernel(self, frames: Tensor, lengths: Tensor) -> Tensor | None:
        """Return None unless this is an LSTM without projection, under autocast, that fits the GPU's kernel."""
        lstms = [rnn for rnn in (self.forward_rnn, self.backward_rnn) if isinstance(rnn, nn.LSTM) and not rnn.proj_size]
        is_enabled = self.allows_persistent_kernel and supports_triton(frames.device)
        if not (lstms and is_enabled and torch.is_autocast_enabled("cuda")):
            return None
        from asr_cli.nn.persistent_lstm import run_lstms, select_tiling

        tiling = select_tiling(lstms[0].hidden_size, frames.shape[1], len(lstms), frames.device)
        return tiling and run_lstms(lstms, frames, lengths, tiling)


class InputProjectedLstm(nn.Module):
    """Li and Wu's LSTM-IP (2015): the cell input, but not the gates, passes through an extra hidden layer."""

    def __init__(self, input_dim: int, hidden_size: int, projection_dim: int) -> None:
        super().__init__()
        self.sizes = [3 * hidden_size, projection_dim]
        self.input_linear = nn.Linear(input_dim, sum(self.sizes))
        self.recurrent_linear = nn.Linear(hidden_size, sum(self.sizes), bias=False)
        self.cell_linear = nn.Linear(projection_dim, hidden_size)

    def forward(
        self, frames: Tensor, state: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        output, cell = state or (frames.new_zeros(frames.shape[1], self.cell_linear.out_features),) * 2
        outputs = []
        for frame in self.input_linear(frames):
            gates, projection = (frame + self.recurrent_linear(output)).split(self.sizes, dim=1)
            input_gate, forget_gate, output_gate = gates.sigmoid().chunk(3, dim=1)
            cell = forget_gate * cell + input_gate * self.cell_linear(projection.tanh()).tanh()
            outputs.append(output := output_gate * cell.tanh())
        return torch.stack(outputs), (output, cell)


def reverse_padded(frames: Tensor, lengths: Tensor | None) -> Tensor:
    """Reverse each utterance of (frames, rows, dim) in time, and leave its padding at the end."""
    if lengths is None:
        return frames.flip(0)
    frame_count, row_count, dim = frames.shape
    times = torch.arange(frame_count, device=frames.device)[:, None]
    indices = torch.where(times < lengths, lengths - 1 - times, times) * row_count + torch.arange(
        row_count, device=frames.device
    )
    return _SelfInversePermutation.apply(frames.reshape(-1, dim), indices.flatten()).view(frame_count, row_count, dim)


class _SelfInversePermutation(torch.autograd.Function):
    """Reorder rows by a permutation that is its own inverse, so the gradient is a copy too and needs no scatter."""

    @staticmethod
    def forward(ctx: torch.autograd.function.FunctionCtx, matrix: Tensor, indices: Tensor) -> Tensor:
        ctx.save_for_backward(indices)
        return matrix.index_select(0, indices)

    @staticmethod
    def backward(ctx: torch.autograd.function.BackwardCFunction, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.index_select(0, ctx.saved_tensors[0]), None
