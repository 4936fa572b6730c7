"""Silence and non-speech around speech, and corpora that Silero rejects. The toy language is such a corpus."""

import json
from dataclasses import replace

import numpy as np
import pytest

from asr_cli import AsrError, Recognizer
from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.corpus.reading import read_corpus
from asr_cli.recognition.model_vad import choose_vad
from benchmarks import acoustics
from tests.audio.signals import load_demo_speech, make_noise, read_demo_utterances
from tests.recipes import STORED
from tests.synthetic_audio import synthesize_speech, write_audio


def generate_non_speech():
    sources = [acoustics.generate_music, acoustics.generate_clicks, acoustics.generate_varying_noise]
    return np.concatenate([0.05 * generate(5 * SAMPLE_RATE, np.random.default_rng(1)) for generate in sources])


def stream_text(recognizer, samples):
    return " ".join(word.text for word in recognizer.stream(samples, SAMPLE_RATE))


def test_training_records_the_vad_that_accepts_the_corpus(toy_model, toy_corpus):
    assert json.loads((toy_model / "model.json").read_bytes())["vad"] == "energy"
    assert choose_vad(read_demo_utterances()) == "silero"
    assert choose_vad([*read_demo_utterances(), read_corpus(toy_corpus).utterances[0]]) == "energy"


@pytest.mark.parametrize("repeats", [1, 12])
def test_released_model_without_the_record_still_recognizes_its_tones(repeats):
    recognizer = Recognizer.load(STORED / "model")
    samples = np.tile(np.pad(synthesize_speech("tama tok oka"), SAMPLE_RATE // 2), repeats)
    expected = " ".join(["tama tok oka"] * repeats)
    assert recognizer.transcribe(samples, SAMPLE_RATE).text == stream_text(recognizer, samples) == expected


def test_non_speech_gives_no_words_offline_or_streamed(toy_model):
    recognizer, samples = Recognizer.load(toy_model, vad="silero"), generate_non_speech()
    assert Recognizer.load(toy_model, vad="off").transcribe(samples, SAMPLE_RATE).text
    assert recognizer.transcribe(samples, SAMPLE_RATE).text == stream_text(recognizer, samples) == ""


@pytest.mark.parametrize("name", ["projections", "streaming"])
def test_released_model_gets_only_the_speech_if_it_does_not_recognize_the_rest(name):
    recognizer, speech = Recognizer.load(STORED / name, greedy=True), load_demo_speech()[0]
    samples = np.concatenate([generate_non_speech(), speech, make_noise(5)])
    segments = [chunk.segment for chunk in recognizer.decode_chunks(samples, SAMPLE_RATE)]
    assert segments[0].start == pytest.approx(15, abs=0.4)
    assert segments[-1].end == pytest.approx(15 + len(speech) / SAMPLE_RATE, abs=0.5)


@pytest.mark.parametrize("seconds", [0.5, 2])
@pytest.mark.parametrize("noise_gain", [0, 1])
def test_padding_only_shifts_the_times(recognizer, seconds, noise_gain):
    speech, padding = synthesize_speech("tama ka moŋ"), noise_gain * make_noise(seconds)
    transcript = recognizer.transcribe(np.concatenate([padding, speech, padding]), SAMPLE_RATE)
    (segment,) = transcript.segments
    assert segment.text == "tama ka moŋ"
    assert segment.end - segment.start < len(speech) / SAMPLE_RATE + 0.65  # the padding of both sides
    expected_starts = [word.start + seconds for word in recognizer.transcribe(speech, SAMPLE_RATE).words]
    assert [word.start for word in transcript.words] == pytest.approx(expected_starts, abs=0.15)


def test_model_of_isolated_words_decodes_each_word_separately(recognizer):
    isolated = Recognizer(replace(recognizer.model, typical_seconds=0.8), recognizer.decoder)
    transcript = isolated.transcribe(synthesize_speech("tama ka moŋ", gap_seconds=0.6), SAMPLE_RATE)
    assert [segment.text for segment in transcript.segments] == ["tama", "ka", "moŋ"]


def test_rejected_recording_is_reported_with_the_option(asr, toy_model, tmp_path):
    path = write_audio(tmp_path / "music.wav", generate_non_speech())
    result = asr("transcribe", path, "-m", toy_model, "--vad", "silero")
    assert (result.exit_code, result.stdout.strip()) == (0, "")
    assert "no speech in" in result.stderr and "--vad" in result.stderr
    with pytest.raises(AsrError, match="`vad` must be one of auto, silero, energy, off"):
        Recognizer.load(toy_model, vad=False)
