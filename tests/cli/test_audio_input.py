import json
import ntpath
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import PureWindowsPath
from types import SimpleNamespace

import numpy as np
import pytest

from asr_cli.cli import destination, main
from asr_cli.cli.wildcards import expand_path_arguments
from asr_cli.corpus import ids
from asr_cli.recognition import recordings
from tests.audio.containers import overwrite_packets, write_tracks
from tests.recipes import ROOT
from tests.synthetic_audio import synthesize_speech, write_audio, write_jsonl


@pytest.fixture
def transcribe(asr, toy_model):
    return lambda *arguments, **options: asr("transcribe", *arguments, "--model", toy_model, **options)


@pytest.fixture
def two_tracks(tmp_path):
    """Two stereo tracks, of which the second is the default and starts 2 s late."""
    tracks = [[(0, synthesize_speech("ka mo"))], [(2, synthesize_speech("tok tama"))]]
    return write_tracks(tmp_path / "a.mkv", tracks, codec="flac", default_track=2, layout="stereo")


def test_default_track_is_read_and_the_other_is_reported(transcribe, two_tracks):
    result = transcribe(two_tracks)
    assert result.stdout == "tok tama\n"
    assert "has 2 audio tracks; reading only track 2 (track 1 is --channel 3)" in result.stderr


@pytest.mark.parametrize("options", [("--track", 1), ("--channel", 3), ("--track", 1, "--channel", 2)])
def test_another_track_can_be_selected(transcribe, two_tracks, options):
    for result in (transcribe(two_tracks, *options), transcribe("-", *options, input=two_tracks.read_bytes())):
        assert result.stdout == "ka mo\n"
        assert "audio tracks" not in result.stderr


def test_tracks_can_be_split_on_one_timeline(transcribe, two_tracks):
    transcript = json.loads(transcribe(two_tracks, "--track", "split", "-f", "json").stdout)
    assert [(segment["channel"], segment["text"]) for segment in transcript["segments"]] == [
        (1, "ka mo"),
        (2, "tok tama"),
    ]
    assert transcript["segments"][1]["words"][0]["start"] == pytest.approx(2.12, abs=0.15)


def test_missing_track_is_an_error(transcribe, two_tracks):
    result = transcribe(two_tracks, "--track", 3)
    assert result.exit_code == 1
    assert "has no audio track 3, only 1, 2" in result.stderr


def test_output_of_one_track_does_not_complete_another(transcribe, two_tracks, tmp_path):
    for track in (1, 2):
        result = transcribe(two_tracks, "--track", track, "-o", f"{tmp_path}/out/")
    assert result.exit_code == 1
    assert (tmp_path / "out/a.txt").read_text() == "ka mo\n"


def test_corpus_channels_select_tracks(transcribe, two_tracks, tmp_path):
    rows = [{"id": f"c{channel}", "audio_filepath": "a.mkv", "channel": channel, "text": "ka"} for channel in (1, 3)]
    lines = transcribe("--corpus", write_jsonl(tmp_path / "corpus.jsonl", rows)).stdout.splitlines()
    assert [line.split("\t")[1] for line in lines] == ["tok tama", "ka mo"]


def test_damage_is_reported_once_for_several_passes(transcribe, tmp_path):
    samples = np.concatenate([synthesize_speech("ka mo", gap_seconds=1), synthesize_speech("tok")])
    path = overwrite_packets(write_audio(tmp_path / "a.m4a", [samples, samples]), 1.6, 1.7)
    result = transcribe(path, "--channel", "split")
    assert (result.exit_code, result.stdout.count("tok")) == (0, 2)
    assert result.stderr.count("a.m4a: audio is damaged or missing at 1.") == 1


def test_every_decodable_file_of_a_directory_is_transcribed(transcribe, tmp_path):
    for name, codec in {"a.ts": "aac", "b.flv": "aac", "c.aifc": "pcm_s16be", "d.voc": "pcm_s16le"}.items():
        write_audio(tmp_path / name, synthesize_speech("tama"), codec=codec)
    write_audio(tmp_path / "e.flac", synthesize_speech("tama")).rename(tmp_path / "e")
    (tmp_path / "README").write_text("Recorded in the field.\n" * 50)
    (tmp_path / "list.m3u").write_text("#EXTM3U\na.ts\n")
    result = transcribe(tmp_path)
    assert result.exit_code == 0
    assert [line.split("\t")[0] for line in result.stdout.splitlines()] == list("abcde")


def test_mp3_named_wav_gives_no_warning(toy_model, tmp_path):
    path = write_audio(tmp_path / "a.mp3", synthesize_speech("oka ŋa")).rename(tmp_path / "a.wav")
    command = [sys.executable, "-m", "asr_cli", "transcribe", path, "--model", toy_model]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert (result.stdout, result.stderr) == ("oka ŋa\n", "")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems reject file names that are not Unicode")
@pytest.mark.parametrize("hypothesis_name", ["hyp.tsv", "hyp.json"])
def test_file_names_that_are_not_utf8_can_be_transcribed_and_scored(asr, transcribe, tmp_path, hypothesis_name):
    (directory := tmp_path / os.fsdecode(b"donn\xe9es")).mkdir()
    for name, text in {b"caf\xe9": "ka mo", b"caf\xe8": "tok"}.items():
        write_audio(tmp_path / "a.wav", synthesize_speech(text)).rename(directory / f"{os.fsdecode(name)}.wav")
        (directory / f"{os.fsdecode(name)}.txt").write_text(text)
    assert transcribe(directory, "-o", tmp_path / hypothesis_name).exit_code == 0
    result = asr("score", directory, tmp_path / hypothesis_name, "--html", tmp_path / "report.html")
    assert result.exit_code == 0
    assert "WER  0.00 %" in result.stdout


@pytest.mark.parametrize(
    ("command_name", "arguments", "expected"),
    [
        ("transcribe", "*.wav --tier * --stream ?.wav", "a.wav b.wav --tier * --stream a.wav b.wav"),
        ("transcribe", "--tier=* --corpus *.eaf missing*", "--tier=* --corpus [a].eaf a.eaf missing*"),
        ("transcribe", "[a].eaf -- *.wav", "[a].eaf -- a.wav b.wav"),
        ("kws search", "a.w* a*", "a.wav a*"),
    ],
)
def test_only_paths_are_expanded(tmp_path, monkeypatch, command_name, arguments, expected):
    for name in ("a.wav", "b.wav", "a.eaf", "[a].eaf"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    command = main.asr
    for name in command_name.split():
        command = command.get_command(None, name)
    assert expand_path_arguments(command, arguments.split()) == expected.split()


def test_windows_expands_paths_but_not_tier_patterns(transcribe, tmp_path, monkeypatch, capsys):
    write_audio(tmp_path / "a.wav", synthesize_speech("ka mo"))
    transcribe(tmp_path / "a.wav", "-o", tmp_path / "a.eaf")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(main, "sys", SimpleNamespace(platform="win32", stdout=sys.stdout, stderr=sys.stderr))
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["asr", "data", "check", "*.eaf", "--tier", "*"])
    with pytest.raises(SystemExit):
        main.main()
    assert "Corpus      a.eaf" in capsys.readouterr().out


def test_recordings_may_be_on_two_windows_drives(monkeypatch):
    class WindowsFile(PureWindowsPath):
        def is_dir(self):
            return False

    windows_os = SimpleNamespace(path=ntpath, sep="\\", getcwd=lambda: "C:\\")
    monkeypatch.setattr(recordings, "os", windows_os)
    monkeypatch.setattr(recordings, "Path", WindowsFile)
    monkeypatch.setattr(ids, "os", windows_os)
    found = recordings.find_recordings([WindowsFile(r"C:\day1\a.wav"), WindowsFile(r"E:\day1\a.wav")])
    assert [recording.id for recording in found] == ["C:/day1/a", "E:/day1/a"]


def test_output_names_are_valid_on_windows(tmp_path, monkeypatch):
    monkeypatch.setattr(destination, "sys", SimpleNamespace(platform="win32"))
    output = destination.Destination("txt", tmp_path, True, None)
    assert output.get_output_path("E:/why?") == tmp_path / "E%3A/why%3F.txt"


def test_version_is_shown_in_an_uninstalled_checkout(tmp_path):
    shutil.copytree(ROOT / "asr_cli", tmp_path / "asr_cli", ignore=shutil.ignore_patterns("__pycache__"))
    project = (ROOT / "pyproject.toml").read_text()
    version = tomllib.loads(project)["project"]["version"]
    (tmp_path / "pyproject.toml").write_text(project.replace(f'version = "{version}"', 'version = "9.8.7"'))
    result = subprocess.run([sys.executable, "-m", "asr_cli", "--version"], cwd=tmp_path, capture_output=True)
    assert result.stdout.decode().strip() == "asr, version 9.8.7"
