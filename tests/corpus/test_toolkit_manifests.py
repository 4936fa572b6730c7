"""NeMo, Kaldi and Lhotse corpora, read as those toolkits read them."""

import json
import os
import sys
from pathlib import Path

import pytest

from asr_cli.corpus.drafts import record_drafts
from asr_cli.corpus.manifest import write_manifest
from asr_cli.corpus.reading import read_corpus
from asr_cli.errors import InputError
from tests.corpus.samples import create_empty_files, write_file, write_jsonl

SOURCES = [
    {"type": "file", "channels": [0], "source": "data/mono.wav"},
    {"type": "file", "channels": [1, 2], "source": "data/stereo.wav"},
]
RECORDING = {"id": "call", "sources": SOURCES, "sampling_rate": 8000, "duration": 9}
SUPERVISIONS = [
    {"id": "u1", "recording_id": "call", "start": 1, "duration": 2, "channel": 0, "text": "alli", "speaker": "ana"},
    {"id": "u2", "recording_id": "call", "start": 4, "duration": 1.5, "channel": 2, "text": "puncha"},
]
EXPECTED = [("u1", "mono.wav", 1, 2, None, "alli"), ("u2", "stereo.wav", 4, 1.5, 2, "puncha")]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    create_empty_files(tmp_path, "data/mono.wav", "data/stereo.wav")
    monkeypatch.chdir(tmp_path)


def list_segments(corpus):
    assert not corpus.errors
    assert all(each.audio.is_file() for each in corpus.utterances)
    return [(u.id, u.audio.name, u.offset, u.duration, u.channel, u.text) for u in corpus.utterances]


def make_cut(supervision, **changes):
    fields = {"start": supervision["start"] - 0.5, "duration": 3, "channel": supervision["channel"], "type": "MonoCut"}
    return {"id": "cut", "supervisions": [supervision | {"start": 0.5}], "recording": RECORDING} | fields | changes


def test_nemo_paths_start_at_the_manifest_or_the_working_directory():
    create_empty_files(Path("lists"), "near.wav")
    write_file(Path("data/mono.txt"), "alli\npuncha\n")
    rows = [{"audio_filename": "data/mono.wav", "text_filepath": "data/mono.txt"}, {"audio_filepath": "near.wav"}]
    segments = list_segments(read_corpus(write_jsonl(Path("lists/train.json"), rows)))
    assert [(name, text) for _, name, *_, text in segments] == [("mono.wav", "alli puncha"), ("near.wav", None)]


def test_nemo_text_file_may_be_a_draft_or_missing():
    record_drafts(write_file(Path("a.txt"), "alli"), "txt", "alli")
    corpus = read_corpus(write_jsonl(Path("m.json"), [{"audio": "a.wav", "text_filepath": f"{n}.txt"} for n in "ab"]))
    assert [(each.text, each.draft) for each in corpus.utterances] == [(None, "alli")]
    assert "m.json:2: its text file b.txt" in str(corpus.errors[0])


def test_kaldi_channel_is_zero_based():
    write_file(Path("k/wav.scp"), "call data/stereo.wav")
    write_file(Path("k/segments"), "u1 call 0 1 0\nu2 call 1 -1 1\nu3 call 2 3 A")
    write_file(Path("k/reco2file_and_channel"), "call sw1 B")
    corpus = read_corpus("k")
    assert [(u.channel, u.recording_id, u.channel_name) for u in corpus.utterances] == [
        (1, "sw1", "B"),
        (2, "sw1", "B"),
    ]
    assert "channel 'A'" in str(corpus.errors[0])


def test_lhotse_supervision_times_are_relative_to_their_cut():
    cuts = [make_cut(supervision) for supervision in (*SUPERVISIONS, SUPERVISIONS[0])]
    assert list_segments(read_corpus(write_jsonl(Path("cuts.jsonl"), cuts))) == EXPECTED
    assert list_segments(read_corpus(write_file(Path("cuts.json"), json.dumps(cuts, indent=2)))) == EXPECTED


def test_lhotse_supervisions_need_their_recordings():
    path = write_jsonl(Path("lists/qu_supervisions_train.jsonl"), SUPERVISIONS)
    with pytest.raises(InputError, match="'recordings'"):
        read_corpus(path)
    write_jsonl(Path("lists/qu_recordings_train.jsonl"), [RECORDING])
    assert list_segments(read_corpus(path)) == list_segments(read_corpus("lists")) == EXPECTED


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"type": "MixedCut"}, "MixedCut"),
        ({"recording": RECORDING | {"transforms": [{"name": "Speed"}]}}, "transform Speed"),
        ({"recording": RECORDING | {"sources": [SOURCES[0] | {"type": "memory"}]}}, "'memory'"),
        ({"recording": {}}, "field 'sources'"),
        ({"recording": 5}, "not a Lhotse"),
    ],
)
def test_unreadable_lhotse_cut_names_the_cause(changes, cause):
    assert cause in str(read_corpus(write_jsonl(Path("cuts.jsonl"), [make_cut(SUPERVISIONS[0], **changes)])).errors[0])


def test_lhotse_command_is_not_allowed_by_default():
    recording = RECORDING | {"sources": [{"type": "command", "channels": [0], "source": "cat data/mono.wav"}]}
    pipeline = read_corpus(write_jsonl(Path("recordings.jsonl"), [recording])).utterances[0].pipeline
    assert (pipeline.command, pipeline.is_allowed) == ("cat data/mono.wav", False)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems require valid Unicode in file names")
def test_file_name_that_is_not_utf8_survives_a_manifest():
    stem = os.fsdecode(b"caf\xe9")
    create_empty_files(Path("latin"), f"{stem}.wav")
    write_file(Path(f"latin/{stem}.txt"), "alli")
    write_manifest("m.jsonl", read_corpus("latin").utterances)
    assert list_segments(read_corpus("m.jsonl")) == [(stem, f"{stem}.wav", 0, None, None, "alli")]
