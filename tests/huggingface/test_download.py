import shutil
import threading

import pytest
from huggingface_hub import constants, snapshot_download

from asr_cli import AsrError, Recognizer
from asr_cli.huggingface.download import DEFAULT_MODEL, resolve_checkpoint
from tests.huggingface.mock_hub import MockHub
from tests.pretrained import write_bundled_lm, write_mms, write_wav2vec2, write_whisper
from tests.synthetic_audio import synthesize_speech, write_audio


@pytest.fixture(scope="module")
def model_paths(tmp_path_factory):
    paths = {
        name: write_model(tmp_path_factory.mktemp(name))
        for name, write_model in [("ctc", write_wav2vec2), ("mms", write_mms), ("whisper", write_whisper)]
    }
    for name in ("lm", "pickled", "gated"):
        paths[name] = shutil.copytree(paths["ctc"], tmp_path_factory.mktemp(name), dirs_exist_ok=True)
    write_bundled_lm(paths["lm"])
    (paths["pickled"] / "model.safetensors").rename(paths["pickled"] / "pytorch_model.bin")
    paths["other"] = tmp_path_factory.mktemp("other")
    (paths["other"] / "model.nemo").write_bytes(b"archive")
    return paths


@pytest.fixture
def hub(model_paths, monkeypatch, tmp_path):
    """Serves each of `model_paths` as `owner/NAME`, to an empty cache."""
    with MockHub() as server:
        for name, path in model_paths.items():
            server.add_model(f"owner/{name}", path)
        server.gated_repositories.add("owner/gated")
        settings = {
            "ENDPOINT": server.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_ETAG_TIMEOUT": 10,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.delenv("ASR_MODEL", raising=False)
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def audio(tmp_path):
    return write_audio(tmp_path / "a.wav", synthesize_speech("tama ka"))


def test_default_model_is_announced_and_downloaded_once(asr, hub, model_paths, audio, tmp_path):
    hub.add_model(DEFAULT_MODEL, model_paths["ctc"])
    (tmp_path / DEFAULT_MODEL).parent.mkdir()
    first, request_count = asr("transcribe", audio), hub.request_count
    second = asr("transcribe", audio)
    assert (first.exit_code, second.exit_code, hub.request_count) == (0, 0, request_count)
    assert first.stderr.count("2.3 GB") == 1
    assert "English" in second.stderr


def test_declined_download_sends_no_request(hub):
    with pytest.raises(AsrError, match="not downloaded"):
        Recognizer.load(may_download=lambda name: False)
    assert hub.request_count == 0


def test_local_directory_named_like_the_owner(hub, tmp_path):
    (tmp_path / "owner").mkdir()
    with pytest.raises(AsrError, match=r"no such model directory.*write owner/ctc@main$"):
        resolve_checkpoint("owner/ctc")
    assert hub.request_count == 0
    assert resolve_checkpoint("owner/ctc@main").path == resolve_checkpoint("owner/ctc").path


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("owner/gated", "is gated; request access at"),
        ("owner/typo", "check the spelling"),
        ("owner/ctc@v9", "has no revision 'v9'"),
        ("owner/pickled", "has no safetensors weights"),
        ("owner/whisper", "asr train --frontend owner/whisper"),
        ("owner/other", "transformers format"),
        ("owner/mms", "as in owner/mms:eng"),
        ("owner/mms:fr", "similar codes: fra"),
    ],
)
def test_unusable_model_gets_one_line_and_no_weights_are_downloaded(asr, hub, audio, name, expected):
    for _ in range(2):
        result = asr("transcribe", audio, "--model", name)
        (line,) = (line for line in result.stderr.splitlines() if not line.startswith("Downloading owner/"))
        assert result.exit_code == 1
        assert line.startswith("error: owner/")
        assert expected in line
    assert all(name.endswith(".json") for name in hub.downloaded_files)


def test_revision_is_downloaded_and_then_loads_offline(hub, model_paths, monkeypatch):
    hub.add_model("owner/pickled", model_paths["ctc"], "refs/pr/1")
    path = resolve_checkpoint("owner/pickled@refs/pr/1").path
    assert (path / "model.safetensors").read_bytes() == (model_paths["ctc"] / "model.safetensors").read_bytes()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert {resolve_checkpoint(f"owner/pickled@{revision}").path for revision in ("refs/pr/1", path.name)} == {path}
    with pytest.raises(AsrError, match="HF_HUB_OFFLINE"):
        resolve_checkpoint("owner/pickled")


def test_only_the_selected_adapters_are_downloaded(hub):
    assert "é" in Recognizer.load("owner/mms@main:fra", greedy=True).model.tokenizer.labels
    resolve_checkpoint("owner/mms:eng")
    weight_files = sorted(name for name in hub.downloaded_files if not name.endswith(".json"))
    assert weight_files == ["adapter.eng.safetensors", "adapter.fra.safetensors", "model.safetensors"]


def test_bundled_lm_is_downloaded_for_recognition_but_not_for_a_frontend(hub):
    assert resolve_checkpoint("owner/lm", is_ctc=False).find_lm() is None
    assert Recognizer.load("owner/lm").decoder.has_lm


def test_model_cached_without_its_lm_loads_offline_with_a_warning(asr, hub, audio, monkeypatch):
    snapshot_download("owner/lm", allow_patterns=["*.json", "model*.safetensors"])
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    result = asr("transcribe", audio, "--model", "owner/lm")
    assert result.exit_code == 0
    assert "without the model's LM" in result.stderr
