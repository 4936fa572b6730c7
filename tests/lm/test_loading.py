import gzip
import math
import os
import sys

import numba
import numpy as np
import pytest

from asr_cli.errors import InputError, UsageError
from asr_cli.lm.estimation import estimate
from asr_cli.lm.kenlm_binary import MAGIC
from asr_cli.lm.loading import load_lm
from tests.lm.checks import assert_same_tables, assert_sums_to_one, compute_log10_probs, generate_sentences


@pytest.fixture(scope="module")
def model():
    return estimate(generate_sentences(60, words=12, prefix="é"), 4)


@pytest.fixture
def compiled(model, tmp_path):
    model.save(tmp_path / "model.lm")
    return tmp_path / "model.lm"


def test_binary_format_round_trip(model, compiled):
    assert_same_tables(load_lm(compiled), model, tolerance=1e-30)


def test_tables_from_all_sources_have_one_numba_type(model, compiled, tmp_path):
    model.save(tmp_path / "model.arpa")
    models = [model, load_lm(compiled), load_lm(tmp_path / "model.arpa"), estimate([["a"]], 1)]
    assert len({numba.typeof(variant.tables) for variant in models}) == 1


@pytest.mark.parametrize("unit", ["word", "character", "piece"])
@pytest.mark.parametrize("name", ["model.lm", "model.arpa"])
def test_unit_is_stored(tmp_path, unit, name):
    estimate(["ab"], 2, unit).save(tmp_path / name)
    assert load_lm(tmp_path / name).unit == unit


@pytest.mark.parametrize(
    ("text", "unit"), [("a b c", "word"), ("a b ▁ c", "character"), ("▁the ▁cat s", "piece"), ("the cats", "word")]
)
def test_unit_is_inferred_from_vocabulary(tmp_path, text, unit):
    path = tmp_path / "model.arpa"
    estimate([text.split()], 2).save(path)
    path.write_bytes(path.read_bytes().partition(b"\n")[2])
    assert load_lm(path).unit == unit


def test_word_list_loads_as_uniform_model(tmp_path):
    (tmp_path / "words.txt").write_text("yes\r\n\r\nno\r\nyes\r\ncafe\u0301\r\ncafé", encoding="utf-8")
    model = load_lm(tmp_path / "words.txt")
    assert model.words[3:] == ["yes", "no", "café"]
    assert compute_log10_probs(model, ["yes", "no", "café"]) == pytest.approx([math.log10(1 / 5)] * 4)
    assert_sums_to_one(model)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"plain running text\n", "run asr lm build"),
        (b"RIFF\0\0\0", "is not a language model"),
        (gzip.compress(b"\\data\\\n"), "the suffix .gz"),
    ],
)
def test_other_file_types_are_rejected(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_lm(tmp_path / "file")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_pipe_is_rejected(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="must be a file"):
        load_lm(tmp_path / "pipe")


def test_compressed_binary_is_rejected(model, compiled):
    with pytest.raises(UsageError, match="cannot be compressed"):
        model.save(compiled.with_suffix(".gz"))
    compiled.with_suffix(".gz").write_bytes(gzip.compress(compiled.read_bytes()))
    with pytest.raises(InputError, match="decompress it"):
        load_lm(compiled.with_suffix(".gz"))


def test_newer_format_is_rejected_by_its_version(compiled):
    compiled.write_bytes(compiled.read_bytes().replace(b'"version":1', b'"version":7'))
    with pytest.raises(InputError, match="format version 7"):
        load_lm(compiled)


@pytest.mark.parametrize("size", [20, 100, 1001, -4])
def test_truncated_binary_is_rejected(compiled, size):
    compiled.write_bytes(compiled.read_bytes()[:size])
    with pytest.raises(InputError, match="damaged or truncated"):
        load_lm(compiled)


def test_corrupt_binary_is_rejected_or_gives_finite_scores(model, compiled, monkeypatch):
    monkeypatch.setattr("asr_cli.lm.binary._compute_checksum", lambda *_: 0)  # it only samples a large file
    model.save(compiled)
    data, generator = np.fromfile(compiled, np.int32), np.random.default_rng(0)
    tokens = generator.integers(0, len(model.words), 2000, np.int32)
    loaded_count = 0
    for trial in range(150):
        damaged, path = data.copy(), compiled.with_stem(str(trial))
        indices = generator.integers(64, len(data), 40)
        damaged[indices] = generator.integers(*((-(2**31), 2**31) if trial % 2 else (-2, 500)), len(indices))
        damaged.tofile(path)
        try:
            assert np.isfinite(load_lm(path).score(tokens)).all()
            loaded_count += 1
            load_lm(path).save(path.with_suffix(".arpa"))
        except InputError as error:
            assert "damaged" in error.reason
    assert loaded_count > 50


@pytest.mark.parametrize("name", ["sample.probing.bin", "sample.trie.bin"])
def test_arpa_compiled_and_kenlm_binary_forms_agree(kenlm, samples, tmp_path, name):
    arpa, binary = load_lm(samples / "sample.lmplz-3gram.arpa.gz"), load_lm(samples / name)
    arpa.save(tmp_path / "sample.lm")
    compiled = load_lm(tmp_path / "sample.lm")
    assert (binary.order, binary.unit) == (3, "word")
    assert dict(zip(binary.words, binary.unigram_log_probs, strict=True)) == pytest.approx(
        dict(zip(arpa.words, arpa.unigram_log_probs, strict=True)), abs=1e-5
    )
    for line in (samples / "sample.txt").read_text().splitlines()[:30]:
        words = [*line.split(), "zorba", *line.split()[::-2]]
        assert compute_log10_probs(compiled, words) == compute_log10_probs(arpa, words)
        assert compute_log10_probs(binary, words) == pytest.approx(compute_log10_probs(arpa, words), abs=1e-5)


def test_equal_kenlm_contexts_are_one_state(kenlm, samples):
    model = load_lm(samples / "sample.trie.bin")
    assert model.advance(0, 5) == model.advance(0, 5)


def test_truncated_kenlm_binary_gives_one_line_error(kenlm, samples, tmp_path):
    (tmp_path / "lm.bin").write_bytes((samples / "sample.probing.bin").read_bytes()[:5000])
    with pytest.raises(InputError, match="KenLM cannot load it") as caught:
        load_lm(tmp_path / "lm.bin")
    assert "\n" not in str(caught.value)


def test_kenlm_binary_without_the_package_names_the_fix(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "kenlm", None)
    (tmp_path / "lm.bin").write_bytes(MAGIC)
    with pytest.raises(InputError, match="install_kenlm"):
        load_lm(tmp_path / "lm.bin")


def test_version_zero_is_rejected_as_corrupt(compiled):
    compiled.write_bytes(compiled.read_bytes().replace(b'"version":1', b'"version":0'))
    with pytest.raises(InputError, match="damaged"):
        load_lm(compiled)
