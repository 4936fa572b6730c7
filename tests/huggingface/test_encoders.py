import numpy as np
import pytest
import torch
import transformers

from asr_cli.model_io.directory import ModelDirectory
from asr_cli.model_io.network import load_encoder, load_frozen_encoder, load_network_with_frontend
from tests.pretrained import write_ctc_model, write_parakeet, write_wav2vec2, write_whisper
from tests.stored.samples import FORMAT_1
from tests.synthetic_audio import synthesize_speech

pytestmark = pytest.mark.usefixtures("float32_cpu")


@pytest.fixture
def float32_cpu(monkeypatch):
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)


@pytest.fixture(scope="module")
def model_paths(tmp_path_factory):
    return {
        "wav2vec2": write_wav2vec2(tmp_path_factory.mktemp("wav2vec2"), layers=3, spread=0.2),
        "whisper": write_whisper(tmp_path_factory.mktemp("whisper")),
        "parakeet": write_parakeet(tmp_path_factory.mktemp("parakeet")),
        "granite": write_ctc_model(tmp_path_factory.mktemp("granite"), "granite"),
        "omniasr": write_ctc_model(tmp_path_factory.mktemp("omniasr"), "omniasr"),
        "trained": FORMAT_1 / "subwords",
    }


@pytest.fixture(params=["wav2vec2", "whisper", "parakeet", "granite", "omniasr", "trained"])
def model_path(request, model_paths):
    return model_paths[request.param]


@pytest.fixture(scope="module")
def waveforms():
    return [torch.from_numpy(synthesize_speech(text)) for text in ("tama tok", "ka", "mo", "oka")]


def pad_batch(waveforms):
    """The padding is nonzero, so that a leak shows."""
    return torch.nn.utils.rnn.pad_sequence(waveforms, True, 0.5), torch.tensor([len(each) for each in waveforms])


def test_wav2vec2_output_equals_the_hidden_state_of_transformers(model_paths):
    path, samples = model_paths["wav2vec2"], synthesize_speech("tama ka")
    inputs = transformers.Wav2Vec2FeatureExtractor()(samples, sampling_rate=16_000, return_tensors="pt")
    hidden_states = transformers.Wav2Vec2Model.from_pretrained(path)(**inputs, output_hidden_states=True).hidden_states
    encoder = load_frozen_encoder(path, None, "cpu")
    assert (encoder.layer, encoder.get_frame_shape()) == (2, (320, 16))
    torch.testing.assert_close(encoder(torch.from_numpy(samples)), hidden_states[2][0].detach(), atol=1e-4, rtol=0)


def test_whisper_equals_transformers_on_30_seconds_and_does_not_pad_other_lengths(model_paths):
    path, samples = model_paths["whisper"], np.resize(synthesize_speech("tama ka"), 480_000)
    inputs = transformers.WhisperFeatureExtractor()(samples, sampling_rate=16_000, return_tensors="pt")
    outputs = transformers.WhisperModel.from_pretrained(path).encoder(**inputs, output_hidden_states=True)
    encoder, expected = load_frozen_encoder(path, 1, "cpu"), outputs.hidden_states[1][0].detach()
    torch.testing.assert_close(encoder(torch.from_numpy(samples)), expected, atol=1e-3, rtol=0)
    assert [len(encoder(torch.ones(16_000 * seconds))) for seconds in (1, 40)] == [50, 2000]


@pytest.mark.parametrize("architecture", ["granite", "omniasr"])
def test_nested_encoder_is_truncated_at_two_thirds_of_its_depth(model_paths, architecture, tmp_path):
    path, samples = model_paths[architecture], synthesize_speech("tama ka")
    inputs = transformers.AutoFeatureExtractor.from_pretrained(path)(samples, sampling_rate=16_000, return_tensors="pt")
    network = transformers.AutoModelForCTC.from_pretrained(path)
    expected = network(**inputs, output_hidden_states=True).hidden_states[4][0]
    if architecture == "omniasr":
        expected = network.model.audio_tower.layer_norm(expected)
    encoder = load_frozen_encoder(path, None, "cpu")
    encoder.save(tmp_path / "saved")
    assert encoder.layer == 4
    for each in (encoder, load_frozen_encoder(tmp_path / "saved", 4, "cpu")):
        torch.testing.assert_close(each(torch.from_numpy(samples)), expected.detach(), atol=1e-4, rtol=1e-4)


def test_audio_tower_stored_by_0_3_0_as_layer_1_keeps_all_its_layers(model_paths, tmp_path):
    path, samples = model_paths["omniasr"], synthesize_speech("tama ka")
    network = transformers.AutoModel.from_pretrained(path)
    feature_extractor = transformers.AutoFeatureExtractor.from_pretrained(path)
    network.config.num_hidden_layers = 1
    network.save_pretrained(tmp_path)
    feature_extractor.save_pretrained(tmp_path)
    expected = network(**feature_extractor(samples, sampling_rate=16_000)).last_hidden_state[0].detach()
    torch.testing.assert_close(load_frozen_encoder(tmp_path, 1, "cpu")(torch.from_numpy(samples)), expected)


def test_batched_output_equals_unbatched_output(model_path, waveforms):
    encoder = load_frozen_encoder(model_path, None, "cpu")
    with torch.no_grad():
        outputs, frame_counts = encoder.module(*pad_batch(waveforms))
    for waveform, output, frame_count in zip(waveforms, outputs, frame_counts, strict=True):
        torch.testing.assert_close(output[:frame_count], encoder(waveform), atol=1e-4, rtol=1e-4)
        assert not output[frame_count:].any()


def test_trainable_encoder_learns_and_saves_its_new_weights(model_path, waveforms, tmp_path):
    encoder, batch = load_encoder(model_path, 1, "cpu", trainable=True), pad_batch(waveforms)
    before, _ = encoder(*batch)
    before[..., 0].mean().backward()
    torch.nn.utils.clip_grad_norm_(encoder.parameters(), 0.1)
    torch.optim.SGD(encoder.parameters(), lr=0.01).step()
    after, _ = encoder(*batch)
    assert after[..., 0].mean() < before[..., 0].mean()
    encoder.save(tmp_path / "encoder")
    torch.testing.assert_close(load_encoder(tmp_path / "encoder", 1, "cpu")(*batch)[0], after, atol=1e-4, rtol=1e-4)


def test_frozen_encoder_is_not_part_of_the_network():
    directory = ModelDirectory.open(FORMAT_1 / "frontend-wav2vec2")
    network = load_network_with_frontend(directory, "cpu")
    assert network.parameter_count == directory.spec.training.parameter_count
    assert not any(
        parameter.requires_grad for parameter in network.feature_extractor.pretrained_encoder.module.parameters()
    )
