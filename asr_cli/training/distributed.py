"""Data-parallel training on the processes that ``torchrun`` starts.

Rank 0 alone reads the corpus, validates, writes files and reports progress. The other ranks are workers, which wait for
its commands and only contribute gradients, so an input error cannot leave ranks blocked in different collectives.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist

from asr_cli.errors import UsageError
from asr_cli.parallel import count_cores

DONE, FAILED, LOAD_STATE = -1.0, -2.0, -3.0
"""Commands that rank 0 broadcasts. A non-negative command is the progress at which to take the next step."""

_SHUTDOWN_DELAY_SECONDS = 0.2
_TIMEOUT = timedelta(days=7)  # the workers wait while rank 0 reads the whole corpus


@dataclass(frozen=True)
class DistributedContext:
    device: torch.device
    rank: int = 0
    world_size: int = 1
    local_world_size: int = 1

    def __str__(self) -> str:
        return str(self.device) if self.world_size == 1 else f"{self.world_size} {self.device.type} ranks"

    @property
    def core_count(self) -> int:
        """The CPU cores of this rank."""
        return max(1, count_cores() // self.local_world_size)

    def get_shard[Item](self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.rank :: self.world_size]

    def all_reduce(self, values: torch.Tensor) -> None:
        if self.world_size > 1:
            dist.all_reduce(values)

    def broadcast(self, value: float = 0.0) -> float:
        """Return rank 0's `value` on every rank."""
        if self.world_size == 1:
            return value
        message = torch.tensor([value], dtype=torch.float64)
        dist.broadcast(message, 0)
        return message.item()


@contextmanager
def init_distributed(device: torch.device) -> Iterator[DistributedContext]:
    """Join the process group, if there is one. On exit, rank 0 broadcasts `DONE` or `FAILED`."""
    world_size = int(os.environ.get("WORLD_SIZE", "1")) if "LOCAL_RANK" in os.environ else 1
    if world_size == 1:
        yield DistributedContext(device)
        return
    if device.type == "cuda":
        if (index := int(os.environ["LOCAL_RANK"])) >= torch.cuda.device_count():
            raise UsageError(f"this machine has {torch.cuda.device_count()} GPUs; lower --nproc-per-node to that")
        torch.cuda.set_device(device := torch.device("cuda", index))
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=_TIMEOUT)
    context = DistributedContext(device, dist.get_rank(), world_size, int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
    outcome = FAILED
    try:
        yield context
        outcome = DONE
    finally:
        with suppress(RuntimeError):  # the other ranks may have exited
            if context.rank == 0:
                context.broadcast(outcome)
            if outcome == DONE:  # a rank that exits while gloo's threads still hold its last tensor aborts
                dist.barrier()
                time.sleep(_SHUTDOWN_DELAY_SECONDS)
        dist.destroy_process_group()
