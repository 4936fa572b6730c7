"""CTM and RTTM output, as NIST's own tools read it."""

import json
import subprocess

import numpy as np
import pytest

from asr_cli.formats.registry import FORMATS
from asr_cli.transcript import Segment, Transcript, Word
from tests.scoring.oracle import needs_sclite, run_sclite
from tests.synthetic_audio import synthesize_speech, write_audio

pytestmark = needs_sclite


@pytest.fixture
def call(tmp_path):
    write_audio(tmp_path / "call.wav", np.stack([synthesize_speech("ako mo"), synthesize_speech("tok ka")]))
    return tmp_path / "call.wav"


@pytest.mark.parametrize("channels", ["AB", "12", "A", "B"])
def test_ctm_repeats_the_channel_names_of_an_stm(asr, toy_model, call, tmp_path, channels):
    texts = {"A": "ako mo", "1": "ako mo", "B": "tok ka", "2": "tok ka"}
    seconds = len(synthesize_speech("ako mo")) / 16_000
    (stm := tmp_path / "ref.stm").write_text("".join(f"call {c} s{c} 0 {seconds} {texts[c]}\n" for c in channels))
    asr("transcribe", "--corpus", stm, "--model", toy_model, "-o", tmp_path / "hyp.ctm")
    assert run_sclite(stm, tmp_path / "hyp.ctm") == ["CC"] * len(channels)


@pytest.mark.parametrize(("names", "channel"), [(["r1", "r2"], "1"), (["f1", "f2"], "A")], ids=["wav.scp", "reco2file"])
def test_ctm_has_kaldis_recording_ids_in_sorted_order(asr, toy_model, tmp_path, names, channel):
    write_audio(tmp_path / "x.wav", synthesize_speech("ako mo"))
    write_audio(tmp_path / "y.wav", synthesize_speech("tok ka"))
    seconds = len(synthesize_speech("ako mo")) / 16_000
    files = {
        "wav.scp": "r1 x.wav\nr2 y.wav\n",
        "segments": f"ann-1 r2 0 {seconds}\nbob-1 r1 0 {seconds}\n",
        "text": "ann-1 tok ka\nbob-1 ako mo\n",
        "ref.stm": f"{names[0]} {channel} bob 0 {seconds} ako mo\n{names[1]} {channel} ann 0 {seconds} tok ka\n",
    } | ({"reco2file_and_channel": "r1 f1 A\nr2 f2 A\n"} if channel == "A" else {})
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    asr("transcribe", "--corpus", tmp_path, "--model", toy_model, "-o", tmp_path / "hyp.ctm")
    assert run_sclite(tmp_path / "ref.stm", tmp_path / "hyp.ctm") == ["CC", "CC"]
    assert json.loads(asr("score", tmp_path, tmp_path / "hyp.ctm", "--json").stdout)["correct"] == 4


def test_rttm_passes_the_validator(tmp_path):
    segments = (
        Segment(0, 1, "yes", (Word("yes", 0, 1, 0.5),), channel_name="A"),
        Segment(0, 1, "no", (Word("no", 0, 1),), channel=2),
    )
    transcripts = [Transcript(segments, 1, name) for name in ("call", "other call")]
    (tmp_path / "call.rttm").write_text("".join(map(FORMATS["rttm"].render_transcript, transcripts)))
    command = ["sctk", "rttmValidator", "-u", "-s", "-i", tmp_path / "call.rttm"]
    assert "ERROR" not in subprocess.run(command, capture_output=True, text=True, check=True).stdout
