import math
import random

import numpy as np
import pytest

from asr_cli.lm.estimation import estimate
from asr_cli.lm.loading import load_lm
from asr_cli.lm.static_interpolation import (
    find_memorized_sentences,
    fit_interpolation_weights,
    interpolate_models,
    normalize_vocabulary,
)

PRUNED_ARPA = """\\data\\
ngram 1=6
ngram 2=1
ngram 3=1

\\1-grams:
-0.69897 <unk>
-99 <s>
-0.69897 </s>
-0.69897 a -0.20412
-0.69897 b
-0.69897 c

\\2-grams:
-0.30103 a b -0.20412

\\3-grams:
-0.30103 a b c

\\end\\
"""


def generate_sentences(words, count, seed=0):
    generator = random.Random(seed)
    return [generator.choices(words, k=generator.randint(1, 7)) for _ in range(count)]


def get_probability(model, context, word):
    if word not in model.words:
        return 0.0
    state = 0
    for token in context:
        state = model.advance(state, model.words.index(token))[1] if token in model.words else 0
    return math.exp(model.advance(state, model.words.index(word))[0])


def test_listed_ngrams_get_the_weighted_sum_and_contexts_sum_to_one():
    texts = generate_sentences("abcde", 40), generate_sentences("cdefg", 30, seed=1)
    models = [estimate(texts[0], 2), estimate(texts[1], 4)]
    mixed = interpolate_models(models, [0.3, 0.7])
    assert (mixed.order, set(mixed.words[3:])) == (4, set("abcdefg"))
    for text, model in zip(texts, models, strict=True):
        for sentence in text:
            *context, word = ["<s>", *sentence, "</s>"][: model.order]
            expected = np.dot([0.3, 0.7], [get_probability(each, context, word) for each in models])
            assert get_probability(mixed, context, word) == pytest.approx(expected, rel=1e-4)
    for context in [[], ["<s>"], *generate_sentences("abcdefg", 50, seed=2)]:
        assert sum(get_probability(mixed, context, word) for word in mixed.words) == pytest.approx(1, abs=1e-4)


def test_ngram_whose_suffix_was_pruned_is_interpolated(tmp_path):
    (tmp_path / "pruned.arpa").write_text(PRUNED_ARPA)
    models = [load_lm(tmp_path / "pruned.arpa"), estimate([["b", "b", "a"], ["c"]], 2)]
    interpolate_models(models, [0.5, 0.5]).save(tmp_path / "mixed.bin")
    mixed = load_lm(tmp_path / "mixed.bin")
    assert get_probability(mixed, "ab", "c") == pytest.approx(0.25 + get_probability(models[1], "b", "c") / 2, rel=1e-4)
    assert sum(get_probability(mixed, "ab", word) for word in mixed.words) == pytest.approx(1, abs=1e-4)


def test_weights_follow_the_source_of_the_dev_sentences():
    models = [estimate(generate_sentences(words, 200), 1) for words in ("abc", "xyz")]
    dev = [list("abcabc")] * 30 + [list("xyzxyz")] * 10 + [["unknown"]]
    assert fit_interpolation_weights(models, dev) == pytest.approx([0.75, 0.25], abs=0.02)


def test_only_training_sentences_count_as_memorized():
    model = estimate([list("abcd"), list("e")], 4)
    sentences = [list("abcd"), list("e"), list("abc"), list("abxd")]
    assert find_memorized_sentences(model, sentences) == [True, True, False, False]


def test_normalization_keeps_words_distinct():
    model = normalize_vocabulary(estimate([["Cat", "CAT", "CAT", "Dog", "dog"]], 2), str.lower)
    assert model.words[3:] == ["Cat", "cat", "Dog", "dog"]
