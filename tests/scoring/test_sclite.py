import random
import re

import pytest

from asr_cli import score
from asr_cli.scoring import sclite
from asr_cli.scoring.config import ScliteNormalizer
from tests.scoring.oracle import get_edits, make_random_text, needs_sclite, run_sclite, write_trn

PLAIN = ["a", "b", "c", "A", "d"]
MARKED = ["ab", "abc", "bc", "a", "(ab)", "(a)", "(AB-)", "ab-", "a-", "-c", "-bc", "-b-", "a-b", "-"]
CASES = {
    "plain": (PLAIN, 0, [], {}),
    "alternatives": ([*PLAIN, "@"], 0.25, [], {}),
    "marks without flags": (MARKED, 0.1, [], {}),
    "optional words": (MARKED, 0.1, ["-D"], {"optional_words": True}),
    "fragments": (MARKED, 0.1, ["-F"], {"fragments": True}),
    "both": (MARKED, 0.1, ["-D", "-F"], {"optional_words": True, "fragments": True}),
    "characters": (["a", "b", "ab", "ba", "abb", "c"], 0.25, ["-c"], {"unit": "char"}),
    "no hyphens": (
        ["a", "a-b", "ab", "b-", "(ab)"],
        0,
        ["-c", "DH", "-D"],
        {"unit": "char", "delete_hyphens": True, "optional_words": True},
    ),
    "mixed": (["ab", "中文", "中ab", "文", "b"], 0, ["-e", "utf-8", "-c", "NOASCII"], {"unit": "mixed"}),
    "case kept": (PLAIN, 0, ["-s"], {"rules": ScliteNormalizer(lowercase=False)}),
    "not ASCII": (["é", "É", "e\u0301", "a\u00a0b", "a", "b"], 0.1, [], {}),
    "tags": (["a", "a;x", "a\\;x", "a*", "b;;y", "b", "a/b"], 0, [], {}),
}


@needs_sclite
@pytest.mark.parametrize("case", CASES)
def test_random_alignments_match_sclite(tmp_path, case):
    words, alternatives, flags, options = CASES[case]
    rng = random.Random(case)
    files = [
        write_trn(tmp_path / name, [make_random_text(rng, words, 12, alternatives) for _ in range(1_000)])
        for name in ("ref.trn", "hyp.trn")
    ]
    assert get_edits(score(*files, costs="sclite", **options)) == run_sclite(*files, *flags)


@needs_sclite
def test_float32_rounding_breaks_ties_as_in_sclite(tmp_path):
    rng = random.Random(1)
    files = [
        write_trn(tmp_path / name, [make_random_text(rng, PLAIN, 600, 0.15) for _ in range(8)])
        for name in ("ref.trn", "hyp.trn")
    ]
    assert get_edits(score(*files, costs="sclite")) == run_sclite(*files)


def test_interpreted_and_compiled_kernels_agree(tmp_path, monkeypatch):
    rng = random.Random(2)
    files = [
        write_trn(tmp_path / name, [make_random_text(rng, MARKED, 8, 0.2) for _ in range(150)])
        for name in ("r.trn", "h.trn")
    ]
    results = []
    for cells in (0, 10**9):
        monkeypatch.setattr(sclite, "_MAX_INTERPRETED_CELLS", cells)
        results.append(score(*files, costs="sclite", optional_words=True, fragments=True).alignments)
    assert results[0] == results[1]


def make_random_recording(rng, name, channel):
    """STM and CTM lines on a grid of tenths, so that many words have their middle on a boundary."""
    stm, ctm, time = [], [], rng.randint(0, 5)
    for _ in range(rng.randint(1, 6)):
        start = time + rng.choice([0, 0, 3])
        time = start + rng.randint(1, 15)
        speaker, text = rng.choice(
            [("inter_segment_gap", ""), ("ann", "IGNORE_TIME_SEGMENT_IN_SCORING")]
            + [(speaker, make_random_text(rng, PLAIN, 6, 0.15)) for speaker in ("ann", "bob", "cy") * 2]
        )
        stm.append(f"{name} {channel} {speaker} {start / 10} {time / 10} <o,f> {text}\n")
    for start in range(0, time + 5, 2):
        word = f"{name} {channel} {start / 10} {rng.choice([0.1, 0.2])} "
        if start and rng.random() < 0.1:
            mark = f"{name} {channel} * * "
            ctm += [
                mark + "<ALT_BEGIN>\n",
                word + "a\n",
                mark + "<ALT>\n",
                word + rng.choice("b@") + "\n",
                mark + "<ALT_END>\n",
            ]
        elif start < 6 or rng.random() < 0.8:
            ctm.append(word + rng.choice(PLAIN) + " 0.9\n")
    return stm, ctm


@needs_sclite
def test_ctm_words_are_assigned_to_stm_segments_as_in_sclite(tmp_path):
    rng = random.Random(3)
    recordings = [make_random_recording(rng, f"talk{index:03}", channel) for index in range(200) for channel in "AB"]
    files = tmp_path / "ref.stm", tmp_path / "hyp.ctm"
    for side, path in enumerate(files):
        path.write_text("".join(line for recording in recordings for line in recording[side]))
    assert get_edits(score(*files, costs="sclite")) == run_sclite(*files)


@pytest.mark.parametrize(
    ("report", "options"),
    [
        ("test7_noD", {"fragments": True}),
        ("test7", {"fragments": True, "optional_words": True}),
        ("test7_5", {"unit": "char", "delete_hyphens": True}),
    ],
)
def test_nist_samples_give_their_published_counts_for_each_speaker(shared, report, options):
    directory = shared / "formats/sclite"
    rows = re.findall(
        r"\| (\w+) +\| +\d+ +\d+ \| +(\d+) +(\d+) +(\d+) +(\d+) ", (directory / f"expected/{report}.raw").read_text()
    )
    result = score(directory / "tests.ref", directory / "tests.hyp", costs="sclite", **options)
    actual = {
        name: (c.correct, c.substitutions, c.deletions, c.insertions)
        for name, c in (result.speakers | {"Sum": result.counts}).items()
    }
    assert actual == {name: tuple(map(int, counts)) for name, *counts in rows}


@needs_sclite
@pytest.mark.parametrize(
    "pattern",
    ["tests.{}", "tests.{}.utf8-2bytes", "tests.{}.utf8-3bytes", "test.turkish.{}", "test.ukranian.{}"],
)
def test_nist_samples_match_sclite_with_default_options(shared, pattern):
    files = [shared / "formats/sclite" / pattern.format(side) for side in ("ref", "hyp")]
    assert get_edits(score(*files, costs="sclite")) == run_sclite(*files)


@pytest.mark.parametrize(("system", "percent"), [("rover", 3.9), ("sys1", 6.5), ("sys2", 3.9), ("sys3", 33.3)])
def test_nist_ctm_samples_give_their_published_rates(shared, system, percent):
    result = score(shared / "formats/rover/ref.stm", shared / f"formats/rover/{system}.ctm", costs="sclite")
    assert round(100 * result.wer, 1) == percent
