import struct

import numpy as np
import pytest

from asr_cli.audio.decode import AudioReader, read_audio
from asr_cli.errors import InputError
from tests.synthetic_audio import generate_tone, write_audio


def make_chord(rate):
    return (generate_tone(1, 440, rate) + generate_tone(1, 1230, rate)) / 2


def compute_relative_error(samples):
    middle = slice(2000, 14_000)
    return np.std(samples[middle] - make_chord(16_000)[middle]) / np.std(make_chord(16_000))


@pytest.mark.parametrize("rate", [8000, 16_000, 22_050, 44_100, 48_000])
def test_every_sample_rate_gives_the_same_waveform(tmp_path, rate):
    samples = read_audio(write_audio(tmp_path / "a.wav", make_chord(rate), rate))
    assert len(samples) == 16_000
    assert compute_relative_error(samples) < 0.01


@pytest.mark.parametrize(
    ("name", "codec", "tolerance"),
    [
        ("a.wav", "pcm_u8", 0.03),
        ("a.wav", "pcm_s24le", 0.01),
        ("a.wav", "pcm_f32le", 0.01),
        ("a.wav", "pcm_mulaw", 0.03),
        ("a.wav", "pcm_alaw", 0.03),
        ("a.flac", "flac", 0.01),
        ("a.mp3", "libmp3lame", 0.1),
        ("a.m4a", "aac", 0.1),
        ("a.opus", "libopus", 0.1),
        ("a.mov", "aac", 0.1),
    ],
)
def test_every_codec_gives_the_same_waveform(tmp_path, name, codec, tolerance):
    samples = read_audio(write_audio(tmp_path / name, make_chord(48_000), 48_000, codec))
    assert compute_relative_error(samples) < tolerance


def test_sphere_gives_the_same_waveform(tmp_path):
    fields = "sample_count -i 16000\nsample_rate -i 16000\nchannel_count -i 1\nsample_n_bytes -i 2"
    header = f"NIST_1A\n   1024\n{fields}\nsample_byte_format -s2 01\nsample_coding -s3 pcm\nend_head\n".encode().ljust(
        1024
    )
    (tmp_path / "a.sph").write_bytes(header + (make_chord(16_000) * 32768).astype("<i2").tobytes())
    assert compute_relative_error(read_audio(tmp_path / "a.sph")) < 0.01


def test_third_party_audio_and_video_files_decode(shared):
    files = [path for path in (shared / "formats/audio").iterdir() if "LICENSE" not in path.name]
    assert "kichwa.mp4" in [path.name for path in files]
    assert all(len(read_audio(path)) > 6000 for path in files)


def test_channels_can_be_downmixed_or_selected(tmp_path):
    path = write_audio(tmp_path / "a.wav", [generate_tone(1, 440), generate_tone(1, 1230)])
    assert compute_relative_error(read_audio(path)) < 0.01
    assert np.allclose(read_audio(path, channel=2), generate_tone(1, 1230), atol=1e-4)
    with pytest.raises(InputError, match="no channel 3, only 2"):
        read_audio(path, channel=3)


@pytest.mark.parametrize("right_gain", [-1, -0.9, 0])
def test_downmix_never_cancels_to_silence(tmp_path, right_gain):
    assert np.std(
        read_audio(write_audio(tmp_path / "a.wav", [generate_tone(1), right_gain * generate_tone(1)]))
    ) > 0.45 * np.std(generate_tone(1))


def test_wrong_wav_data_size_is_ignored(tmp_path):
    path = write_audio(tmp_path / "a.wav", generate_tone(1))
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"data") + 4, 0xFFFFFF00)
    path.write_bytes(data)
    assert len(read_audio(path)) == 16_000


@pytest.mark.parametrize(("name", "options"), [("a.m4a", {}), ("a.m4a", {"movflags": "faststart"}), ("a.flac", {})])
def test_truncated_file_is_an_error(tmp_path, name, options):
    path = write_audio(tmp_path / name, np.random.default_rng(0).normal(0, 0.1, 80_000), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="truncated"):
        read_audio(path)


def test_concatenated_files_may_change_sample_rate(tmp_path):
    parts = [
        write_audio(tmp_path / f"{rate}.mp3", generate_tone(2, 440, rate), rate, write_xing="0")
        for rate in (22_050, 44_100)
    ]
    (tmp_path / "both.mp3").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert len(read_audio(tmp_path / "both.mp3")) == pytest.approx(64_000, rel=0.06)


@pytest.mark.parametrize("content", [b"", b"just some text\n" * 20])
def test_non_audio_file_is_named_in_the_error(tmp_path, content):
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.wav: is not audio"):
        read_audio(tmp_path / "a.wav")


def test_non_finite_samples_are_rejected(tmp_path):
    with pytest.raises(InputError, match="not finite"):
        read_audio(write_audio(tmp_path / "a.wav", np.full(1000, np.nan), codec="pcm_f32le"))


def test_block_size_is_bounded(tmp_path):
    with AudioReader(write_audio(tmp_path / "a.flac", generate_tone(35))) as reader:
        lengths = [len(block) for block in reader.read_mono_blocks()]
    assert sum(lengths) == 35 * 16_000
    assert max(lengths) < 11 * 16_000
