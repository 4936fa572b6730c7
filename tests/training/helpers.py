"""Runs short trainings, and reads what they wrote."""

import json

import pytest

from asr_cli import train
from asr_cli.reporting import Reporter
from tests.recipes import make_tiny_recipe
from tests.synthetic_audio import write_audio, write_jsonl


class RecordingReporter(Reporter):
    """Records all messages and statuses, and can interrupt the run after a given step."""

    def __init__(self, interrupt_step=None):
        self.log, self.statuses, self.interrupt_step = "", [], interrupt_step

    def log_info(self, message):
        self.log += message + "\n"

    log_warning = log_info

    def on_step(self, status):
        self.statuses.append(status)
        if status.step == self.interrupt_step:
            raise KeyboardInterrupt


def run_training(corpus, out, steps=3, interrupt_step=None, tables=None, **options):
    reporter = RecordingReporter(interrupt_step)
    options = {"config": make_tiny_recipe(steps, **tables or {}), "device": "cpu", "reporter": reporter} | options
    if interrupt_step:
        with pytest.raises(KeyboardInterrupt):
            train(corpus, out, **options)
    else:
        train(corpus, out, **options)
    return reporter


def add_utterance(manifest, name, samples, text):
    write_audio(manifest.with_name(name), samples)
    write_jsonl(manifest, [{"audio_filepath": name, "text": text}], "a")


def read_weights(model_directory):
    return (model_directory / "weights.safetensors").read_bytes()


def read_dev_split(model_directory):
    return json.loads((model_directory / "dev-split.json").read_text())
