import json
import sys

import numpy as np
import pytest

from asr_cli.corpus.reading import read_corpus
from tests.corpus.samples import write_file, write_jsonl, write_two_speaker_eaf
from tests.synthetic_audio import generate_tone, synthesize_speech, write_audio


@pytest.fixture
def manifest(tmp_path):
    write_audio(tmp_path / "a.wav", generate_tone(10))
    rows = [
        {"audio_filepath": "a.wav", "offset": n, "duration": 1, "speaker": f"s{n % 5}", "text": "Hi"} for n in range(10)
    ]
    return write_jsonl(tmp_path / "list.jsonl", rows)


def append_rows(manifest, *lines):
    write_file(manifest, manifest.read_text() + "\n".join(lines))


def test_check_summarizes_a_valid_corpus(asr, manifest):
    result = asr("data", "check", manifest, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["utterances"], report["speakers"], report["problems"]) == (0, 10, 5, [])
    assert report["hours"] == pytest.approx(10 / 3600)
    assert report["durations"][1] == {"from": 1, "to": 2, "utterances": 10}
    assert [(item["character"], item["count"]) for item in report["alphabet"]] == [("h", 10), ("i", 10)]
    assert "10 utterances, 10 s, in 1 recording" in asr("data", "check", manifest).stdout


def test_check_reports_every_error_and_counts_every_row(asr, manifest):
    append_rows(manifest, '{"path": "gone.wav"}', "{", '{"path": "a.wav", "offset": 9, "duration": 6}')
    result = asr("data", "check", manifest, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["utterances"], report["usable"]) == (1, 13, 10)
    assert [(item["file"], item["row"]) for item in report["problems"]] == [(str(manifest), n) for n in (11, 12, 13)]
    assert f"{manifest}:11: its audio" in asr("data", "check", manifest).stdout


def test_check_notes_rows_that_are_suspicious(asr, manifest):
    write_audio(manifest.with_name("zeros.wav"), np.zeros(8000))
    append_rows(manifest, json.dumps({"path": "zeros.wav", "text": "hi " * 20}), '{"path": "a.wav", "duration": 1}')
    notes = "\n".join(json.loads(asr("data", "check", manifest, "--json").stdout)["notes"])
    for warning, row in {"silent audio": 11, "per second": 11, "no transcript": 12, "an earlier row": 12}.items():
        assert f"{warning}, in {manifest}:{row}" in notes


def test_check_reports_overlap_between_corpora(asr, manifest):
    dev = write_file(manifest.with_name("dev.csv"), "path,speaker,text\na.wav,s1,hi!\na.wav,new,ŋ\n")
    report = json.loads(asr("data", "check", manifest, dev, "--json").stdout)
    assert [report["overlaps"][0][key] for key in ("speakers", "recordings", "sentences")] == [1, 1, 1]
    assert [item["utterances"] for item in report["corpora"]] == [10, 2]
    assert "U+014B" in report["notes"][0]


def test_check_applies_a_recipes_text_rules(asr, manifest):
    recipe = write_file(manifest.with_name("recipe.toml"), "[text]\nlowercase = false\n")
    assert "2 characters: H i" in asr("data", "check", manifest, "--config", recipe).stdout


def test_check_with_a_model_finds_the_wrong_transcript(asr, tmp_path, toy_model):
    spoken_texts = ["ka mo", "ta tok", "oka kam", "moŋ ako"]
    for number, text in enumerate(spoken_texts):
        write_audio(tmp_path / f"{number}.wav", synthesize_speech(text))
        write_file(tmp_path / f"{number}.txt", "tama ŋa" if number == 2 else text)
    arguments = ("data", "check", tmp_path, "--model", toy_model, "--worst", 1)
    (worst,) = json.loads(asr(*arguments, "--json").stdout)["worst_fits"]
    assert (worst["id"], worst["text"], worst["heard"]) == ("2", "tama ŋa", "oka kam")
    assert "hypothesis: oka kam" in asr(*arguments).stdout


def test_convert_writes_a_manifest_with_the_same_rows(asr, tmp_path):
    write_audio(tmp_path / "elan/talk.wav", generate_tone(2.4))
    write_two_speaker_eaf(tmp_path / "elan/talk.eaf")
    result = asr("data", "convert", tmp_path / "elan", "--tier", "tx@*", "--out", tmp_path / "all.jsonl")
    assert result.exit_code == 0
    assert json.loads((tmp_path / "all.jsonl").read_text().splitlines()[1]) == {
        **{"id": "talk-0002", "audio_filepath": "elan/talk.wav", "offset": 0.8, "duration": 1.6},
        **{"speaker": "B", "text": "imanalla"},
    }


def test_convert_splits_by_speaker_and_reports_skipped_rows(asr, manifest):
    append_rows(manifest, '{"path": "gone.wav"}')
    train, dev = manifest.with_name("train.jsonl"), manifest.with_name("dev.jsonl")
    result = asr("data", "convert", manifest, "--out", train, "--dev-out", dev, "--dev-share", 0.2)
    assert result.exit_code == 1
    assert "Split by speaker" in result.stderr and "list.jsonl:11" in result.stderr
    assert [len({item.speaker for item in read_corpus(path).utterances}) for path in (train, dev)] == [4, 1]


@pytest.mark.parametrize("target", ["list.jsonl", "a.wav"])
def test_convert_never_replaces_its_input(asr, manifest, target):
    before = manifest.with_name(target).read_bytes()
    assert asr("data", "convert", manifest, "--out", manifest.with_name(target)).exit_code == 2
    assert manifest.with_name(target).read_bytes() == before


def test_convert_saves_what_pipelines_produce(asr, tmp_path):
    audio = write_audio(tmp_path / "a.wav", generate_tone(1))
    script = write_file(tmp_path / "cat.py", f"import sys; sys.stdout.buffer.write(open({str(audio)!r}, 'rb').read())")
    write_file(tmp_path / "kaldi/wav.scp", f'u1 "{sys.executable}" "{script}" |\n')
    arguments = ("data", "convert", tmp_path / "kaldi", "--out", tmp_path / "all.jsonl")
    assert asr(*arguments).exit_code == 1
    assert "pass --run-pipelines" in asr("data", "check", tmp_path / "kaldi").stdout
    assert asr(*arguments, "--run-pipelines").exit_code == 0
    assert json.loads(asr("data", "check", tmp_path / "all.jsonl", "--json").stdout)["hours"] == 1 / 3600


def test_convert_takes_the_dev_set_from_the_split_column(asr, manifest):
    rows = [{"path": "a.wav", "text": name, "split": name} for name in ("train", "dev", "test")]
    paths = [manifest.with_name(f"{name}.jsonl") for name in ("train", "dev")]
    assert asr("data", "convert", write_jsonl(manifest, rows), "--out", paths[0], "--dev-out", paths[1]).exit_code == 0
    assert [utterance.text for utterance in read_corpus(paths).utterances] == ["train", "dev"]
