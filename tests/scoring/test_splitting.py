import random

import pytest
from rapidfuzz.distance import Levenshtein

from asr_cli import score
from asr_cli.scoring import aligner
from asr_cli.scoring.splitting import PIECE_LENGTH, split_pair
from tests.scoring.oracle import get_edits, needs_sclite, run_sclite, write_trn


def make_word_pair(word_count, error_rate=0.2, vocabulary_size=2_000):
    rng = random.Random(word_count)
    vocabulary = ["".join(rng.choices("abcdefghijklmnop", k=rng.randint(2, 7))) for _ in range(vocabulary_size)]
    reference = rng.choices(vocabulary, [1 / rank for rank in range(1, vocabulary_size + 1)], k=word_count)
    hypothesis = []
    for word in reference:
        hypothesis += rng.choices(vocabulary, k=rng.randint(0, 2)) if rng.random() < error_rate else [word]
    return reference, hypothesis


@pytest.mark.parametrize("join", [list, " ".join], ids=["words", "characters"])
@pytest.mark.parametrize(("error_rate", "vocabulary_size"), [(0.05, 2_000), (0.5, 2_000), (0.2, 10), (1, 10)])
@pytest.mark.parametrize("change", ["none", "gap", "moved"])
def test_splitting_preserves_the_minimum_distance(join, error_rate, vocabulary_size, change):
    reference, hypothesis = make_word_pair(9_000, error_rate, vocabulary_size)
    if change != "none":
        hypothesis = hypothesis[:3_000] + hypothesis[4_000:] + (hypothesis[3_000:4_000] if change == "moved" else [])
    reference, hypothesis = join(reference), join(hypothesis)
    pieces = split_pair(reference, hypothesis)
    assert sum(Levenshtein.distance(*piece) for piece in pieces) == Levenshtein.distance(reference, hypothesis)
    assert len(pieces) > 1 or error_rate == 1 or change != "none"


def test_pieces_of_a_long_text_have_bounded_length():
    reference, hypothesis = map(" ".join, make_word_pair(60_000))
    pieces = split_pair(reference, hypothesis)
    assert ["".join(side) for side in zip(*pieces, strict=True)] == [reference, hypothesis]
    assert max(len(piece) for piece, _ in pieces) < 10 * PIECE_LENGTH


@pytest.mark.parametrize("hypothesis", ["", "a" * 200_000, "b"], ids=len)
def test_text_without_matching_runs_stays_whole(hypothesis):
    assert len(split_pair("a" * 200_001, hypothesis)) == 1


def test_reference_beyond_the_cell_limit_is_scored_at_sclites_costs():
    reference, hypothesis = make_word_pair(60_000)
    counts = score([" ".join(reference)], [" ".join(hypothesis)], costs="sclite").counts
    assert (counts.total, counts.total - counts.deletions + counts.insertions) == (len(reference), len(hypothesis))
    assert counts.errors == pytest.approx(Levenshtein.distance(reference, hypothesis), rel=0.001)


@needs_sclite
def test_split_alignment_equals_sclites(tmp_path, monkeypatch):
    monkeypatch.setattr(aligner, "MAX_UNSPLIT_CELLS", 0)
    monkeypatch.setattr("asr_cli.scoring.splitting.PIECE_LENGTH", 200)
    pair = make_word_pair(1_500, 0.3, 30)
    assert len(split_pair(*pair)) > 3
    paths = [write_trn(tmp_path / f"{name}.trn", [" ".join(words)]) for name, words in zip("rh", pair, strict=True)]
    assert get_edits(score(*paths, costs="sclite")) == run_sclite(*paths)
