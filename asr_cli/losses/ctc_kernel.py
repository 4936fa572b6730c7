"""The CTC forward-backward algorithm in Triton. Torch's own copies the lengths to the host, which blocks graph capture.

A transcript of n labels has 2n + 1 states: even ones are blanks. The backward recursion is the forward recursion over
reversed frames and states, so one kernel runs both concurrently.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_LOG_ZERO = tl.constexpr(-1e30)


class TritonCtc(torch.autograd.Function):
    """Each row's negative log-likelihood, which is infinite where the row has too few frames for its labels."""

    @staticmethod
    def forward(ctx: Any, log_probs: Tensor, lengths: Tensor, labels: Tensor, label_counts: Tensor) -> Tensor:
        frame_count, row_count, label_count = log_probs.shape
        state_count = max(32, triton.next_power_of_2(2 * labels.shape[1] + 1))
        scores, losses = log_probs.new_empty(row_count, 2, frame_count, state_count), log_probs.new_empty(row_count)
        tensors = log_probs.contiguous(), lengths, labels.contiguous(), label_counts, scores, losses
        ctx.sizes = frame_count, row_count, label_count, labels.shape[1], state_count
        _recursion_kernel[row_count, 2](*tensors, *ctx.sizes, num_warps=min(16, state_count // 32), num_stages=1)
        ctx.save_for_backward(*tensors)
        return losses

    @staticmethod
    def backward(ctx: Any, loss_gradients: Tensor) -> tuple[Tensor, None, None, None]:
        posteriors = torch.zeros_like(ctx.saved_tensors[0])
        _posterior_kernel[posteriors.shape[0] * posteriors.shape[1],](posteriors, *ctx.saved_tensors, *ctx.sizes)
        return posteriors.mul_(-loss_gradients[:, None]), None, None, None


_SIZES = ["frame_count", "row_count", "label_count", "label_stride"]


@triton.jit
def _load_state_labels(labels: tl.tensor, states: tl.tensor, state_count: tl.tensor) -> tl.tensor:
    return tl.load(labels + states // 2, (states >= 0) & (states < state_count) & (states % 2 == 1), 0)


@triton.jit
def _log_sum_exp(first: tl.tensor, second: tl.tensor, third: tl.tensor) -> tl.tensor:
    largest = tl.maximum(tl.maximum(first, second), third)
    return largest + tl.log(tl.exp(first - largest) + tl.exp(second - largest) + tl.exp(third - largest))


@triton.jit(do_not_specialize=_SIZES)
def _recursion_kernel(
    log_probs: tl.tensor,
    lengths: tl.tensor,
    labels: tl.tensor,
    label_counts: tl.tensor,
    scores: tl.tensor,
    losses: tl.tensor,
    frame_count: tl.tensor,
    row_count: tl.tensor,
    label_count: tl.tensor,
    label_stride: tl.tensor,
    STATES: tl.constexpr,
) -> None:
    """Write log alpha to scores[row, 0] and log beta to scores[row, 1]. Both include their own frame's emission."""
    row, direction = tl.program_id(0).to(tl.int64), tl.program_id(1)
    increment = 1 - 2 * direction
    length, state_count = tl.load(lengths + row).to(tl.int32), 2 * tl.load(label_counts + row).to(tl.int32) + 1
    positions = tl.arange(0, STATES)  # in the order of this direction
    states, is_real = direction * (state_count - 1) + positions * increment, positions < state_count
    state_labels = _load_state_labels(labels + row * label_stride, states, state_count)
    skipped_labels = _load_state_labels(labels + row * label_stride, states - 2 * increment, state_count)
    may_skip = is_real & (positions >= 2) & (state_labels != skipped_labels)
    scores += (row * 2 + direction) * frame_count * STATES
    score = tl.where(positions == 0, 0.0, _LOG_ZERO)
    from_previous = tl.where(positions == 1, 0.0, _LOG_ZERO)
    from_skipped = tl.full((STATES,), _LOG_ZERO, tl.float32)
    frame = (direction * (length - 1)).to(tl.int64)
    emission = tl.load(
        log_probs + (frame * row_count + row) * label_count + state_labels,
        positions < state_count * tl.minimum(length, 1),
        0.0,
    )
    for step in range(length):
        score = _log_sum_exp(score, from_previous, from_skipped) + emission
        pointers = scores + frame * STATES + states
        tl.store(pointers, score, is_real)
        frame += increment
        has_next = positions < tl.where(step + 1 < length, state_count, 0)
        emission = tl.load(log_probs + (frame * row_count + row) * label_count + state_labels, has_next, 0.0)
        tl.debug_barrier()
        from_previous = tl.load(pointers - increment, is_real & (positions >= 1), _LOG_ZERO)
        from_skipped = tl.load(pointers - 2 * increment, may_skip, _LOG_ZERO)
    if direction == 0:
        final = tl.where(is_real & (positions >= state_count - 2), score, _LOG_ZERO)
        largest = tl.max(final)
        loss = -largest - tl.log(tl.sum(tl.exp(final - largest)))
        is_impossible = (largest < _LOG_ZERO / 2) | ((length == 0) & (state_count > 1))
        tl.store(losses + row, tl.where(is_impossible, float("inf"), loss))


@triton.jit(do_not_specialize=_SIZES)
def _posterior_kernel(
    posteriors: tl.tensor,
    log_probs: tl.tensor,
    lengths: tl.tensor,
    labels: tl.tensor,
    label_counts: tl.tensor,
    scores: tl.tensor,
    losses: tl.tensor,
    frame_count: tl.tensor,
    row_count: tl.tensor,
    label_count: tl.tensor,
    label_stride: tl.tensor,
    STATES: tl.constexpr,
) -> None:
    """Add one frame's state posteriors to their labels."""
    index = tl.program_id(0).to(tl.int64)
    frame, row = index // row_count, index % row_count
    if frame < tl.load(lengths + row):
        states, state_count = tl.arange(0, STATES), 2 * tl.load(label_counts + row) + 1
        is_real = states < state_count
        state_labels = _load_state_labels(labels + row * label_stride, states, state_count)
        alpha = scores + (row * 2 * frame_count + frame) * STATES + states
        paths = tl.load(alpha, is_real, _LOG_ZERO) + tl.load(alpha + frame_count * STATES, is_real, _LOG_ZERO)
        paths -= tl.load(log_probs + index * label_count + state_labels)
        # Normalising by this frame's own total cancels the rounding error that long recursions accumulate.
        weights = tl.exp(paths - tl.max(paths))
        weights /= tl.sum(weights)
        is_label = states % 2 == 1
        tl.store(posteriors + index * label_count, tl.sum(tl.where(is_label, 0.0, weights)))
        tl.atomic_add(posteriors + index * label_count + state_labels, weights, is_label & is_real, sem="relaxed")
