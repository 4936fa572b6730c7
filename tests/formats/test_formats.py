import csv
import json
import shutil
import subprocess

import pytest

import asr_cli
from asr_cli.corpus.reading import CorpusOptions, read_corpus
from asr_cli.formats.registry import FORMATS
from asr_cli.transcript import Hypothesis, Segment, Word
from tests.formats.transcripts import AWKWARD, SIMPLE, TWO_CHANNELS, make_segment, make_transcript

AS_TEXT = AWKWARD.replace("\t", " ")


@pytest.fixture
def save(tmp_path):
    def save(name, *transcripts):
        path = tmp_path / f"talk{FORMATS[name].suffix}"
        path.write_text("".join(map(FORMATS[name].render_transcript, transcripts)), encoding="utf-8")
        return path

    return save


def test_text_is_bare_unless_channels_were_split():
    assert FORMATS["txt"].render_transcript(SIMPLE) == "alli puncha ŋa\n"
    assert (
        FORMATS["txt"].render_transcript(TWO_CHANNELS) == "[channel 1] hello there\n[channel 2] hi\n[channel 1] bye\n"
    )


def test_rows_keep_channels_apart():
    assert FORMATS["tsv"].render_transcript(SIMPLE) == "talk\talli puncha ŋa\n"
    assert FORMATS["tsv"].render_transcript(TWO_CHANNELS) == "talk-channel1\thello there bye\ntalk-channel2\thi\n"
    assert FORMATS["ctm"].render_transcript(TWO_CHANNELS).splitlines()[-1] == "talk 2 1.200 0.300 hi 0.900"


@pytest.mark.parametrize("text", [AWKWARD, '"open', "+1", "-a", "@b"])
def test_a_spreadsheet_sees_two_cells_of_text(save, text):
    with save("tsv", make_transcript(make_segment(text), name="=x"), SIMPLE).open(encoding="utf-8") as file:
        first, _ = csv.reader(file, "excel-tab")
    assert first == [" =x", " " + text.replace("\t", " ")]


@pytest.mark.parametrize("name", ["tsv", "json", "trn"])
def test_scoring_reads_joined_transcripts_back(save, tmp_path, name):
    transcripts = [SIMPLE, make_transcript(name="silent 1"), make_transcript(make_segment('=1+1 "a"'), name="-x/y")]
    reference = tmp_path / "reference.jsonl"
    reference.write_text("".join(json.dumps({"id": t.id, "path": "a.wav", "text": t.text}) + "\n" for t in transcripts))
    result = asr_cli.score(reference, save(name, *transcripts))
    assert result.wer == 0


def test_json_holds_everything():
    best = Hypothesis("ŋa", -1.5, -1.0, float("-inf"))
    line = FORMATS["json"].render_transcript(make_transcript(make_segment("ŋa", 1, channel=2, hypotheses=(best,))))
    words = [{"text": "ŋa", "start": 1, "end": 1.3, "confidence": 0.9}]
    hypotheses = [{"text": "ŋa", "score": -1.5, "acoustic_score": -1, "lm_score": None}]
    segments = [{"start": 1, "end": 1.3, "text": "ŋa", "channel": 2, "words": words, "hypotheses": hypotheses}]
    assert json.loads(line) == {"id": "talk", "audio": "talk.wav", "duration": 10, "text": "ŋa", "segments": segments}
    assert line.count("\n") == 1


def test_the_n_best_are_ranked_rows():
    ranked = make_transcript(make_segment("a", hypotheses=(Hypothesis("a", -1, -2, -3), Hypothesis("b", -4, -5, -6))))
    rows = ["0.00\t0.30\t1\t-1.000\t-2.000\t-3.000\ta", "0.00\t0.30\t2\t-4.000\t-5.000\t-6.000\tb"]
    assert FORMATS["txt"].render_transcript(ranked).splitlines() == rows
    assert FORMATS["tsv"].render_transcript(ranked).splitlines() == [f"talk\t{row}" for row in rows]


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's sctk")
@pytest.mark.parametrize(
    ("name", "kind", "reference", "options"),
    [
        ("ctm", "stm", "talk 1 a 0 10 hello there bye\ntalk 2 b 0 10 hi\n", []),
        ("trn", "trn", "hello there bye (talk-channel1)\nhi (talk-channel2)\n", ["-i", "spu_id"]),
    ],
)
def test_sclite_reads_the_nist_formats(save, tmp_path, name, kind, reference, options):
    (tmp_path / "reference").write_text(reference)
    files = ["-r", tmp_path / "reference", kind, "-h", save(name, TWO_CHANNELS), name]
    report = subprocess.check_output(["sctk", "sclite", *files, *options, "-o", "rsum", "stdout"], text=True)
    total = next(line for line in report.splitlines() if "Sum" in line).replace("|", " ").split()
    assert total[1:7] == ["2", "4", "4", "0", "0", "0"]


def read_praatio_tiers(path):
    grid = pytest.importorskip("praatio.textgrid").openTextgrid(path, False, reportingMode="error")
    return {tier.name: [(round(a * 1000), round(b * 1000), text) for a, b, text in tier.entries] for tier in grid.tiers}


def read_pympi_tiers(path):
    document = pytest.importorskip("pympi").Elan.Eaf(path)
    return {name: document.get_annotation_data_for_tier(name) for name in document.get_tier_names()}


@pytest.mark.parametrize(("name", "parse"), [("textgrid", read_praatio_tiers), ("eaf", read_pympi_tiers)])
class TestTiers:
    def test_utterances_and_words(self, save, name, parse):
        assert parse(save(name, SIMPLE)) == {
            "utterances": [(1000, 1700, "alli puncha"), (5000, 5300, "ŋa")],
            "words": [(1000, 1300, "alli"), (1400, 1700, "puncha"), (5000, 5300, "ŋa")],
        }

    def test_each_channel_has_its_own(self, save, name, parse):
        tiers = parse(save(name, TWO_CHANNELS))
        assert (len(tiers), tiers["words@channel2"]) == (4, [(1200, 1500, "hi")])

    def test_special_text_stays_text(self, save, name, parse):
        path = save(name, make_transcript(make_segment(AWKWARD + "\x00")))
        # Praat would display an unescaped \an as a symbol.
        expected = AS_TEXT.replace("\\an", "\\bsan") if name == "textgrid" else AS_TEXT
        assert parse(path)["utterances"][0][2] == expected
        assert read_corpus(path, CorpusOptions(("utterances",))).utterances[0].text == AS_TEXT

    def test_words_that_collide_are_moved_apart(self, save, name, parse):
        words = (Word("a", 1, 1, 1), Word("b", 1, 2.5, 1), Word("c", 2, 3, 1))
        tiers = parse(save(name, make_transcript(Segment(1, 3, "a b c", words), duration=2.9)))
        assert tiers["words"] == [(1000, 1001, "a"), (1001, 2500, "b"), (2500, 3000, "c")]

    def test_overlapping_turns_keep_their_times(self, save, name, parse):
        tiers = parse(save(name, make_transcript(make_segment("a b c d", 1), make_segment("x", 1.5))))
        assert (tiers["utterances"], tiers["words2"]) == ([(1000, 2500, "a b c d")], [(1500, 1800, "x")])

    def test_silence_gives_empty_ones(self, save, name, parse):
        assert parse(save(name, make_transcript(duration=0))) == {"utterances": [], "words": []}
