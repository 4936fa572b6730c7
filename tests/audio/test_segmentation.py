from itertools import pairwise

import numpy as np
import pytest

from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.audio.segmentation import split_into_windows
from asr_cli.audio.speech_regions import MAX_PADDING_FRAMES
from asr_cli.audio.vad import VAD_FRAME_RATE, VoiceActivity, VoiceActivityDetector
from benchmarks import acoustics
from tests.audio.signals import load_demo_speech, make_noise

MODEL_FRAME_SAMPLES = 480
PADDING = MAX_PADDING_FRAMES / VAD_FRAME_RATE


class OracleVad(VoiceActivityDetector):
    """Reports speech in the given (start, end) intervals of seconds."""

    def __init__(self, *intervals):
        super().__init__("off")
        self.intervals = intervals

    def detect_speech(self, end_sample, is_clip):
        energy_db = super().detect_speech(end_sample).energy_db
        times = self.start_sample / SAMPLE_RATE + np.arange(len(energy_db)) / VAD_FRAME_RATE
        return VoiceActivity(np.any([(start <= times) & (times < end) for start, end in self.intervals], 0), energy_db)


def find_bounds(samples, vad, typical_seconds=5, **options):
    blocks = np.array_split(samples.astype(np.float32), 7)
    windows = split_into_windows(blocks, typical_seconds, MODEL_FRAME_SAMPLES, vad, **options)
    return [sample / SAMPLE_RATE for window in windows for sample in (window.start_sample, window.end_sample)]


@pytest.mark.parametrize(("seconds", "intervals"), [(60, [(12, 16), (40, 45)]), (9, [(2, 3), (6, 7)])])
def test_windows_are_the_padded_speech_intervals(seconds, intervals):
    expected = [bound for start, end in intervals for bound in (start - PADDING, end + PADDING)]
    samples = make_noise(seconds)
    for start, end in intervals:
        samples[start * SAMPLE_RATE : end * SAMPLE_RATE] *= 100
    assert find_bounds(samples, OracleVad(*intervals)) == pytest.approx(expected, abs=0.04)


def test_padding_is_shorter_where_the_background_is_as_loud_as_the_speech():
    assert find_bounds(make_noise(4), OracleVad((1, 2))) == pytest.approx([0.87, 2.13], abs=0.03)


def test_clip_can_be_kept_whole():
    assert find_bounds(make_noise(10), OracleVad((4, 5)), trims_clips=False) == [0, 10]


def test_padding_ends_at_digital_silence():
    samples = np.pad(make_noise(2.4), SAMPLE_RATE)
    samples[round(1.2 * SAMPLE_RATE) : round(3.2 * SAMPLE_RATE)] *= 100
    assert find_bounds(samples, OracleVad((1.2, 3.2))) == pytest.approx([1, 3.4], abs=0.03)


@pytest.mark.parametrize(("margin", "expected"), [(0.2, [0, 2.4]), (1, [1 - PADDING, 3 + PADDING])])
def test_speech_without_background_keeps_a_silent_margin(margin, expected):
    samples = np.pad(make_noise(2), round(margin * SAMPLE_RATE))
    assert find_bounds(samples, OracleVad((margin, margin + 2))) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(("typical_seconds", "window_count"), [(1, 2), (5, 1)])
def test_short_pause_splits_only_for_a_model_of_short_utterances(typical_seconds, window_count):
    assert len(find_bounds(make_noise(3), OracleVad((1, 1.4), (1.9, 2.3)), typical_seconds)) == 2 * window_count


def test_speech_without_pauses_gives_frame_aligned_overlapping_windows():
    samples = np.full(30 * SAMPLE_RATE, [0.1], np.float32) * np.resize([1, -1], 30 * SAMPLE_RATE)
    windows = list(split_into_windows([samples], 5, MODEL_FRAME_SAMPLES, OracleVad((0, 30))))
    assert [window.overlaps_next for window in windows] == [True, True, True, False]
    for left, right in pairwise(windows):
        assert left.end_sample - right.start_sample >= 3 * SAMPLE_RATE
        assert (right.start_sample - left.start_sample) % MODEL_FRAME_SAMPLES == 0


def test_without_vad_the_windows_cover_the_recording():
    samples = np.concatenate([make_noise(12), *load_demo_speech(), np.zeros(12 * SAMPLE_RATE)])
    bounds = find_bounds(samples, VoiceActivityDetector("off"))
    assert (bounds[0], bounds[-1]) == (0, len(samples) / SAMPLE_RATE)
    assert all(next_start <= end for end, next_start in zip(bounds[1::2], bounds[2::2], strict=False))


def test_sentences_between_music_clicks_and_swelling_noise_are_cut_out():
    generator, parts = np.random.default_rng(0), []
    sources = [acoustics.generate_music, acoustics.generate_clicks, acoustics.generate_varying_noise] * 2
    for speech, generate in zip(load_demo_speech(), sources, strict=True):
        parts += [0.02 * generate(3 * SAMPLE_RATE, generator), speech]
    is_speech = np.concatenate([np.full(len(part), index % 2 == 1) for index, part in enumerate(parts)])
    is_kept = np.zeros_like(is_speech)
    for window in split_into_windows(parts, 5, MODEL_FRAME_SAMPLES, VoiceActivityDetector("silero")):
        is_kept[window.start_sample : window.end_sample] = True
    assert is_kept[is_speech].all()
    assert is_kept[~is_speech].mean() < 0.3  # padding included
