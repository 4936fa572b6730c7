import random
import struct
import sys
import threading
import tracemalloc

import numpy as np
import pytest

from asr_cli.corpus import audio_segments
from asr_cli.corpus.audio_loader import map_audio_segments
from asr_cli.corpus.reading import CorpusOptions, read_corpus
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import AsrError
from tests.corpus.samples import generate_ramp, write_file
from tests.synthetic_audio import generate_tone, write_audio


def load_lengths(utterances, **options):
    return [
        result
        for _, result in map_audio_segments(lambda _, audio_segment: len(audio_segment.samples), utterances, **options)
    ]


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_each_recording_is_decoded_once_and_results_keep_their_order(tmp_path, monkeypatch, is_shuffled):
    opened, reader = [], audio_segments.AudioReader
    monkeypatch.setattr(audio_segments, "AudioReader", lambda path, rate: opened.append(path) or reader(path, rate))
    paths = [write_audio(tmp_path / f"{name}.wav", generate_ramp(35), codec="pcm_f32le") for name in "abc"]
    rows = [
        Utterance("", path, "", offset / 2, 12.0 if offset % 9 == 0 else 0.75) for path in paths for offset in range(45)
    ]
    if is_shuffled:
        random.Random(0).shuffle(rows)
    results = list(map_audio_segments(lambda _, audio_segment: audio_segment.samples, rows, worker_count=3))
    assert [utterance for utterance, _ in results] == rows
    assert sorted(opened) == paths
    whole = generate_ramp(35)
    for utterance, samples in results:
        assert np.array_equal(samples, whole[round(utterance.offset * 16_000) :][: round(utterance.duration * 16_000)])


@pytest.mark.parametrize("step", [1, -1])
def test_a_long_recording_is_never_fully_in_memory(tmp_path, step):
    path = write_audio(tmp_path / "long.wav", np.zeros(16_000 * 600))
    rows = [Utterance("", path, "", offset, 2.0) for offset in range(0, 600, 2)][::step]
    tracemalloc.start()
    assert load_lengths(rows, worker_count=2) == [32_000] * 300
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16_000 * 600 * 4 / 5


def test_a_long_utterance_can_be_measured_without_being_loaded(tmp_path):
    rows = [Utterance("", write_audio(tmp_path / "long.wav", np.zeros(16_000 * 100)), "", 5)]
    ((_, audio_segment),) = map_audio_segments(lambda _, audio_segment: audio_segment, rows, max_loaded_seconds=10)
    assert audio_segment.seconds == 95
    assert 10 <= len(audio_segment.samples) / 16_000 < 21


def test_the_segments_of_one_recording_are_worked_on_side_by_side(tmp_path):
    path, barrier = write_audio(tmp_path / "a.wav", generate_tone(2)), threading.Barrier(2, timeout=20)
    rows = [Utterance("", path, "", offset, 1.0) for offset in (0, 1)]
    assert {result for _, result in map_audio_segments(lambda *_: barrier.wait(), rows, worker_count=2)} == {0, 1}


def test_a_small_overrun_is_clamped_and_a_large_one_reported(tmp_path):
    path = write_audio(tmp_path / "a.wav", generate_tone(2))
    spans = [(1, 1.03), (1, 6), (3, None)]
    small, large, outside = load_lengths(
        [Utterance("", path, "", *offset, source_file=tmp_path / "m", line_number=7) for offset in spans]
    )
    assert small == 16_000
    assert str(large) == f"{tmp_path / 'm'}:7: ends at 7.00 s, but {path} is only 2.00 s long"
    assert "starts at 3.00 s" in str(outside)


def test_lengths_come_from_the_samples_and_not_the_header(tmp_path):
    """A WAV header that claims 75 hours, and a variable-rate MP3 with no length in it."""
    wav = write_audio(tmp_path / "a.wav", generate_tone(1, rate=8000), 8000)
    data = bytearray(wav.read_bytes())
    struct.pack_into("<I", data, data.index(b"data") + 4, 0xFFFF_FFF0)
    wav.write_bytes(data)
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 16_000)
    quiet = write_audio(tmp_path / "q.mp3", np.zeros(16_000 * 3), write_xing="0", id3v2_version="0")
    loud = write_audio(tmp_path / "l.mp3", np.resize(noise, 44_100), 44_100, write_xing="0", id3v2_version="0")
    (tmp_path / "a.mp3").write_bytes(loud.read_bytes() + quiet.read_bytes())
    first, second = load_lengths([Utterance("", path, "") for path in (wav, tmp_path / "a.mp3")])
    assert (first, second / 16_000) == (16_000, pytest.approx(4, abs=0.25))


def test_channels_are_selected_and_the_source_rate_is_kept(tmp_path):
    path = write_audio(tmp_path / "a.wav", [generate_tone(1, rate=8000), np.zeros(8000)], 8000)
    rows = [Utterance("", path, "", channel=channel) for channel in (1, 2, 3)]
    results = [
        result
        for _, result in map_audio_segments(
            lambda _, audio_segment: (audio_segment.samples.any(), audio_segment.source_rate), rows
        )
    ]
    assert results[:2] == [(True, 8000), (False, 8000)]
    assert "channel 3" in str(results[2])


def test_errors_are_yielded_in_input_order(tmp_path):
    def raise_error(utterance, audio_segment):
        raise utterance.make_error("refused")

    paths = [
        tmp_path / "gone.wav",
        write_file(tmp_path / "text.wav", "hi"),
        None,
        write_audio(tmp_path / "a.wav", generate_tone(1)),
    ]
    results = [result for _, result in map_audio_segments(raise_error, [Utterance("u", path, "") for path in paths])]
    for result, cause in zip(results, ["is missing", "is not audio", "no recording", "refused"], strict=True):
        assert isinstance(result, AsrError) and cause in str(result)


def test_a_kaldi_pipeline_runs_only_when_allowed(tmp_path):
    audio, mark = write_audio(tmp_path / "a.wav", generate_tone(1)), tmp_path / "ran"
    script = f"import sys; open({str(mark)!r}, 'w'); sys.stdout.buffer.write(open({str(audio)!r}, 'rb').read())"
    write_file(
        tmp_path / "wav.scp", f'good "{sys.executable}" "{write_file(tmp_path / "cat.py", script)}" |\nbad exit 3 |\n'
    )
    assert all("`run_pipelines=True`" in str(result) for result in load_lengths(read_corpus(tmp_path).utterances))
    assert not mark.exists()
    good, bad = load_lengths(read_corpus(tmp_path, CorpusOptions(run_pipelines=True)).utterances)
    assert good == 16_000
    assert "wav.scp:2" in str(bad) and "status 3" in str(bad)


def test_the_sample_kaldi_directory_is_read_without_running_it(shared):
    utterances = read_corpus(shared / "formats/kaldi-dir").utterances
    assert (utterances[0].duration, utterances[0].speaker) == (10.885, "lbi-1272-135031")
    assert all("`run_pipelines=True`" in str(result) for result in load_lengths(utterances))
