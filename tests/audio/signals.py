from functools import cache

import numpy as np

from asr_cli.corpus.audio_loader import map_audio_segments
from asr_cli.corpus.reading import read_corpus
from tests.recipes import ROOT


def make_noise(seconds, sample_rate=16_000):
    """Return stationary background noise at the level of the toy corpus's pauses."""
    return np.random.default_rng(0).normal(0, 0.002, round(seconds * sample_rate)).astype(np.float32)


def read_demo_utterances():
    return read_corpus(ROOT / "demo/test.jsonl").utterances[:6]


@cache
def load_demo_speech():
    """Return sentences of synthetic speech, without their leading and trailing silence."""

    def trim_silence(_, audio):
        loud = np.flatnonzero(np.abs(audio.samples) > 0.03 * np.abs(audio.samples).max())
        return audio.samples[loud[0] : loud[-1]]

    return [samples for _, samples in map_audio_segments(trim_silence, read_demo_utterances())]
