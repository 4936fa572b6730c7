"""Word confidence: a logistic regression on features from the alignment and the LM."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asr_cli.decoding.settings import SearchSettings

Floats = NDArray[np.float64]

_PRIOR_PRECISIONS = {
    "confidence_bias": 0.3,
    "confidence_slope": 10.0,
    "confidence_length": 2.0,
    "confidence_lm": 30.0,
    "confidence_unknown": 1.0,
}
"""By setting, in feature order: how strongly a weight is regularized to its default, for dev sets with few errors."""
_TYPICAL_LM_LOG_PROB = -7.0
_NEWTON_ITERATIONS = 25


def compute_word_features(
    log_posteriors: Floats, label_counts: Sequence[int], lm_log_probs: Sequence[float], is_oov: Sequence[bool]
) -> Floats:
    """Return an array of shape (words, features). Without a word LM, `lm_log_probs` is empty."""
    features = np.zeros((len(log_posteriors), len(_PRIOR_PRECISIONS)))
    bias, log_odds, log_length, lm_score, oov_flag = features.T
    # CTC models are overconfident, so the feature is the logarithm of the acoustic cost.
    cost = np.clip(-log_posteriors, 1e-4, 100)
    bias[:], log_odds[:], log_length[:], oov_flag[:] = 1, -np.log(cost), np.log(label_counts), is_oov
    lm_score[: len(lm_log_probs)] = np.maximum(lm_log_probs, 2 * _TYPICAL_LM_LOG_PROB) - _TYPICAL_LM_LOG_PROB
    return features


def predict_confidences(features: Floats, settings: SearchSettings) -> Floats:
    return sigmoid(features @ _get_weights(settings))


def cap_confidences(confidences: Floats, log_posteriors: Floats) -> Floats:
    """Bound confidences for a closed vocabulary, which forces words with posteriors far below any in calibration."""
    return np.minimum(confidences, np.exp(log_posteriors / 10))


def calibrate_confidence(features: Floats, is_correct: Sequence[bool], settings: SearchSettings) -> SearchSettings:
    """Return `settings` with confidence weights fitted to `is_correct`, under a prior centred on the defaults."""
    targets, prior_precision = np.array(is_correct, np.float64), np.array(list(_PRIOR_PRECISIONS.values()))
    weights = fit_logistic_regression(features, targets, _get_weights(SearchSettings()), prior_precision)
    fitted: dict[str, Any] = dict(zip(_PRIOR_PRECISIONS, weights.round(3).tolist(), strict=True))
    return replace(settings, **fitted)


def fit_logistic_regression(features: Floats, targets: Floats, prior_mean: Floats, prior_precision: Floats) -> Floats:
    """Return the MAP weights under a diagonal Gaussian prior, by Newton's method with steps clipped to 1."""
    weights = np.zeros(features.shape[1])
    for _ in range(_NEWTON_ITERATIONS):
        predicted = sigmoid(features @ weights)
        gradient = features.T @ (predicted - targets) + prior_precision * (weights - prior_mean)
        hessian = (features.T * (predicted * (1 - predicted))) @ features + np.diag(prior_precision)
        step = np.linalg.solve(hessian, gradient)
        weights -= step / max(1.0, np.abs(step).max())
    return weights


def sigmoid(values: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(values / 2)


def _get_weights(settings: SearchSettings) -> Floats:
    return np.array([getattr(settings, name) for name in _PRIOR_PRECISIONS], np.float64)
