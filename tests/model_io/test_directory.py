import json
import pickle
import shutil

import pytest

from asr_cli import AsrError, Recognizer
from asr_cli.model_io.directory import ModelDirectory


def test_copied_model_reproduces_its_dev_score_offline(asr, toy_model, toy_dev, tmp_path, monkeypatch):
    monkeypatch.setattr("socket.socket", None)
    copy = shutil.copytree(toy_model, tmp_path / "copy")
    actual = json.loads(asr("score", toy_dev, "--model", copy, "--json").stdout)
    expected = json.loads(asr("info", copy, "--json").stdout)["dev"]
    assert (actual["wer"], actual["cer"]) == (expected["wer"], expected["cer"])
    assert not any(path.is_symlink() for path in toy_model.iterdir())
    assert "2 × 32 BLSTM" in asr("info", copy).stdout


def test_pickle_is_rejected_without_being_loaded(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "executed"), "w")

    (tmp_path / "model.pt").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(AsrError, match="never loaded"):
        Recognizer.load(tmp_path / "model.pt")
    assert not (tmp_path / "executed").exists()


@pytest.mark.parametrize("name", ["model.json", "network.onnx", "lm.bin"])
def test_error_names_the_damaged_file(toy_model, tmp_path, name):
    path = shutil.copytree(toy_model, tmp_path / "copy") / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(AsrError, match=name):
        Recognizer.load(path.parent, lm_weight=0.5)


def test_newer_format_version_is_reported(toy_model, tmp_path):
    ModelDirectory.open(shutil.copytree(toy_model, tmp_path / "copy")).save(format_version=99)
    with pytest.raises(AsrError, match="newer asr"):
        Recognizer.load(tmp_path / "copy")
