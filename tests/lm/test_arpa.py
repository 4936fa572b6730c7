import gzip
import random

import pytest

from asr_cli.errors import InputError
from asr_cli.lm import tokens
from asr_cli.lm.estimation import estimate
from asr_cli.lm.loading import load_lm
from tests.lm.checks import TOY_ARPA, assert_same_tables, compute_log10_probs, generate_sentences


def load_text(tmp_path, text, name="toy.arpa"):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return load_lm(tmp_path / name)


def score_with_kenlm(reference_model, words):
    return [score for score, _, _ in reference_model.full_scores(" ".join(words))]


def test_scores_follow_backoff_weights(tmp_path):
    model = load_text(tmp_path, TOY_ARPA)
    assert compute_log10_probs(model, ["now", "call", "zorba"]) == pytest.approx([-0.5 - 0.6, -0.4, -0.25 - 1.0, -0.7])


@pytest.mark.parametrize(
    ("text", "name"),
    [
        pytest.param(TOY_ARPA.replace("\n", "\r\n"), "a.arpa", id="CRLF"),
        pytest.param(TOY_ARPA.replace("\t", "  "), "a.arpa", id="spaces for tabs"),
        pytest.param(TOY_ARPA.replace("<unk>", "<UNK>"), "a.arpa", id="<UNK>"),
        pytest.param(TOY_ARPA.replace("s>", "S>"), "a.arpa", id="<S>"),
        pytest.param(TOY_ARPA.replace("-1.0\t<unk>\n", "").replace("1=5", "1=4"), "a.arpa", id="no <unk>"),
        pytest.param(TOY_ARPA, "a.arpa.gz", id="gzip"),
        pytest.param("It starts with \\data\\\nngram 1=nr\n" + TOY_ARPA, "a.lm", id="text before the data"),
        pytest.param("\ufeff" + TOY_ARPA.strip(), "a.txt", id="BOM and no last newline"),
        pytest.param(TOY_ARPA.replace("\n", " \n\n"), "a.arpa", id="blank lines"),
        pytest.param(TOY_ARPA.replace("-0.2\t", "-2.0E-01\t").replace("-0.3", "-.3"), "a.arpa", id="exponents"),
        pytest.param(TOY_ARPA.replace("-99", "-inf").replace("l now", "l now\t0"), "a.arpa", id="-inf, spare back-off"),
        pytest.param(
            TOY_ARPA.replace("2=3", "2=3\nngram  3=  0").replace("\\end", "\\3-grams:\n\\end"),
            "a.arpa",
            id="empty order",
        ),
    ],
)
def test_format_variants_give_identical_scores(tmp_path, text, name):
    assert compute_log10_probs(load_text(tmp_path, text, name), ["call", "now"]) == pytest.approx([-0.1, -0.2, -0.3])


def test_truncated_file_is_rejected_with_its_last_line_number(tmp_path):
    for size in range(len("\\data\\"), len(TOY_ARPA) - 1):
        with pytest.raises(InputError, match="truncated") as caught:
            load_text(tmp_path, TOY_ARPA[:size])
        assert caught.value.line == len(TOY_ARPA[:size].splitlines())


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("call now", "call later", 14, "'later' is not among the 1-grams"),
        ("-0.2\t", "-0,2\t", 14, "expected a log-probability"),
        ("-0.2\t", "nan\t", 14, "expected a log-probability"),
        ("call now", "call", 14, "2 word"),
        ("call now", "call now now", 14, "2 word"),
        ("-0.6\tnow", "now", 10, "expected a log-probability"),
        ("2=3", "2=4", 17, "has 3 2-grams, but .* declares 4"),
        ("2=3", "2=2", 15, "do the counts"),
        ("1=5", "1=6", 12, "has 5 1-grams"),
        ("ngram 1=5\n", "", 2, "ngram 1=COUNT"),
        ("2=3", "2=9999999999", 5, "too large"),
    ],
)
def test_syntax_error_reports_line_number(tmp_path, old, new, line, message):
    with pytest.raises(InputError, match=message) as caught:
        load_text(tmp_path, TOY_ARPA.replace(old, new))
    assert caught.value.line == line


def test_missing_context_is_restored(tmp_path):
    text = TOY_ARPA.replace("2=3", "2=3\nngram 3=1").replace("\\end", "\\3-grams:\n-0.05\tcall call now\n\\end")
    scores = compute_log10_probs(load_text(tmp_path, text), ["call", "call", "now"])
    assert scores == pytest.approx([-0.1, -0.25 - 0.4, -0.05, -0.3])


def test_nfc_equivalent_words_merge_with_the_higher_scores(tmp_path):
    text = TOY_ARPA.replace("now", "ne\u0301").replace("1=5", "1=6").replace("2=3", "2=4")
    model = load_text(tmp_path, text.replace("\\2-grams:", "-3\tné\n\\2-grams:\n-2\tcall né"))
    assert model.counts == [5, 3]
    assert compute_log10_probs(model, ["call", "né"]) == pytest.approx([-0.1, -0.2, -0.3])


@pytest.mark.parametrize("order", [1, 3, 10])
@pytest.mark.parametrize("name", ["lm.arpa", "lm.arpa.gz"])
def test_round_trip_across_block_boundaries(tmp_path, monkeypatch, order, name):
    monkeypatch.setattr(tokens, "BLOCK_BYTES", 500)
    model = estimate(generate_sentences(100, prefix="ñ"), order)
    model.save(tmp_path / name)
    assert model.order == order
    assert_same_tables(load_lm(tmp_path / name), model)


def test_unsorted_rows_give_identical_tables(tmp_path):
    model = estimate(generate_sentences(100), 4)
    model.save(tmp_path / "lm.arpa")
    sections = [section.split("\n") for section in (tmp_path / "lm.arpa").read_text().split("\n\n")]
    for rows in sections[2:-1]:
        rows[1:] = random.Random(0).sample(rows[1:], len(rows) - 1)
    assert_same_tables(load_text(tmp_path, "\n\n".join(map("\n".join, sections))), model)


def test_token_containing_whitespace_is_rejected(tmp_path):
    with pytest.raises(InputError, match="cannot represent the token ' '"):
        estimate(["a b"], 2, "character").save(tmp_path / "lm.arpa")


@pytest.mark.parametrize("prune", [(), (0, 1, 2)])
def test_written_arpa_scores_match_kenlm(kenlm, tmp_path, prune):
    model = estimate(generate_sentences(500), 5, "piece", prune=prune)
    model.save(tmp_path / "lm.arpa")
    reference_model = kenlm.Model(str(tmp_path / "lm.arpa"))
    for sentence in generate_sentences(100, words=45, seed=1):
        assert compute_log10_probs(model, sentence) == pytest.approx(
            score_with_kenlm(reference_model, sentence), abs=1e-4
        )


@pytest.mark.parametrize("name", ["test.arpa", "test_nounk.arpa"])
def test_kenlm_edge_case_files_match_kenlm(kenlm, samples, name):
    model, reference_model = load_lm(samples / name), kenlm.Model(str(samples / name))
    rows = [row.split("\t")[1].split() for row in (samples / name).read_text().splitlines() if "\t" in row]
    phrases = [[word for word in row if word not in ("<s>", "</s>")] for row in rows] + [["zorba"]]
    generator = random.Random(0)
    for _ in range(1000):
        sentence = [word for phrase in generator.choices(phrases, k=3) for word in phrase]
        assert compute_log10_probs(model, sentence) == pytest.approx(
            score_with_kenlm(reference_model, sentence), abs=1e-4
        )


def test_cmu_toolkit_file_loads(shared):
    assert load_lm(shared / "data/an4/etc/an4.lm").order == 2
