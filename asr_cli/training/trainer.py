"""One training step of any network: gradients, all-reduce, clipping and the update.

On a CPU each batch of a step runs on its own thread. These threads synchronise once a step, whereas torch's do in every
operation, so this is faster on small networks and degrades gracefully when another process takes a core.

On a GPU the batches of a step run sequentially, and the update never makes the host wait for the device.
"""

import copy
import math
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Protocol

import torch
from torch import Tensor, nn

from asr_cli.errors import AsrError
from asr_cli.losses.base import LossValue
from asr_cli.nn.devices import get_fast_dtype, supports_triton
from asr_cli.nn.weights import get_stored_weights, load_stored_weights
from asr_cli.parallel import ordered_map
from asr_cli.training.config import ScheduleConfig
from asr_cli.training.cuda_graphs import GraphCache
from asr_cli.training.distributed import DistributedContext
from asr_cli.training.freezing import freeze_except
from asr_cli.training.optimizer import Optimizer

_MAX_GRADIENT_NORM = 1.0
_UPDATE_OVERHEAD = 1.25
_GPU_LOADER_THREADS = 3
_MIN_LOSS_SCALE = 2.0**-10


class Batch(Protocol):
    @property
    def seed(self) -> int: ...

    @property
    def target_count(self) -> int:
        """The number of predicted tokens, which normalises the loss."""


class Criterion(Hashable, Protocol):
    """A network's forward pass and loss. It is hashable, as part of the key of a CUDA graph."""

    @property
    def is_capturable(self) -> bool: ...

    def __call__(self, tensors: Sequence[Tensor], generator: torch.Generator) -> LossValue: ...


class Task[BatchType](Protocol):
    """What a network is trained to do."""

    def collate_batch(self, batch: BatchType, has_static_shapes: bool) -> Sequence[Tensor]:
        """Return host tensors whose first dimension is the batch row, with few shapes if `has_static_shapes`."""

    def get_criterion(self, progress: float) -> Criterion: ...


@dataclass(frozen=True)
class Step[BatchType: Batch]:
    batches: Sequence[BatchType]
    """Of all ranks."""
    inputs: list[tuple[Sequence[Tensor], int]]
    """The tensors and the seed of each of this rank's batches."""

    @property
    def target_count(self) -> int:
        return sum(batch.target_count for batch in self.batches)


class Trainer[Network: nn.Module, BatchType: Batch]:
    def __init__(
        self, model: Network, task: Task[BatchType], schedule: ScheduleConfig, distributed: DistributedContext
    ) -> None:
        self.model, self.distributed, self.device = model.to(distributed.device), distributed, distributed.device
        self._task, self._schedule, self._is_cuda = task, schedule, distributed.device.type == "cuda"
        self.dtype = get_fast_dtype(self.device) if schedule.mixed_precision else torch.float32
        self.ema_model = copy.deepcopy(model).to(self.device).requires_grad_(False)
        """The exponential moving average of the weights."""
        freeze_except(model, schedule.train_only)
        self._parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self._ema_pairs: tuple[list[Tensor], list[Tensor]] = list(self.ema_model.parameters()), list(model.parameters())
        self._optimizer = Optimizer(model, schedule.weight_decay, self.dtype)
        sizes = [parameter.numel() for parameter in self._parameters]
        self._totals = torch.zeros(sum(sizes) + 1, device=self.device)
        """All gradients followed by the reported loss, so that one all-reduce serves."""
        for parameter, gradient in zip(self._parameters, self._totals[:-1].split(sizes), strict=True):
            parameter.grad = gradient.view_as(parameter)
        self._loss_scale = torch.ones((), device=self.device)
        """The loss is summed over the batch, so float16 gradients do not underflow. This scale limits overflow."""
        self._target_count = torch.ones((), device=self.device)
        self._thread_count = (
            1 if self._is_cuda else min(-(-schedule.batches_per_step // distributed.world_size), distributed.core_count)
        )
        self._pool = ThreadPoolExecutor(
            self._thread_count, initializer=_set_torch_threads, initargs=(distributed.core_count // self._thread_count,)
        )
        self._generator = torch.Generator(self.device)
        has_graphs = schedule.cuda_graphs and supports_triton(self.device)
        self._graphs = GraphCache(self.device, self._generator) if has_graphs else None
        self._max_batch_bytes = math.inf

    def prefetch_steps(self, steps: Iterable[Sequence[BatchType]]) -> AbstractContextManager[Iterator[Step[BatchType]]]:
        """Collate each step's batches ahead of time, on background threads."""

        def collate_step(batches: Sequence[BatchType]) -> Step[BatchType]:
            inputs = []
            for batch in self.distributed.get_shard(batches):
                tensors = self._task.collate_batch(batch, self._graphs is not None)
                inputs.append(([tensor.pin_memory() for tensor in tensors] if self._is_cuda else tensors, batch.seed))
            return Step(batches, inputs)

        def collate_on_device(batches: Sequence[BatchType]) -> Step[BatchType]:
            with torch.cuda.device(self.device):  # pinning would otherwise create a context on GPU 0
                return collate_step(batches)

        if self._is_cuda:
            return closing(ordered_map(collate_on_device, steps, min(_GPU_LOADER_THREADS, self.distributed.core_count)))
        return closing(ordered_map(collate_step, steps, 1))

    def train_step(self, step: Step[BatchType], progress: float) -> Tensor:
        """Update the weights, and return the loss per target on the device.

        If the gradient is not finite, the loss is NaN and the weights are unchanged.
        """
        self._compute_totals(self._task.get_criterion(progress), step.inputs)
        self.distributed.all_reduce(self._totals)
        self._target_count.fill_(step.target_count)
        self._optimizer.learning_rate.fill_(self._schedule.get_learning_rate(progress))
        self._run_on_device("update", self._update_weights)
        return self._totals[-1] / self._target_count

    @torch.no_grad()
    def update_ema(self, weight: float) -> None:
        torch._foreach_lerp_(*self._ema_pairs, min(weight, 1.0))

    def measure_step_seconds(self, step: Step[BatchType]) -> float:
        """Estimate the duration of a step by computing its gradients. The weights are unchanged."""
        criterion, durations = self._task.get_criterion(0), []
        inputs = step.inputs if self._is_cuda else step.inputs[: self._thread_count]
        for _ in range(3 if self._graphs else 2):  # the first pass compiles kernels, and the second captures graphs
            start = time.perf_counter()
            self._compute_totals(criterion, inputs)
            self._totals[-1].item()
            durations.append(time.perf_counter() - start)
        return min(durations) * math.ceil(len(step.inputs) / len(inputs)) * _UPDATE_OVERHEAD

    def _compute_totals(self, criterion: Criterion, inputs: Sequence[tuple[Sequence[Tensor], int]]) -> None:
        self._totals.zero_()
        if self._is_cuda:
            for tensors, seed in inputs:
                self._accumulate_within_memory(criterion, tensors, seed)
            return
        futures = [
            self._pool.submit(self._compute_gradients, criterion, tensors, torch.Generator().manual_seed(seed))
            for tensors, seed in inputs
        ]
        for future in futures:  # a fixed order keeps the sum reproducible
            self._totals += future.result()

    def _accumulate_within_memory(self, criterion: Criterion, tensors: Sequence[Tensor], seed: int) -> None:
        """Add one batch's gradients to the totals. A batch that exhausts GPU memory is halved, as are later ones."""
        byte_count, row_count = sum(tensor.nbytes for tensor in tensors), len(tensors[0])
        if byte_count <= self._max_batch_bytes or row_count == 1:
            self._generator.manual_seed(seed)
            try:
                key = criterion if criterion.is_capturable else None
                return self._run_on_device(key, partial(self._accumulate_gradients, criterion), tensors)
            except torch.OutOfMemoryError as error:
                if row_count == 1:
                    raise AsrError(
                        f"one utterance does not fit in the memory of {self.device}; "
                        "lower data.longest_seconds, or use a smaller network"
                    ) from error
            self._max_batch_bytes = 0.75 * byte_count
            if self._graphs:
                self._graphs.clear()
            torch.cuda.empty_cache()
        for index, half in enumerate(zip(*(tensor.chunk(2) for tensor in tensors), strict=True)):
            self._accumulate_within_memory(criterion, half, seed + index * row_count)

    def _run_on_device(self, key: Hashable, function: Callable[..., None], tensors: Sequence[Tensor] = ()) -> None:
        """Call `function` on device copies of `tensors`: as a CUDA graph, unless `key` is None or graphs are off."""
        with torch.cuda.device(self.device if self._is_cuda else -1):
            if self._graphs and key is not None:
                self._graphs.run(key, function, tensors)
            else:
                function(*(tensor.to(self.device, non_blocking=True) for tensor in tensors))

    def _accumulate_gradients(self, criterion: Criterion, *tensors: Tensor) -> None:
        self._totals += self._compute_gradients(criterion, tensors, self._generator)

    def _compute_gradients(self, criterion: Criterion, tensors: Sequence[Tensor], generator: torch.Generator) -> Tensor:
        """Return one batch's gradients followed by its reported loss."""
        # All threads share one cache of cast weights, so with it the rounding would depend on their timing.
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32, cache_enabled=False):
            loss = criterion(tensors, generator)
        gradients = torch.autograd.grad(loss.minimized * self._loss_scale, self._parameters)
        return torch.cat([*(gradient.flatten() for gradient in gradients), loss.reported.detach()[None]])

    def _update_weights(self) -> None:
        """Average and clip the gradients, and apply them. Non-finite ones skip the update and halve the loss scale."""
        gradients, loss = self._totals[:-1], self._totals[-1]
        norm = gradients.norm()
        is_skipped = ~(loss + norm).isfinite()
        gradients.div_(torch.maximum(self._target_count * self._loss_scale, norm / _MAX_GRADIENT_NORM))
        gradients.masked_fill_(is_skipped, 0)
        loss.masked_fill_(is_skipped, math.nan)
        self._loss_scale.div_(1 + is_skipped).clamp_(min=_MIN_LOSS_SCALE)
        self._optimizer.is_skipped.copy_(is_skipped)
        list((map if self._is_cuda else self._pool.map)(call, self._optimizer.list_updates()))

    def state_dict(self) -> dict[str, Tensor]:
        """Return the weights and the optimizer state as one flat mapping, which safetensors can store."""
        sections = {
            "model": get_stored_weights(self.model),
            "averaged": get_stored_weights(self.ema_model),
            "optimiser": self._optimizer.state_dict(),
        }
        return {
            f"{prefix}/{name}": value.to("cpu", copy=True).contiguous()
            for prefix, tensors in sections.items()
            for name, value in tensors.items()
        }

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        def get_section(prefix: str) -> dict[str, Tensor]:
            return {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}

        load_stored_weights(self.model, get_section("model/"))
        load_stored_weights(self.ema_model, get_section("averaged/"))
        self._optimizer.load_state_dict(get_section("optimiser/"))


def _set_torch_threads(count: int) -> None:
    torch.get_num_threads()  # a thread inherits the process's setting at its first call, so make that call now
    torch.set_num_threads(count)
