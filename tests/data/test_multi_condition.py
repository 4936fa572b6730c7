"""The simulation on cached features, against the features of waveforms that had the same condition applied."""

import numpy as np
import pytest
import torch

from asr_cli.data.config import AugmentationConfig
from asr_cli.data.multi_condition import ConditionSimulator
from asr_cli.features.config import FeatureConfig
from asr_cli.features.extractor import FeatureExtractor

CONFIG = FeatureConfig(speech_weighted_cmvn=True)
EXTRACTOR = FeatureExtractor(CONFIG)
RANDOM = np.random.default_rng(0)
TIMES = np.arange(32_000) / 16_000
SYLLABLES = np.maximum(np.sin(2 * np.pi * 2 * TIMES), 0) ** 4
SAMPLES = (np.convolve(RANDOM.normal(size=32_000), [1, 0.9, 0.5], "same") * (SYLLABLES + 0.002) * 0.1).astype("f")


def extract_features(samples):
    return EXTRACTOR(torch.tensor(samples, dtype=torch.float32))


def simulate(config, silence=0, seed=0, **parameters):
    spectrum = EXTRACTOR.compute_log_spectrum(torch.tensor(SAMPLES))
    cmvn, length = EXTRACTOR.get_cmvn(spectrum), len(spectrum) + 2 * silence
    simulator, rows = ConditionSimulator(config, CONFIG), torch.cat(torch.broadcast_tensors(*cmvn)).half().numpy()
    conditions = simulator.draw_conditions([rows], [slice(silence, length - silence)], (2, length + 7), seed)
    conditions = conditions._replace(**{k: torch.full_like(getattr(conditions, k), v) for k, v in parameters.items()})
    spectra = torch.nn.functional.pad(cmvn.normalize(spectrum)[None], (0, 0, silence, silence + 7, 0, 1))
    result = simulator(spectra, torch.tensor([length, 0]), conditions)
    assert result.isfinite().all()
    return result[0, :length]


def assert_approximates(simulated, samples):
    """Frames are compared by their mean in four bands, since two noises differ in their fine structure."""
    simulated, expected, clean = (
        features.unflatten(1, (4, -1)).mean(2) for features in (simulated, *map(extract_features, (samples, SAMPLES)))
    )
    assert (simulated - expected).norm() < 0.35 * (clean - expected).norm()


def test_white_noise_matches_waveform_mixing():
    parameters = {"noise_color": 1, "noise_envelope": 0.1, "is_modified": True}
    noise = RANDOM.normal(size=len(SAMPLES)) * SAMPLES.std() * 0.1**0.5
    assert_approximates(simulate(AugmentationConfig(), **parameters), SAMPLES + noise)


def test_reverberation_matches_convolution():
    response = RANDOM.normal(size=9600) * 10 ** (-3 * TIMES[:9600] / 0.6) * (TIMES[:9600] > 0.005)
    response /= np.linalg.norm(response)
    response[0] = 1
    parameters = {"reverb_gain": 1, "reverb_decay": 10 ** (-0.06 / 0.6), "is_modified": True}
    assert_approximates(simulate(AugmentationConfig(), **parameters), np.convolve(SAMPLES, response)[: len(SAMPLES)])


def test_telephone_flattens_only_the_bands_above_4_khz():
    deviations = simulate(AugmentationConfig(telephone_probability=1)).std(dim=0)
    frequencies = EXTRACTOR.get_bin_frequencies()
    assert deviations[frequencies > 4800].max() < 0.7 * deviations[(frequencies > 400) & (frequencies < 3000)].min()


def test_added_silence_matches_padded_waveform():
    simulated = simulate(AugmentationConfig(), silence=50, noise_envelope=0)
    assert (simulated - extract_features(np.pad(SAMPLES, 8000))).abs().median() < 0.01


def test_unmodified_rows_are_returned_exactly():
    torch.testing.assert_close(simulate(AugmentationConfig()), extract_features(SAMPLES), atol=0, rtol=0)


@pytest.mark.parametrize("noise_level", [0, 1e-4, 1e-3])
def test_cmvn_does_not_depend_on_surrounding_silence(noise_level):
    silence = RANDOM.normal(size=64_000) * noise_level
    padded = extract_features(np.concatenate([silence, SAMPLES, silence]))[402:-402]
    assert (padded - extract_features(SAMPLES)[2:-2]).abs().mean() < 0.08
