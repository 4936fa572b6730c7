import shutil
from dataclasses import replace

import numpy as np
import pytest

from asr_cli import KeywordIndex, Recognizer, index_audio
from asr_cli.keywords import storage
from tests.synthetic_audio import synthesize_speech, write_audio


@pytest.fixture
def audio(tmp_path):
    write_audio(tmp_path / "audio/a.wav", synthesize_speech("tok mo"))
    write_audio(tmp_path / "audio/b.wav", synthesize_speech("ako ka"))
    return tmp_path / "audio"


@pytest.fixture
def update_index(toy_model, tmp_path):
    recognizer = Recognizer.load(toy_model)
    return lambda path, **options: index_audio([path], recognizer, tmp_path / "index", **options).added


@pytest.fixture
def search_files(tmp_path):
    return lambda keyword: sorted(hit.file for hit in KeywordIndex(tmp_path / "index").search(keyword))


def test_another_channel_selection_replaces_the_tracks(update_index, tmp_path):
    write_audio(path := tmp_path / "call.wav", np.stack([synthesize_speech("ako mo"), synthesize_speech("tok ka")]))
    assert [update_index(path, channel=channel) for channel in ("mix", "split", "split")] == [1, 1, 0]
    assert [hit.channel for hit in KeywordIndex(tmp_path / "index").search("tok")] == [2]
    assert update_index(path, channel=1) == 1
    assert KeywordIndex(tmp_path / "index").search("tok") == []


@pytest.mark.parametrize("copy_function", [shutil.copy2, shutil.copy], ids=["same time", "new time"])
def test_moved_recording_has_one_hit_and_is_not_decoded(audio, update_index, search_files, tmp_path, copy_function):
    update_index(audio)
    copy_function(audio / "a.wav", moved := tmp_path / "renamed.wav")
    (audio / "a.wav").unlink()
    assert (update_index(moved), search_files("tok"), search_files("ako")) == (0, [str(moved)], [str(audio / "b.wav")])


def test_copy_counts_until_its_original_is_deleted(audio, update_index, search_files, tmp_path):
    update_index(audio)
    update_index(copy := shutil.copytree(audio, tmp_path / "copy"))
    assert len(search_files("tok")) == 2
    shutil.rmtree(audio)
    assert (update_index(copy), search_files("tok")) == (0, [str(copy / "a.wav")])


def test_swapped_names_keep_both_recordings(audio, update_index, search_files):
    update_index(audio)
    for old_name, new_name in ("ac", "ba", "cb"):
        (audio / f"{old_name}.wav").rename(audio / f"{new_name}.wav")
    update_index(audio)
    assert (search_files("tok"), search_files("ako")) == ([str(audio / "b.wav")], [str(audio / "a.wav")])


def test_index_without_digests_follows_a_move(audio, update_index, search_files, tmp_path):
    update_index(audio)
    directory = tmp_path / "index"
    tracks = storage.read_tracks(directory, len(storage.read_index_spec(directory).labels))
    sources = [replace(track.source, digest="", channel_selection="") for track in tracks]
    storage.append_shard(directory, [t._replace(source=source) for t, source in zip(tracks, sources, strict=True)])
    moved = audio.rename(tmp_path / "moved")
    assert (update_index(moved), search_files("tok")) == (0, [str(moved / "a.wav")])
