import json

from asr_cli.formats.kws.hit_list import render_hits
from asr_cli.formats.kws.records import Hit


def test_overlapping_hits_are_merged(asr, tmp_path):
    first = [Hit("yes", "a.wav", 1, 1.5, 0.5), Hit("yes", "a.wav", 5, 6, 0.8)]
    second = [Hit("yes", "a.wav", 1.1, 1.4, 0.7), Hit("yes", "b.wav", 1, 1.5, 0.16)]
    for name, hits in (("1.json", first), ("2.tsv", second)):
        (tmp_path / name).write_text(render_hits(hits, name[2:]))
    merged = json.loads(asr("combine", tmp_path / "1.json", tmp_path / "2.tsv").stdout)
    expected = [(1.1, 0.6, True), (5, 0.2, False), (1, 0.04, False)]
    assert [(hit["start"], hit["score"], hit["accepted"]) for hit in merged] == expected
