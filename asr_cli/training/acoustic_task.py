"""The acoustic model's training task: augmented batches of cached features, and the loss for each part of a run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from asr_cli.data.augmentation import AugmentedBatch, apply_augmentation, draw_augmentation
from asr_cli.data.feature_cache import CMVN_ROW_COUNT
from asr_cli.data.multi_condition import Conditions, ConditionSimulator
from asr_cli.data.sampler import Batch, Example, sample_batches
from asr_cli.losses.base import IGNORED_TARGET, AcousticOutputs, Loss, LossValue, Targets
from asr_cli.losses.ctc import CtcLoss
from asr_cli.losses.mwer import MwerLoss
from asr_cli.nn.acoustic_model import AcousticModel
from asr_cli.nn.rnn import PaddedRnn
from asr_cli.training.config import TrainingConfig
from asr_cli.training.cuda_graphs import round_up_shape
from asr_cli.training.distributed import DistributedContext
from asr_cli.training.trainer import Trainer

_FRAME_MULTIPLE = 16  # oneDNN compiles kernels for each new shape
_MIN_STATIC_LABELS = 255  # one less than a power of two, so that the 2n + 1 CTC states fill a Triton block

AcousticTrainer = Trainer[AcousticModel, Batch]


def build_acoustic_trainer(
    model: AcousticModel,
    labels: Sequence[str],
    features: NDArray[np.float16],
    config: TrainingConfig,
    distributed: DistributedContext,
) -> AcousticTrainer:
    """`features` is the feature cache, which the batches' examples index."""
    for module in model.modules():
        if isinstance(module, PaddedRnn):
            module.allows_persistent_kernel = config.schedule.persistent_lstm
    return Trainer(
        model, AcousticTask(model.to(distributed.device), labels, features, config), config.schedule, distributed
    )


def sample_steps(
    examples: Sequence[Example], config: TrainingConfig, seed: int, first_step: int
) -> Iterator[Sequence[Batch]]:
    """Yield the batches of each step, from `first_step` on."""
    batch_count = config.schedule.batches_per_step
    max_frames = config.schedule.batch_seconds / batch_count * 1000 / config.features.hop_ms
    batches = sample_batches(
        examples, max_frames, config.network.stride, config.augmentation, config.features.hop_ms, seed
    )
    return islice(batched(batches, batch_count), first_step, None)


@dataclass(frozen=True)
class AcousticCriterion:
    model: AcousticModel
    loss: Loss
    simulator: ConditionSimulator | None

    @property
    def is_capturable(self) -> bool:
        return self.loss.is_capturable

    def __call__(self, tensors: Sequence[Tensor], generator: torch.Generator) -> LossValue:
        model, (features, band_sources, frame_mask, lengths, *targets) = self.model, tensors
        with torch.autocast(features.device.type, enabled=False):
            if self.simulator:
                field_count, bin_count = len(Conditions._fields), band_sources.shape[1]
                features, conditions, targets = (
                    features.float(),
                    Conditions(*targets[:field_count]),
                    targets[field_count:],
                )
                features[..., :bin_count] = self.simulator(features[..., :bin_count], lengths, conditions)
            features = apply_augmentation(AugmentedBatch(features, band_sources, frame_mask))
        layers = model.encode(features, lengths, generator)
        middle = model.intermediate_layer_index if self.loss.uses_intermediate_outputs else None
        intermediate = None if middle is None else model.compute_log_probs(layers[middle])
        outputs = AcousticOutputs(model.compute_log_probs(layers[-1]), intermediate, model.get_output_lengths(lengths))
        return self.loss(outputs, Targets(*targets), generator)


class AcousticTask:
    def __init__(
        self, model: AcousticModel, labels: Sequence[str], features: NDArray[np.float16], config: TrainingConfig
    ) -> None:
        self._features, self._config = features, config
        self._simulator = None
        if config.augmentation.is_multi_condition and config.features.spectrum_dim:
            self._simulator = ConditionSimulator(config.augmentation, config.features).to(model.output.weight.device)
        ctc_loss = CtcLoss(config.schedule.intermediate_ctc_weight, config.schedule.cuda_graphs)
        self._ctc = AcousticCriterion(model, ctc_loss, self._simulator)
        self._mwer = AcousticCriterion(model, MwerLoss(labels), self._simulator)

    def get_criterion(self, progress: float) -> AcousticCriterion:
        return self._mwer if min(progress, 1) > 1 - self._config.schedule.mwer_fraction else self._ctc

    def collate_batch(self, batch: Batch, has_static_shapes: bool) -> list[Tensor]:
        """Return the tensors of `AugmentedBatch`, the rows' lengths, any `Conditions`, and `Targets`."""
        examples, config = batch.examples, self._config
        shape = len(examples), -(-max(batch.lengths) // _FRAME_MULTIPLE) * _FRAME_MULTIPLE
        max_labels = max(1, *(len(example.labels) for example in examples))
        if has_static_shapes:
            shape = round_up_shape(shape[0]), round_up_shape(shape[1])
            max_labels = max(_MIN_STATIC_LABELS, (1 << max_labels.bit_length()) - 1)
        utterances = [self._features[example.first_frame :][: example.frame_count] for example in examples]
        spans = batch.get_speech_spans()
        augmented, frame_sources = draw_augmentation(
            utterances, spans, shape, config.augmentation, config.features, batch.seed
        )
        lengths, label_counts = np.zeros((2, shape[0]), np.int64)
        labels = np.zeros((shape[0], max_labels), np.int64)
        for row, (example, length) in enumerate(zip(examples, batch.lengths, strict=True)):
            lengths[row], label_counts[row] = length, len(example.labels)
            labels[row, : len(example.labels)] = example.labels
        conditions: Sequence[Tensor] = ()
        if self._simulator:
            ends = (example.first_frame + example.frame_count for example in examples)
            cmvn = [self._features[end : end + CMVN_ROW_COUNT, : config.features.spectrum_dim] for end in ends]
            conditions = self._simulator.draw_conditions(cmvn, spans, shape, batch.seed)
            label_counts *= conditions.has_speech.flatten().numpy()
        targets = [labels, label_counts]
        if any(example.frame_targets is not None for example in examples):
            targets.append(frame_targets := np.full(shape, IGNORED_TARGET))
            for row, (example, sources) in enumerate(zip(examples, frame_sources, strict=True)):
                if example.frame_targets is not None and label_counts[row]:
                    frame_targets[row, spans[row]] = example.frame_targets[sources]
        return [*augmented, torch.from_numpy(lengths), *conditions, *map(torch.from_numpy, targets)]
