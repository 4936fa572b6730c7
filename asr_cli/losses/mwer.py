"""Minimum word error rate (MWER) training: minimise the expected number of word errors (Graves and Jaitly 2014).

Alignments are sampled from the CTC output. In each frame, each likely label is then substituted for the sampled one,
and costs the errors that it adds to that sample. Sharing all other frames with the baseline reduces the variance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from asr_cli.decoding.labels import Labels
from asr_cli.jit import kernel
from asr_cli.losses.base import AcousticOutputs, LossValue, Targets
from asr_cli.losses.ctc import compute_ctc_loss

_CTC_WEIGHT = 0.05  # a word with several wrong letters gets no gradient from its errors alone
_HASH_BASE = 0x9E3779B97F4A7C15

Hashes = NDArray[np.uint64]


class _LabelHashes(NamedTuple):
    """One entry per label. Words are compared by a polynomial hash of their characters, ignoring subword splits."""

    starts_word: NDArray[np.bool_]
    hashes: Hashes
    multipliers: Hashes


class MwerLoss:
    uses_intermediate_outputs = False
    is_capturable = False

    def __init__(self, labels: Sequence[str], sample_count: int = 4, min_probability: float = 1e-3) -> None:
        """Labels below `min_probability` are not substituted. In a script without spaces, each label is a word."""
        is_unspaced = Labels(labels).is_unspaced_script
        texts = [label.strip() for label in labels]
        hashes = [sum(ord(c) * _HASH_BASE**power for power, c in enumerate(reversed(text))) % 2**64 for text in texts]
        self._label_hashes = _LabelHashes(
            np.array([is_unspaced or label.startswith(" ") for label in labels]),
            np.array(hashes, np.uint64),
            np.array([_HASH_BASE ** len(text) % 2**64 for text in texts], np.uint64),
        )
        self._sample_count, self._min_probability = sample_count, min_probability

    def __call__(self, outputs: AcousticOutputs, targets: Targets, generator: torch.Generator) -> LossValue:
        ctc_loss = compute_ctc_loss(outputs.log_probs, outputs.lengths, targets)
        surrogate = self.compute_surrogate(outputs.log_probs, outputs.lengths, targets, generator.initial_seed())
        return LossValue(surrogate + _CTC_WEIGHT * ctc_loss, ctc_loss)

    def compute_surrogate(self, log_probs: Tensor, lengths: Tensor, targets: Targets, seed: int) -> Tensor:
        """Return a scalar whose gradient estimates that of the summed expected errors. Its value has no meaning."""
        probs, random = log_probs.exp(), np.random.default_rng(seed)
        host_probs = probs.detach().transpose(0, 1).contiguous().cpu().numpy()
        costs, labels = np.zeros_like(host_probs), targets.labels.cpu().numpy()
        for row, (length, label_count) in enumerate(zip(lengths.tolist(), targets.label_counts.tolist(), strict=True)):
            cumulative = host_probs[row, :length].cumsum(axis=1)
            reference = self._hash_reference(labels[row, :label_count])
            buffers = np.empty(length + 1, np.uint64), np.empty(len(reference) + 1, np.int64)
            for _ in range(self._sample_count):
                path = (cumulative[:, :-1] < random.random((length, 1))).sum(axis=1)
                _add_costs(
                    host_probs[row], path, reference, self._label_hashes, self._min_probability, *buffers, costs[row]
                )
        return (probs * torch.from_numpy(costs).to(probs.device).transpose(0, 1)).sum() / self._sample_count

    def _hash_reference(self, labels: NDArray[np.int64]) -> Hashes:
        path = np.zeros(2 * len(labels), np.int64)
        path[::2] = labels
        words = np.empty(len(path) + 1, np.uint64)
        return words[: _hash_words(path, self._label_hashes, words)]


@kernel
def _add_costs(
    probs: NDArray[np.float32],
    path: NDArray[np.int64],
    reference: Hashes,
    label_hashes: _LabelHashes,
    min_probability: float,
    words: Hashes,
    distances: NDArray[np.int64],
    costs: NDArray[np.float32],
) -> None:
    baseline = _compute_edit_distance(words[: _hash_words(path, label_hashes, words)], reference, distances)
    for frame, sampled in enumerate(path):
        for label in range(probs.shape[1]):
            if label != sampled and probs[frame, label] > min_probability:
                path[frame] = label
                errors = _compute_edit_distance(words[: _hash_words(path, label_hashes, words)], reference, distances)
                costs[frame, label] += errors - baseline
        path[frame] = sampled


@kernel
def _hash_words(path: NDArray[np.int64], label_hashes: _LabelHashes, words: Hashes) -> int:
    """Write the hashes of the words of alignment `path` to `words`, and return their count."""
    count, previous = 0, 0
    words[0] = 0
    for label in path:
        if label != 0 and label != previous:
            if label_hashes.starts_word[label] and words[count]:
                count += 1
                words[count] = 0
            words[count] = words[count] * label_hashes.multipliers[label] + label_hashes.hashes[label]
        previous = label
    return count + (words[count] != 0)


@kernel
def _compute_edit_distance(hypothesis: Hashes, reference: Hashes, distances: NDArray[np.int64]) -> int:
    for column in range(len(distances)):
        distances[column] = column
    for word in hypothesis:
        diagonal = distances[0]
        distances[0] += 1
        for column, expected in enumerate(reference):
            above = distances[column + 1]
            distances[column + 1] = min(diagonal + (word != expected), above + 1, distances[column] + 1)
            diagonal = above
    return distances[-1]
