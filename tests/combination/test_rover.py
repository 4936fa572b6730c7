import json
import random
import subprocess

import pytest

from tests.scoring.oracle import needs_sclite


def parse_ctm_words(ctm):
    return [(row[0], row[4]) for row in map(str.split, ctm.splitlines())]


def test_nist_sample_gives_published_output(asr, shared):
    actual = asr("combine", *sorted((shared / "formats/rover").glob("sys*.ctm"))).stdout
    expected = (shared / "formats/rover/rover.ctm").read_text()
    assert [line.split()[:5] for line in actual.splitlines()] == [line.split()[:5] for line in expected.splitlines()]


@needs_sclite
@pytest.mark.parametrize("systems", [2, 3, 5])
@pytest.mark.parametrize(
    ("vote", "rover_method"),
    [("frequency", ["meth1", "-a", "1"]), ("average", ["meth1", "-a", "0.7"]), ("maximum", ["maxconf", "-a", "0.7"])],
)
def test_output_matches_nist_rover(asr, tmp_path, systems, vote, rover_method):
    rng, paths = random.Random(systems), [tmp_path / f"{number}.ctm" for number in range(systems)]
    for path in paths:
        path.write_text(
            "".join(
                f"f{file:03} 1 {0.4 * position:.2f} 0.3 {rng.choice('abcd')} {rng.random():.6f}\n"
                for file in range(100)
                for position in range(20)
                if position == 0 or (position not in (9, 10) and rng.random() < 0.75)
            )
        )
    inputs = [part for path in paths for part in ("-h", path, "ctm")]
    subprocess.run(
        ["sctk", "rover", *inputs, "-o", tmp_path / "nist", "-f", "0", "-c", "0.6", "-m", *rover_method], check=True
    )
    assert parse_ctm_words(asr("combine", *paths, "--vote", vote).stdout) == parse_ctm_words(
        (tmp_path / "nist").read_text()
    )


def test_transcripts_without_times_are_voted_on_by_id(asr, tmp_path):
    texts = ["u1\tthe cat sat\nu2\tyes\n", "u2\t\nu1\ta cat sat down\n", "u1\tThe hat sat down\n"]
    paths = [tmp_path / f"{number}.tsv" for number in range(3)]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    assert asr("combine", *paths).stdout == "u1\tthe cat sat down\nu2\t\n"
    assert "needs a confidence" in asr("combine", *paths, "--vote", "maximum").stderr
    assert "also an input" in asr("combine", *paths, "-o", paths[0]).stderr
    paths[2].write_text("other1\twords\n")
    assert "same recordings" in asr("combine", *paths).stderr


def test_confidence_decides_between_two_json_transcripts(asr, tmp_path):
    for name, confidence in (("cat", 0.4), ("hat", 0.9)):
        word = {"text": name, "start": 1, "end": 2, "confidence": confidence}
        (tmp_path / f"{name}.json").write_text(
            json.dumps({"audio": "a.wav", "text": name, "segments": [{"words": [word]}]})
        )
    assert json.loads(asr("combine", tmp_path / "cat.json", tmp_path / "hat.json").stdout)["text"] == "hat"


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["could mourning", "Good, morning!", "good morning"], "good morning"),
        (["could mourning", "good,morning", "good morning"], "good morning"),
        (["could mourning", "Good, morning!", "Good, morning!"], "Good, morning!"),
        (["the U.S. <unk>", "the U.S. <unk>", "a U.S."], "the U.S. <unk>"),
        (["paru", "pa:ru", "Pa:ru."], "pa:ru"),
    ],
)
def test_votes_ignore_case_and_punctuation(asr, tmp_path, texts, expected):
    paths = [tmp_path / f"{index}.tsv" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(f"u1\t{text}\n")
    assert asr("combine", *paths).stdout == f"u1\t{expected}\n"


def test_channel_letters_survive(asr, tmp_path):
    (tmp_path / "a.ctm").write_text(ctm := "call A 0.100 0.200 yes 0.500\ncall B 0.100 0.200 no 0.500\n")
    assert asr("combine", tmp_path / "a.ctm", tmp_path / "a.ctm").stdout == ctm
