"""A persistent LSTM in Triton (Diamos et al. 2016): one launch runs all frames of a layer, in both directions.

A program owns some hidden units of some batch rows in one direction, and keeps their recurrent weights on chip. The
programs that share those rows exchange each frame's output through global memory, and synchronise on a counter. The
launch is cooperative, so that all of them are resident at once.

`gates` is (frames, rows, directions, 4 × hidden), in torch's order: input, forget, cell, output. `weights` is
(directions, 4 × hidden, hidden). `outputs` and `cells` are (frames, rows, directions, hidden).
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

_UNIT_MULTIPLE = 32
_MAX_HIDDEN_SIZE = 512
_COUNTER_STRIDE = tl.constexpr(32)  # one cache line for each counter


class Tiling(NamedTuple):
    """The part of a layer that one program computes."""

    unit_count: int
    row_count: int
    warp_count: int


def select_tiling(hidden_size: int, row_count: int, direction_count: int, device: torch.device) -> Tiling | None:
    """Return the smallest tile with which all rows run concurrently, or None if the layer does not fit the GPU."""
    if hidden_size % _UNIT_MULTIPLE or hidden_size > _MAX_HIDDEN_SIZE:
        return None
    processor_count, shared_bytes = _get_device_limits(device)
    fitting = [
        tiling
        for tiling in (Tiling(16, 16, 2), Tiling(32, 16, 4), Tiling(32, 32, 4))
        if 2 * triton.next_power_of_2(hidden_size) * (4 * tiling.unit_count + 2 * tiling.row_count) <= shared_bytes
        and hidden_size // tiling.unit_count * direction_count <= processor_count
    ]
    for tiling in fitting:
        program_count = hidden_size // tiling.unit_count * direction_count * triton.cdiv(row_count, tiling.row_count)
        if program_count <= processor_count:
            return tiling
    return fitting[-1] if fitting else None


@cache
def _get_device_limits(device: torch.device) -> tuple[int, int]:
    """Return the number of multiprocessors, and the bytes of shared memory that one program can have."""
    properties = torch.cuda.get_device_properties(device)
    return properties.multi_processor_count, properties.shared_memory_per_block_optin


def run_lstms(lstms: Sequence[nn.LSTM], frames: Tensor, lengths: Tensor, tiling: Tiling) -> Tensor:
    """Run (frames, rows, dim) forwards through `lstms[0]` and backwards through any `lstms[1]`, and concatenate."""
    input_weights, weights, input_biases, biases = map(
        torch.cat, zip(*(lstm.parameters() for lstm in lstms), strict=True)
    )
    gates = nn.functional.linear(frames, input_weights, input_biases + biases).unflatten(2, (len(lstms), -1))
    return _PersistentLstm.apply(
        gates, weights.to(gates.dtype).unflatten(0, (len(lstms), -1)), lengths, tiling
    ).flatten(2)


class _PersistentLstm(torch.autograd.Function):
    """The recurrence of an LSTM whose input projection and biases are already in `gates`. Padding outputs zeros."""

    @staticmethod
    def forward(ctx: Any, gates: Tensor, weights: Tensor, lengths: Tensor, tiling: Tiling) -> Tensor:
        outputs = gates.new_zeros(*gates.shape[:3], weights.shape[2])
        cells, preactivations = torch.empty_like(outputs, dtype=torch.float32), torch.empty_like(gates)
        _launch_kernel(_forward_kernel, tiling, gates, weights, lengths, outputs, cells, preactivations)
        ctx.save_for_backward(weights, lengths, outputs, cells, preactivations)
        ctx.tiling = tiling
        return outputs

    @staticmethod
    def backward(ctx: Any, output_gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        weights, lengths, outputs, cells, preactivations = ctx.saved_tensors
        gradients = torch.zeros_like(preactivations)
        arguments = preactivations, weights, lengths, cells, output_gradients.contiguous(), gradients
        _launch_kernel(_backward_kernel, ctx.tiling, *arguments)
        later, earlier = slice(1, None), slice(None, -1)
        weight_gradients = [
            gradients[current, :, direction].flatten(0, 1).T @ outputs[previous, :, direction].flatten(0, 1)
            for direction, (current, previous) in enumerate([(later, earlier), (earlier, later)][: len(weights)])
        ]
        return gradients, torch.stack(weight_gradients), None, None


def _launch_kernel(kernel: Any, tiling: Tiling, gates: Tensor, weights: Tensor, *tensors: Tensor) -> None:
    row_count, (direction_count, _, hidden_size) = gates.shape[1], weights.shape
    unit_tiles, row_tiles = hidden_size // tiling.unit_count, triton.cdiv(row_count, tiling.row_count)
    counters = gates.new_zeros(row_tiles * direction_count * _COUNTER_STRIDE.value, dtype=torch.int32)
    if gates.is_cuda:  # row tiles that exceed the multiprocessors run sequentially
        row_tiles = min(row_tiles, _get_device_limits(gates.device)[0] // (unit_tiles * direction_count))
    kernel[unit_tiles, row_tiles, direction_count](
        gates,
        weights,
        *tensors,
        counters,
        row_count,
        HIDDEN=hidden_size,
        PADDED_HIDDEN=triton.next_power_of_2(hidden_size),
        DIRECTIONS=direction_count,
        UNITS=tiling.unit_count,
        ROWS=tiling.row_count,
        num_warps=tiling.warp_count,
        num_stages=1,  # a pipelined load would overtake the synchronisation
        launch_cooperative_grid=True,
    )


@triton.jit
def _tanh(values: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * values) - 1


@triton.jit
def _is_real(frame: tl.tensor, lengths: tl.tensor) -> tl.tensor:
    return frame.to(tl.uint32) < lengths.to(tl.uint32)  # unsigned, so that frame -1 is out of range too


@triton.jit
def _load_gates(pointers: tl.tensor, stride: tl.constexpr, mask: tl.tensor) -> tl.tuple:
    """These loads bypass the L1 cache, which is not coherent between programs."""
    return (
        tl.load(pointers, mask, 0.0, cache_modifier=".cg"),
        tl.load(pointers + stride, mask, 0.0, cache_modifier=".cg"),
        tl.load(pointers + 2 * stride, mask, 0.0, cache_modifier=".cg"),
        tl.load(pointers + 3 * stride, mask, 0.0, cache_modifier=".cg"),
    )


@triton.jit
def _store_gates(pointers: tl.tensor, stride: tl.constexpr, values: tl.tuple, mask: tl.tensor) -> None:
    for gate in tl.static_range(4):
        tl.store(pointers + gate * stride, values[gate], mask)


@triton.jit
def _signal_step(counter: tl.tensor) -> None:
    """Publish this program's stores to the programs that share its rows."""
    tl.debug_barrier()
    tl.atomic_add(counter, 1, sem="release")


@triton.jit
def _wait_for_steps(counter: tl.tensor, step_count: tl.tensor) -> None:
    """Spin until every program that shares these rows has signalled `step_count` steps."""
    while tl.atomic_add(counter, 0, sem="acquire") < step_count * tl.num_programs(0):
        pass


@triton.jit(do_not_specialize=["row_count"])
def _forward_kernel(
    gates: tl.tensor,
    weights: tl.tensor,
    lengths: tl.tensor,
    outputs: tl.tensor,
    cells: tl.tensor,
    preactivations: tl.tensor,
    counters: tl.tensor,
    row_count: tl.tensor,
    HIDDEN: tl.constexpr,
    PADDED_HIDDEN: tl.constexpr,
    DIRECTIONS: tl.constexpr,
    UNITS: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    direction = tl.program_id(2)
    frame_increment = 1 - 2 * direction
    units, all_units = tl.program_id(0) * UNITS + tl.arange(0, UNITS), tl.arange(0, PADDED_HIDDEN)
    weights += (direction * 4 * HIDDEN + units[None, :]) * HIDDEN + all_units[:, None]
    recurrent = _load_gates(weights, HIDDEN * HIDDEN, all_units[:, None] < HIDDEN)
    for tile in range(tl.program_id(1), tl.cdiv(row_count, ROWS), tl.num_programs(1)):
        rows = tile * ROWS + tl.arange(0, ROWS)[:, None]
        row_lengths = tl.load(lengths + rows, rows < row_count, 0).to(tl.int32)
        step_count = tl.max(row_lengths)
        counter = counters + (tile * DIRECTIONS + direction) * _COUNTER_STRIDE
        cell = tl.zeros((ROWS, UNITS), tl.float32)
        for step in range(step_count):
            frame = direction * (step_count - 1) + step * frame_increment
            is_real = _is_real(frame, row_lengths)
            index = (frame.to(tl.int64) * row_count + rows) * DIRECTIONS + direction
            projected = _load_gates(gates + index * 4 * HIDDEN + units[None, :], HIDDEN, is_real)

            _wait_for_steps(counter, step)
            has_previous = _is_real(frame - frame_increment, row_lengths) & (all_units[None, :] < HIDDEN)
            previous_index = index - frame_increment * row_count * DIRECTIONS
            previous = tl.load(
                outputs + previous_index * HIDDEN + all_units[None, :], has_previous, 0.0, cache_modifier=".cg"
            )
            input_gate = tl.dot(previous, recurrent[0], projected[0].to(tl.float32))
            forget_gate = tl.dot(previous, recurrent[1], projected[1].to(tl.float32))
            cell_input = tl.dot(previous, recurrent[2], projected[2].to(tl.float32))
            output_gate = tl.dot(previous, recurrent[3], projected[3].to(tl.float32))
            cell = tl.where(is_real, tl.sigmoid(forget_gate) * cell + tl.sigmoid(input_gate) * _tanh(cell_input), 0.0)
            tl.store(outputs + index * HIDDEN + units[None, :], tl.sigmoid(output_gate) * _tanh(cell), is_real)
            _signal_step(counter)

            tl.store(cells + index * HIDDEN + units[None, :], cell, is_real)
            values = (input_gate, forget_gate, cell_input, output_gate)
            _store_gates(preactivations + index * 4 * HIDDEN + units[None, :], HIDDEN, values, is_real)


@triton.jit(do_not_specialize=["row_count"])
def _backward_kernel(
    preactivations: tl.tensor,
    weights: tl.tensor,
    lengths: tl.tensor,
    cells: tl.tensor,
    output_gradients: tl.tensor,
    gate_gradients: tl.tensor,
    counters: tl.tensor,
    row_count: tl.tensor,
    HIDDEN: tl.constexpr,
    PADDED_HIDDEN: tl.constexpr,
    DIRECTIONS: tl.constexpr,
    UNITS: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    direction = tl.program_id(2)
    frame_increment = 1 - 2 * direction
    index_increment = frame_increment * row_count * DIRECTIONS
    units, all_units = tl.program_id(0) * UNITS + tl.arange(0, UNITS), tl.arange(0, PADDED_HIDDEN)
    weights += (direction * 4 * HIDDEN + all_units[:, None]) * HIDDEN + units[None, :]
    recurrent = _load_gates(weights, HIDDEN * HIDDEN, all_units[:, None] < HIDDEN)
    for tile in range(tl.program_id(1), tl.cdiv(row_count, ROWS), tl.num_programs(1)):
        rows = tile * ROWS + tl.arange(0, ROWS)[:, None]
        row_lengths = tl.load(lengths + rows, rows < row_count, 0).to(tl.int32)
        step_count = tl.max(row_lengths)
        counter = counters + (tile * DIRECTIONS + direction) * _COUNTER_STRIDE
        cell_gradient = tl.zeros((ROWS, UNITS), tl.float32)
        for step in range(step_count):
            frame = (1 - direction) * (step_count - 1) - step * frame_increment
            is_real = _is_real(frame, row_lengths)
            index = (frame.to(tl.int64) * row_count + rows) * DIRECTIONS + direction
            offsets, gate_offsets = index * HIDDEN + units[None, :], index * 4 * HIDDEN + units[None, :]
            saved = _load_gates(preactivations + gate_offsets, HIDDEN, is_real)
            has_previous = _is_real(frame - frame_increment, row_lengths)
            previous_cell = tl.load(cells + offsets - index_increment * HIDDEN, has_previous, 0.0)
            cell = tl.load(cells + offsets, is_real, 0.0)
            gradient = tl.load(output_gradients + offsets, is_real, 0.0).to(tl.float32)

            _wait_for_steps(counter, step)
            has_next = _is_real(frame + frame_increment, row_lengths) & (all_units[None, :] < HIDDEN)
            next_offsets = (index + index_increment) * 4 * HIDDEN + all_units[None, :]
            next_gradients = _load_gates(gate_gradients + next_offsets, HIDDEN, has_next)
            for gate in tl.static_range(4):
                gradient = tl.dot(next_gradients[gate], recurrent[gate], gradient)
            input_gate, forget_gate = tl.sigmoid(saved[0].to(tl.float32)), tl.sigmoid(saved[1].to(tl.float32))
            cell_input, output_gate = _tanh(saved[2].to(tl.float32)), tl.sigmoid(saved[3].to(tl.float32))
            cell_output = _tanh(cell)
            cell_gradient += gradient * output_gate * (1 - cell_output * cell_output)
            values = (
                cell_gradient * cell_input * input_gate * (1 - input_gate),
                cell_gradient * previous_cell * forget_gate * (1 - forget_gate),
                cell_gradient * input_gate * (1 - cell_input * cell_input),
                gradient * cell_output * output_gate * (1 - output_gate),
            )
            _store_gates(gate_gradients + gate_offsets, HIDDEN, values, is_real)
            _signal_step(counter)
            cell_gradient = tl.where(is_real, cell_gradient * forget_gate, 0.0)
