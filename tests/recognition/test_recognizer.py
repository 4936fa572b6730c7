import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pytest

from asr_cli import AsrError, Recognizer
from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.corpus.reading import read_corpus
from tests.audio.signals import make_noise
from tests.synthetic_audio import generate_sentences, synthesize_speech, write_audio


def test_file_and_array_inputs_give_the_same_word_times(recognizer, tmp_path):
    samples = synthesize_speech("tama ka moŋ", 44_100)
    from_file = recognizer.transcribe(write_audio(tmp_path / "a.flac", samples, 44_100))
    from_samples = recognizer.transcribe((samples * 32767).astype(np.int16), sample_rate=44_100)
    for transcript in (from_file, from_samples):
        assert transcript.text == "tama ka moŋ"
        midpoints = [(word.start + word.end) / 2 for word in transcript.words]
        assert midpoints == pytest.approx([0.32, 0.74, 1.11], abs=0.13)
        assert all(0.5 < word.confidence <= 1 for word in transcript.words)
        assert transcript.duration == pytest.approx(len(samples) / 44_100, abs=0.01)


def test_array_input_requires_sample_rate(recognizer):
    with pytest.raises(AsrError, match="sample_rate"):
        recognizer.transcribe(synthesize_speech("ka"))


@pytest.mark.parametrize(
    "samples", [[], np.ones(10), synthesize_speech("ka")[3000:3400], np.zeros(2 * SAMPLE_RATE), make_noise(40)], ids=len
)
def test_silence_gives_an_empty_transcript(recognizer, samples):
    assert recognizer.transcribe(np.array(samples, np.float32), SAMPLE_RATE).text == ""


def test_channels_are_selected_or_split_and_labelled(recognizer, tmp_path):
    left, right = synthesize_speech("tama ka"), synthesize_speech("moŋ oka")
    path = write_audio(tmp_path / "call.wav", [left, right])
    assert recognizer.transcribe(path, channel=2).text == "moŋ oka"
    for transcript in (
        recognizer.transcribe(path, channel="split"),
        recognizer.transcribe([left, right], SAMPLE_RATE, channel="split"),
    ):
        labelled_texts = [(segment.channel, segment.text) for segment in transcript.segments]
        assert labelled_texts == [(1, "tama ka"), (2, "moŋ oka")]
    assert recognizer.transcribe([left, -left], SAMPLE_RATE).text == "tama ka"


def test_narrowband_audio_logs_one_warning(asr, toy_model, tmp_path):
    for name in "ab":
        write_audio(tmp_path / f"{name}.wav", synthesize_speech("tama ka", 8000), 8000)
    result = asr("transcribe", tmp_path, "--model", toy_model)
    assert (result.exit_code, len(result.stdout.splitlines())) == (0, 2)
    assert result.stderr.count("8 kHz audio lacks the high frequencies") == 1


def test_decode_chunks_yields_segments_with_their_log_probs(recognizer):
    left = np.concatenate([synthesize_speech("tama ka"), make_noise(12), synthesize_speech("moŋ oka")])
    stereo = np.stack([left, np.zeros_like(left)])
    chunks = recognizer.decode_chunks(stereo, SAMPLE_RATE, channel="split")
    decoded = list(chunks)
    assert chunks.duration == len(left) / SAMPLE_RATE
    assert [chunk.segment.text for chunk in decoded] == ["tama ka", "moŋ oka"]
    assert (
        tuple(chunk.segment for chunk in decoded)
        == recognizer.transcribe(stereo, SAMPLE_RATE, channel="split").segments
    )
    for chunk in decoded:
        assert recognizer.decoder.decode(chunk.log_probs)[0].text == chunk.segment.text
        duration = chunk.segment.end - chunk.segment.start
        assert len(chunk.log_probs) * recognizer.model.frame_seconds == pytest.approx(duration, abs=0.1)


def test_decode_chunks_includes_chunks_without_words(toy_model):
    recognizer = Recognizer.load(toy_model, vad="off")
    (chunk,) = recognizer.decode_chunks(np.zeros(SAMPLE_RATE), SAMPLE_RATE)
    assert (chunk.segment.text, set(chunk.log_probs.argmax(axis=1))) == ("", {0})


def test_concurrent_calls_report_only_their_own_progress(recognizer):
    def transcribe(text):
        increments = []
        transcript = recognizer.transcribe(synthesize_speech(text), SAMPLE_RATE, on_progress=increments.append)
        return transcript.text, sum(increments)

    texts = [" ".join(generate_sentences(count, seed=3)) for count in (1, 4, 2, 8)]
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(transcribe, texts))
    for text, (hypothesis, seconds) in zip(texts, results, strict=True):
        assert hypothesis == recognizer.transcribe(synthesize_speech(text), SAMPLE_RATE).text != ""
        assert seconds == pytest.approx(len(synthesize_speech(text)) / SAMPLE_RATE)


def test_cancel_event_stops_only_its_own_call(recognizer):
    cancel_event, blocks = threading.Event(), iter([synthesize_speech("tama ka")] * 100)
    with pytest.raises(CancelledError):
        recognizer.transcribe(blocks, SAMPLE_RATE, on_progress=lambda _: cancel_event.set(), cancel_event=cancel_event)
    assert len(list(blocks)) == 98
    assert recognizer.transcribe(synthesize_speech("tama ka"), SAMPLE_RATE).text == "tama ka"


def test_cancel_event_stops_a_corpus(recognizer, toy_dev):
    cancel_event = threading.Event()
    cancel_event.set()
    with pytest.raises(CancelledError):
        next(recognizer.transcribe_corpus(read_corpus(toy_dev).utterances, cancel_event=cancel_event))


def test_per_call_hotwords_equal_load_time_hotwords_and_do_not_persist(recognizer, toy_model):
    def decode(recognizer, **options):
        return (
            recognizer.transcribe(synthesize_speech("tama ka moŋ"), SAMPLE_RATE, nbest=2, **options)
            .segments[0]
            .hypotheses
        )

    unbiased = decode(recognizer)
    biased = decode(recognizer, hotwords=["Tama"])
    assert biased == decode(Recognizer.load(toy_model, hotwords=["Tama"]))
    assert biased[0].score > unbiased[0].score
    assert decode(recognizer) == unbiased


def test_per_call_hotwords_add_to_load_time_hotwords(toy_model):
    samples = synthesize_speech("tama ka moŋ")
    actual = Recognizer.load(toy_model, hotwords=["moŋ"]).transcribe(samples, SAMPLE_RATE, nbest=2, hotwords=["tama"])
    assert actual == Recognizer.load(toy_model, hotwords=["moŋ", "tama"]).transcribe(samples, SAMPLE_RATE, nbest=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"greedy": True, "lm_weight": 1}, "`greedy`.*`lm_weight`"), ({"rescore_weight": 1}, "requires `rescore`")],
)
def test_conflicting_options_are_named_as_parameters(options, message):
    with pytest.raises(AsrError, match=message):
        Recognizer.load("unused", **options)
