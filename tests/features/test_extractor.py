import numpy as np
import pytest
import torch
import torchaudio

from asr_cli.features.cmvn import compute_cmvn_stats, convert_stats_to_cmvn, estimate_cmvn
from asr_cli.features.config import FeatureConfig
from asr_cli.features.extractor import FeatureExtractor
from asr_cli.features.pitch import REFERENCE_F0_HZ, PitchExtractor
from tests.synthetic_audio import generate_tone, synthesize_speech

SAMPLES = torch.from_numpy(synthesize_speech("kam oka"))


def test_power_spectra_equal_torchaudio():
    stft_options = {"n_fft": 400, "hop_length": 160, "pad_mode": "constant"}
    mel = torchaudio.transforms.MelSpectrogram(n_mels=80, f_min=20, **stft_options)
    for kind, transform in (("mel", mel), ("spectrogram", torchaudio.transforms.Spectrogram(**stft_options))):
        torch.testing.assert_close(
            FeatureExtractor(FeatureConfig(kind)).compute_power(SAMPLES), transform(SAMPLES), atol=1e-4, rtol=1e-3
        )


def test_mfccs_and_deltas_equal_torchaudio_up_to_offset_and_scale():
    extractor = FeatureExtractor(FeatureConfig("mfcc", num_mel_bins=40, delta_order=1))
    channels = extractor.split_channels(extractor(SAMPLES)[None], None)[0][0]
    mel = {"n_fft": 400, "hop_length": 160, "pad_mode": "constant", "n_mels": 40, "f_min": 20}
    cepstra = torchaudio.transforms.MFCC(n_mfcc=13, melkwargs=mel)(SAMPLES)
    for actual, expected in zip(
        channels.unbind(2), (cepstra, torchaudio.functional.compute_deltas(cepstra)), strict=True
    ):
        assert all(np.corrcoef(actual[2:-2, k], expected[k, 2:-2])[0, 1] > 0.98 for k in range(13))


@pytest.mark.parametrize("f0_hz", [70, 110, 205, 400])
def test_pitch_is_estimated_with_a_missing_fundamental(f0_hz):
    waveform = sum(generate_tone(0.5, f0_hz * harmonic) / harmonic for harmonic in range(2, 6))
    voicing, octaves, delta = PitchExtractor(160)(torch.from_numpy(waveform))[5:-5].median(dim=0).values
    assert voicing > 0.9
    assert REFERENCE_F0_HZ * 2 ** float(octaves) == pytest.approx(f0_hz, rel=0.04)
    assert abs(delta) < 0.05


def test_noise_is_unvoiced():
    assert PitchExtractor(160)(torch.randn(16_000, generator=torch.Generator().manual_seed(0)))[:, 0].mean() < -0.3


def test_cmvn_stats_are_additive():
    spectrum = torch.randn(50, 8) * 3 + 5
    cmvn = convert_stats_to_cmvn(compute_cmvn_stats(spectrum[:9]) + compute_cmvn_stats(spectrum[9:]))
    torch.testing.assert_close(cmvn.normalize(spectrum), estimate_cmvn(spectrum).normalize(spectrum))


def test_features_do_not_depend_on_gain():
    extractor = FeatureExtractor(FeatureConfig(pitch=True))
    torch.testing.assert_close(extractor(SAMPLES / 300), extractor(SAMPLES), atol=1e-2, rtol=0)


@pytest.mark.parametrize("cmvn_type", ["utterance", "speaker", "corpus"])
@pytest.mark.parametrize("length", [10, 400, 32_000])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_features_of_silence_are_finite(length, cmvn_type, is_weighted):
    config = FeatureConfig(pitch=True, cmvn_type=cmvn_type, speech_weighted_cmvn=is_weighted)
    assert FeatureExtractor(config)(torch.zeros(length)).isfinite().all()
