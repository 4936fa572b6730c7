"""N-best rescoring: log-linear interpolation of a neural LM with the n-gram LM."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice

import numpy as np
from numpy.typing import NDArray

from asr_cli.errors import UsageError
from asr_cli.files import PathLike
from asr_cli.model_io.dev_nbest import NbestList, read_dev_nbest
from asr_cli.neural_lm.storage import NeuralLm
from asr_cli.runtime.model import Model
from asr_cli.scoring.edit_distance import count_errors
from asr_cli.text.rules import is_unspaced
from asr_cli.transcript import Hypothesis

_WEIGHT_GRID = np.linspace(0, 1, 21)
_DEFAULT_WEIGHT = 0.3
_MIN_TUNING_LISTS, _MAX_TUNING_LISTS = 10, 400
logger = logging.getLogger("asr_cli")


@dataclass(frozen=True)
class Rescorer:
    lm: NeuralLm
    neural_weight: float
    """The interpolation weight of the neural LM, from 0 to 1."""
    lm_weight: float

    def rescore(self, hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
        """Return `hypotheses` sorted best first, with the n-gram score replaced by the interpolated LM score."""
        if not self.neural_weight:
            return list(hypotheses)
        deltas = (self.neural_weight * _compute_score_deltas(hypotheses, self.lm)).tolist()
        rescored = (
            replace(hypothesis, score=hypothesis.score + self.lm_weight * delta, lm_score=hypothesis.lm_score + delta)
            for hypothesis, delta in zip(hypotheses, deltas, strict=True)
        )
        return sorted(rescored, key=lambda hypothesis: -hypothesis.score)


def load_rescorer(path: PathLike, neural_weight: float | None, model: Model, lm_weight: float) -> Rescorer:
    """Load a neural LM. If `neural_weight` is None, tune it on the model's dev sentences that the LM has not seen."""
    if neural_weight is not None and not 0 <= neural_weight <= 1:
        raise UsageError(f"`rescore_weight` must be from 0 to 1, got {neural_weight}")
    lm = NeuralLm.load(path)
    return Rescorer(lm, _select_neural_weight(lm, model) if neural_weight is None else neural_weight, lm_weight)


def _select_neural_weight(lm: NeuralLm, model: Model) -> float:
    """Tune the weight if `model` has enough dev sentences that `lm` has not seen, else return the default."""
    nbest_lists = read_dev_nbest(model.directory) if model.directory else []
    unseen_lists = list(compress(nbest_lists, ~lm.has_seen(nbest.reference for nbest in nbest_lists)))
    if len(unseen_lists) < _MIN_TUNING_LISTS:
        cause = "the LM was trained on its dev sentences; build it with `model`" if nbest_lists else "it has no dev set"
        logger.warning("Rescoring at weight %.2f. It cannot be tuned for this model: %s.", _DEFAULT_WEIGHT, cause)
        return _DEFAULT_WEIGHT
    stride = math.ceil(len(unseen_lists) / _MAX_TUNING_LISTS)
    weight = tune_neural_weight(lm, unseen_lists[::stride], model.search_settings.lm_weight)
    logger.info("Rescoring at weight %.2f, tuned on the model's dev set; `rescore_weight` skips tuning.", weight)
    return weight


def tune_neural_weight(lm: NeuralLm, nbest_lists: Sequence[NbestList], lm_weight: float) -> float:
    """Return the weight with the lowest smoothed error count among those that beat the n-gram alone, else 0."""
    tokenize = list if is_unspaced([nbest.reference for nbest in nbest_lists]) else str.split
    deltas = iter(_compute_score_deltas([hypothesis for nbest in nbest_lists for hypothesis in nbest.hypotheses], lm))
    errors, baseline_errors = np.zeros(len(_WEIGHT_GRID)), 0
    for nbest in nbest_lists:
        reference, hypotheses = tokenize(nbest.reference), nbest.hypotheses
        error_counts = np.array([count_errors(reference, tokenize(hypothesis.text)) for hypothesis in hypotheses])
        offsets = lm_weight * np.outer(_WEIGHT_GRID, list(islice(deltas, len(hypotheses))))  # (weights, hypotheses)
        scores = offsets + [hypothesis.score for hypothesis in hypotheses]
        errors, baseline_errors = errors + error_counts[scores.argmax(axis=1)], baseline_errors + error_counts[0]
    errors[0] = baseline_errors
    smoothed = np.convolve(np.pad(errors, 2, "edge"), [1, 2, 3, 2, 1], "valid")
    return round(float(_WEIGHT_GRID[np.where(errors < baseline_errors, smoothed, np.inf).argmin()]), 2)


def _compute_score_deltas(hypotheses: Sequence[Hypothesis], lm: NeuralLm) -> NDArray[np.float64]:
    """Return each hypothesis's neural log-probability minus its n-gram log-probability."""
    return lm.score([hypothesis.text for hypothesis in hypotheses]) - [hypothesis.lm_score for hypothesis in hypotheses]
