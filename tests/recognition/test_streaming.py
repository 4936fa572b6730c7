import numpy as np
import pytest

from asr_cli import AsrError, Recognizer, train
from asr_cli.audio.samples import SAMPLE_RATE
from tests.audio.signals import make_noise
from tests.recipes import make_lstm_layer, make_tiny_recipe
from tests.synthetic_audio import GAP_SECONDS, LETTER_SECONDS, generate_sentences, synthesize_speech


@pytest.fixture(scope="module", params=["buffered", "stateful"])
def streaming_recognizer(request, recognizer, toy_corpus, toy_dev, tmp_path_factory):
    if request.param == "buffered":
        return recognizer
    recipe = make_tiny_recipe(
        200, features={"normalise": "corpus"}, network={"layers": [make_lstm_layer(bidirectional=False)]}
    )
    return Recognizer.load(
        train(toy_corpus, tmp_path_factory.mktemp("model"), dev=toy_dev, config=recipe, device="cpu")
    )


def test_buffered_streaming_latency_is_about_one_second(recognizer):
    text, stream_time = " ".join(generate_sentences(10, seed=6)), 0

    def generate_blocks():
        nonlocal stream_time
        for block in np.array_split(np.concatenate([make_noise(3), synthesize_speech(text), make_noise(2)]), 400):
            stream_time += len(block) / SAMPLE_RATE
            yield block

    words, emission_times = zip(
        *((word.text, stream_time) for word in recognizer.stream(generate_blocks(), SAMPLE_RATE)), strict=True
    )
    end_times = 3 + np.cumsum([GAP_SECONDS + LETTER_SECONDS * len(word) for word in text.split()])
    assert " ".join(words) == text
    latencies = emission_times - end_times
    assert max(latencies[:-2]) < 1.05
    assert max(latencies) < 1.25  # the last words wait for the VAD's endpoint


@pytest.mark.parametrize(("sample_rate", "block_count"), [(16_000, 1), (16_000, 333), (44_100, 50)])
def test_session_matches_stream_for_any_block_size(streaming_recognizer, sample_rate, block_count):
    samples = synthesize_speech(" ".join(generate_sentences(3, seed=6)), sample_rate)
    session = streaming_recognizer.open_stream(sample_rate)
    words = [word for block in np.array_split(samples, block_count) for word in session.feed(block)]
    assert words
    assert words + session.finish() == list(streaming_recognizer.stream(samples, sample_rate))


def test_partial_words_follow_the_final_words_and_do_not_change_them(streaming_recognizer):
    samples = synthesize_speech("tama ka moŋ oka tok tama")
    session, final_words, partial_count = streaming_recognizer.open_stream(SAMPLE_RATE), [], 0
    assert session.get_partial_words() == []
    for block in np.array_split(samples, 20):
        final_words += session.feed(block)
        partial_words = session.get_partial_words()
        partial_count += len(partial_words)
        assert all(word.end > final_words[-1].end for word in partial_words if final_words)
    assert partial_count
    assert final_words + session.finish() == list(streaming_recognizer.stream(samples, SAMPLE_RATE))
    assert session.get_partial_words() == []


def test_interleaved_sessions_are_independent(streaming_recognizer):
    stereo = np.stack([synthesize_speech("tama ka moŋ oka"), synthesize_speech("oka moŋ ka tama")])
    sessions = {channel: streaming_recognizer.open_stream(SAMPLE_RATE, channel=channel) for channel in (1, 2)}
    words = {1: [], 2: []}
    for block in np.array_split(stereo, 10, axis=1):
        for channel, session in sessions.items():
            words[channel] += session.feed(block)
    for channel, session in sessions.items():
        expected = list(streaming_recognizer.stream(stereo[channel - 1], SAMPLE_RATE))
        assert words[channel] + session.finish() == expected != []


def test_session_rejects_invalid_input(recognizer):
    with pytest.raises(AsrError, match="sample_rate"):
        recognizer.open_stream(16)
    session = recognizer.open_stream(44_100, channel=2)
    with pytest.raises(AsrError, match="`channel` must be from 1 to 1"):
        session.feed(np.zeros(100))
    assert session.feed([]) == session.finish() == []
    with pytest.raises(AsrError, match="finished"):
        session.feed(np.zeros((2, 100)))
