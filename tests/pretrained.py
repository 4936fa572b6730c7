"""Tiny Hugging Face models with random weights."""

import json

import safetensors.torch
import tokenizers
import torch
import transformers

VOCABULARY = ["A", "K", "|", "<unk>", "M", "<pad>"]
MMS_LETTERS = {"eng": "akm", "fra": "éçout", "srp-script_latin": "šđ"}
TOKENIZER_TEXT = ["tama ka mo", "oka tok tama", "né ka"]


def write_wav2vec2(path, layers=1, spread=1.0):
    """The blank is the last label. `spread` is the standard deviation of the weights."""
    (path / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(VOCABULARY)}))
    sizes = {"hidden_size": 16, "num_hidden_layers": layers, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.Wav2Vec2Config(
        vocab_size=6, pad_token_id=5, conv_dim=[8] * 7, initializer_range=spread, **sizes
    )
    torch.manual_seed(0)
    transformers.Wav2Vec2ForCTC(config).save_pretrained(path)
    transformers.Wav2Vec2CTCTokenizer(path / "vocab.json", bos_token=None, eos_token=None).save_pretrained(path)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(path)
    return path


def write_whisper(path):
    sizes = {"d_model": 32, "encoder_ffn_dim": 32, "decoder_ffn_dim": 8, "encoder_layers": 3, "decoder_layers": 1}
    config = transformers.WhisperConfig(encoder_attention_heads=2, decoder_attention_heads=2, init_std=0.2, **sizes)
    torch.manual_seed(0)
    transformers.WhisperForConditionalGeneration(config).save_pretrained(path)
    transformers.WhisperFeatureExtractor().save_pretrained(path)
    return path


def write_parakeet(path):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "subsampling_conv_channels": 4}
    config = transformers.ParakeetEncoderConfig(num_attention_heads=2, initializer_range=0.2, **sizes)
    torch.manual_seed(0)
    transformers.ParakeetEncoder(config).save_pretrained(path)
    transformers.ParakeetFeatureExtractor().save_pretrained(path)
    return path


def write_mms(path):
    """Each language of `MMS_LETTERS` has its own vocabulary and adapter. The base weights are those of English."""
    vocabularies = {
        language: {token: index for index, token in enumerate(["<pad>", "<s>", "</s>", "<unk>", "|", *letters])}
        for language, letters in MMS_LETTERS.items()
    }
    (path / "vocab.json").write_text(json.dumps(vocabularies))
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    options = {"conv_dim": [8] * 7, "initializer_range": 1.0, "adapter_attn_dim": 4, "do_stable_layer_norm": True}
    torch.manual_seed(0)
    for language, vocabulary in vocabularies.items():
        model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(vocab_size=len(vocabulary), **sizes, **options))
        weights = {key: value for key, value in model.state_dict().items() if "adapter" in key or "lm_head" in key}
        safetensors.torch.save_file(weights, path / f"adapter.{language}.safetensors")
        if language == "eng":
            model.save_pretrained(path)
    transformers.Wav2Vec2CTCTokenizer(path / "vocab.json", target_lang="eng").save_pretrained(path)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(path)
    return path


def make_tokenizer(kind):
    """Return a subword tokenizer in which `<s>` is 0 and `<pad>` is 1. Each `kind` marks words or bytes differently."""
    decoders, pre_tokenizers = tokenizers.decoders, tokenizers.pre_tokenizers
    special_tokens = ["<s>", "<pad>", "<unk>"]
    model_options, trainer_options = {}, {}
    if kind == "byte_level":
        pre_tokenizer, decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        trainer_options = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    elif kind == "byte_fallback":
        pre_tokenizer, model_options = pre_tokenizers.Metaspace(), {"byte_fallback": True}
        decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
        special_tokens += [f"<0x{byte:02X}>" for byte in range(256)]
    elif kind == "word_piece":
        pre_tokenizer, decoder = pre_tokenizers.WhitespaceSplit(), decoders.WordPiece()
        model_options = trainer_options = {"continuing_subword_prefix": "##"}
    elif kind == "word_suffix":
        pre_tokenizer, decoder = pre_tokenizers.WhitespaceSplit(), decoders.BPEDecoder()
        model_options = trainer_options = {"end_of_word_suffix": "</w>"}
    else:
        pre_tokenizer, decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    trained = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>", **model_options))
    trained.pre_tokenizer = pre_tokenizer
    trainer = tokenizers.trainers.BpeTrainer(special_tokens=special_tokens, show_progress=False, **trainer_options)
    trained.train_from_iterator(TOKENIZER_TEXT, trainer)
    backend = tokenizers.Tokenizer(trained.model)  # without the added tokens, so that bytes are not special
    backend.pre_tokenizer, backend.decoder = pre_tokenizer, decoder
    return transformers.ParakeetTokenizer(
        tokenizer_object=backend, bos_token="<s>", pad_token="<pad>", unk_token="<unk>"
    )


def write_ctc_model(path, architecture, tokenizer_kind="metaspace"):
    """`architecture` is granite, omniasr, lasr or parakeet. The blank is 1, but for OmniASR, where it is 0."""
    tokenizer = make_tokenizer(tokenizer_kind)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 6, "num_attention_heads": 2}
    sizes["initializer_range"] = 0.3
    options = {"vocab_size": len(tokenizer), "pad_token_id": 1}
    if architecture == "granite":
        encoder = sizes | {"vocab_size": len(tokenizer)}
        config = transformers.GraniteSpeech5CTCConfig(encoder_config=encoder, **options)
        feature_extractor = transformers.GraniteSpeech5FeatureExtractor()
    elif architecture == "omniasr":
        encoder = sizes | {"conv_dim": [8] * 7}
        config = transformers.OmniASRCTCConfig(audio_config=encoder, initializer_range=0.3, **options)
        feature_extractor = transformers.OmniASRFeatureExtractor()
    elif architecture == "lasr":
        config = transformers.LasrCTCConfig(encoder_config=sizes | {"subsampling_conv_channels": 4}, **options)
        feature_extractor = transformers.LasrFeatureExtractor()
    else:
        config = transformers.ParakeetCTCConfig(encoder_config=sizes | {"subsampling_conv_channels": 4}, **options)
        feature_extractor = transformers.ParakeetFeatureExtractor()
    torch.manual_seed(0)
    for component in (transformers.AutoModelForCTC.from_config(config), tokenizer, feature_extractor):
        component.save_pretrained(path)
    return path


def write_bundled_lm(path):
    """Add a `language_model/` in pyctcdecode's layout, and return the path of its ARPA file."""
    directory = path / "language_model"
    directory.mkdir()
    attributes = {"alpha": 3.0, "beta": 1.5, "unk_score_offset": -10.0, "score_boundary": True}
    (directory / "attrs.json").write_text(json.dumps(attributes))
    (directory / "unigrams.txt").write_text("KAM\nMA\n")
    unigrams = "".join(f"-0.7\t{word}\n" for word in ["<unk>", "<s>", "</s>", "KAM", "MA"])
    (directory / "1gram.arpa").write_text(f"\\data\\\nngram 1=5\n\n\\1-grams:\n{unigrams}\n\\end\\\n")
    return directory / "1gram.arpa"
