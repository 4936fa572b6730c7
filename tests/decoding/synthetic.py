"""Synthetic log-probabilities and language models for decoding tests."""

import itertools
import math
from collections import defaultdict

import numpy as np

from asr_cli.decoding.settings import SearchSettings
from asr_cli.lm.estimation import estimate

LETTERS = ["", " ", *"abcdefghijklmnopqrstuvwxyz'"]
EXHAUSTIVE = SearchSettings(beam=2000, beam_margin=90, label_margin=90)
CAT_OR_CAP = [*"the ca", {"t": 0.4, "p": 0.6}, *" sat"]
PHONES = ["", " ", "T", "UW", "G", "OW", "AH"]
PRONUNCIATIONS = {"to": [("T", "UW"), ("T", "AH")], "two": [("T", "UW")], "go": [("G", "OW")], "zoo": [("Z", "UW")]}


def make_log_probs(units, labels=LETTERS, noise_floor=1e-5):
    """Return one frame per unit, each followed by a blank frame. A unit is a label or a {label: probability} dict."""
    rows = []
    for unit in units:
        for frame in (unit if isinstance(unit, dict) else {unit: 1.0}, {labels[0]: 1.0}):
            row = np.full(len(labels), noise_floor)
            for label, probability in frame.items():
                row[labels.index(label)] += probability
            rows.append(row / row.sum())
    return np.log(np.array(rows, np.float32).reshape(-1, len(labels)))


def random_log_probs(seed, frame_count, label_count, logit_scale=1.5):
    logits = np.random.default_rng(seed).normal(0, logit_scale, (frame_count, label_count))
    return (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).astype(np.float32)


def build_word_lm(*sentences, order=2):
    return estimate([sentence.split() for sentence in sentences], order)


def score_sentence(lm, tokens):
    total, state = 0.0, lm.start_state
    for token in [*(lm.words.index(token) if token in lm.words else 0 for token in tokens), lm.end_word]:
        log_prob, state = lm.advance(state, token)
        total += log_prob
    return total


def sum_all_paths(log_probs, get_key):
    """Return the total log-probability of each value of `get_key(collapsed labels)`, by enumerating every path."""
    totals, rows = defaultdict(float), np.exp(log_probs.astype(np.float64)).tolist()
    for path in itertools.product(range(log_probs.shape[1]), repeat=len(log_probs)):
        labels = tuple(label for label, _ in itertools.groupby(path) if label)
        totals[get_key(labels)] += math.prod(row[label] for row, label in zip(rows, path, strict=True))
    return {key: math.log(total) for key, total in totals.items()}


def decode_text(decoder, units, labels=LETTERS):
    return decoder.decode(make_log_probs(units, labels))[0].text
