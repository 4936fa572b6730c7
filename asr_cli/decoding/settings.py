"""The hyperparameters of the search. Tuning fits them, and their field names are keys in `model.json`."""

import math
from dataclasses import asdict, dataclass
from numbers import Integral, Real

from asr_cli.errors import UsageError

MAX_BEAM = 10_000


@dataclass(frozen=True)
class SearchSettings:
    """Weights, bonuses and margins are in natural-log units."""

    lm_weight: float = 0.6
    word_bonus: float = 0.3
    """The insertion bonus per word, or per token with a character or subword LM."""
    unknown_word_cost: float = 5.0
    """The OOV penalty. It is subtracted from the LM score, in addition to the cost of the word's spelling."""
    hotword_bonus: float = 1.5
    """The bonus per letter or phone of a matched hotword."""
    use_lm: bool = True
    greedy: bool = False
    """Decode greedily, unless a lexicon, a hotword or an explicit option requires beam search."""

    beam: int = 32
    """The beam size: the maximum number of hypotheses per frame."""
    beam_margin: float = 10.0
    """The beam threshold: hypotheses that score this much below the best are pruned."""
    label_margin: float = 7.0
    """Labels that score this much below their frame's maximum are not expanded."""

    confidence_bias: float = 0.3
    confidence_slope: float = 0.5
    confidence_length: float = 0.8
    confidence_lm: float = 0.15
    confidence_unknown: float = -1.5
    """Logistic regression weights for a word's acoustic log-odds, log length, LM log-probability and OOV flag."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not isinstance(value, Real) or not math.isfinite(value):
                raise UsageError(f"`{name}` must be a finite number, got {value!r}")
        validate_beam_size("beam", self.beam)
        if self.lm_weight < 0:
            raise UsageError(f"`lm_weight` must be >= 0, got {self.lm_weight}")
        if min(self.beam_margin, self.label_margin) <= 0:
            raise UsageError(
                f"`beam_margin` and `label_margin` must be > 0, got {self.beam_margin} and {self.label_margin}"
            )


def validate_beam_size(parameter: str, value: object) -> None:
    """Raise `UsageError` unless `value` is a valid number of hypotheses."""
    if not isinstance(value, Integral) or not 1 <= int(value) <= MAX_BEAM:
        raise UsageError(f"`{parameter}` must be an integer from 1 to {MAX_BEAM:,}, got {value}")
