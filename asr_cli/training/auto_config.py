"""Choosing the network size, the schedule and the regularisation for the corpus, the device and the time limit.

The speeds here are nominal, so that the same command on the same machine gives the same model.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from asr_cli.features.config import FeatureConfig
from asr_cli.nn.acoustic_model import AcousticModel
from asr_cli.nn.config import NetworkConfig, make_residual_blstm_config
from asr_cli.nn.devices import get_fast_dtype
from asr_cli.training.config import Recipe, TrainingConfig
from asr_cli.training.distributed import DistributedContext


class NetworkSize(NamedTuple):
    layer_count: int
    hidden_size: int
    min_corpus_hours: float
    """On a smaller corpus, a smaller network is as accurate."""
    min_training_hours: float
    """Audio over all epochs. With less, a smaller network that takes more steps is more accurate."""


class EpochHours(NamedTuple):
    """The hours of audio in one epoch, by the source of their labels."""

    transcribed: float
    teacher_labelled: float = 0
    self_labelled: float = 0


_SIZES = (
    NetworkSize(4, 128, 0, 0),
    NetworkSize(4, 192, 2, 120),
    NetworkSize(5, 256, 8, 600),
    NetworkSize(5, 384, 30, 2_500),
    NetworkSize(6, 512, 150, 10_000),
)
_GPU_SPEED = 5_000  # seconds of audio per second
_CORE_SPEED = 280  # for the smallest network, in float32
_BFLOAT16_SPEEDUP = 1.4
_MAX_CPU_WORKERS = 4
_MAX_CPU_BATCH_SECONDS = 120  # further batches run sequentially, which bounds the memory
_SMALLEST_PARAMETER_COUNT = 1.3e6
_TYPICAL_LABEL_COUNT = 32
_LAYERS_REPLACED_BY_FRONTEND = 2
_SUBSAMPLING_ACTIVATIONS = 400_000  # per second of audio
_EPOCHS_PER_LABELLING_ROUND = 14
_SELF_TRAINING_REGULARIZATION = 2  # a network learns from its own labels only what augmentation hides from it


def resolve_config(
    base: TrainingConfig,
    recipe: Recipe,
    epoch: EpochHours,
    distributed: DistributedContext,
    minutes: float | None,
    fine_tuning: bool,
) -> TrainingConfig:
    """Return the complete configuration: the recipe's overrides, and defaults chosen to suit them."""
    hours, is_pretrained = sum(epoch), fine_tuning or base.features.pretrained is not None
    max_hours = hours * _get_default_epochs(hours, distributed.device) * (0.5 if is_pretrained else 1)
    max_hours *= 1 if minutes is None else 4

    def estimate_training_hours(network: NetworkConfig) -> float:
        if minutes is None:
            return max_hours
        return min(max_hours, minutes / 60 * get_nominal_speed(replace(base, network=network), distributed))

    def make_network_config(size: NetworkSize) -> NetworkConfig:
        layer_count = size.layer_count - _LAYERS_REPLACED_BY_FRONTEND * bool(base.features.pretrained)
        blstm = make_residual_blstm_config(layer_count, size.hidden_size, has_spectrum=bool(base.features.spectrum_dim))
        return recipe.apply_to(replace(base, network=replace(blstm, stride=base.network.stride))).network

    network = recipe.apply_to(base).network
    if not fine_tuning and not recipe.has_override("network", "layers"):
        network = next(
            make_network_config(size)
            for size in reversed(_SIZES)
            if hours >= size.min_corpus_hours
            and estimate_training_hours(make_network_config(size)) >= size.min_training_hours
        )
    if not fine_tuning:
        network = _scale_to_parameter_count(base.features, network)
    training_hours = estimate_training_hours(network)
    # The number of steps and their size both grow with the square root of `training_hours`.
    default_batch_seconds = float(np.clip(13 * math.sqrt(training_hours), 16, 1200))
    batch_seconds = recipe.overrides.get("schedule", {}).get("batch_seconds", default_batch_seconds)
    batches_per_rank = _count_batches_per_rank(batch_seconds / distributed.world_size, network, distributed)
    schedule = replace(
        base.schedule,
        step_count=math.ceil(max_hours * 3600 / batch_seconds),
        batch_seconds=round(batch_seconds, 1),
        batches_per_step=distributed.world_size * batches_per_rank,
        learning_rate=1e-2 * math.sqrt(128 / network.max_hidden_size) * (0.4 if fine_tuning else 1),
        weight_decay=round(float(np.clip(7 / math.sqrt(training_hours * 3600 / batch_seconds), 0.05, 0.25)), 3),
        labelling_round_count=int(np.clip(training_hours / hours / _EPOCHS_PER_LABELLING_ROUND, 3, 10)),
        supervised_fraction=_get_supervised_fraction(epoch, training_hours),
        # Pseudo-labels must reflect the latest steps.
        ema_fraction=base.schedule.ema_fraction / (2 if epoch.self_labelled else 1),
    )
    epoch_count = training_hours / hours * (_SELF_TRAINING_REGULARIZATION if epoch.self_labelled else 1)
    config = recipe.apply_to(_set_regularization(replace(base, network=network, schedule=schedule), epoch_count))
    return replace(config, network=replace(network, dropout=config.network.dropout))


def get_nominal_speed(config: TrainingConfig, distributed: DistributedContext) -> float:
    """Return the seconds of audio per second that `resolve_config` assumes."""
    if distributed.device.type == "cuda":
        return _GPU_SPEED * distributed.world_size
    cost = 0.3 + 0.7 * (_count_parameters(config.features, config.network) / _SMALLEST_PARAMETER_COUNT) ** 0.9
    core_count = min(distributed.core_count, 2 * _MAX_CPU_WORKERS)
    return _CORE_SPEED * _get_precision_speedup(distributed.device) * core_count * distributed.world_size / cost


def _get_supervised_fraction(epoch: EpochHours, training_hours: float) -> float:
    """Return the final fraction of the run that omits pseudo-labels. Self-training's are noisier than a teacher's."""
    fraction, max_epochs = (0.2, 40) if epoch.self_labelled else (0.1, 7) if epoch.teacher_labelled else (0.0, 0)
    return round(min(fraction, max_epochs * epoch.transcribed / training_hours), 3)


def _count_parameters(features: FeatureConfig, network: NetworkConfig) -> int:
    with torch.random.fork_rng(devices=[]):
        return AcousticModel(features, network, _TYPICAL_LABEL_COUNT).parameter_count


def _scale_to_parameter_count(features: FeatureConfig, network: NetworkConfig) -> NetworkConfig:
    """Scale the dimensions of `network` to its `target_parameter_count`, if it has one."""
    if (target := network.target_parameter_count) is None:
        return network
    factor, counts = 1.0, {}
    for _ in range(8):
        scaled = network.scale_dimensions(factor)
        counts[scaled] = _count_parameters(features, scaled)
        factor *= math.sqrt(target / counts[scaled])
    return min(counts, key=lambda scaled: abs(counts[scaled] - target))


def _count_batches_per_rank(seconds: float, network: NetworkConfig, distributed: DistributedContext) -> int:
    """On a CPU, one per core while they stay large enough to be efficient. On a GPU, as few as fit in memory."""
    if distributed.device.type != "cuda":
        worker_count = min(distributed.core_count, _MAX_CPU_WORKERS, max(2, int(seconds // 20)))
        return worker_count * math.ceil(seconds / worker_count / _MAX_CPU_BATCH_SECONDS)
    depth = sum(layer.repeat * getattr(layer, "depth", 1) for layer in network.layers)
    activations = _SUBSAMPLING_ACTIVATIONS + 100 / network.stride * depth * network.max_hidden_size * 40
    return math.ceil(seconds * activations * 4 / (0.5 * torch.cuda.mem_get_info(distributed.device)[0]))


def _get_default_epochs(hours: float, device: torch.device) -> float:
    """Fewer as the corpus grows, and more on a GPU, where they are cheap."""
    epochs = float(np.clip(80 * hours**-0.4, 10, 400))
    return epochs * 2 if device.type == "cuda" else epochs * _get_precision_speedup(device) / _BFLOAT16_SPEEDUP


def _get_precision_speedup(device: torch.device) -> float:
    return _BFLOAT16_SPEEDUP if get_fast_dtype(device) == torch.bfloat16 else 1


def _set_regularization(config: TrainingConfig, epoch_count: float) -> TrainingConfig:
    """Augmentation and dropout slow convergence, so they grow with `epoch_count`."""

    def interpolate(at_8_epochs: float, at_100_epochs: float) -> float:
        return round(float(np.interp(math.log(epoch_count), np.log([8, 100]), [at_8_epochs, at_100_epochs])), 3)

    can_simulate = not config.features.auxiliary_dim  # pitch and pretrained features would stay clean
    return replace(
        config,
        network=replace(config.network, dropout=interpolate(0.05, 0.2)),
        augmentation=replace(
            config.augmentation,
            time_masks_per_second=interpolate(0.3, 2.0),
            frequency_mask_fraction=interpolate(0.1, 0.25),
            gain=0.5 if config.features.cmvn_type == "corpus" else 0,  # utterance and speaker CMVN cancel a gain
            silence_probability=0.1 * can_simulate,
            noise_probability=interpolate(0.15, 0.4) * can_simulate,
            reverb_probability=interpolate(0.05, 0.15) * can_simulate,
            telephone_probability=interpolate(0.08, 0.15) * can_simulate,
        ),
    )
