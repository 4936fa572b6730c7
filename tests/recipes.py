"""Recipes small enough to train in seconds."""

import json
import tomllib
from pathlib import Path

from asr_cli.reporting import Reporter

ROOT = Path(__file__).parent.parent
STORED = ROOT / "tests/stored/format-1"
RECIPE_NAMES = sorted(path.stem for path in ROOT.glob("models/*.toml"))
_CLEAN = dict.fromkeys(["silence", "noise", "reverb", "telephone"], 0)


def make_lstm_layer(**keys):
    return {"kind": "lstm", "cells": 32, "residual": True, "repeat": 2} | keys


def make_tiny_recipe(steps=3, **tables):
    recipe = {
        "features": {"bands": 24},
        "network": {
            "opening": {"kind": "convolutions", "channels": 8, "width": 32},
            "layers": [make_lstm_layer()],
            "dropout": 0.05,
        },
        "augmentation": {"warp": 0.02, "band_masks": 0, "time_masks_per_second": 0} | _CLEAN,
        "schedule": {"steps": steps, "batch_seconds": 16, "batches": 2, "learning_rate": 0.02},
    }
    return recipe | {name: recipe.get(name, {}) | keys for name, keys in tables.items()}


def load_small_recipe(name, steps):
    recipe = tomllib.loads((ROOT / f"models/{name}.toml").read_text())
    recipe["network"] = recipe.get("network", {}) | {"parameters": 100_000}
    recipe["schedule"] = recipe.get("schedule", {}) | {"steps": steps, "batch_seconds": 8}
    return recipe


_FRONTEND_NETWORK = {
    "opening": {"kind": "window"},
    "layers": [{"kind": "dense", "width": 32, "activation": "linear"}, make_lstm_layer()],
}


def make_frontend_recipe(steps, **frontend):
    recipe = make_tiny_recipe(steps, network=_FRONTEND_NETWORK) | {"frontend": frontend}
    return recipe if frontend.get("joined") else {name: keys for name, keys in recipe.items() if name != "features"}


class InterruptingReporter(Reporter):
    max_progress = 0.6

    def on_step(self, status):
        if status.progress > self.max_progress:
            raise KeyboardInterrupt


def write_recipe(path, recipe):
    path.write_text("".join(f"{name} = {_format_toml(keys)}\n" for name, keys in recipe.items()), encoding="utf-8")
    return path


def _format_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_format_toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_format_toml, value))}]" if isinstance(value, list) else json.dumps(value)
