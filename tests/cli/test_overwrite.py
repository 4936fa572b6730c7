"""No command replaces a recording, an input or someone's work, and an output is skipped only for the same audio."""

import errno
import json
import os
import shutil
import stat
from pathlib import Path

import pympi
import pytest

from asr_cli.overwrite import OverwritePolicy, ProtectedFileError
from asr_cli.provenance import Provenance
from tests.recipes import STORED
from tests.synthetic_audio import generate_sentences, synthesize_speech, write_audio, write_corpus, write_jsonl

TYPED_TEXT = "Typed by a person.\n"
# Each command line, with the suffix of a valid output name.
FILE_COMMANDS = {
    "transcribe corpus/u0.wav --model model -o {}": ".txt",
    "transcribe corpus --model model -o {}": ".tsv",
    "transcribe - --model model -o {}": ".txt",
    "transcribe --corpus corpus/corpus.jsonl --model model -o {}": ".ctm",
    "transcribe --corpus story.eaf --fill --model model -o {}": ".eaf",
    "align corpus/u0.wav spoken.txt --model model -o {}": ".TextGrid",
    "align corpus/u0.wav spoken.txt --model model --manifest {}": ".jsonl",
    "data convert corpus/corpus.jsonl --out {}": ".csv",
    "data convert corpus/corpus.jsonl --out train.jsonl --dev-out {}": ".jsonl",
    "export model -o {}": ".onnx",
    "score corpus/corpus.jsonl hyp.ctm --html {}": ".html",
    "combine hyp.ctm hyp.ctm -o {}": ".ctm",
    "combine hits.json hits.json -o {}": ".tsv",
    "kws search index tama -o {}": ".tsv",
    "kws score hyp.ctm hits.json --keywords words.txt --seconds 1000 --det {}": ".svg",
    "kws convert index {}": ".xml",
    "kws convert words.txt {}": ".tsv",
    "lm build text.txt --order 2 --out {}": ".arpa.gz",
    "lm build text.txt --feed-forward --device cpu --max-minutes 0.005 --out {}": ".safetensors",
    "lm convert model/lm.bin {}": ".lm",
}
DIRECTORY_COMMANDS = ["train corpus/corpus.jsonl --device cpu --out {}", "kws index corpus --model model --out {}"]


@pytest.fixture(scope="module")
def project(asr, tmp_path_factory):
    directory, texts = tmp_path_factory.mktemp("overwrite"), ["tama tok oka", *generate_sentences(5)]
    write_corpus(directory / "corpus", texts)
    for name in ("model", "index"):
        shutil.copytree(STORED / name, directory / name)
    for name, lines in {"spoken.txt": texts[:1], "text.txt": generate_sentences(60), "words.txt": ["tama"]}.items():
        (directory / name).write_text("\n".join(lines), encoding="utf-8")
    hit = {"keyword": "tama", "file": "u0", "start": 0.1, "end": 0.5, "score": 0.9}
    (directory / "hits.json").write_text(json.dumps([hit]))
    (directory / "hyp.ctm").write_text("u0 1 0.1 0.4 tama 0.9\n")
    write_audio(directory / "story.wav", synthesize_speech("ka mo"))
    write_eaf(directory / "story.eaf", "")
    for name, text in {
        "day1/ZOOM0001.wav": "tama tok",
        "day2/ZOOM0001.wav": "oka ka",
        "day2/ZOOM0002.wav": "mo",
    }.items():
        write_audio(directory / name, synthesize_speech(text))
    return directory


@pytest.fixture
def run_command(asr, project, tmp_path, monkeypatch):
    """Run a command line in a copy of the project."""
    monkeypatch.chdir(shutil.copytree(project, tmp_path / "project"))
    monkeypatch.setenv("ASR_MODEL", "model")
    return lambda command: asr(*command.split(), input=Path("story.wav").read_bytes())


@pytest.fixture(params=["attribute", "journal"])
def record_store(request, monkeypatch, tmp_path):
    """Leave only one of the two places for provenance records usable."""

    def raise_unsupported(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    if request.param == "journal":  # as on FAT
        monkeypatch.setattr(os, "setxattr", raise_unsupported, raising=False)
        monkeypatch.setattr(os, "link", raise_unsupported)
        return
    (tmp_path / "not-a-directory").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "not-a-directory"))
    try:
        os.setxattr(tmp_path / "not-a-directory", "user.test", b"")
    except (AttributeError, OSError):
        pytest.skip("the file system has no extended attributes")


def write_eaf(path, text):
    document = pympi.Eaf()
    document.add_annotation("default", 0, 700, text)
    document.to_file(path)


def read_files(directory="."):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def assert_refused(run_command, command, name):
    before = read_files()
    result = run_command(command)
    assert result.exit_code in (1, 2)
    assert name in result.stderr
    assert read_files() == before
    return result.stderr


@pytest.mark.parametrize("command", [*FILE_COMMANDS, *DIRECTORY_COMMANDS])
def test_recording_and_typed_transcript_are_not_replaced(run_command, command):
    for option in ("", "" if command.startswith("kws index") else " --overwrite"):
        assert_refused(run_command, command.format("day1/ZOOM0001.wav") + option, "ZOOM0001.wav")
    for name in {"typed.txt", "typed" + FILE_COMMANDS.get(command, "")}:
        Path(name).write_text(TYPED_TEXT)
        assert "--overwrite" not in assert_refused(run_command, command.format(name), name)


@pytest.mark.parametrize(("command", "suffix"), FILE_COMMANDS.items())
def test_own_output_is_replaced_until_it_is_edited(run_command, command, suffix):
    path, command = Path(f"result{suffix}"), command.format(f"result{suffix}")
    assert run_command(command).exit_code == 0
    path.chmod(0o640)
    os.utime(path, (0, 0))
    names = read_files().keys()
    assert run_command(command).exit_code == 0
    assert (path.stat().st_mtime > 0, stat.S_IMODE(path.stat().st_mode), read_files().keys()) == (True, 0o640, names)
    path.write_bytes(edited := path.read_bytes() + b"edited")
    assert_refused(run_command, command, "was edited")
    assert run_command(f"{command} --overwrite").exit_code == 0
    assert Path(f"{path}.bak").read_bytes() == edited != path.read_bytes()
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@pytest.mark.parametrize(
    "command",
    [
        "transcribe story.wav --hotwords words.txt -o words.txt",
        "transcribe story.wav -o model/model.json",
        "transcribe --corpus corpus -o corpus/corpus.jsonl",
        "transcribe --corpus story.eaf --fill -o story.eaf",
        "align corpus/u0.wav spoken.txt --manifest spoken.txt",
        "data convert corpus --out corpus/corpus.jsonl",
        "export model -o model/network.onnx",
        "score corpus hyp.ctm --html corpus/corpus.jsonl",
        "kws search index tama -o index/index.json",
        "kws convert index index/index.json",
        "lm build corpus --out corpus/corpus.jsonl",
    ],
)
def test_input_is_not_replaced_even_with_overwrite(run_command, command):
    assert_refused(run_command, f"{command} --overwrite", "input")


@pytest.mark.parametrize("make_alias", [shutil.copy, os.link, os.symlink])
def test_recording_is_recognised_under_another_name(run_command, make_alias):
    make_alias("story.wav", "take1.dat")
    assert_refused(run_command, "transcribe day1 -o take1.dat --overwrite", "is a recording")


def test_output_of_another_kind_needs_overwrite(run_command):
    assert run_command("transcribe corpus -o a.ctm").exit_code == 0
    assert "--overwrite" in assert_refused(run_command, "combine hyp.ctm hyp.ctm -o a.ctm", "another kind")


def test_two_outputs_need_different_names(run_command):
    assert_refused(run_command, "align corpus/u0.wav spoken.txt --manifest a.jsonl -o a.jsonl", "different names")


def test_named_file_takes_new_results_and_empty_file_is_usable(run_command, record_store):
    Path("out.txt").touch()
    for audio in ("day1/ZOOM0001.wav", "day2/ZOOM0001.wav"):
        assert run_command(f"transcribe {audio} -o out.txt").exit_code == 0
        assert Path("out.txt").read_text("utf-8") == run_command(f"transcribe {audio}").stdout


def test_manual_elan_file_gets_no_hint_and_a_backup(run_command):
    write_eaf(path := Path("day2/ZOOM0001.eaf"), "a month of work")
    original = path.read_bytes()
    for _ in range(2):
        result = run_command("transcribe day2 -f eaf -o day2/")
        assert (result.exit_code, "--overwrite" in result.stderr, path.read_bytes()) == (0, False, original)
    assert ".bak" in run_command("transcribe day2 -f eaf -o day2/ --overwrite").stderr
    path.write_text(TYPED_TEXT)
    assert run_command("transcribe day2 -f eaf -o day2/ --overwrite").exit_code == 0
    backups = {path.name: path.read_bytes() for path in Path("day2").glob("*.bak*")}
    assert backups == {"ZOOM0001.eaf.bak": original, "ZOOM0001.eaf.bak2": TYPED_TEXT.encode()}


@pytest.mark.parametrize(
    "command",
    [
        "transcribe {} -o out/",
        "transcribe {} -f json -o out/",
        "transcribe {} -o out/ZOOM0001.txt",
        "transcribe --corpus {}.jsonl -f srt -o out/",
        "align {} spoken.txt -f json -o out/",
        "align {} spoken.txt --manifest out/cut.jsonl",
    ],
)
def test_other_recording_of_same_name_is_a_collision(run_command, record_store, command):
    for day in ("day1", "day2"):
        write_jsonl(Path(day, "ZOOM0001.wav.jsonl"), [{"audio_filepath": "ZOOM0001.wav"}])
    for _ in range(2):
        assert run_command(command.format("day1/ZOOM0001.wav")).exit_code == 0
    assert_refused(run_command, command.format("day2/ZOOM0001.wav"), "different recording")


def test_skipping_follows_audio_content_not_path(run_command, record_store):
    assert run_command("transcribe day1 -o out/").exit_code == 0
    Path("day1").rename("moved")
    assert "Skipping 1 already in out; --overwrite redoes them." in run_command("transcribe moved -o out/").stderr
    assert_refused(run_command, "transcribe moved --channel 1 -o out/", "channels")
    first_text = Path("out/ZOOM0001.txt").read_text("utf-8")
    shutil.copytree("day2", "moved", dirs_exist_ok=True)
    assert run_command("transcribe moved -o out/").exit_code == 1
    assert Path("out/ZOOM0001.txt").read_text("utf-8") == first_text
    assert Path("out/ZOOM0002.txt").exists()


def test_output_corrected_by_a_renaming_editor_is_still_skipped(run_command):
    assert run_command("transcribe day1 -o out/").exit_code == 0
    Path("out/swap").write_text(TYPED_TEXT)
    Path("out/swap").replace("out/ZOOM0001.txt")
    result = run_command("transcribe day1 -o out/")
    assert (result.exit_code, "--overwrite" in result.stderr) == (0, False)
    assert Path("out/ZOOM0001.txt").read_text() == TYPED_TEXT


def test_file_without_record_is_verified_by_its_content(run_command):
    Path("out").mkdir()
    Path("out/ZOOM0001.txt").write_text(run_command("transcribe day1/ZOOM0001.wav").stdout, "utf-8")
    assert_refused(run_command, "transcribe day2/ZOOM0001.wav -o out/", "ZOOM0001.txt")
    assert run_command("transcribe day1 -o out/").exit_code == 0
    assert "Skipping 1" in run_command("transcribe day1 -o out/").stderr
    assert_refused(run_command, "transcribe day1/ZOOM0001.wav -o out/ZOOM0001.txt", "ZOOM0001.txt")


@pytest.mark.parametrize("source", ["corpus", "--corpus corpus/corpus.jsonl"])
def test_shards_cannot_share_a_file(run_command, record_store, source):
    for _ in range(2):
        assert run_command(f"transcribe {source} --shard 1/2 -o hyp.tsv").exit_code == 0
    assert_refused(run_command, f"transcribe {source} --shard 2/2 -o hyp.tsv", "other shards")
    assert run_command(f"transcribe {source} -o hyp.tsv").exit_code == 0
    assert_refused(run_command, f"transcribe {source} --shard 1/2 -o hyp.tsv", "other shards")
    assert len(Path("hyp.tsv").read_text("utf-8").splitlines()) == 6


def test_shards_name_recordings_as_the_whole_run_does(run_command):
    rows = [
        {"audio_filepath": f"{day}/ZOOM0001.wav", "offset": offset, "duration": 0.3}
        for day in ("day1", "day2")
        for offset in (0, 0.3)
    ]
    write_jsonl(Path("days.jsonl"), rows)
    for shard in ("1/2", "2/2"):
        assert run_command(f"transcribe --corpus days.jsonl --shard {shard} -f ctm -o out/").exit_code == 0
    assert {path.as_posix() for path in read_files("out")} == {"out/day1/ZOOM0001.ctm", "out/day2/ZOOM0001.ctm"}
    assert "Skipping 2" in run_command("transcribe --corpus days.jsonl -f ctm -o out/").stderr


@pytest.mark.parametrize("moment", ["while writing", "after the last check"])
def test_slower_of_two_concurrent_shards_fails(tmp_path, moment):
    path, policy = tmp_path / "hyp.tsv", OverwritePolicy()

    def write_first_shard(*_):
        with policy.write_file(path, Provenance("transcript", selection="1/2")) as temporary_path:
            temporary_path.write_text("first")

    on_commit = None if moment == "while writing" else write_first_shard
    with (
        pytest.raises(ProtectedFileError, match="other shards"),
        policy.write_file(path, Provenance("transcript", selection="2/2"), on_commit) as temporary_path,
    ):
        temporary_path.write_text("second")
        if not on_commit:
            write_first_shard()
    assert read_files(tmp_path) == {path: b"first"}


def test_accepted_draft_is_not_replaced(run_command):
    command = "transcribe day1/ZOOM0001.wav -o day1/ZOOM0001.txt"
    assert run_command(command).exit_code == 0
    assert_refused(run_command, "align day1/ZOOM0001.wav day1/ZOOM0001.txt --manifest cut.jsonl", "unedited draft")
    assert run_command("data accept day1").exit_code == 0
    assert_refused(run_command, command, "ZOOM0001.txt")


def test_converting_pipelines_keeps_recordings_in_the_audio_directory(run_command):
    Path("kaldi").mkdir()
    Path("kaldi/wav.scp").write_text("a cat story.wav |\n")
    Path("kaldi/text").write_text("a ka mo\n")
    for _ in range(2):
        assert run_command("data convert kaldi --run-pipelines --out new.jsonl").exit_code == 0
    write_audio(Path("old-audio/000001.wav"), synthesize_speech("tok"))
    assert_refused(run_command, "data convert kaldi --run-pipelines --out old.jsonl --overwrite", "is a recording")
    assert_refused(run_command, "data convert kaldi --run-pipelines --out kaldi/wav.scp --overwrite", "also an input")
