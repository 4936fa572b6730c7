import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.decoding.settings import SearchSettings
from asr_cli.decoding.tuning import tune
from asr_cli.errors import UsageError
from tests.decoding.synthetic import LETTERS, build_word_lm, make_log_probs, random_log_probs

WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
LM = build_word_lm(*WORDS, " ".join(WORDS))


def make_noisy_set(seed, noise, size=25):
    generator = np.random.default_rng(seed)
    references = [" ".join(generator.choice(WORDS, 4)) for _ in range(size)]
    clean = [make_log_probs(text, noise_floor=1e-3) for text in references]
    noisy = [values + random_log_probs([seed, index], *values.shape, noise) for index, values in enumerate(clean)]
    return noisy, references


def compute_wer(decoder, log_probs, references):
    hypotheses = [decoder.decode(values)[0].text.split() for values in log_probs]
    return sum(map(Levenshtein.distance, map(str.split, references), hypotheses)) / (4 * len(references))


def test_tuned_settings_reproduce_reported_wer_and_generalize():
    dev, test = make_noisy_set(0, 2.2), make_noisy_set(1, 2.2)
    result = tune(BeamDecoder(LETTERS, LM), *dev)
    tuned, greedy = BeamDecoder(LETTERS, LM, settings=result.settings), BeamDecoder(LETTERS, greedy=True)
    assert result.error_rate == pytest.approx(compute_wer(tuned, *dev))
    assert result.greedy_error_rate == pytest.approx(compute_wer(greedy, *dev))
    assert compute_wer(tuned, *test) < compute_wer(greedy, *test) / 3


def test_mismatched_lm_is_no_worse_than_greedy():
    log_probs = [make_log_probs([{"o": 0.51, "a": 0.49}, *"ne"])] * 5
    unrelated = build_word_lm(*["ane"] * 50)
    assert BeamDecoder(LETTERS, unrelated).decode(log_probs[0])[0].text == "ane"
    result = tune(BeamDecoder(LETTERS, unrelated), log_probs, ["one"] * 5)
    assert result.error_rate == result.greedy_error_rate == 0
    assert BeamDecoder(LETTERS, unrelated, settings=result.settings).decode(log_probs[0])[0].text == "one"


def test_flat_error_surface_keeps_defaults():
    settings, defaults = tune(BeamDecoder(LETTERS, LM), *make_noisy_set(0, 0.1, size=5)).settings, SearchSettings()
    assert (settings.use_lm, settings.greedy, settings.beam) == (True, False, defaults.beam)
    assert settings.lm_weight == pytest.approx(defaults.lm_weight, abs=0.05)
    assert settings.word_bonus == pytest.approx(defaults.word_bonus, abs=0.2)


def test_mean_calibrated_confidence_matches_word_accuracy():
    decoder = BeamDecoder(LETTERS)
    decoder = decoder.with_settings(tune(decoder, *make_noisy_set(0, 1.9, size=80)).settings)
    correct, incorrect = [], []
    for log_probs in make_noisy_set(1, 1.9, size=80)[0]:
        for word in decoder.words(log_probs, decoder.decode(log_probs)[0], 0.02):
            (correct if word.text in WORDS else incorrect).append(word.confidence)
    assert np.mean(correct + incorrect) == pytest.approx(len(correct) / len(correct + incorrect), abs=0.08)
    assert np.mean(correct) > np.mean(incorrect)


def test_zero_time_budget_compares_defaults_with_greedy():
    result = tune(BeamDecoder(LETTERS, LM), *make_noisy_set(0, 2.2), max_seconds=0)
    assert result.settings.lm_weight == SearchSettings().lm_weight
    assert result.error_rate < result.greedy_error_rate


def test_character_error_rate_ignores_spaces():
    assert tune(BeamDecoder(LETTERS), [make_log_probs("ab cd")], ["abce"], unit="character").error_rate == 0.25


def test_tuning_accepts_all_blank_output():
    assert (
        tune(
            BeamDecoder(LETTERS, LM), [make_log_probs(["", ""], noise_floor=1e-12), make_log_probs([])], ["one", "two"]
        ).error_rate
        == 1
    )


def test_invalid_dev_sets_are_rejected():
    with pytest.raises(UsageError, match="nothing to tune on"):
        tune(BeamDecoder(LETTERS), [make_log_probs("a")], [""])
    with pytest.raises(UsageError, match="1 utterances but `references` has 2"):
        tune(BeamDecoder(LETTERS), [make_log_probs("a")], ["a", "b"])
