"""Bootstrap confidence intervals and a paired permutation test. Both are seeded, so reports are reproducible."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from asr_cli.scoring.alignment import ErrorCounts

CONFIDENCE_LEVEL = 0.95
RESAMPLE_COUNT = 2_000
PERMUTATION_COUNT = 20_000


@dataclass(frozen=True)
class Comparison:
    difference: float
    """The second system's error rate minus the first's."""
    interval: tuple[float, float] | None
    p_value: float
    """Two-sided, under the null hypothesis that the systems are equally accurate."""
    better: int
    """The number of utterances on which the second system makes fewer errors."""
    worse: int

    @property
    def is_significant(self) -> bool:
        return self.p_value < 1 - CONFIDENCE_LEVEL

    def describe(self) -> str:
        bounds = " to ".join(f"{100 * bound:+.2f}" for bound in self.interval or ())
        interval = f" ({CONFIDENCE_LEVEL * 100:.0f} % interval {bounds})" if bounds else ""
        verdict = "significant" if self.is_significant else "not significant"
        p_value = "p < 0.0001" if self.p_value < 1e-4 else f"p = {self.p_value:.4f}"
        return (
            f"The second system differs by {100 * self.difference:+.2f} points{interval}: {verdict}, {p_value}. "
            f"It is better on {self.better:,} utterances and worse on {self.worse:,}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the ``comparison`` object of ``asr score --json``."""
        return {
            "difference": self.difference,
            "interval": self.interval,
            "p_value": self.p_value,
            "better": self.better,
            "worse": self.worse,
            "significant": self.is_significant,
        }


def bootstrap_interval(errors_and_lengths: Iterable[tuple[int, int]]) -> tuple[float, float] | None:
    """Return the percentile interval of the overall error rate, resampling utterances (Bisani and Ney, 2004)."""
    histogram = Counter(errors_and_lengths)
    utterance_count = histogram.total()
    if utterance_count < 2:
        return None
    # Utterances with equal counts are interchangeable, so a multinomial over the histogram has the same distribution.
    values, frequencies = map(np.array, zip(*sorted(histogram.items()), strict=True))
    resamples = np.random.default_rng(0).multinomial(utterance_count, frequencies / utterance_count, RESAMPLE_COUNT)
    errors, lengths = (resamples @ values).T
    low, high = np.quantile(errors / np.maximum(lengths, 1), [(1 - CONFIDENCE_LEVEL) / 2, (1 + CONFIDENCE_LEVEL) / 2])
    return float(low), float(high)


def run_permutation_test(first: Sequence[ErrorCounts], second: Sequence[ErrorCounts]) -> Comparison:
    """Compare two systems' per-utterance counts by randomly swapping the systems within each utterance."""
    differences = [after.errors - before.errors for before, after in zip(first, second, strict=True)]
    generator = np.random.default_rng(0)
    permuted_sums = sum(
        magnitude * (2 * generator.binomial(count, 0.5, PERMUTATION_COUNT) - count)
        for magnitude, count in sorted(Counter(map(abs, differences)).items())
    )
    extreme_count = int(np.count_nonzero(np.abs(permuted_sums) >= abs(sum(differences))))
    first_rate, second_rate = (
        sum(counts.errors for counts in system) / max(sum(counts.total for counts in system), 1)
        for system in (first, second)
    )
    return Comparison(
        difference=second_rate - first_rate,
        interval=bootstrap_interval(zip(differences, (counts.total for counts in first), strict=True)),
        p_value=(extreme_count + 1) / (PERMUTATION_COUNT + 1),
        better=sum(difference < 0 for difference in differences),
        worse=sum(difference > 0 for difference in differences),
    )
