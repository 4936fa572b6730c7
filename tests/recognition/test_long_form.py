import tracemalloc

import numpy as np
import pytest

from asr_cli.audio.samples import SAMPLE_RATE
from tests.audio.signals import make_noise
from tests.synthetic_audio import GAP_SECONDS, generate_sentences, synthesize_speech


@pytest.mark.parametrize("shift", [step / 10 for step in range(6)])
def test_no_word_is_deleted_or_duplicated_at_chunk_boundaries(recognizer, shift):
    texts = generate_sentences(25, seed=3)
    parts = [part for text in texts for part in (synthesize_speech(text), make_noise(0.3))]
    samples = np.concatenate([make_noise(shift), *parts[:-1]])[: -round(GAP_SECONDS * SAMPLE_RATE)]
    assert recognizer.transcribe(samples, SAMPLE_RATE).text == " ".join(texts)


def test_overlapping_windows_are_stitched_without_errors(recognizer, monkeypatch):
    monkeypatch.setattr("asr_cli.audio.segmentation._MIN_PAUSE_FRAMES", 1000)
    text = " ".join(generate_sentences(200, seed=4))
    transcript = recognizer.transcribe(synthesize_speech(text), SAMPLE_RATE)
    assert transcript.duration > 300
    assert transcript.text == text
    assert max(segment.end - segment.start for segment in transcript.segments) < 30
    assert transcript.words[-1].end == pytest.approx(transcript.duration - GAP_SECONDS, abs=0.2)


def test_one_hour_has_no_timestamp_drift_or_memory_growth(recognizer):
    def generate_blocks(seconds):
        noise = make_noise(10, 44_100)
        speech = np.concatenate([synthesize_speech("tama oka", 44_100), noise])[: len(noise)]
        return (speech if start in (10, seconds - 10) else noise for start in range(0, seconds, 10))

    peak_bytes = []
    for seconds in (120, 3600):
        tracemalloc.start()
        transcript = recognizer.transcribe(generate_blocks(seconds), 44_100)
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert transcript.text == "tama oka tama oka"
    assert transcript.words[2].start - transcript.words[0].start == pytest.approx(3580, abs=0.05)
    assert peak_bytes[1] < 1.5 * peak_bytes[0]


def test_quiet_speech_after_loud_speech_is_recognized(recognizer):
    samples = np.concatenate(
        [
            synthesize_speech("tama ka mo"),
            make_noise(12) / 100,
            synthesize_speech("moŋ oka tok") / 100,
            make_noise(3) / 100,
        ]
    )
    assert recognizer.transcribe(samples, SAMPLE_RATE).text == "tama ka mo moŋ oka tok"
