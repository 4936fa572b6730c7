"""Compares beam search with exhaustive path enumeration and independently computed LM scores."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.decoding.search_graph import OOV_LM_ORDER
from asr_cli.lm.estimation import estimate
from tests.decoding.synthetic import EXHAUSTIVE, build_word_lm, random_log_probs, score_sentence, sum_all_paths

CHARACTERS = ["", " ", "a", "b"]
SUBWORDS = ["", " a", " ab", "b", " ", "a"]
SETTINGS = replace(EXHAUSTIVE, lm_weight=0.7, word_bonus=0.4, unknown_word_cost=2.0, hotword_bonus=0.9)
SENTENCES = ("a ab", "ab ba a", "a a ba", "bab")
parametrize_seeds = pytest.mark.parametrize("seed", range(3))
parametrize_labels = pytest.mark.parametrize(
    ("labels", "frames"), [(CHARACTERS, 6), (SUBWORDS, 4), (["", "a ", "b", "a"], 5)]
)


def sum_paths_by_text(log_probs, labels):
    return sum_all_paths(log_probs, lambda path: " ".join("".join(labels[label] for label in path).split()))


def assert_nbest_equals(decoder, log_probs, expected):
    hypotheses = decoder.decode(log_probs, nbest=1000)
    assert {hypothesis.text: hypothesis.score for hypothesis in hypotheses} == pytest.approx(expected, abs=1e-3)
    assert hypotheses[0].text == max(expected, key=expected.get)
    assert all(first.score >= second.score for first, second in itertools.pairwise(hypotheses))
    return hypotheses


def score_open_vocabulary(lm, words):
    oov_lm = estimate(lm.words[3:], OOV_LM_ORDER, "character")
    oov_scores = [
        score_sentence(oov_lm, word) - 2.0 - lm.unigram_log_probs[0] for word in words if word not in lm.words
    ]
    return score_sentence(lm, words) + sum(oov_scores)


@parametrize_seeds
@parametrize_labels
def test_search_without_lm(seed, labels, frames):
    log_probs = random_log_probs(seed, frames, len(labels))
    assert_nbest_equals(BeamDecoder(labels, settings=SETTINGS), log_probs, sum_paths_by_text(log_probs, labels))


@parametrize_seeds
@parametrize_labels
def test_open_vocabulary_reports_acoustic_and_lm_scores(seed, labels, frames):
    log_probs, lm = random_log_probs(seed, frames, len(labels)), build_word_lm(*SENTENCES, order=3)
    acoustic_scores = sum_paths_by_text(log_probs, labels)
    lm_scores = {text: score_open_vocabulary(lm, text.split()) for text in acoustic_scores}
    expected = {
        text: acoustic_scores[text] + 0.7 * lm_scores[text] + 0.4 * len(text.split()) for text in acoustic_scores
    }
    for hypothesis in assert_nbest_equals(BeamDecoder(labels, lm, settings=SETTINGS), log_probs, expected):
        assert hypothesis.acoustic_score == pytest.approx(acoustic_scores[hypothesis.text], abs=1e-3)
        assert hypothesis.lm_score == pytest.approx(lm_scores[hypothesis.text], abs=1e-3)


@parametrize_seeds
@parametrize_labels
def test_closed_vocabulary(seed, labels, frames):
    log_probs, lm, lexicon = random_log_probs(seed, frames, len(labels)), build_word_lm(*SENTENCES), {"a", "ba"}
    expected = {
        text: score + 0.7 * score_sentence(lm, text.split()) + 0.4 * len(text.split())
        for text, score in sum_paths_by_text(log_probs, labels).items()
        if lexicon.issuperset(text.split())
    }
    assert_nbest_equals(BeamDecoder(labels, lm, lexicon=lexicon, settings=SETTINGS), log_probs, expected)


@parametrize_seeds
@pytest.mark.parametrize("labels", [CHARACTERS, SUBWORDS, ["", "你", "好", "吗"]])
def test_character_lm(seed, labels):
    log_probs = random_log_probs(seed, 4, len(labels))
    lm = estimate(["ab▁a", "ba▁bab", "你好", "你好吗"], 3, "character")
    expected = {
        text: score + 0.7 * score_sentence(lm, text.replace(" ", "▁")) + 0.4 * len(text)
        for text, score in sum_paths_by_text(log_probs, labels).items()
    }
    assert_nbest_equals(BeamDecoder(labels, lm, settings=SETTINGS), log_probs, expected)


@parametrize_seeds
def test_subword_lm_scores_best_segmentation(seed):
    log_probs = random_log_probs(seed, 4, len(SUBWORDS))
    lm = estimate([["▁a", "b"], ["▁ab", "▁", "b", "a"]], 2, "piece")
    expected = {}
    for path, score in sum_all_paths(log_probs, tuple).items():
        pieces = [SUBWORDS[label] for label in path]
        score += 0.7 * score_sentence(lm, [piece.replace(" ", "▁") for piece in pieces]) + 0.4 * len(pieces)
        text = " ".join("".join(pieces).split())
        expected[text] = max(score, expected.get(text, -np.inf))
    assert_nbest_equals(BeamDecoder(SUBWORDS, lm, settings=SETTINGS), log_probs, expected)


@parametrize_seeds
def test_phones_with_homophones(seed):
    labels, lexicon = ["", " ", "T", "UW"], {"to": [("T", "UW")], "two": [("T", "UW")], "ooh": [("UW",)]}
    log_probs, lm = random_log_probs(seed, 6, 4), build_word_lm("to two", "ooh two to", "two")
    expected = {}
    for phone_text, score in sum_paths_by_text(log_probs, labels).items():
        choices = [[word for word in lexicon if "".join(lexicon[word][0]) == phones] for phones in phone_text.split()]
        for words in itertools.product(*choices):
            expected[" ".join(words)] = score + 0.7 * score_sentence(lm, words) + 0.4 * len(words)
    assert_nbest_equals(BeamDecoder(labels, lm, lexicon=lexicon, phones=True, settings=SETTINGS), log_probs, expected)


@parametrize_seeds
@parametrize_labels
def test_hotword_bonus_counts_complete_and_overlapping_matches(seed, labels, frames):
    log_probs, hotwords = random_log_probs(seed, frames, len(labels)), ["a a", "a", "a ba", "bab"]

    def count_matched_letters(words):
        phrases = (" ".join(words[start:stop]) for start, stop in itertools.combinations(range(len(words) + 1), 2))
        return sum(len(phrase.replace(" ", "")) for phrase in phrases if phrase in hotwords)

    expected = {
        text: score + 0.9 * count_matched_letters(text.split())
        for text, score in sum_paths_by_text(log_probs, labels).items()
    }
    assert_nbest_equals(BeamDecoder(labels, hotwords=hotwords, settings=SETTINGS), log_probs, expected)


def test_default_pruning_causes_few_search_errors():
    lm = build_word_lm(*SENTENCES)
    pruned, exact = BeamDecoder(CHARACTERS, lm), BeamDecoder(CHARACTERS, lm, settings=EXHAUSTIVE)
    cases = [random_log_probs(seed, 7, 4, logit_scale=3) for seed in range(100)]
    assert sum(pruned.decode(case)[0].text == exact.decode(case, nbest=2)[0].text for case in cases) >= 95
