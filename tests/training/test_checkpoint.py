import shutil
import sys
from pathlib import Path

import pytest

from asr_cli import AsrError
from asr_cli.training.checkpoint import Workspace, open_workspace
from tests.training.helpers import read_weights, run_training


def test_interrupted_run_resumes_to_identical_weights(corpus, tmp_path, checkpoint_every_step):
    run_training(corpus, tmp_path / "whole", 20)
    run_training(corpus, tmp_path / "killed", 20, interrupt_step=8)
    shutil.copytree(tmp_path / "killed", tmp_path / "damaged")
    newest = Workspace(tmp_path / "damaged", False).list_checkpoints()[0]
    newest.write_bytes(newest.read_bytes()[:-100])
    assert "Resuming from step 7" in run_training(corpus, tmp_path / "killed", 20).log
    assert "Resuming from step 6" in run_training(corpus, tmp_path / "damaged", 20).log
    assert read_weights(tmp_path / "whole") == read_weights(tmp_path / "killed") == read_weights(tmp_path / "damaged")
    run_training(corpus, tmp_path / "other", 20, seed=1)
    assert read_weights(tmp_path / "other") != read_weights(tmp_path / "whole")


def test_full_disk_keeps_earlier_checkpoints(corpus, tmp_path, checkpoint_every_step, monkeypatch):
    run_training(corpus, tmp_path / "m", 9, interrupt_step=5)

    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(AsrError, match="No space left"):
        patch.setattr("pathlib.Path.write_bytes", write_half)
        run_training(corpus, tmp_path / "m", 9)
    assert "Resuming from step 4" in run_training(corpus, tmp_path / "m", 9).log


def test_existing_output_directory_requires_overwrite(corpus, tmp_path, checkpoint_every_step):
    run_training(corpus, tmp_path / "done")
    before = read_weights(tmp_path / "done")
    run_training(corpus, tmp_path / "unfinished", 9, interrupt_step=3)
    for out, reason in (("done", "already holds a model"), ("unfinished", "unfinished run"), ("corpus", "not empty")):
        with pytest.raises(AsrError, match=reason):
            run_training(corpus, tmp_path / out, seed=1)
    with open_workspace(tmp_path / "busy", False), pytest.raises(AsrError, match="another process"):
        run_training(corpus, tmp_path / "busy", overwrite=True)
    assert "Resuming" in run_training(corpus, tmp_path / "unfinished", 9).log
    run_training(corpus, tmp_path / "done", 9, interrupt_step=3, seed=1, overwrite=True)
    assert read_weights(tmp_path / "done") == before
    run_training(corpus, tmp_path / "done", 9, seed=1, overwrite=True)
    assert read_weights(tmp_path / "done") != before


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/maps")
def test_workspace_is_not_mapped_when_it_is_deleted(corpus, tmp_path, monkeypatch):
    """Windows cannot delete a mapped file."""
    were_mapped, remove_tree = [], shutil.rmtree

    def record_mapping(path, **options):
        were_mapped.append(str(path) in Path("/proc/self/maps").read_text())
        remove_tree(path, **options)

    monkeypatch.setattr(shutil, "rmtree", record_mapping)
    run_training(corpus, tmp_path / "model", 3)
    assert were_mapped
    assert not any(were_mapped)
