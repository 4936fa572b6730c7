from itertools import groupby, product

import pytest
import torch
from rapidfuzz.distance import Levenshtein

from asr_cli.losses.base import Targets
from asr_cli.losses.mwer import MwerLoss


def enumerate_expected_errors(log_probs, labels, reference, split):
    total = 0
    for path in product(range(len(labels)), repeat=len(log_probs)):
        hypothesis = "".join(labels[label] for label, _ in groupby(path))
        total += (
            Levenshtein.distance(split(hypothesis), split(reference)) * log_probs[range(len(path)), path].sum().exp()
        )
    return total


@pytest.mark.parametrize(
    ("labels", "reference", "split"),
    [
        (["", " ", "a", "b"], [2, 1, 2, 3], str.split),
        (["", " a", " ab", "b"], [1, 2], str.split),
        (["", "可", "特"], [1, 1, 2], list),
    ],
    ids=["characters", "subwords", "unspaced"],
)
def test_gradient_matches_enumeration(labels, reference, split):
    logits = torch.randn(5, len(labels), generator=torch.Generator().manual_seed(0), requires_grad=True)
    text = "".join(labels[label] for label in reference)
    (exact,) = torch.autograd.grad(enumerate_expected_errors(logits.log_softmax(1), labels, text, split), logits)
    padded = torch.cat([logits, torch.zeros(2, len(labels))]).log_softmax(1)[:, None]
    targets = Targets(torch.tensor([reference]), torch.tensor([len(reference)]))
    loss = MwerLoss(labels, 20_000, min_probability=0).compute_surrogate(padded, torch.tensor([5]), targets, seed=0)
    assert exact.abs().max() > 0.05
    torch.testing.assert_close(torch.autograd.grad(loss, logits)[0], exact, atol=0.004, rtol=0)
