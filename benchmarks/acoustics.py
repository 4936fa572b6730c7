"""Synthetic noise, music, rooms and a telephone channel, applied to waveforms at 16 kHz. Signals have an RMS of 1."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from asr_cli.audio.resampling import resample_blocks
from asr_cli.audio.samples import SAMPLE_RATE

TELEPHONE_RATE = 8_000
_SPEED_OF_SOUND = 343.0
_MU = 255
_PENTATONIC_SEMITONES = (0, 2, 4, 7, 9)


def compute_rms(samples: np.ndarray) -> float:
    return float(samples.std())


def estimate_noise_floor(samples: np.ndarray) -> float:
    """Return the RMS of the 20 ms frame at the 10th percentile."""
    return float(np.percentile(samples[: len(samples) // 320 * 320].reshape(-1, 320).std(axis=1), 10))


def generate_coloured_noise(sample_count: int, generator: Generator, exponent: float = 1.0) -> np.ndarray:
    """The power spectrum falls as 1 / f ** `exponent` above 50 Hz."""
    size = 1 << sample_count.bit_length()
    frequencies = np.maximum(np.fft.rfftfreq(size, 1 / SAMPLE_RATE), 50)
    spectrum = np.fft.rfft(generator.normal(size=size)) / frequencies ** (exponent / 2)
    return _normalize_rms(np.fft.irfft(spectrum)[:sample_count])


def generate_varying_noise(sample_count: int, generator: Generator) -> np.ndarray:
    """Coloured noise whose level swings by 3 to 10 dB each way, with a period of 0.5 to 8 s."""
    phase = 2 * np.pi * (np.arange(sample_count) / SAMPLE_RATE / generator.uniform(0.5, 8) + generator.random())
    gain = 10 ** (generator.uniform(3, 10) / 20 * np.sin(phase))
    return _normalize_rms(generate_coloured_noise(sample_count, generator, generator.uniform(0, 2)) * gain)


def generate_machine_noise(sample_count: int, generator: Generator) -> np.ndarray:
    """A motor: the harmonics of its rotation, and broadband noise that the rotation modulates."""
    phase = 2 * np.pi * generator.uniform(25, 120) * np.arange(sample_count) / SAMPLE_RATE
    hum = sum(generator.random() / order**0.5 * np.sin(order * (phase + generator.random())) for order in range(1, 16))
    hiss = generate_coloured_noise(sample_count, generator, generator.uniform(0.5, 1.5)) * (1 + 0.5 * np.sin(phase / 4))
    return _normalize_rms(_normalize_rms(hum) + hiss)


def generate_clicks(sample_count: int, generator: Generator) -> np.ndarray:
    """About three decaying bursts a second, over faint noise."""
    samples = generator.normal(0, 0.02, sample_count + 800)
    for start in generator.integers(0, sample_count, 1 + 3 * sample_count // SAMPLE_RATE):
        decay = np.exp(-np.arange(800) / generator.uniform(10, 150))
        samples[start : start + 800] += generator.normal(0, generator.uniform(2, 8), 800) * decay
    return _normalize_rms(samples[:sample_count])


def generate_music(sample_count: int, generator: Generator) -> np.ndarray:
    """One to three pentatonic voices, each plucked or sustained with vibrato."""
    samples, beat_seconds = np.zeros(sample_count + 2 * SAMPLE_RATE), generator.uniform(0.15, 0.35)
    for _ in range(generator.integers(1, 4)):
        decay, vibrato = (generator.uniform(3, 8), 0) if generator.random() < 0.5 else (0, generator.uniform(0, 0.02))
        rolloff, start = generator.uniform(0.8, 2), 0
        while start < sample_count:
            time = np.arange(round(generator.choice([1, 1, 2, 4]) * beat_seconds * SAMPLE_RATE)) / SAMPLE_RATE
            pitch = 110 * 2 ** (generator.integers(3) + generator.choice(_PENTATONIC_SEMITONES) / 12)
            phase = 2 * np.pi * np.cumsum(pitch * (1 + vibrato * np.sin(2 * np.pi * 5.5 * time))) / SAMPLE_RATE
            note = sum(np.sin(order * phase.astype(np.float32)) / order**rolloff for order in range(1, 11))
            samples[start : start + len(time)] += note * np.exp(-decay * time) * np.hanning(len(time)) ** 0.2
            start += len(time)
    return _normalize_rms(samples[:sample_count])


def mix_babble(sample_count: int, generator: Generator, talkers: Sequence[np.ndarray]) -> np.ndarray:
    """Six of the recordings `talkers` at equal levels, each looped from a random offset."""
    voices = (talkers[index] for index in generator.choice(len(talkers), 6, replace=False))
    loops = (np.resize(np.roll(voice, generator.integers(len(voice))), sample_count) for voice in voices)
    return _normalize_rms(sum(map(_normalize_rms, loops)))


def simulate_room(generator: Generator) -> np.ndarray:
    """Return the impulse response of a box with an RT60 of 0.3 to 0.6 s, from the direct path on.

    This is the image method of Allen and Berkley (1979), with the wall absorption from Eyring's formula.
    """
    size, rt60 = generator.uniform([3, 3, 2.4], [8, 6, 3.5]), generator.uniform(0.3, 0.6)
    source, microphone = generator.uniform(0.5, size - 0.5, (2, 3))
    surface = 2 * (size * np.roll(size, 1)).sum()
    reflection = np.exp(-0.161 * size.prod() / (2 * surface * rt60))
    max_distance = _SPEED_OF_SOUND * rt60
    offsets, orders = [], []
    for length, source_position, microphone_position in zip(size, source, microphone, strict=True):
        images = np.arange(-(image_count := int(max_distance / length)), image_count + 1)
        positions = images * length + np.where(images % 2, length - source_position, source_position)
        offsets.append(np.square(positions - microphone_position))
        orders.append(reflection ** np.abs(images))
    distances = np.sqrt(sum(np.ix_(*offsets))).ravel()
    gains = np.einsum("i,j,k->ijk", *orders).ravel() / distances
    delays = ((distances - distances.min()) / _SPEED_OF_SOUND * SAMPLE_RATE).round().astype(int)
    response = np.bincount(delays, gains)[: round(rt60 * SAMPLE_RATE)]
    return response - np.convolve(response, np.full(161, 1 / 161), "same")  # high-pass: all images add in phase at 0 Hz


def add_reverberation(samples: np.ndarray, generator: Generator) -> np.ndarray:
    """Convolve `samples` with a new room. The result has the same length and RMS."""
    response = simulate_room(generator)
    size = 1 << (len(samples) + len(response)).bit_length()
    reverberant = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response, size))[: len(samples)]
    return _normalize_rms(reverberant) * compute_rms(samples)


def simulate_telephone(samples: np.ndarray) -> np.ndarray:
    """Resample to `TELEPHONE_RATE`, and quantize to 8-bit mu-law."""
    narrowband = np.concatenate(list(resample_blocks([samples], SAMPLE_RATE, TELEPHONE_RATE))).clip(-1, 1)
    codes = np.round(127 * np.sign(narrowband) * np.log1p(_MU * np.abs(narrowband)) / np.log1p(_MU))
    return np.sign(codes) * np.expm1(np.abs(codes) / 127 * np.log1p(_MU)) / _MU


def _normalize_rms(samples: np.ndarray) -> np.ndarray:
    return (samples / max(compute_rms(samples), 1e-12)).astype(np.float32)
