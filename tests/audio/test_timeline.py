import io
import re
import shutil
import subprocess
import tracemalloc

import numpy as np
import pytest

from asr_cli.audio.decode import AudioReader, read_audio
from asr_cli.corpus.audio_loader import map_audio_segments
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import InputError
from tests.audio.containers import overwrite_packets, write_tracks
from tests.synthetic_audio import generate_tone, write_audio


def make_burst(seconds, onset, rate=16_000):
    """Return quiet noise with a 0.2 s tone at `onset`."""
    samples = np.random.default_rng(0).normal(0, 0.01, round(seconds * rate)).astype(np.float32)
    samples[round(onset * rate) :][: round(0.2 * rate)] += generate_tone(0.2, rate=rate)
    return samples


def find_onsets(samples):
    loud_times = np.flatnonzero(np.abs(samples) > 0.2) / 16_000
    return loud_times[np.diff(loud_times, prepend=-1) > 0.1].tolist()


def concatenate_files(path, parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


def write_late_video(path):
    parts = [(3, make_burst(2, 1, 48_000)), (9, make_burst(2, 1, 48_000))]
    return write_tracks(path, [parts], 48_000, video_seconds=12)


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "ts", "flv"])
def test_late_start_and_gap_keep_the_container_times(tmp_path, suffix):
    assert find_onsets(read_audio(write_late_video(tmp_path / f"a.{suffix}"))) == pytest.approx([4, 10], abs=0.03)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "flv"])
def test_times_equal_those_of_ffmpeg(tmp_path, suffix):
    path = write_late_video(tmp_path / f"a.{suffix}")
    options = ["-af", "aresample=async=1:first_pts=0", "-ar", "16000", "-f", "f32le", "-"]
    expected = subprocess.run(["ffmpeg", "-v", "error", "-i", path, *options], capture_output=True, check=True).stdout
    assert find_onsets(read_audio(path)) == pytest.approx(find_onsets(np.frombuffer(expected, "<f4")), abs=0.003)


def test_corpus_segments_use_the_container_times(tmp_path, caplog):
    path = write_late_video(tmp_path / "a.mp4")
    utterances = [Utterance("", path, "", offset, 1.0) for offset in (3.5, 9.75)]
    onsets = [result for _, result in map_audio_segments(lambda _, audio: find_onsets(audio.samples), utterances)]
    assert onsets == [pytest.approx([0.5], abs=0.03), pytest.approx([0.25], abs=0.03)]
    assert not caplog.messages


def test_long_gap_needs_no_more_memory_than_a_block(tmp_path):
    path = write_tracks(tmp_path / "a.mka", [[(0, make_burst(1, 0.5)), (3600, make_burst(1, 0.5))]])
    tracemalloc.start()
    with AudioReader(path) as reader:
        sample_count = sum(map(len, reader.read_mono_blocks()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sample_count / 16_000 == pytest.approx(3601, abs=0.2)
    assert peak < 3e6


def test_clock_jump_in_a_transport_stream_is_removed_and_reported(tmp_path, caplog):
    path = write_tracks(tmp_path / "a.ts", [[(0, make_burst(8, 1, 48_000)), (500, make_burst(2, 1, 48_000))]], 48_000)
    assert find_onsets(read_audio(path)) == pytest.approx([1, 9], abs=0.4)
    assert re.search(r"a\.ts: ignored a jump in the timestamps at 8\.\d s", caplog.text)


@pytest.mark.parametrize("suffix", ["ts", "webm", "flac", "mp3", "aac"])
def test_concatenated_files_lose_no_audio(tmp_path, suffix, caplog):
    codec = "libopus" if suffix == "webm" else None
    part = write_audio(tmp_path / f"a.{suffix}", make_burst(3, 1, 48_000), 48_000, codec)
    onsets = find_onsets(read_audio(concatenate_files(tmp_path / f"b.{suffix}", [part, part])))
    assert onsets == pytest.approx([1, 4], abs=0.1)
    assert not caplog.messages


@pytest.mark.parametrize(
    ("suffix", "codec"), [("m4a", "aac"), ("webm", "libopus"), ("opus", "libopus"), ("flac", "flac"), ("ts", "mp2")]
)
def test_audio_after_damage_keeps_its_time_and_the_position_is_reported(tmp_path, suffix, codec, caplog):
    samples = np.concatenate([make_burst(6, 1, 48_000), make_burst(8, 7, 48_000)])
    path = overwrite_packets(write_audio(tmp_path / f"a.{suffix}", samples, 48_000, codec), 3, 4)
    assert find_onsets(read_audio(path)) == pytest.approx([1, 13], abs=0.03)
    (message,) = caplog.messages
    assert float(re.search(r"damaged or missing at (\d+\.\d)", message)[1]) == pytest.approx(3, abs=1.1)


@pytest.mark.parametrize("suffix", ["mp3", "aac", "ac3"])
def test_damage_in_a_stream_without_timestamps_is_reported(tmp_path, suffix, caplog):
    path = overwrite_packets(write_audio(tmp_path / f"a.{suffix}", make_burst(6, 5, 48_000), 48_000), 3, 3.05)
    assert find_onsets(read_audio(path)) == pytest.approx([5], abs=0.1)
    assert re.search(r"damaged or missing at (2\.9|3\.0)", caplog.text)


def test_truncated_webm_is_reported(tmp_path, caplog):
    path = write_audio(tmp_path / "a.webm", make_burst(8, 1, 48_000), 48_000, "libopus")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    duration = len(read_audio(path)) / 16_000
    assert f"damaged or missing at {duration:.1f} s to the end" in caplog.text


def test_file_without_one_valid_packet_is_an_error(tmp_path):
    path = write_audio(tmp_path / "a.m4a", make_burst(2, 1))
    data = path.read_bytes()
    start, end = data.index(b"mdat") + 4, data.index(b"moov") - 4
    path.write_bytes(data[:start] + b"\x55" * (end - start) + data[end:])
    with pytest.raises(InputError, match="corrupt"):
        read_audio(path)


@pytest.mark.parametrize("is_stream", [False, True])
def test_chained_ogg_may_change_rate_channels_and_codec(tmp_path, is_stream, caplog):
    links = [
        write_audio(tmp_path / "1.ogg", make_burst(2, 1), 16_000, "flac"),
        write_audio(tmp_path / "2.ogg", [make_burst(2, 1, 48_000)] * 2, 48_000, "libopus"),
        write_audio(tmp_path / "3.ogg", make_burst(2, 1, 44_100), 44_100, "flac"),
    ]
    path = concatenate_files(tmp_path / "chain.ogg", links)
    samples = read_audio(io.BytesIO(path.read_bytes()) if is_stream else path)
    assert find_onsets(samples) == pytest.approx([1, 3, 5], abs=0.02)
    assert not caplog.messages


@pytest.mark.parametrize("layouts", [("3.0", "2.1"), ("stereo", "mono"), ("mono", "5.1(side)")])
def test_channel_layout_may_change(tmp_path, layouts):
    track = [(0, make_burst(2, 1, 48_000))]
    parts = [write_tracks(tmp_path / f"{layout}.ac3", [track], 48_000, "ac3", layout=layout) for layout in layouts]
    path = concatenate_files(tmp_path / "a.ac3", parts)
    with AudioReader(path) as reader:
        last_channel = reader.channel_count
    for channel in (None, 1):
        assert find_onsets(read_audio(path, channel=channel)) == pytest.approx([1, 3], abs=0.05)
    assert len(read_audio(path, channel=last_channel)) == len(read_audio(path))
