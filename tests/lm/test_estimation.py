import math
from collections import Counter

import pytest

from asr_cli.errors import UsageError
from asr_cli.lm.estimation import Estimator, estimate
from asr_cli.lm.loading import load_lm
from asr_cli.lm.tokens import LmTokenizer, Vocabulary
from tests.lm.checks import assert_same_tables, assert_sums_to_one, compute_log10_probs, generate_sentences

COMMANDS = [f"turn {side} {steps}".split() for side in ("left", "right") for steps in range(5)]


def count_ngrams(sentences, order):
    padded = [("<s>", *sentence, "</s>") for sentence in sentences]
    return Counter(line[start : start + order] for line in padded for start in range(len(line) - order + 1))


def test_every_probability_and_backoff_matches_lmplz(samples):
    model = estimate(LmTokenizer().read(samples / "sample.txt"), 3)
    assert_same_tables(model, load_lm(samples / "sample.lmplz-3gram.arpa.gz"))


def test_bigram_matches_closed_form_probabilities():
    # The fallback takes 0.5 from a count of one and 1 from a count of two. "a" follows two words, "</s>" one.
    unigram_a, unigram_end = 1 / 3 + 0.5 / 3, 0.5 / 3 + 0.5 / 3
    expected = [0.5 + 0.5 * unigram_a, 0.25 + 0.5 * unigram_a, 0.25 + 0.5 * unigram_end]
    assert compute_log10_probs(estimate([["a", "a"]], 2), ["a", "a"]) == pytest.approx(list(map(math.log10, expected)))


@pytest.mark.parametrize("order", [1, 2, 4, 10])
@pytest.mark.parametrize(
    "sentences",
    [[["just", "one", "line"]], COMMANDS * 100, [["a", "<unk>", "b"], ["<unk>"], ["b", "a"]], []],
    ids=["one line", "repeated commands", "text with <unk>", "no text"],
)
def test_fallback_discounts_give_normalized_distributions(sentences, order):
    assert_sums_to_one(estimate(sentences, order))


@pytest.mark.parametrize(
    "options", [{}, {"prune": [0, 1]}, {"prune": [0, 0, 3]}, {"prune": [0, 999]}, {"max_words": 5}]
)
def test_pruned_model_is_normalized(options):
    assert_sums_to_one(estimate(generate_sentences(200, words=20), 3, **options))


def test_ngram_counts_match_brute_force():
    sentences = generate_sentences(300)
    assert estimate(sentences, 6).counts[1:] == [len(count_ngrams(sentences, order)) for order in range(2, 7)]


def test_pruning_keeps_the_ngrams_above_each_orders_count():
    sentences = generate_sentences(300)
    expected = [sum(n > cutoff for n in count_ngrams(sentences, k).values()) for k, cutoff in [(2, 1), (3, 2), (4, 2)]]
    assert estimate(sentences, 4, prune=[0, 1, 2]).counts[1:] == expected


def test_max_ngrams_keeps_all_unigrams_and_most_frequent_ngrams():
    vocabulary = Vocabulary()
    estimator = Estimator([vocabulary.encode(generate_sentences(300, words=20))], vocabulary.words, 3)
    full, small = estimator.build_model(), estimator.build_model(max_ngrams=100)
    assert small.counts[0] == full.counts[0]
    assert 80 < sum(small.counts[1:]) <= 100
    assert compute_log10_probs(small, ["w1"])[0] == pytest.approx(compute_log10_probs(full, ["w1"])[0])
    assert_sums_to_one(small)


def test_max_words_maps_rare_words_to_unk():
    limited = estimate([["a", "b", "a"], ["c", "b", "a"]], 2, max_words=2)
    assert_same_tables(limited, estimate([["a", "b", "a"], ["<unk>", "b", "a"]], 2))


def test_boundary_tokens_and_empty_sentences_are_ignored():
    assert_same_tables(estimate([["<s>", "a", "b", "</s>"], [], ["b"]], 3), estimate([["a", "b"], ["b"]], 3))


def test_order_is_limited_by_longest_sentence():
    assert estimate([["yes"], ["no"]], 5).order == 3


def test_strings_are_sentences_of_characters():
    model = estimate(["abc", "abd"], 3, "character")
    assert (model.words[3:], model.unit) == (list("abcd"), "character")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 0}, "from 1 to 32"),
        ({"order": 2, "unit": "syllable"}, "one of word"),
        ({"order": 3, "prune": [0, 2, 1]}, "non-decreasing"),
        ({"order": 3, "prune": [1]}, "start at 0"),
        ({"order": 2, "prune": [0, 1, 1]}, "at most 2"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(UsageError, match=message):
        estimate([["a"]], **options)


class TestInterpolation:
    first, second = (
        generate_sentences(150, words=12),
        generate_sentences(60, words=15, seed=1) + generate_sentences(60, words=6, prefix="x"),
    )

    def create_estimator(self):
        vocabulary = Vocabulary()
        texts = [vocabulary.encode(self.first), vocabulary.encode(self.second)]
        return Estimator(texts, vocabulary.words, 3), vocabulary

    def test_seen_ngram_gets_weighted_sum_of_component_models(self):
        interpolated, models = (
            self.create_estimator()[0].build_model([0.7, 0.3]),
            [estimate(self.first, 3), estimate(self.second, 3)],
        )
        for sentence in self.first[:20]:
            first_scores, second_scores = (compute_log10_probs(model, sentence) for model in models)
            expected = [math.log10(0.7 * 10**a + 0.3 * 10**b) for a, b in zip(first_scores, second_scores, strict=True)]
            assert compute_log10_probs(interpolated, sentence) == pytest.approx(expected, abs=1e-5)

    def test_interpolated_model_is_normalized(self):
        assert_sums_to_one(self.create_estimator()[0].build_model([0.7, 0.3]))

    def test_weights_follow_the_dev_text(self):
        vocabulary = Vocabulary()
        texts = [vocabulary.encode(generate_sentences(300, prefix=prefix)) for prefix in "ab"]
        dev = vocabulary.encode(
            generate_sentences(150, seed=1, prefix="a") + generate_sentences(50, seed=2, prefix="b")
        )
        assert Estimator(texts, vocabulary.words, 2).fit_weights(dev) == pytest.approx([0.75, 0.25], abs=0.04)
