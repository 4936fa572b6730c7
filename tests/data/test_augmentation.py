import numpy as np
import pytest

from asr_cli.data.augmentation import apply_augmentation, draw_augmentation
from asr_cli.data.config import AugmentationConfig
from asr_cli.features.config import FeatureConfig


@pytest.mark.parametrize("frames", [1, 5, 80, 130])
def test_augmentation_preserves_frame_order(frames):
    ramp = np.repeat(np.arange(1, 101, dtype=np.float16)[:, None], 40, axis=1)
    batch, _ = draw_augmentation(
        [ramp, ramp],
        [slice(0, frames), slice(0, 200)],
        (2, 208),
        AugmentationConfig(),
        FeatureConfig(num_mel_bins=40),
        frames,
    )
    padded = apply_augmentation(batch)[0]
    augmented = padded[:frames].numpy()
    times = augmented.max(axis=1).round()
    assert not padded[frames:].any()
    assert times.any()
    assert (np.diff(times[times > 0]) >= 0).all()
