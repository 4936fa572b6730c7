import numpy as np
import pytest

from asr_cli.audio.resampling import resample_blocks
from tests.synthetic_audio import generate_tone


@pytest.mark.parametrize("sample_rate", [8000, 16_000, 44_100])
@pytest.mark.parametrize("block_count", [1, 700])
def test_output_matches_the_analytic_signal_for_any_block_size(sample_rate, block_count):
    blocks = [np.zeros(0, np.float32), *np.array_split(generate_tone(1, 440, sample_rate), block_count)]
    resampled = np.concatenate(list(resample_blocks(blocks, sample_rate, 16_000)))
    assert len(resampled) == 16_000
    np.testing.assert_allclose(resampled[100:-100], generate_tone(1, 440)[100:-100], atol=1e-3)
