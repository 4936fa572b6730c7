"""Hyperparameter search for `SearchSettings` on the cached log-probabilities of a dev set.

A small dev set has a few dozen errors, so its best single trial overfits. The weights are therefore a posterior mean:
each trial is weighted by its error count and by a Gaussian prior centred on the defaults.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from asr_cli.decoding.confidence import Floats, calibrate_confidence
from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.decoding.log_probs import LogProbs, prepare_log_probs
from asr_cli.decoding.settings import SearchSettings
from asr_cli.errors import UsageError
from asr_cli.parallel import count_cores, ordered_map
from asr_cli.scoring.edit_distance import count_errors, find_correct_tokens
from asr_cli.transcript import Hypothesis


class BeamWidth(NamedTuple):
    beam: int
    beam_margin: float
    label_margin: float

    def apply_to(self, settings: SearchSettings) -> SearchSettings:
        return replace(settings, beam=self.beam, beam_margin=self.beam_margin, label_margin=self.label_margin)


DEFAULTS = SearchSettings()
DEFAULT_WIDTH = BeamWidth(DEFAULTS.beam, DEFAULTS.beam_margin, DEFAULTS.label_margin)
BEAM_WIDTHS = (DEFAULT_WIDTH, BeamWidth(96, 12.0, 8.0), BeamWidth(256, 16.0, 10.0))
MIN_WIDER_BEAM_GAIN = 0.01
"""The relative error reduction that justifies a wider beam."""
TRIALS_PER_ROUND = (20, 16, 12)
MAX_TUNING_TOKENS = 20_000
"""The weights are fitted on a subsample of at most this many reference tokens."""
PRIOR_STANDARD_DEVIATIONS = np.array([0.7, 2.0, 4.0])
"""Of log(`lm_weight`), `word_bonus` and `unknown_word_cost`."""


@dataclass(frozen=True)
class TuningResult:
    settings: SearchSettings
    greedy_error_rate: float
    error_rate: float
    """On the dev set that `settings` was fitted to, so slightly optimistic."""


@dataclass(frozen=True)
class _Trial:
    settings: SearchSettings
    error_count: int
    hypotheses: list[Hypothesis]
    seconds: float


@dataclass(frozen=True)
class _DevSet:
    decoder: BeamDecoder
    log_probs: Sequence[LogProbs]
    references: Sequence[Sequence[str]]
    tokenize: Callable[[str], Sequence[str]]

    @property
    def token_count(self) -> int:
        return sum(map(len, self.references))

    def run_trial(self, settings: SearchSettings) -> _Trial:
        decoder, shard_count = self.decoder.with_settings(settings), 2 * count_cores()
        start_time = time.monotonic()
        hypotheses = [Hypothesis("")] * len(self.log_probs)

        def decode_shard(index: int) -> None:
            shard = slice(index, None, shard_count)
            hypotheses[shard] = [decoder.decode(log_probs)[0] for log_probs in self.log_probs[shard]]

        list(ordered_map(decode_shard, range(shard_count)))
        pairs = zip(self.references, hypotheses, strict=True)
        error_count = sum(count_errors(reference, self.tokenize(hypothesis.text)) for reference, hypothesis in pairs)
        return _Trial(settings, error_count, hypotheses, time.monotonic() - start_time)

    def take_every(self, stride: int) -> "_DevSet":
        return replace(self, log_probs=self.log_probs[::stride], references=self.references[::stride])


def tune(
    decoder: BeamDecoder,
    scores: Sequence[Any],
    references: Sequence[str],
    unit: str = "word",
    max_seconds: float | None = None,
) -> TuningResult:
    """Minimize the word or character error rate within about `max_seconds`, and calibrate confidence.

    `scores` has the log-probabilities of each utterance, and `references` its normalized transcript. Beam search
    without the LM is also a candidate, as is greedy decoding unless `decoder` has hotwords or a closed vocabulary.
    """
    deadline = time.monotonic() + (math.inf if max_seconds is None else max_seconds)
    if unit not in ("word", "character"):
        raise UsageError(f"`unit` must be 'word' or 'character', got {unit!r}")
    if len(scores) != len(references):
        raise UsageError(f"`scores` has {len(scores)} utterances but `references` has {len(references)}")
    tokenize: Callable[[str], Sequence[str]] = str.split if unit == "word" else _remove_spaces
    log_probs = [prepare_log_probs(values, len(decoder.labels))[0] for values in scores]
    dev = _DevSet(decoder, log_probs, [*map(tokenize, references)], tokenize)
    if not dev.token_count:
        raise UsageError("all references are empty, so there is nothing to tune on")
    settings = replace(DEFAULTS, hotword_bonus=decoder.settings.hotword_bonus)
    trials = []
    if decoder.has_lm:
        trials.append(_tune_lm_search(dev, settings, deadline))
        settings = trials[0].settings
    without_lm = replace(DEFAULT_WIDTH.apply_to(settings), use_lm=False)
    greedy = dev.run_trial(replace(without_lm, greedy=True))
    trials.append(dev.run_trial(replace(without_lm, word_bonus=0.0)))
    if not decoder.requires_beam_search:
        trials.append(greedy)
    best = min(trials, key=lambda trial: trial.error_count)
    return TuningResult(
        _calibrate_trial(dev, best), greedy.error_count / dev.token_count, best.error_count / dev.token_count
    )


def _remove_spaces(text: str) -> str:
    return "".join(text.split())


def _tune_lm_search(dev: _DevSet, initial: SearchSettings, deadline: float) -> _Trial:
    """Fit the weights, on a subsample if `dev` is large or time is short, then select the narrowest sufficient beam."""
    dev.take_every(len(dev.log_probs)).run_trial(initial)  # warm-up: keeps kernel loading out of the timed trial
    baseline = dev.run_trial(initial)
    budget_seconds = 0.6 * (deadline - time.monotonic()) - 2 * baseline.seconds
    if budget_seconds <= 0:
        return baseline
    excess_ratio = max(baseline.seconds * sum(TRIALS_PER_ROUND) / budget_seconds, dev.token_count / MAX_TUNING_TOKENS)
    stride = min(math.ceil(excess_ratio), max(len(dev.log_probs) // 20, 1))
    best = dev.run_trial(_fit_weights(dev.take_every(stride), initial, time.monotonic() + budget_seconds))
    if best.error_count > baseline.error_count + _estimate_noise(baseline.error_count):
        best = baseline
    trials = [best]
    for width in BEAM_WIDTHS[1:]:
        if time.monotonic() + 5 * trials[-1].seconds < deadline:
            trials.append(dev.run_trial(width.apply_to(best.settings)))
    max_error_count = min(trial.error_count for trial in trials) * (1 + MIN_WIDER_BEAM_GAIN)
    return next(trial for trial in trials if trial.error_count <= max_error_count)


def _estimate_noise(error_count: float) -> float:
    """Return the typical chance difference in error count between two equally good settings."""
    return max(1.0, math.sqrt(error_count) / 4)


def _fit_weights(dev: _DevSet, initial: SearchSettings, deadline: float) -> SearchSettings:
    """Sample each round's trials around the weighted mean of all earlier ones, in units of prior standard deviation."""
    generator, dimension = np.random.default_rng(0), len(PRIOR_STANDARD_DEVIATIONS)
    points, error_counts = [np.zeros(dimension)], [dev.run_trial(initial).error_count]
    mean, covariance = np.zeros(dimension), np.eye(dimension)
    for trial_count in TRIALS_PER_ROUND:
        steps = generator.multivariate_normal(np.zeros(dimension), covariance, trial_count // 2, method="cholesky")
        # Antithetic sampling keeps the mean fixed where the error surface is flat.
        for point in (mean + sign * step for step in steps for sign in (1, -1)):
            if time.monotonic() < deadline:
                points.append(point)
                error_counts.append(dev.run_trial(_point_to_settings(point, initial)).error_count)
        samples = np.array(points)
        log_weights = -np.array(error_counts) / _estimate_noise(min(error_counts)) - (samples**2).sum(axis=1) / 4
        weights = np.exp(log_weights - log_weights.max())
        mean = np.average(samples, axis=0, weights=weights)
        covariance = np.cov(samples.T, aweights=weights, bias=True) + 0.3 * covariance
    return _point_to_settings(mean, initial)


def _point_to_settings(point: Floats, initial: SearchSettings) -> SearchSettings:
    """A higher LM weight raises the cost per word, so `word_bonus` is scaled with it."""
    log_scale, bonus_offset, cost_offset = (point * PRIOR_STANDARD_DEVIATIONS).tolist()
    return replace(
        initial,
        lm_weight=round(initial.lm_weight * math.exp(log_scale), 3),
        word_bonus=round((initial.word_bonus + bonus_offset) * math.exp(log_scale / 2), 3),
        unknown_word_cost=round(initial.unknown_word_cost + cost_offset, 3),
    )


def _calibrate_trial(dev: _DevSet, trial: _Trial) -> SearchSettings:
    decoder, features, is_correct = dev.decoder.with_settings(trial.settings), [], []
    for log_probs, reference, hypothesis in zip(dev.log_probs, dev.references, trial.hypotheses, strict=True):
        words, _, word_features = decoder.align_hypothesis(log_probs, hypothesis)
        word_tokens = [dev.tokenize(word) for word in words]
        token_flags = iter(find_correct_tokens(reference, [token for tokens in word_tokens for token in tokens]))
        is_correct += [sum(islice(token_flags, len(tokens))) == len(tokens) for tokens in word_tokens]
        features.append(word_features)
    return calibrate_confidence(np.concatenate(features), is_correct, trial.settings)
