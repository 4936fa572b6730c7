"""Calibrates candidate hits by logistic regression, and applies keyword-specific threshold (KST) normalisation."""

import numpy as np
from numpy.typing import NDArray

from asr_cli.decoding.confidence import sigmoid
from asr_cli.formats.kws.records import DEFAULT_THRESHOLD

Floats = NDArray[np.float64]

BETA = 999.9
"""The weight of the false alarm rate relative to the miss rate in NIST's term-weighted value (TWV)."""

WEIGHTS = np.array([-0.47, 0.89, 2.0, -2.65, -0.17, 7.24, -0.26, -0.53])
"""One for each column of `build_features`. ``benchmarks.keywords fit`` estimates them."""

_SHORT_WORD_LENGTH = 6  # in symbols, including the two word boundaries
# Limits on a keyword's probability threshold, so that an absent keyword gets few hits and a frequent one keeps its own.
_THRESHOLD_RANGE = 0.05, 0.5


def build_features(costs: Floats, symbol_count: int, is_one_best: NDArray[np.bool_], confidences: Floats) -> Floats:
    """Return (candidates, weights) from the acoustic `costs` in nats and the `confidences` of the overlapping words.

    Those confidences support a candidate that `is_one_best`, and count against any other.
    """
    log_odds = np.log((confidences + 0.02) / (1.02 - confidences))
    log_length = np.log(symbol_count / _SHORT_WORD_LENGTH)
    one_best = (is_one_best * column for column in (1, log_odds, max(log_length, 0)))  # confidence covers short words
    others = (~is_one_best * column for column in (1, log_odds, log_length, costs, np.log1p(costs)))
    return np.column_stack([*one_best, *others])


def predict_probabilities(features: Floats) -> Floats:
    return sigmoid(features @ WEIGHTS)


def normalize_scores(probabilities: Floats, audio_seconds: float) -> Floats:
    """Map the probability above which accepting one keyword's hit raises the expected TWV to `DEFAULT_THRESHOLD`.

    That probability is lower for a rare keyword than for a frequent one (Miller et al. 2007).
    """
    expected_count = probabilities.sum()
    threshold = np.clip(BETA * expected_count / (audio_seconds + (BETA - 1) * expected_count + 1e-9), *_THRESHOLD_RANGE)
    return probabilities ** (np.log(DEFAULT_THRESHOLD) / np.log(threshold))
