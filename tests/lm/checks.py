"""Synthetic texts and assertions for the language-model tests."""

import math
import random

import numpy as np
import pytest

TOY_ARPA = """\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-1.0\t<unk>
-99\t<s>\t-0.5
-0.7\t</s>
-0.4\tcall\t-0.25
-0.6\tnow

\\2-grams:
-0.1\t<s> call
-0.2\tcall now
-0.3\tnow </s>

\\end\\
"""


def generate_sentences(sentences, words=40, seed=0, prefix="w"):
    """Return sentences with heavy-tailed word frequencies and a dependence on the previous word."""
    generator = random.Random(seed)
    result = []
    for _ in range(sentences):
        ids = [0]
        for _ in range(generator.randint(1, 12)):
            ids.append((ids[-1] * generator.randint(0, 1) + int(generator.paretovariate(0.8))) % words)
        result.append([f"{prefix}{word}" for word in ids[1:]])
    return result


def write_lines(path, sentences):
    path.write_text("".join(" ".join(sentence) + "\n" for sentence in sentences), encoding="utf-8")
    return path


def compute_log10_probs(model, words):
    """Return the score of each word and of the sentence end, queried through `advance`."""
    ids = {word: index for index, word in enumerate(model.words)}
    state, scores = model.start_state, []
    for word in [*(ids.get(word, model.unknown_word) for word in words), model.end_word]:
        log_prob, state = model.advance(state, word)
        scores.append(log_prob / math.log(10))
    return scores


def assert_sums_to_one(model):
    """Assert that the distribution of every context is normalized."""
    states = range(len(model.tables.backoffs))
    totals = [sum(math.exp(model.advance(state, word)[0]) for word in range(len(model.words))) for state in states]
    assert totals == pytest.approx([1] * len(totals), abs=1e-5)


def assert_same_tables(model, other, tolerance=1e-5):
    assert list(model.words) == list(other.words)
    for name in ("words", "suffixes", "first_children"):
        assert np.array_equal(getattr(model.tables, name)[1:], getattr(other.tables, name)[1:])
    predicted = np.arange(len(model.tables.words)) != model.words.index("<s>") + 1
    assert np.abs(model.tables.log_probs - other.tables.log_probs)[predicted][1:].max() < tolerance
    assert np.abs(model.tables.backoffs - other.tables.backoffs)[1:].max(initial=0) < tolerance
