import json

import pytest

from asr_cli import AsrError
from asr_cli.formats.kws.records import Hit, Keyword
from asr_cli.keywords.matching import match_hits
from asr_cli.keywords.reference import KeywordReference
from asr_cli.keywords.twv import compute_twv
from asr_cli.transcript import Segment, Transcript, Word


@pytest.mark.parametrize(
    ("name", "ecf", "expected"),
    [
        ("test5", "test5.short", {"atwv": 0.6333, "mtwv": 0.6333, "mtwv_threshold": 0.345, "misses": 8}),
        ("test6", "test6", {"atwv": -36.6813, "mtwv": 0.2, "mtwv_threshold": 0.901, "false_alarms": 10}),
    ],
)
def test_nist_samples_give_published_twv(asr, shared, tmp_path, name, ecf, expected):
    base = shared / "formats/kws"
    options = [
        "--keywords",
        base / f"{name}.kwlist.xml",
        "--ecf",
        base / f"{ecf}.ecf.xml",
        "--det",
        tmp_path / "det.svg",
    ]
    result = asr("kws", "score", base / f"{name}.rttm", base / f"{name}.kwslist.xml", *options, "--json")
    assert {key: json.loads(result.stdout)[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    assert "<svg" in (tmp_path / "det.svg").read_text()


def test_twv_of_small_example():
    word_starts = [("no", 1.0), ("no", 2.0), ("way", 2.6), ("no", 9.0), ("way", 10.1)]
    words = tuple(Word(text, start, start + 0.4, 1) for text, start in word_starts)
    reference = KeywordReference([Transcript((Segment(0, 11, "", words),), 11, "x/a_b")])
    hits = [Hit("no", "/audio/x/A b.wav", *times) for times in [(1.6, 1.8, 0.9), (0.8, 1, 0.8), (5, 6, 0.7)]]
    keywords = [Keyword(text, text) for text in ("no", "No way", "absent")]
    hits_by_keyword = {"no": hits, "absent": [Hit("absent", "x/a", 0, 1, 1)]}
    result = compute_twv(match_hits(keywords, hits_by_keyword, reference, []), 10_002)
    assert (result.keyword_count, result.occurrence_count, result.correct_count, result.false_alarm_count) == (
        2,
        4,
        2,
        1,
    )
    assert (result.atwv, result.mtwv, result.mtwv_threshold) == pytest.approx(((2 / 3 - 0.1) / 2, 1 / 3, 0.8))
    with pytest.raises(AsrError, match="no hit is in a recording"):
        match_hits(keywords, {"no": [Hit("no", "other", 0, 1, 1)]}, reference, [])
