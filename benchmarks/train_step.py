"""Time each variant of the training step, beside the same network in a plain AdamW loop on packed sequences."""

import argparse
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import repeat
from statistics import median
from typing import NamedTuple

import numpy as np
import torch

from asr_cli.data.sampler import Batch, Example
from asr_cli.features.config import FeatureConfig
from asr_cli.nn.acoustic_model import AcousticModel
from asr_cli.nn.config import NetworkConfig, make_residual_blstm_config
from asr_cli.parallel import count_cores
from asr_cli.training.acoustic_task import build_acoustic_trainer
from asr_cli.training.config import ScheduleConfig, TrainingConfig
from asr_cli.training.cpu_setup import configure_training_process
from asr_cli.training.distributed import DistributedContext
from benchmarks.packed import PackedLstm

LABEL_COUNT = 30


class Workload(NamedTuple):
    network: NetworkConfig
    row_count: int
    max_frames: int

    def make_examples(self) -> list[Example]:
        """Lengths differ by up to a tenth, as in a batch of the sampler. There are 12 labels a second."""
        random, lengths = np.random.default_rng(0), np.linspace(1, 0.9, self.row_count) * self.max_frames
        return [
            Example(0, int(length), random.integers(1, LABEL_COUNT, int(0.12 * length), np.int32)) for length in lengths
        ]


WORKLOADS = {
    "cpu": {
        "4 × 128": Workload(make_residual_blstm_config(4, 128), 16, 1000),
        "4 × 384": Workload(make_residual_blstm_config(4, 384, 320), 16, 1000),
    },
    "cuda": {  # batches of the size that `asr train` chooses for these networks
        "5 × 256": Workload(make_residual_blstm_config(5, 256), 32, 1500),
        "6 × 512": Workload(make_residual_blstm_config(6, 512), 80, 1500),
    },
}
FEATURES = np.random.default_rng(0).normal(size=(1500, 80)).astype(np.float16)


def measure_seconds(step: Callable[[], torch.Tensor], device: torch.device) -> float:
    """Return the median of three runs, after one to warm up. On a GPU, a run is ten steps with one synchronisation."""
    durations, step_count = [], 10 if device.type == "cuda" else 1
    for _ in range(4):
        start = time.perf_counter()
        losses = [step() for _ in range(step_count)]
        if not losses[-1].isfinite():
            raise ArithmeticError(f"the loss is {losses[-1]}")
        durations.append((time.perf_counter() - start) / step_count)
    return median(durations[1:])


def time_plain_loop(
    model: AcousticModel, examples: list[Example], device: torch.device, is_packed: bool, dtype: torch.dtype
) -> float:
    """One CTC loss and fused AdamW, without augmentation, on features that are already on the device."""
    host_lengths = torch.tensor([example.frame_count for example in examples])
    output_lengths = model.get_output_lengths(host_lengths)
    for layer in model.layers if is_packed else ():
        layer.rnn = PackedLstm(layer.rnn, output_lengths)
    optimizer = torch.optim.AdamW(model.to(device).parameters(), fused=True)
    scaler = torch.amp.GradScaler(device.type, 1024, enabled=dtype == torch.float16)
    features = torch.tensor(FEATURES[: examples[0].frame_count], device=device).float().repeat(len(examples), 1, 1)
    labels = torch.tensor(np.concatenate([example.labels for example in examples]), device=device).long()
    lengths, label_counts = host_lengths.to(device), [len(example.labels) for example in examples]

    def run_step() -> torch.Tensor:
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            log_probs = model.compute_log_probs(model.encode(features, lengths, torch.Generator(device))[-1])
        loss = torch.nn.functional.ctc_loss(log_probs, labels, output_lengths.tolist(), label_counts)
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        return loss.detach()

    return measure_seconds(run_step, device)


def time_trainer(
    model: AcousticModel, examples: list[Example], device: torch.device, dtype: torch.dtype | None = None, **keys: bool
) -> float:
    """The whole step of `asr train`: collation, augmentation, both CTC losses, clipping, Muon and the EMA."""
    batch_count = 1 if device.type == "cuda" else min(count_cores(), 4)
    shards = [examples[first::batch_count] for first in range(batch_count)]
    batches = [Batch(shard, [example.frame_count for example in shard], 0) for shard in shards]
    labels, settings = (
        ["", *map(str, range(1, LABEL_COUNT))],
        TrainingConfig(schedule=ScheduleConfig(batches_per_step=batch_count, **keys)),
    )
    with configure_training_process():
        trainer = build_acoustic_trainer(model, labels, FEATURES, settings, DistributedContext(device))
        trainer.dtype = dtype or trainer.dtype
        with trainer.prefetch_steps(repeat(batches)) as steps:

            def run_step() -> torch.Tensor:
                loss = trainer.train_step(next(steps), 0.5)
                trainer.update_ema(0.01)
                return loss

            return measure_seconds(run_step, device)


VARIANTS: dict[str, dict[str, Callable[..., float]]] = {  # the first is the baseline
    "cpu": {
        "plain loop, packed, float32": partial(time_plain_loop, is_packed=True, dtype=torch.float32),
        "plain loop, padded, float32": partial(time_plain_loop, is_packed=False, dtype=torch.float32),
        "asr train, float32": partial(time_trainer, mixed_precision=False),
        "asr train, mixed precision": time_trainer,
    },
    "cuda": {
        "plain loop, packed, float16": partial(time_plain_loop, is_packed=True, dtype=torch.float16),
        "plain loop, packed, bfloat16": partial(time_plain_loop, is_packed=True, dtype=torch.bfloat16),
        "asr train, cuDNN (default)": time_trainer,
        "asr train, cuDNN in float16": partial(time_trainer, dtype=torch.float16),
        "asr train, cuDNN, graphs": partial(time_trainer, cuda_graphs=True),
        "asr train, cuDNN in float16, graphs": partial(time_trainer, dtype=torch.float16, cuda_graphs=True),
        "asr train, persistent LSTM": partial(time_trainer, persistent_lstm=True),
        "asr train, persistent LSTM, graphs": partial(time_trainer, persistent_lstm=True, cuda_graphs=True),
    },
}


def measure_speed(workload_name: str, variant: str, device: torch.device) -> float:
    """Return seconds of audio per second."""
    workload = WORKLOADS[device.type][workload_name]
    model, examples = AcousticModel(FeatureConfig(), workload.network, LABEL_COUNT), workload.make_examples()
    return (
        sum(example.frame_count for example in examples) / 100 / VARIANTS[device.type][variant](model, examples, device)
    )


def measure_variant(variant: str, device: torch.device) -> list[float]:
    return [measure_speed(name, variant, device) for name in WORKLOADS[device.type]]


def measure_variants(device: torch.device) -> Iterator[tuple[str, str]]:
    """Yield (description, result) rows. Each variant has its own process, so a failure affects no other."""
    baselines = None
    for variant in VARIANTS[device.type]:
        try:
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
                speeds = pool.submit(measure_variant, variant, device).result()
        except Exception as error:
            yield variant, f"FAILED: {error!r:.200}"
            continue
        baselines = baselines or speeds
        results = zip(WORKLOADS[device.type], speeds, baselines, strict=True)
        yield (
            variant,
            "; ".join(f"{name}: {speed:,.0f}× real time ({speed / base:.1f}×)" for name, speed, base in results),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", type=torch.device)
    for variant, result in measure_variants(parser.parse_args().device):
        print(f"{variant:36} {result}", flush=True)


if __name__ == "__main__":
    main()
