import json
import re
import shutil

import pytest
import safetensors.torch
import torch
import transformers

from asr_cli import AsrError, Recognizer
from asr_cli.model_io.network import load_frozen_encoder
from asr_cli.runtime.model import load_model
from tests.pretrained import MMS_LETTERS, write_bundled_lm, write_ctc_model, write_mms, write_wav2vec2
from tests.stored.samples import FORMAT_1
from tests.synthetic_audio import synthesize_speech, write_audio


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    return write_wav2vec2(tmp_path_factory.mktemp("pretrained"))


@pytest.fixture(autouse=True)
def float32_weights(monkeypatch):
    monkeypatch.setattr("asr_cli.huggingface.loader.get_fast_dtype", lambda device: torch.float32)


def decode_with_transformers(path, samples, language=None):
    network = transformers.AutoModelForCTC.from_pretrained(path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(path)
    if language:
        network.load_adapter(language)
        tokenizer.set_target_lang(language)
    inputs = transformers.AutoFeatureExtractor.from_pretrained(path)(samples, sampling_rate=16_000, return_tensors="pt")
    text = tokenizer.decode(network(**inputs).logits[0].argmax(1))
    return " ".join(re.sub("<unk>|</?s>", "", text).split())


def decode_greedily(model, samples):
    return model.create_decoder(greedy=True).decode(model.runtime(samples))[0].text


def test_greedy_text_equals_that_of_transformers(model_path):
    samples = synthesize_speech("tama ka")
    expected = decode_with_transformers(model_path, samples).lower().split()
    recognizer = Recognizer.load(model_path, greedy=True, device="cpu")
    assert recognizer.transcribe(samples, 16_000).text.split() == expected != []
    assert recognizer.model.frame_seconds == 0.02


def test_lexicon_constrains_the_output(asr, model_path, tmp_path):
    audio = write_audio(tmp_path / "a.wav", synthesize_speech("tama ka"))
    (tmp_path / "words.txt").write_text("kam\nma\n")

    def transcribe_words(*options):
        transcript = json.loads(asr("transcribe", audio, "-m", model_path, "-f", "json", *options).stdout)
        return {word["text"] for segment in transcript["segments"] for word in segment["words"]}

    assert transcribe_words() - {"kam", "ma"}
    assert set() < transcribe_words("--lexicon", tmp_path / "words.txt") <= {"kam", "ma"}


def test_forced_alignment_times_every_word(asr, model_path, tmp_path):
    audio = write_audio(tmp_path / "a.wav", synthesize_speech("tama ka"))
    (tmp_path / "a.txt").write_text("kam ma\n")
    transcript = json.loads(asr("align", audio, tmp_path / "a.txt", "-m", model_path).stdout)
    first, second = (word for segment in transcript["segments"] for word in segment["words"])
    assert (first["text"], second["text"]) == ("kam", "ma")
    assert 0 <= first["start"] < first["end"] <= second["start"] < second["end"] <= transcript["duration"]


@pytest.mark.parametrize(
    ("architecture", "tokenizer_kind"),
    [("granite", "byte_level"), ("omniasr", "metaspace"), ("lasr", "word_piece"), ("parakeet", "word_suffix")],
)
def test_other_architectures_give_the_text_of_transformers(architecture, tokenizer_kind, tmp_path):
    path, samples = write_ctc_model(tmp_path, architecture, tokenizer_kind), synthesize_speech("tama ka oka mo tok")
    model = load_model(path, "cpu")
    assert decode_greedily(model, samples) == decode_with_transformers(path, samples) != ""
    assert model.tokenizer.token_ids[0] == (0 if architecture == "omniasr" else 1)


@pytest.mark.parametrize("architecture", ["granite", "omniasr", "lasr", "parakeet"])
def test_clip_shorter_than_the_receptive_field_gives_a_few_frames(architecture, tmp_path):
    path, samples = write_ctc_model(tmp_path, architecture), synthesize_speech("tama ka")[3000:]
    model, encoder = load_model(path, "cpu"), load_frozen_encoder(path, None, "cpu")
    for sample_count in (800, 1600):
        for output in (model.runtime(samples[:sample_count]), encoder(torch.from_numpy(samples[:sample_count]))):
            assert 1 <= len(output) <= sample_count // model.frame_samples + 1
            assert torch.as_tensor(output).isfinite().all()


@pytest.fixture(scope="module")
def mms_path(tmp_path_factory):
    return write_mms(tmp_path_factory.mktemp("mms"))


@pytest.mark.parametrize("language", MMS_LETTERS)
def test_language_suffix_selects_the_adapter_and_the_vocabulary(mms_path, language):
    samples, model = synthesize_speech("tama ka"), load_model(f"{mms_path}:{language}", "cpu")
    text = decode_greedily(model, samples)
    assert text == decode_with_transformers(mms_path, samples, language)
    assert set() < set(text) <= {" ", *MMS_LETTERS[language]}


def test_language_suffix_selects_the_adapter_of_a_frontend(mms_path, tmp_path):
    samples = torch.from_numpy(synthesize_speech("tama ka"))
    network = transformers.Wav2Vec2ForCTC.from_pretrained(mms_path)
    network.load_adapter("fra")
    inputs = transformers.Wav2Vec2FeatureExtractor()(samples, sampling_rate=16_000, return_tensors="pt")
    expected = network.wav2vec2(**inputs).last_hidden_state[0].detach()
    load_frozen_encoder(f"{mms_path}:fra", 2, "cpu").save(tmp_path / "french")
    torch.testing.assert_close(load_frozen_encoder(tmp_path / "french", 2, "cpu")(samples), expected)
    default, french = (load_frozen_encoder(f"{mms_path}{suffix}", 1, "cpu")(samples) for suffix in ("", ":fra"))
    assert not torch.allclose(default, french)


@pytest.mark.parametrize(
    ("suffix", "message"),
    [("", r"3 languages \(eng, fra, .*:eng$"), (":srp", "codes: srp-script_latin$"), (":xyz", "it has eng, fra")],
)
def test_missing_or_unknown_language_lists_the_choices(mms_path, suffix, message):
    with pytest.raises(AsrError, match=message):
        load_model(f"{mms_path}{suffix}")


def test_language_of_a_model_without_adapters_is_an_error(model_path):
    for path in (model_path, FORMAT_1 / "model"):
        with pytest.raises(AsrError, match="no language adapters; remove ':fra'"):
            load_model(f"{path}:fra")


def test_bundled_lm_is_used_with_its_weights(model_path, tmp_path):
    path = shutil.copytree(model_path, tmp_path / "model")
    lm_path, samples = write_bundled_lm(path), synthesize_speech("tama ka")

    def transcribe(name, **options):
        recognizer = Recognizer.load(name, device="cpu", **options)
        return recognizer.decoder.decode(recognizer.model.runtime(samples))[0]

    assert transcribe(path) == transcribe(model_path, lm=lm_path, lm_weight=3.0, word_bonus=1.5)
    assert transcribe(path).text != transcribe(model_path).text
    assert transcribe(path, greedy=True) == transcribe(model_path, greedy=True)
    (lm_path.parent / "attrs.json").write_text('{"alpha": "high"}')
    with pytest.raises(AsrError, match=r"attrs\.json: alpha"):
        load_model(path)


def test_pickled_weights_are_rejected(model_path, mms_path, tmp_path):
    shutil.copy(model_path / "config.json", tmp_path)
    torch.save({}, tmp_path / "pytorch_model.bin")
    with pytest.raises(AsrError, match="no safetensors weights"):
        load_model(tmp_path)
    path = shutil.copytree(mms_path, tmp_path / "mms")
    (path / "adapter.fra.safetensors").rename(path / "adapter.fra.bin")
    with pytest.raises(AsrError, match=r"no adapter\.fra\.safetensors"):
        load_model(f"{path}:fra")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("model.safetensors", b"truncated", "cannot be loaded as a CTC model"),
        ("model.safetensors", safetensors.torch.save({"other": torch.ones(1)}), "not fine-tuned.*--frontend"),
        ("config.json", b"{", r"config\.json: is damaged"),
        ("config.json", b"{}", "transformers format"),
        ("config.json", b'{"model_type": "whisper"}', "'whisper'.*no CTC output layer.*--frontend"),
        ("config.json", b'{"model_type": "wav2vec2", "hidden_size": "big"}', "cannot be loaded.*hidden_size"),
    ],
    ids=["lfs", "truncated", "no_head", "invalid_json", "no_type", "whisper", "invalid_value"],
)
def test_unusable_directory_gets_its_cause(model_path, tmp_path, name, content, message):
    path = shutil.copytree(model_path, tmp_path / "model")
    (path / name).write_bytes(content)
    with pytest.raises(AsrError, match=message):
        load_model(path)


def test_commands_for_trained_models_reject_a_pretrained_one(asr, model_path):
    assert "is a Hugging Face model" in asr("info", model_path).stderr
    assert "Hub ID" in asr("info", "owner/name").stderr


def test_byte_level_model_aligns_and_indexes_non_ascii_words(asr, tmp_path):
    path = write_ctc_model(tmp_path / "model", "omniasr", "byte_level")
    audio = write_audio(tmp_path / "a.wav", synthesize_speech("tama ka"))
    (tmp_path / "a.txt").write_text("añoka ŋɔ\n", "utf-8")
    transcript = json.loads(asr("align", audio, tmp_path / "a.txt", "-m", path).stdout)
    assert [word["text"] for segment in transcript["segments"] for word in segment["words"]] == ["añoka", "ŋɔ"]
    assert asr("kws", "index", audio, "-m", path, "--out", tmp_path / "index").exit_code == 0
    assert asr("kws", "search", tmp_path / "index", "añoka").exit_code == 0
