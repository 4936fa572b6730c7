import json
from types import SimpleNamespace

import numpy as np
import pytest
import transformers

from asr_cli import BeamDecoder
from asr_cli.huggingface.tokenizer import HuggingFaceTokenizer
from asr_cli.keywords.query_graph import build_query_graph
from asr_cli.lm.estimation import estimate
from asr_cli.text.tokenizer import Tokenizer
from tests.pretrained import VOCABULARY, make_tokenizer

BYTE_KINDS = ["byte_level", "byte_fallback"]


def wrap_tokenizer(tokenizer, pad_token_id=1):
    return HuggingFaceTokenizer(tokenizer, SimpleNamespace(pad_token_id=pad_token_id), len(tokenizer))


def make_log_probs(tokenizer, *texts):
    """Each label is followed by a blank. The `texts` have equally many labels, and the first is slightly likelier."""
    paths = [[index for label in tokenizer.encode(text) for index in (label, 0)] for text in texts]
    probs = np.full((len(paths[0]), len(tokenizer.labels)), 1e-9)
    for rank, path in enumerate(paths):
        probs[np.arange(len(path)), path] += 1 - 0.1 * rank
    return np.log(probs / probs.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("kind", [*BYTE_KINDS, "metaspace", "word_piece", "word_suffix"])
@pytest.mark.parametrize("greedy", [True, False])
def test_text_equals_that_of_transformers(kind, greedy):
    text = "tama né Ŋɔ 中文 añoka" if kind in BYTE_KINDS else "tama né okama tok"
    tokenizer = wrap_tokenizer(original := make_tokenizer(kind))
    log_probs, decoder = make_log_probs(tokenizer, text), BeamDecoder(tokenizer.labels, greedy=greedy)
    hypothesis = decoder.decode(log_probs)[0]
    assert hypothesis.text == text == original.decode([tokenizer.token_ids[i] for i in log_probs.argmax(1)]).strip()
    assert [word.text for word in decoder.words(log_probs, hypothesis, 0.02)] == text.split()


@pytest.mark.parametrize("kind", BYTE_KINDS)
@pytest.mark.parametrize("option", ["lexicon", "hotwords", "lm"])
def test_word_knowledge_applies_to_characters_that_span_labels(kind, option):
    tokenizer, words = wrap_tokenizer(make_tokenizer(kind)), ["añoka", "né"]
    log_probs = make_log_probs(tokenizer, "né aüoka", "né añoka")
    decoder = BeamDecoder(tokenizer.labels, **{option: estimate([words[::-1]] * 3, 2) if option == "lm" else words})
    assert BeamDecoder(tokenizer.labels).decode(log_probs)[0].text == "né aüoka"
    assert (decoder.decode(log_probs)[0].text, decoder.unspellable) == ("né añoka", [])


@pytest.mark.parametrize("kind", BYTE_KINDS)
def test_keyword_graph_spells_characters_that_span_labels(kind):
    tokenizer = wrap_tokenizer(make_tokenizer(kind))
    stored_labels = json.loads(json.dumps(tokenizer.labels, ensure_ascii=False).encode())
    labels = build_query_graph("añoka", Tokenizer(stored_labels)).labels
    assert {label for label in tokenizer.encode("añoka") if tokenizer.labels[label] != " "} <= set(labels)


def test_blank_is_never_a_letter(tmp_path):
    (tmp_path / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(VOCABULARY)}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(tmp_path / "vocab.json", bos_token=None, eos_token=None)
    assert [wrap_tokenizer(tokenizer, pad_token_id).token_ids[0] for pad_token_id in (0, None, 3, 5)] == [5, 5, 3, 5]


def test_phones_are_separated_as_in_transformers(tmp_path):
    (tmp_path / "vocab.json").write_text(json.dumps({"<unk>": 0, "<pad>": 1, "tʃ": 2, "t": 3, "ʃ": 4}))
    original = transformers.Wav2Vec2PhonemeCTCTokenizer(tmp_path / "vocab.json", bos_token=None, eos_token=None)
    tokenizer = wrap_tokenizer(original)
    hypothesis = BeamDecoder(tokenizer.labels).decode(make_log_probs(tokenizer, "t ʃ tʃ"))[0]
    assert hypothesis.text == original.decode([3, 4, 2]) == "t ʃ tʃ"
