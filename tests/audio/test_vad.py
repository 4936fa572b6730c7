from unittest.mock import patch

import numpy as np
import pytest

from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.audio.silero.network import SILERO_FRAME_SAMPLES, SileroNetwork
from asr_cli.audio.vad import VAD_FRAME_RATE, VoiceActivityDetector, find_pauses, find_runs
from benchmarks import acoustics
from tests.audio.signals import load_demo_speech, make_noise
from tests.synthetic_audio import generate_tone


def detect_speech(kind, samples, block_count=1, input_check=None):
    vad = VoiceActivityDetector(kind, input_check)
    for block in np.array_split(samples.astype(np.float32), block_count):
        vad.append_samples(block)
    return vad.detect_speech(len(samples))


def test_energy_vad_locates_sound_and_inner_pauses():
    samples = np.concatenate([make_noise(1), generate_tone(1), make_noise(0.5), generate_tone(1)])
    activity = detect_speech("energy", samples)
    assert find_runs(activity.is_speech)[0] / VAD_FRAME_RATE == pytest.approx([1, 2.5], abs=0.06)
    assert np.concatenate(find_pauses(activity.energy_db)) / VAD_FRAME_RATE == pytest.approx([2, 2.5], abs=0.06)


@pytest.mark.parametrize("kind", ["silero", "energy"])
@pytest.mark.parametrize("seconds", [0, 0.01, 5])
def test_stationary_noise_and_zeros_have_no_speech(kind, seconds):
    assert not detect_speech(kind, make_noise(seconds)).is_speech.any()
    assert not detect_speech(kind, 0 * make_noise(seconds)).is_speech.any()


def test_energy_threshold_rises_after_loud_speech():
    rising_noise = np.concatenate([make_noise(2), 2 * make_noise(1)])
    assert detect_speech("energy", rising_noise).is_speech.any()
    activity = detect_speech("energy", np.concatenate([generate_tone(1), rising_noise]))
    assert not activity.is_speech[round(1.2 * VAD_FRAME_RATE) :].any()


@pytest.mark.parametrize(
    "generate", [acoustics.generate_music, acoustics.generate_clicks, acoustics.generate_varying_noise]
)
def test_silero_rejects_non_speech_that_the_energy_vad_accepts(generate):
    samples = 0.05 * generate(15 * SAMPLE_RATE, np.random.default_rng(1))
    assert detect_speech("energy", samples).is_speech.mean() > 0.1
    assert not detect_speech("silero", samples).is_speech.any()


@pytest.mark.parametrize(("gain_db", "dc_offset"), [(0, 0), (-50, 0), (-30, 0.1)])
def test_silero_finds_speech_at_any_level_after_loud_speech(gain_db, dc_offset):
    loud, quiet = load_demo_speech()[:2]
    samples = np.concatenate([loud, np.zeros(SAMPLE_RATE), quiet * 10 ** (gain_db / 20)]) + dc_offset
    is_speech = detect_speech("silero", samples).is_speech
    assert is_speech[-round(len(quiet) / SAMPLE_RATE * VAD_FRAME_RATE) :].mean() > 0.9


def test_decisions_do_not_depend_on_the_block_size():
    samples = np.concatenate([make_noise(1), load_demo_speech()[0], make_noise(1)])
    expected = detect_speech("silero", samples).is_speech
    assert 0.3 < expected.mean() < 0.7
    np.testing.assert_array_equal(detect_speech("silero", samples, block_count=411).is_speech, expected)


def test_input_check_decides_only_about_sound_that_silero_rejects():
    tones = np.concatenate([make_noise(1), generate_tone(1), make_noise(1)])
    assert detect_speech("auto", tones, input_check=lambda *_: True).is_speech.any()
    assert not detect_speech("auto", tones, input_check=lambda *_: False).is_speech.any()
    speech = np.concatenate([make_noise(1), load_demo_speech()[0], make_noise(1)])
    assert detect_speech("auto", speech, input_check=lambda *_: pytest.fail("needless check")).is_speech.any()


def test_gain_control_does_not_amplify_the_noise_before_an_onset():
    """With causal gain control alone, the noise would reach the network at the level of speech."""
    network, frames = SileroNetwork(), make_noise(1.024).reshape(-1, SILERO_FRAME_SAMPLES)
    with patch("asr_cli.audio.silero.network._load_session") as load_session:
        load_session().run.return_value = None, None, None
        network.compute_speech_probs(frames, frames.std(axis=1))
    assert 0.002 < load_session().run.call_args.args[1]["input"].std() < 0.006
