import itertools
import math

import numpy as np
import pytest

from asr_cli import score
from asr_cli.errors import UsageError
from asr_cli.scoring.alignment import ErrorCounts
from asr_cli.scoring.statistics import bootstrap_interval, run_permutation_test


def test_interval_matches_naive_bootstrap():
    rng = np.random.default_rng(1)
    lengths = rng.integers(1, 30, 300)
    errors = rng.binomial(lengths, rng.beta(1, 6, 300))
    drawn = rng.integers(0, 300, (5_000, 300))
    expected = np.quantile(errors[drawn].sum(1) / lengths[drawn].sum(1), [0.025, 0.975])
    assert bootstrap_interval(zip(errors.tolist(), lengths.tolist(), strict=True)) == pytest.approx(expected, abs=0.002)


def test_interval_of_single_words_is_the_binomial_one():
    result = score(["a"] * 2_000, ["b"] * 400 + ["a"] * 1_600)
    margin = 1.96 * math.sqrt(0.2 * 0.8 / 2_000)
    assert result.interval == pytest.approx((0.2 - margin, 0.2 + margin), abs=0.002)
    assert score("a", "b").interval is None


def test_p_value_matches_exact_permutation_test():
    differences = [3, 1, 1, 2, -1, 0, 1, -2, 1, 2]
    sums = [abs(np.dot(signs, differences)) for signs in itertools.product((1, -1), repeat=10)]
    comparison = run_permutation_test(
        [ErrorCounts(5, 5, 0, 0)] * 10, [ErrorCounts(5 - d, 5 + d, 0, 0) for d in differences]
    )
    assert comparison.p_value == pytest.approx(np.mean(np.array(sums) >= sum(differences)), abs=0.01)
    assert (comparison.difference, comparison.better, comparison.worse) == (pytest.approx(0.08), 2, 7)


def test_only_a_consistent_gain_is_significant():
    references = ["a b"] * 40
    first, second = score(references, ["a x"] * 20 + ["a b"] * 20), score(references, references)
    assert first.compare(second).is_significant and first.compare(second).interval[1] < 0
    assert first.compare(first).p_value == 1
    with pytest.raises(UsageError, match="same utterances"):
        first.compare(score(references[1:], references[1:]))
