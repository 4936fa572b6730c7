import json
import os
import subprocess
import sys
import threading

import numpy as np
import pympi
import pytest

from tests.synthetic_audio import generate_sentences, synthesize_speech, write_audio, write_jsonl

COMMAND = [sys.executable, "-m", "asr_cli"]


@pytest.fixture
def transcribe(asr, toy_model):
    return lambda *arguments, **options: asr("transcribe", *arguments, "--model", toy_model, **options)


@pytest.fixture
def audio_directory(tmp_path):
    for name, text in {"a/x.wav": "ka mo", "b/x.wav": "tok tama", "a/x.mp3": "oka ŋa"}.items():
        write_audio(tmp_path / "in" / name, synthesize_speech(text))
    return tmp_path / "in"


def test_one_file_gives_bare_text_and_several_give_ids(transcribe, audio_directory):
    assert transcribe(audio_directory / "a/x.wav").stdout == "ka mo\n"
    assert transcribe(audio_directory / "a/x.wav", audio_directory / "b/x.wav").stdout == "a/x\tka mo\nb/x\ttok tama\n"
    assert transcribe(audio_directory / "b").stdout == "x\ttok tama\n"


def test_directory_run_survives_bad_files_and_skips_finished_ones(transcribe, audio_directory, tmp_path):
    (audio_directory / "empty.wav").touch()
    (audio_directory / "a/notes.wav").write_text("not audio")
    result = transcribe(audio_directory, "--output", tmp_path / "out")
    assert result.exit_code == 1
    assert all(name in result.stderr for name in ("empty.wav", "notes.wav"))
    written = {
        p.relative_to(tmp_path / "out").as_posix(): p.read_text("utf-8") for p in (tmp_path / "out").rglob("*.txt")
    }
    assert written == {"a/x.wav.txt": "ka mo\n", "a/x.mp3.txt": "oka ŋa\n", "b/x.txt": "tok tama\n"}
    (tmp_path / "out/b/x.txt").write_text("corrected")
    (tmp_path / "out/a/x.wav.txt").unlink()
    assert "Skipping 2" in transcribe(audio_directory, "--output", tmp_path / "out").stderr
    assert (tmp_path / "out/b/x.txt").read_text() == "corrected"
    assert (tmp_path / "out/a/x.wav.txt").exists()


def test_shards_cover_a_run_exactly_once(transcribe, audio_directory, toy_dev):
    for source in ([audio_directory], ["--corpus", toy_dev]):
        shards = "".join(transcribe(*source, "--shard", f"{index}/4").stdout for index in (1, 2, 3, 4))
        assert sorted(shards.splitlines()) == sorted(transcribe(*source).stdout.splitlines()) != []


def test_ids_cannot_escape_output_directory(transcribe, audio_directory, tmp_path):
    rows = [{"id": name, "audio_filepath": "a/x.wav"} for name in ("../../out", f"{tmp_path}/abs")]
    assert (
        transcribe("--corpus", write_jsonl(audio_directory / "m.jsonl", rows), "-o", tmp_path / "deep/er").exit_code
        == 0
    )
    assert len(list((tmp_path / "deep/er").rglob("*.txt"))) == len(list(tmp_path.rglob("*.txt"))) == 2


def test_inputs_and_corrected_files_are_not_overwritten(transcribe, audio_directory, tmp_path):
    manifest = write_jsonl(audio_directory / "m.jsonl", [{"audio_filepath": "a/x.wav"}])
    assert "also an input" in transcribe("--corpus", manifest, "-o", manifest).stderr
    (tmp_path / "x.srt").write_text("corrected")
    assert transcribe(audio_directory / "a/x.wav", "-o", tmp_path / "x.srt").exit_code == 1
    assert (tmp_path / "x.srt").read_text() == "corrected"
    transcribe(audio_directory / "a/x.wav", "-o", tmp_path / "x.srt", "--overwrite")
    assert "-->" in (tmp_path / "x.srt").read_text()


def test_stdin_accepts_m4a_and_rejects_truncated_m4a(transcribe, tmp_path):
    data = write_audio(tmp_path / "a.m4a", synthesize_speech("tama oka tok")).read_bytes()
    assert transcribe("-", input=data).stdout == "tama oka tok\n"
    truncated = transcribe("-", input=data[: len(data) // 2])
    assert (truncated.exit_code, truncated.stdout) == (1, "")
    assert "standard input" in truncated.stderr


def test_output_formats_can_be_scored(asr, transcribe, tmp_path):
    texts = generate_sentences(3, seed=9)
    clips = [synthesize_speech(text) for text in texts]
    write_audio(tmp_path / "talk.wav", np.concatenate(clips))
    ends = np.cumsum([0, *map(len, clips)]) / 16_000
    reference = tmp_path / "ref.stm"
    reference.write_text(
        "".join(f"talk 1 me {ends[i]:.3f} {ends[i + 1]:.3f} {text}\n" for i, text in enumerate(texts)), "utf-8"
    )
    for name in ("hyp.json", "hyp.ctm", "hyp.trn", "hyp.tsv"):
        assert transcribe("--corpus", reference, "-o", tmp_path / name).exit_code == 0
        assert json.loads(asr("score", reference, tmp_path / name, "--json").stdout)["wer"] == 0


def test_empty_elan_annotations_are_filled_in_a_copy(transcribe, tmp_path):
    write_audio(tmp_path / "story.wav", np.concatenate([synthesize_speech("ka mo"), synthesize_speech("ta ŋa")]))
    eaf = pympi.Eaf()
    eaf.add_annotation("default", 0, 760, "Typed by hand")
    eaf.add_annotation("default", 760, 1520, "")
    eaf.to_file(tmp_path / "story.eaf")
    assert transcribe("--corpus", tmp_path / "story.eaf", "--fill", "-o", tmp_path / "filled.eaf").exit_code == 0
    filled = pympi.Eaf(tmp_path / "filled.eaf").get_annotation_data_for_tier("default")
    assert sorted(filled) == [(0, 760, "Typed by hand"), (760, 1520, "ta ŋa")]


def test_nbest_lists_have_separate_acoustic_and_lm_scores(transcribe, audio_directory):
    (segment,) = json.loads(transcribe(audio_directory / "a/x.wav", "--nbest", 3, "-f", "json").stdout)["segments"]
    assert segment["hypotheses"][0]["text"] == "ka mo"
    assert {"acoustic_score", "lm_score"} <= set(segment["hypotheses"][0])


@pytest.mark.parametrize(
    "arguments", [[], ["x.wav", "--corpus", "m"], ["x.wav", "y.wav", "-f", "srt"], ["x.wav", "--shard", "0/2"]], ids=str
)
def test_wrong_usage_exits_with_2(transcribe, arguments):
    assert transcribe(*arguments).exit_code == 2


def test_a_real_process_writes_utf8_without_torch_and_survives_a_closed_pipe(toy_model, audio_directory):
    arguments = ["transcribe", "--model", toy_model, audio_directory]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run([*COMMAND, *arguments], capture_output=True, env=environment, check=True)
    assert "oka ŋa" in result.stdout.decode()
    assert b" onnxruntime\n" in result.stderr
    assert b" torch\n" not in result.stderr
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()


def test_a_stream_prints_words_before_its_pipe_closes(toy_model, tmp_path):
    data = write_audio(tmp_path / "a.wav", synthesize_speech("tama oka tok ka mo ta kam ako moŋ ŋa")).read_bytes()
    command = [*COMMAND, "transcribe", "-", "--stream", "--model", toy_model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(data[:48_044])
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        first = process.stdout.read(4)
        watchdog.cancel()
        rest, _ = process.communicate(data[48_044:])
    assert (first + rest).decode() == "tama oka tok ka mo ta kam ako moŋ ŋa\n"


def test_help_loads_no_heavy_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "asr_cli", "--help"], capture_output=True, text=True, check=True
    )
    assert "transcribe" in result.stdout
    assert not any(name in result.stderr for name in ("numpy", "rich", "torch"))
