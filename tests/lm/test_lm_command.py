import json
import lzma
from types import SimpleNamespace

import pytest

from asr_cli.lm.estimation import estimate
from asr_cli.lm.evaluation import evaluate_lm
from asr_cli.lm.loading import load_lm
from asr_cli.model_io.directory import ModelDirectory
from asr_cli.text.rules import TextRules
from asr_cli.text.tokenizer import SubwordTokenizer
from tests.lm.checks import TOY_ARPA, assert_same_tables, generate_sentences, write_lines


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "text.txt", generate_sentences(300))
    write_lines(tmp_path / "dev.txt", generate_sentences(50, words=44, seed=1))
    write_lines(tmp_path / "other.txt", generate_sentences(900, prefix="x"))
    (tmp_path / "toy.arpa").write_text(TOY_ARPA)
    return tmp_path


@pytest.fixture
def build(asr):
    def run(*arguments):
        result = asr("lm", "build", *arguments, "--out", "built.lm")
        assert (result.exit_code, result.stdout) == (0, ""), result.stderr
        return load_lm("built.lm")

    return run


def test_texts_are_concatenated_across_compression_and_line_endings(build, directory):
    (directory / "more.txt.xz").write_bytes(lzma.compress("\ufeffa  b\r\n\r\n\tb\ra".encode()))
    expected = estimate([*generate_sentences(300), ["a", "b"], ["b"], ["a"]], 3, prune=[0, 0, 1], max_words=20)
    assert_same_tables(build("text.txt", "more.txt.xz", "--order", 3, "--prune", "0,0,1", "--max-words", 20), expected)


def test_nfc_equivalent_words_merge(build, directory):
    (directory / "accents.txt").write_text("café\ncafe\u0301\n", encoding="utf-8")
    assert build("accents.txt").words[3:] == ["café"]


def test_character_model_is_evaluated_by_characters(asr, build):
    assert build("text.txt", "--unit", "character").order == 6
    metrics = json.loads(asr("lm", "eval", "built.lm", "dev.txt", "--json").stdout)
    assert metrics["words"] == sum(len(" ".join(sentence)) for sentence in generate_sentences(50, words=44, seed=1))
    assert metrics["unknown_words"] == 0


@pytest.fixture
def model_directory(directory, monkeypatch):
    """A stub with the attributes that `--model` reads: the normalizer and the tokenizer."""
    units = SubwordTokenizer.train([" ".join(sentence) for sentence in generate_sentences(300)], 30)
    model = SimpleNamespace(normalizer=TextRules(), tokenizer=units, spec=SimpleNamespace(unit_kind=units.kind))
    monkeypatch.setattr(ModelDirectory, "open", lambda _path: model)
    (directory / "raw.txt").write_text("W1, w23 [noise] W39!")
    return model


def test_model_normalizer_is_applied(asr, build, model_directory):
    assert build("raw.txt", "--model", "model").words[3:] == ["w1", "w23", "w39"]
    assert (
        json.loads(asr("lm", "eval", "built.lm", "raw.txt", "--model", "model", "--json").stdout)["unknown_rate"] == 0
    )


def test_piece_unit_uses_model_tokenizer(asr, build, model_directory):
    model = build("raw.txt", "--model", "model", "--unit", "piece")
    assert (model.unit, set(model.words[3:])) == ("piece", set(model_directory.tokenizer.tokenize("w1 w23 w39")))
    model_directory.spec.unit_kind = "characters"
    assert "needs a model with subword units" in asr("lm", "eval", "built.lm", "raw.txt", "--model", "model").stderr


def test_interpolation_reports_weights_and_beats_concatenation(asr, build):
    dev = generate_sentences(50, seed=7)
    concatenated = evaluate_lm(build("text.txt", "other.txt"), dev)
    result = asr("lm", "build", "text.txt", "other.txt", "--dev", "dev.txt", "--out", "mixed.lm")
    assert float(result.stderr.splitlines()[0].partition("weight")[2]) > 0.9
    assert evaluate_lm(load_lm("mixed.lm"), dev).perplexity < 0.9 * concatenated.perplexity


def test_selection_keeps_in_domain_sentences(build, directory):
    write_lines(directory / "web.txt", generate_sentences(900, prefix="x") + generate_sentences(300, seed=3))
    model = build("text.txt", "web.txt", "--like", "text.txt", "--keep", 0.2)
    assert not [word for word in model.words if word.startswith("x")]
    assert model.counts[-1] > build("text.txt").counts[-1]


def test_perplexity_counts_oov_words_and_sentence_ends(asr, directory):
    (directory / "calls.txt").write_text("call now\n\nzorba\n")
    metrics = json.loads(asr("lm", "eval", "toy.arpa", "calls.txt", "--json").stdout)
    assert metrics["perplexity"] == pytest.approx(10 ** ((0.1 + 0.2 + 0.3 + 1.5 + 0.7) / 5))
    assert metrics["perplexity_without_unknown"] == pytest.approx(10 ** ((0.1 + 0.2 + 0.3 + 0.7) / 4))
    assert (metrics["unknown_rate"], metrics["commonest_unknown"]) == (pytest.approx(1 / 3), {"zorba": 1})
    assert "perplexity  3.63 (2.11 without OOV words)" in asr("lm", "eval", "toy.arpa", "calls.txt").stdout


def test_kenlm_binary_has_the_perplexity_of_its_arpa_file(asr, kenlm, samples):
    arpa, binary = (
        json.loads(asr("lm", "eval", samples / name, samples / "sample.txt", "--json").stdout)["perplexity"]
        for name in ("sample.lmplz-3gram.arpa.gz", "sample.trie.bin")
    )
    assert binary == pytest.approx(arpa)


def test_normalizer_matches_upper_case_lm_vocabulary(asr, directory):
    (directory / "upper.arpa").write_text(TOY_ARPA.replace("call", "CALL").replace("now", "NOW"))
    sentences = [["call", "now", "zorba"]]
    assert evaluate_lm(load_lm("upper.arpa"), sentences, TextRules()) == evaluate_lm(load_lm("toy.arpa"), sentences)
    assert "pass --model" in asr("lm", "eval", "upper.arpa", write_lines(directory / "lower.txt", sentences)).stderr


def test_conversion_round_trip(asr):
    assert asr("lm", "convert", "toy.arpa", "toy.lm").exit_code == 0
    assert asr("lm", "convert", "toy.lm", "back.arpa.gz").exit_code == 0
    assert_same_tables(load_lm("back.arpa.gz"), load_lm("toy.arpa"))


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        ("build missing.txt --out a.lm", 1, "missing.txt: cannot be read"),
        ("build blank.txt --out a.lm", 1, "blank.txt: has no words"),
        ("build latin.txt --out a.lm", 1, "latin.txt:2: is not UTF-8"),
        ("build text.txt --out text.txt", 2, "also an input"),
        ("build text.txt --out dev.txt", 1, "is not a known output"),
        ("build text.txt --out a.lm --order 0", 2, "--order must be"),
        ("build text.txt --out a.lm --prune few", 2, "as in 0,1,1"),
        ("build text.txt --out a.lm --unit piece", 2, "needs --model"),
        ("build text.txt --out a.lm --keep 0.5", 2, "needs --like"),
        ("build text.txt dev.txt --dev dev.txt --out a.lm", 2, "both a text and the dev text"),
        ("eval toy.arpa blank.txt", 1, "has no words"),
        ("eval text.txt toy.arpa", 1, "neither a language model"),
        ("convert toy.arpa text.txt", 1, "is not a known output"),
    ],
)
def test_invalid_input_gives_error_and_changes_no_file(asr, directory, arguments, exit_code, message):
    (directory / "blank.txt").write_text(" \n\n")
    (directory / "latin.txt").write_text("tea\ncafé", encoding="latin-1")
    before = {path: path.read_bytes() for path in directory.iterdir()}
    result = asr("lm", *arguments.split())
    assert (result.exit_code, message in result.stderr) == (exit_code, True), result.stderr
    assert {path: path.read_bytes() for path in directory.iterdir()} == before


def test_corpus_gives_the_lm_of_its_transcripts(asr, tmp_path):
    (tmp_path / "corpus.tsv").write_text("path\ttext\na.wav\tcall home\nb.wav\tcall now\n")
    (tmp_path / "text.txt").write_text("call home\ncall now\n")
    for name in ("corpus.tsv", "text.txt"):
        assert not asr("lm", "build", tmp_path / name, "--out", tmp_path / f"{name}.arpa").exit_code
    assert (tmp_path / "corpus.tsv.arpa").read_bytes() == (tmp_path / "text.txt.arpa").read_bytes()
