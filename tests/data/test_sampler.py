from itertools import islice

import numpy as np
import pytest
import torch

from asr_cli.data.config import AugmentationConfig
from asr_cli.data.sampler import Example, sample_batches


def make_example(frames, labels=(1,), first=0):
    return Example(first, frames, np.array(labels, np.int32))


def test_batches_respect_padded_limit_and_cover_each_epoch():
    examples = [*(make_example(300, first=index) for index in range(500)), make_example(15_000, first=500)]
    seen = []
    for batch in sample_batches(examples, 3000, 4, AugmentationConfig(), 10, seed=0):
        assert len(batch.lengths) == 1 or len(batch.lengths) * max(batch.lengths) <= 3000
        if len(seen := seen + [example.first_frame for example in batch.examples]) >= 501:
            break
    assert sorted(seen) == list(range(501))


@pytest.mark.parametrize(("labels", "stride"), [([1, 1, 1], 4), ([1, 2, 3], 4), ([1, 2, 2], 1)])
def test_min_frames_is_exactly_the_ctc_requirement(labels, stride):
    def is_possible(frames):
        count = -(-frames // stride)
        return torch.nn.functional.ctc_loss(torch.zeros(count, 4), torch.tensor(labels), [count], [3]).isfinite()

    min_frames = make_example(0, labels).count_min_frames(stride)
    assert is_possible(min_frames)
    assert not is_possible(min_frames - 1)


def test_time_stretch_never_goes_below_min_frames():
    lengths = [
        batch.lengths[0]
        for batch in islice(sample_batches([make_example(18, [1, 1, 1])], 3000, 4, AugmentationConfig(), 10, 0), 100)
    ]
    assert min(lengths) == 17 < max(lengths)
