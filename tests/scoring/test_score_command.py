import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from asr_cli.cli import score as score_command
from asr_cli.cli.recognizer_options import RecognizerOptions
from asr_cli.formats.registry import FORMATS
from asr_cli.text.rules import TextRules
from asr_cli.transcript import Segment, Transcript


@pytest.fixture
def files(tmp_path):
    (tmp_path / "ref.trn").write_text("THE CAT SAT (ann-1)\nHello, (uh) world (bob-1)\ngone (bob-2)\n")
    (tmp_path / "hyp.tsv").write_text("bob-1\thello world\nann-1\tthe hat sat down\n")
    return tmp_path / "ref.trn", tmp_path / "hyp.tsv"


def test_json_has_the_rates_and_counts(asr, files):
    run = asr("score", *files, "--json")
    result = json.loads(run.stdout)
    assert [result[key] for key in ("wer", "substitutions", "deletions", "insertions")] == [0.5, 1, 1, 1]
    assert result["cer"] == 10 / 26
    assert (result["missing"], result["speakers"]["ann"]["errors"], run.exit_code) == (["bob-2"], 2, 0)
    assert "missing hypothesis, counted as deleted" in run.stderr


def test_table_shows_alignments_speakers_costs_and_rules(asr, files):
    lines = [" ".join(line.split()) for line in asr("score", *files).stdout.splitlines()]
    assert lines[:4] == ["ann-1: errors 2 of 3", "REF the cat sat ****", "HYP the hat sat down", "S I"]
    assert {"WER 50.00 % 6 4 1 1 1 words", "bob 33.33 % 3 2 0 1 0", "Costs: unit (every error 1)"} <= set(lines)
    assert "Text rules: NFC, lower case, punctuation removed, tags removed" in lines
    assert "1 × cat → hat 1 × gone 1 × down" in lines


@pytest.mark.parametrize(
    ("options", "errors", "total"),
    [
        ("--no-rules", 7, 7),
        ("--keep-case", 6, 6),
        ("--keep ,", 4, 6),
        ("--costs sclite", 5, 7),
        ("--costs sclite -D", 4, 7),
        ("--costs sclite --keep-case", 7, 7),
        ("--costs sclite --rules", 3, 6),
        ("--skip-missing", 2, 5),
        ("--unit char", 9, 23),
    ],
)
def test_options_change_what_is_counted(asr, files, options, errors, total):
    result = json.loads(asr("score", *files, "--json", *options.split()).stdout)
    assert (result["errors"], result["total"]) == (errors, total)


def test_list_of_phones_and_standard_input(asr, tmp_path):
    (tmp_path / "phones.txt").write_text("ts\na\n")
    (tmp_path / "ref.txt").write_text("tsa\n")
    run = asr("score", tmp_path / "ref.txt", "-", "--phones", tmp_path / "phones.txt", "--json", input="ta\n")
    assert json.loads(run.stdout)["confusions"] == [{"reference": "ts", "hypothesis": "t", "count": 1}]


def test_two_systems_are_compared(asr, files):
    result = json.loads(asr("score", *files, "--compare", files[0], "--json").stdout)
    assert (result["second"]["wer"], result["comparison"]["difference"], result["comparison"]["better"]) == (0, -0.5, 2)
    assert "differs by -50.00 points" in asr("score", *files, "--compare", files[0]).stdout
    assert "--compare" in asr("score", *files, files[1]).stderr


def test_model_normalizer_is_used_and_failures_count_as_missing(asr, tmp_path, monkeypatch):
    def transcribe(_, utterances):
        yield utterances[0], Transcript((Segment(0, 1, "xu a"),), 1)
        yield utterances[1], utterances[1].make_error("is damaged")

    monkeypatch.setattr(RecognizerOptions, "load_recognizer", lambda _: SimpleNamespace(normalizer=TextRules(keep="!")))
    monkeypatch.setattr(score_command, "transcribe_with_progress", transcribe)
    (tmp_path / "test.csv").write_text("path,sentence\none.wav,!Xu a.\ntwo.wav,b\n")
    run = asr("score", tmp_path / "test.csv", "--model", "any", "--json")
    result = json.loads(run.stdout)
    assert (result["substitutions"], result["deletions"], result["missing"], run.exit_code) == (1, 1, ["two"], 1)


def test_tables_escape_markup_and_control_characters(asr, tmp_path):
    (tmp_path / "ref.tsv").write_text("[red]id\t[bold]a[/bold] :smile: \x1b[2J =1+1\n")
    (tmp_path / "hyp.tsv").write_text("[red]id\t\n")
    output = asr("score", tmp_path / "ref.tsv", tmp_path / "hyp.tsv", "--costs", "sclite").stdout
    assert "[red]id" in output and "[bold]a[/bold] :smile: �[2j =1+1" in output and "\x1b" not in output


def test_usage_errors_are_one_line(asr, files):
    for arguments, code, reason in [
        ([files[0]], 2, "give a hypothesis file"),
        ([files[0], "absent.tsv"], 1, "absent.tsv: cannot be read"),
        ([*files, "--greedy"], 2, "need --model"),
        ([files[0], "--model", "any"], 1, "names no audio"),
        ([*files, "--html", files[1]], 2, "is also an input"),
    ]:
        run = asr("score", *arguments)
        assert (run.exit_code, run.stderr.count("\n")) == (code, 1) and reason in run.stderr


@pytest.mark.parametrize("costs", ["unit", "sclite"])
def test_small_files_load_no_heavy_library(files, costs):
    command = [sys.executable, "-X", "importtime", "-m", "asr_cli", "score", *files, "--costs", costs]
    log = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "rapidfuzz" in imported and not imported & {"numba", "av", "torch", "onnxruntime"}


def test_every_compared_system_is_reported(asr, files, tmp_path):
    (tmp_path / "other").mkdir()
    (third := tmp_path / "other" / files[0].name).write_text("the cat (ann-1)\nhello world (bob-1)\ngone (bob-2)\n")
    arguments = ["score", *files, "--compare", files[0], "--compare", third]
    result = json.loads(asr(*arguments, "--json").stdout)
    assert [(each["name"], each["result"]["errors"]) for each in result["comparisons"]] == [
        (str(files[0]), 0),
        (str(third), 1),
    ]
    assert asr(*arguments, "--html", tmp_path / "report.html").stdout.count("differs by") == 2
    assert (tmp_path / "report.html").read_text().count("Compared with") == 2


def test_each_tier_pattern_may_match_only_one_side(asr, tmp_path):
    paths = [tmp_path / side / "talk.TextGrid" for side in ("ref", "hyp")]
    for path, text, tier in zip(paths, ("up down", "up town"), ("speech", "utterances"), strict=True):
        path.parent.mkdir()
        textgrid = FORMATS["textgrid"].render_transcript(Transcript((Segment(0, 1, text),), 1))
        path.write_text(textgrid.replace('"utterances"', f'"{tier}"'))
    arguments = ["score", *paths, "--tier", "spe*", "--tier", "utter*", "--json"]
    assert json.loads(asr(*arguments).stdout)["wer"] == 0.5
    assert "has no tier 'typo'" in asr(*arguments, "--tier", "typo").stderr


@pytest.mark.parametrize(
    ("reference", "hypothesis", "options", "expected"),
    [
        ("pa:ru ne!ka", "pa:ru ne!ko", "", (1, 2)),
        ("pa:ru ne!ka", "pa:ru ne!ko", "--keep-case", (1, 2)),
        ("pa:ru ne!ka", "pa:ru ne!ko", "--no-learn-rules", (1, 4)),
        ("Ilık kapı", "ılık kapı", "", (0, 2)),
        ("KAPI", "kapı", "--turkic-case", (0, 1)),
        ("سـلام\u200f", "سلام", "", (0, 1)),
    ],
)
def test_rules_are_learned_from_the_references(asr, tmp_path, reference, hypothesis, options, expected):
    for name, text in (("ref", reference), ("hyp", hypothesis)):
        (tmp_path / name).write_text(f"u1\t{text}\n", encoding="utf-8")
    result = json.loads(asr("score", tmp_path / "ref", tmp_path / "hyp", "--json", *options.split()).stdout)
    assert (result["errors"], result["total"]) == expected
