"""The stages of configuration that precede reading the corpus: the base config, then the feature extractor.

`preparation` may then lower the stride, and `auto_config` chooses all that depends on the amount of data.
"""

from collections.abc import Callable
from dataclasses import replace

from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.errors import UsageError
from asr_cli.features.config import PretrainedFeatures
from asr_cli.features.extractor import FeatureExtractor
from asr_cli.model_io.directory import ModelDirectory
from asr_cli.model_io.network import load_frozen_encoder, load_network_with_frontend
from asr_cli.training.config import Recipe, TrainingConfig

_OUTPUT_FRAME_MS = 40


def resolve_base_config(recipe: Recipe, initial_model: ModelDirectory | None) -> TrainingConfig:
    """Apply `recipe` to the defaults, or to the settings of `initial_model`, and reject inconsistent overrides."""
    defaults, has_frontend = TrainingConfig(), bool(recipe.overrides.get("frontend"))
    if initial_model:
        spec = initial_model.spec
        defaults = TrainingConfig(text=spec.normalizer, features=spec.features, network=spec.network)
    config = recipe.apply_to(defaults)
    if recipe.has_override("features", "pretrained"):
        raise UsageError("features.borrowed cannot be set in a recipe; use `frontend` and the [frontend] table")
    if config.schedule.train_only and not initial_model:
        raise UsageError("`train_only` needs `init`, the model that supplies the frozen weights")
    if initial_model and (config.features != defaults.features or has_frontend):
        raise UsageError("`init` keeps its model's features; remove `frontend`, [frontend] and [features]")
    if has_frontend and not config.frontend.model:
        raise UsageError("the [frontend] table needs `frontend`, the encoder that it configures")
    if has_frontend and not config.frontend.concatenate and recipe.overrides.get("features"):
        raise UsageError("`frontend` replaces [features]; to concatenate both, set joined = true in [frontend]")
    return config


def build_feature_extractor(
    config: TrainingConfig,
    initial_model: ModelDirectory | None,
    may_change_stride: bool,
    device: str,
    may_download: Callable[[str], bool] | None,
) -> tuple[FeatureExtractor, TrainingConfig]:
    """Return the extractor, and `config` with the feature shape and frame rate of any pretrained encoder.

    Pretrained features alone are cached at their own rate. Concatenated ones are repeated to match the spectrum.
    """
    frontend, network = config.frontend, config.network
    if initial_model:
        return load_network_with_frontend(initial_model, device).feature_extractor, config
    if not frontend.model:
        return FeatureExtractor(config.features), config
    encoder = load_frozen_encoder(frontend.model, frontend.layer, device, may_download)
    frame_samples, dim = encoder.get_frame_shape()
    pretrained = PretrainedFeatures(frontend.model, encoder.layer, dim, frontend.concatenate)
    features = replace(config.features, pretrained=pretrained)
    if not frontend.concatenate:
        stride = 2 if 1000 * frame_samples / SAMPLE_RATE < _OUTPUT_FRAME_MS else 1
        features = replace(features, hop_ms=_OUTPUT_FRAME_MS // stride)
        if may_change_stride:
            network = replace(network, stride=stride)  # type: ignore[arg-type]
    return FeatureExtractor(features, encoder), replace(config, features=features, network=network)
