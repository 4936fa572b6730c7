import torch

from asr_cli.nn.config import LstmConfig
from asr_cli.training.auto_config import EpochHours, resolve_config
from asr_cli.training.config import Recipe, TrainingConfig
from asr_cli.training.distributed import DistributedContext

CPU = DistributedContext(torch.device("cpu"))


def resolve_defaults(hours, minutes=None, recipe=None, **labelled):
    return resolve_config(
        TrainingConfig(), Recipe(recipe), EpochHours(hours, **labelled), CPU, minutes, fine_tuning=False
    )


def test_defaults_scale_with_corpus_size():
    few_clips, hundred_hours = resolve_defaults(40 * 3 / 3600), resolve_defaults(100)
    assert few_clips.network.max_hidden_size < hundred_hours.network.max_hidden_size
    assert few_clips.schedule.batch_seconds < hundred_hours.schedule.batch_seconds
    assert 500 < few_clips.schedule.step_count < 3000


def test_short_time_limit_reduces_network_and_augmentation():
    limited, unlimited = resolve_defaults(10, minutes=2), resolve_defaults(10)
    assert limited.network.max_hidden_size < unlimited.network.max_hidden_size
    assert limited.augmentation.time_masks_per_second < unlimited.augmentation.time_masks_per_second


def test_supervised_fraction_scales_with_transcribed_hours():
    def get_fraction(hours, **labelled):
        return resolve_defaults(hours, **labelled).schedule.supervised_fraction

    assert get_fraction(5) == get_fraction(0, teacher_labelled=5) == 0
    assert 0 < get_fraction(0.5, teacher_labelled=100) < get_fraction(5, teacher_labelled=5) / 10
    assert get_fraction(5, teacher_labelled=5) < get_fraction(5, self_labelled=5) < 0.5


def test_recipe_overrides_defaults():
    config = resolve_defaults(1, recipe={"network": {"layers": [{"kind": "lstm", "cells": 800}], "dropout": 0.5}})
    assert (config.network.layers, config.network.dropout) == ((LstmConfig(hidden_size=800),), 0.5)
