"""Synthetic non-speech for augmentation, so that training needs no noise corpus."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.features.extractor import FeatureExtractor

_SECONDS = 24


def build_noise_spectra(extractor: FeatureExtractor) -> tuple[Tensor, Tensor]:
    """Return the (frames, bins) power spectra of white noise, and of notes followed by clicks. Each has unit power."""
    random, sample_count = np.random.default_rng(0), _SECONDS * SAMPLE_RATE
    events = [_synthesize_notes(sample_count // 2, random), _synthesize_clicks(sample_count // 2, random)]
    waveforms = random.standard_normal(sample_count), np.concatenate([part / part.std() for part in events])
    white, event = (extractor.compute_power(torch.tensor(samples).float()).T.contiguous() for samples in waveforms)
    return white / white.sum(dim=1).mean(), event / event.sum(dim=1).mean()


def _synthesize_notes(sample_count: int, random: np.random.Generator) -> NDArray[np.float64]:
    """Overlapping harmonic tones, sustained or decaying."""
    samples = np.zeros(sample_count)
    for start in random.integers(sample_count, size=4 * sample_count // SAMPLE_RATE):
        segment = samples[start : start + int(random.uniform(0.1, 1) * SAMPLE_RATE)]
        times, f0 = np.arange(len(segment)) / SAMPLE_RATE, 70 * 2 ** random.uniform(0, 4.5)
        harmonics = np.arange(1, min(10, int(SAMPLE_RATE / 2 / f0)) + 1)
        amplitudes = random.random(len(harmonics)) * harmonics ** -random.uniform(0, 2.5)
        segment += (
            np.sin(2 * np.pi * f0 * np.outer(times, harmonics)) @ amplitudes * np.exp(-random.uniform(0, 6) * times)
        )
    return samples


def _synthesize_clicks(sample_count: int, random: np.random.Generator) -> NDArray[np.float64]:
    """Decaying bursts of low-pass filtered noise."""
    samples = np.zeros(sample_count)
    for start in random.integers(sample_count, size=3 * sample_count // SAMPLE_RATE):
        segment, kernel = samples[start : start + SAMPLE_RATE // 4], np.hanning(random.integers(3, 24))
        burst = np.convolve(random.standard_normal(len(segment)), kernel / np.linalg.norm(kernel))[: len(segment)]
        decay_samples = 0.001 * 40 ** random.random() * SAMPLE_RATE
        segment += random.uniform(0.2, 1) * burst * np.exp(-np.arange(len(segment)) / decay_samples)
    return samples
