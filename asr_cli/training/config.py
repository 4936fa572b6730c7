"""The configuration of a training run, and the TOML recipe that overrides parts of it."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, get_type_hints

from asr_cli.data.config import AugmentationConfig, DataConfig
from asr_cli.errors import InputError, UsageError
from asr_cli.features.config import FeatureConfig
from asr_cli.files import PathLike, read_text
from asr_cli.nn.config import NetworkConfig
from asr_cli.serialization import Key, Range, convert_fields
from asr_cli.text.rules import TextRules

_WARMUP_FRACTION, _DECAY_FRACTION = 0.05, 0.7  # of the run


@dataclass(frozen=True)
class TokenizerConfig:
    kind: Literal["characters", "subwords"] = "characters"
    size: Annotated[int, Range(2, 32_000)] = 256
    """The subword vocabulary size. It is lowered if the text has too few."""
    symbols: tuple[str, ...] = ()
    """Units of several characters, such as ``tsʰ``, found by longest match."""


@dataclass(frozen=True)
class FrontendConfig:
    model: str = ""
    """The frozen encoder that supplies the features: a Hub ID or a directory."""
    layer: Annotated[int, Range(1, 1000)] | None = None
    """The last layer used. By default it is at two thirds of the depth, or a trained model's bottleneck."""
    concatenate: Annotated[bool, Key("joined")] = False
    """Concatenate the spectral features with the encoder's."""


@dataclass(frozen=True)
class ScheduleConfig:
    step_count: Annotated[int, Range(1, 1e9), Key("steps")] = 1000
    batch_seconds: Annotated[float, Range(1, 100_000)] = 60.0
    """Padded audio in one step."""
    batches_per_step: Annotated[int, Range(1, 4096), Key("batches")] = 2
    """Micro-batches, which run in parallel on cores and ranks, and in sequence on one GPU."""
    learning_rate: Annotated[float, Range(0, 1)] = 3e-3
    """The peak, between warm-up and decay."""
    weight_decay: Annotated[float, Range(0, 10)] = 0.1
    intermediate_ctc_weight: Annotated[float, Range(0, 0.9), Key("intermediate_ctc")] = 0.3
    """The weight of the CTC loss on the middle layer of a residual stack."""
    mwer_fraction: Annotated[float, Range(0, 1), Key("expected_errors")] = 0.0
    """The final fraction of the run that uses the minimum word error rate (MWER) loss."""
    labelling_round_count: Annotated[int, Range(1, 100), Key("labellings")] = 3
    """The rounds of pseudo-labelling in self-training."""
    supervised_fraction: Annotated[float, Range(0, 0.9), Key("transcripts_alone")] = 0.0
    """The final fraction of the run that excludes pseudo-labels. As much again is divided among the rounds of
    self-training, and precedes each."""
    ema_fraction: Annotated[float, Range(0.001, 1), Key("averaged")] = 0.08
    """The fraction of the run that the exponential moving average (EMA) of the weights spans."""
    train_only: tuple[str, ...] = ()
    """The parts of the network that are not frozen. Empty means all."""
    mixed_precision: bool = True
    """Compute in 16 bits where the hardware can."""
    cuda_graphs: bool = False
    """On a GPU, replay each step as a CUDA graph, with the Triton CTC kernel that this requires."""
    persistent_lstm: bool = False
    """On a GPU, run LSTM layers with the persistent Triton kernel instead of cuDNN."""

    def get_learning_rate(self, progress: float) -> float:
        """Linear warm-up, a hold, and linear decay to zero."""
        return self.learning_rate * max(0.0, min(progress / _WARMUP_FRACTION, 1, (1 - progress) / _DECAY_FRACTION))


@dataclass(frozen=True)
class LmConfig:
    order: Annotated[int, Range(1, 10)] | None = None
    """By default it depends on whether the LM is over words or characters."""
    init_weight: Annotated[float, Range(0, 0.99)] | None = None
    """The interpolation weight of the initial model's LM when fine-tuning; 0 drops it. By default it is fitted."""


@dataclass(frozen=True)
class TrainingConfig:
    """One field for each table of a recipe."""

    data: DataConfig = DataConfig()
    text: TextRules = TextRules()
    units: TokenizerConfig = TokenizerConfig()
    features: FeatureConfig = FeatureConfig(speech_weighted_cmvn=True)
    frontend: FrontendConfig = FrontendConfig()
    network: NetworkConfig = NetworkConfig()
    augmentation: AugmentationConfig = AugmentationConfig()
    schedule: ScheduleConfig = ScheduleConfig()
    lm: LmConfig = LmConfig()


class Recipe:
    """The user's overrides, by table and field name. All other settings are chosen for the corpus and the device."""

    def __init__(self, source: PathLike | Mapping[str, Any] | None = None) -> None:
        self._path = source if isinstance(source, str | os.PathLike) else None
        table_types = get_type_hints(TrainingConfig)
        try:
            tables = tomllib.loads(read_text(source)) if isinstance(source, str | os.PathLike) else source or {}
            if unknown := [name for name in tables if name not in table_types]:
                raise ValueError(f"unknown table {unknown[0]}; keys belong under [{'], ['.join(table_types)}]")
            self.overrides = {name: convert_fields(table_types[name], table, name) for name, table in tables.items()}
        except (ValueError, RecursionError) as error:
            raise self._make_error(error) from error

    def set_overrides(self, table: str, **keys: Any) -> None:
        """Add overrides that come from an argument of `train`."""
        self.overrides[table] = self.overrides.get(table, {}) | keys

    def has_override(self, table: str, key: str) -> bool:
        return key in self.overrides.get(table, {})

    def apply_to(self, config: TrainingConfig) -> TrainingConfig:
        """Return `config` with the overrides applied."""
        try:
            tables = {name: replace(getattr(config, name), **keys) for name, keys in self.overrides.items()}
        except ValueError as error:
            raise self._make_error(error) from error
        return replace(config, **tables)

    def _make_error(self, error: Exception) -> InputError | UsageError:
        return InputError(self._path, str(error)) if self._path else UsageError(str(error))
