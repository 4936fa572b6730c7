import numpy as np
import pytest

from asr_cli.audio.samples import SampleConverter, is_silent, to_channels_first, to_mono
from asr_cli.errors import UsageError
from tests.synthetic_audio import generate_tone


def test_integer_samples_are_scaled_and_channels_last_is_transposed():
    channels_last = np.array([[-32768, 0], [16384, 0], [0, 0]], np.int16)
    assert to_channels_first(channels_last).tolist() == [[-1, 0.5, 0], [0, 0, 0]]
    assert to_channels_first(np.array([0, 128], np.uint8)).tolist() == [[-1, 0]]


def test_non_finite_samples_are_rejected():
    with pytest.raises(UsageError, match="finite"):
        to_channels_first([np.inf])


def test_quiet_signal_is_not_silent_but_dc_offset_is():
    assert not is_silent(generate_tone(1) / 1000)
    assert is_silent(np.full(16_000, 0.25, np.float32))


@pytest.mark.parametrize(
    ("convert", "bit_depth"),
    [(list, 16), (np.int32, 16), (np.int64, 16), (np.float32, 16), (np.int32, 24), (np.int32, 32), (list, 32)],
)
def test_bit_depth_is_inferred_from_the_values(convert, bit_depth):
    pcm = np.round(generate_tone(0.1).astype(float) * 2 ** (bit_depth - 1)).astype(int).tolist()
    assert np.allclose(to_channels_first(convert(pcm))[0], generate_tone(0.1), atol=1e-4)


def test_quiet_block_of_a_stream_keeps_the_earlier_bit_depth():
    converter = SampleConverter()
    assert converter.convert_block(np.int32([2**20])).tolist() == [[2**-11]]
    assert converter.convert_block(np.int32([2**10])).tolist() == [[2**-21]]


def test_floats_slightly_above_full_scale_are_unchanged():
    assert to_channels_first([1.5, -2.0]).tolist() == [[1.5, -2]]


def test_integers_beyond_32_bits_are_rejected():
    with pytest.raises(UsageError, match="at most 32 bits"):
        to_channels_first([2**40])


@pytest.mark.parametrize("offsets", [(0.3, 0.3), (0.3, -0.3), (0.4, 0)])
def test_dc_offset_does_not_hide_cancellation(offsets):
    tone = generate_tone(1) / 10
    assert np.allclose(np.abs(to_mono(np.stack([offsets[0] + tone, offsets[1] - tone]))), np.abs(tone), atol=1e-4)
