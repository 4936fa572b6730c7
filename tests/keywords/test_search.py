import itertools
import json
import os
import shutil
import subprocess

import numpy as np
import pytest

from asr_cli import AsrError, KeywordIndex, Recognizer, index_audio
from asr_cli.keywords.calibration import normalize_scores
from asr_cli.keywords.query_graph import build_query_graph
from asr_cli.keywords.viterbi import find_matches
from asr_cli.text.tokenizer import PhoneTokenizer, Tokenizer
from tests.synthetic_audio import synthesize_speech, write_audio

PAUSE = np.zeros(32_000, np.float32)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    directory = tmp_path_factory.mktemp("archive")
    write_audio(
        directory / "a.wav",
        np.concatenate([PAUSE, synthesize_speech("ka tama tok"), *[PAUSE] * 6, synthesize_speech("oka kamo tama")]),
    )
    write_audio(directory / "b.wav", synthesize_speech("tok mo"))
    write_audio(directory / "silent.wav", PAUSE)
    return directory


@pytest.fixture(scope="module")
def index(archive, toy_model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("index")
    index_audio([archive], Recognizer.load(toy_model), directory)
    return directory


def get_locations(hits):
    return sorted((os.path.basename(hit.file), round(hit.start)) for hit in hits)  # noqa: PTH119


@pytest.mark.parametrize("labels", [["", " ", "a", "b"], ["", " ", "a", "b", "ab", " a"]], ids=["letters", "subwords"])
def test_viterbi_cost_matches_brute_force(labels):
    graph, rng = build_query_graph("ab", Tokenizer(labels)), np.random.default_rng(0)
    spellings = [[*labels, " "][label] for label in graph.labels]
    for _ in range(10):
        costs = rng.integers(0, 9, (len(spellings), 6)).astype(np.uint8)
        min_cost = min(
            costs[path, np.arange(start, start + length)].sum()
            for length in range(3, 7)
            for path in itertools.product(range(len(spellings)), repeat=length)
            if "".join(spellings[row] for row, _ in itertools.groupby(path)) == " ab "
            for start in range(7 - length)
        )
        assert find_matches(graph, costs, np.ones(6, np.uint8))["cost"].min() == min_cost


def test_query_graph_for_phones_and_unspaced_text():
    assert build_query_graph("two", PhoneTokenizer({"two": [("T", "UW")]})).state_count == 5
    assert build_query_graph("你好", Tokenizer(["", " ", "你", "好"])).state_count == 3


def test_words_and_phrases_are_found_with_times_and_context(index):
    keyword_index = KeywordIndex(index)
    assert get_locations(keyword_index.search("TAMA!")) == [("a.wav", 2), ("a.wav", 16)]
    (hit,) = keyword_index.search("tama tok")
    assert (hit.start, hit.end) == pytest.approx((2.44, 3.26), abs=0.2)
    assert hit.context.startswith("ka [tama tok]")


def test_nothing_matches_inside_a_word_or_across_pauses_and_files(index):
    assert [KeywordIndex(index).search(keyword) for keyword in ("ama", "tok oka", "tama tok mo")] == [[], [], []]


def test_oov_keyword_is_found_in_posteriors(archive, toy_model, tmp_path):
    (tmp_path / "words.txt").write_text("ka\nmo\ntama\ntok\noka\n")
    index_audio([archive], Recognizer.load(toy_model, lexicon=tmp_path / "words.txt"), tmp_path / "index")
    (hit,) = KeywordIndex(tmp_path / "index").search("oka kamo tama")
    assert get_locations([hit]) == [("a.wav", 16)]
    assert "kamo" not in hit.context


def test_rare_keyword_has_lower_threshold_than_frequent_one():
    assert normalize_scores(np.array([0.2]), 7200)[0] > 0.5 > normalize_scores(np.array([0.2, *[0.9] * 20]), 7200)[0]


def test_index_is_extended_and_needs_no_audio(asr, archive, toy_model, tmp_path):
    audio, options = shutil.copytree(archive, tmp_path / "audio"), ["-m", toy_model, "-o", tmp_path / "index"]
    asr("kws", "index", audio, *options, "--channel", "split")
    write_audio(audio / "b.wav", synthesize_speech("ako ako"))
    write_audio(audio / "more/b.wav", np.stack([synthesize_speech("ako mo"), synthesize_speech("tok ka")]))
    (audio / "bad.wav").write_text("not audio")
    result = asr("kws", "index", audio, *options, "--channel", "split")
    assert (result.exit_code, "Added 2 recordings; 2 were unchanged" in result.stderr) == (1, True)
    shutil.rmtree(audio)
    hits = json.loads(asr("kws", "search", tmp_path / "index", "tok", "--json").stdout)
    assert sorted((hit["file"], hit["channel"]) for hit in hits) == [(f"{audio}/a.wav", 1), (f"{audio}/more/b.wav", 2)]


def test_invalid_keyword_is_reported_and_others_are_searched(asr, index):
    result = asr("kws", "search", index, "zebra", "?", "mo")
    assert (result.exit_code, result.stdout.count("\nmo\t")) == (1, 1)
    assert "no label for 'z'" in result.stderr
    assert "has no letters" in result.stderr


@pytest.mark.parametrize("name", ["hits.tsv", "hits.json", "hits.xml"])
def test_every_hit_format_scores_against_forced_alignment(asr, archive, index, toy_model, tmp_path, name):
    (tmp_path / "a.txt").write_text("ka tama tok\noka kamo tama\n")
    (tmp_path / "words.csv").write_text("My words\r\nKeyword;Kind\r\n\r\nTama;word\r\nka tama;phrase\r\nmoŋ;word\r\n")
    asr("align", archive / "a.wav", tmp_path / "a.txt", "-m", toy_model, "-o", tmp_path / "a.rttm")
    asr("kws", "convert", tmp_path / "words.csv", tmp_path / "words.xml")
    asr("kws", "search", index, "--keywords", tmp_path / "words.xml", "-o", tmp_path / name)
    options = ["--keywords", tmp_path / "words.csv", "--index", index, "--json"]
    result = json.loads(asr("kws", "score", tmp_path / "a.rttm", tmp_path / name, *options).stdout)
    assert (result["atwv"], result["occurrences"], result["groups"]["phrase"]["correct"]) == (1, 3, 1)


@pytest.mark.skipif(not shutil.which("xmllint"), reason="xmllint is not installed")
def test_xml_output_validates_against_nist_schemas(asr, index, shared, tmp_path):
    (tmp_path / "words.tsv").write_text('keyword\tid\tkind\ntama\t<1 & "2">\tword\nako\t2\t\n')
    asr("kws", "convert", tmp_path / "words.tsv", tmp_path / "kwlist.xml")
    asr("kws", "convert", index, tmp_path / "ecf.xml")
    asr("kws", "search", index, "--keywords", tmp_path / "kwlist.xml", "-o", tmp_path / "kwslist.xml")
    for name in ("kwlist", "ecf", "kwslist"):
        schema = shared / f"formats/kws/KWSEval-{name}.xsd"
        subprocess.run(["xmllint", "--noout", "--schema", schema, tmp_path / f"{name}.xml"], check=True)
    assert 'file="a"' in (tmp_path / "kwslist.xml").read_text()


def test_corrupt_shard_is_rejected_or_gives_same_hits(index, tmp_path):
    copy, rng = shutil.copytree(index, tmp_path / "copy"), np.random.default_rng(0)
    original, expected = (copy / "part-000001.npz").read_bytes(), KeywordIndex(index).search("tama")
    rejected_count = 0
    for position in rng.integers(len(original), size=150):
        damaged = original[:position] + bytes([original[position] ^ 1 << position % 8]) + original[position + 1 :]
        (copy / "part-000001.npz").write_bytes(damaged if position % 5 else original[:position])
        try:
            assert KeywordIndex(copy).search("tama") == expected
        except AsrError as error:
            assert "is damaged" in str(error)
            rejected_count += 1
    assert rejected_count > 100  # only the zip format's redundant header fields are harmless


def test_non_index_directory_is_rejected(archive, toy_model):
    with pytest.raises(AsrError, match="not a keyword index"):
        index_audio([archive], Recognizer.load(toy_model), archive)
