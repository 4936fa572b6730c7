"""A Hugging Face CTC tokenizer behind this project's tokenizer interface."""

import json
import re
from typing import Any

from transformers import Wav2Vec2PhonemeCTCTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode

from asr_cli.decoding.labels import SPECIAL_TOKEN_PATTERN
from asr_cli.text.byte_tokens import decode_token
from asr_cli.text.tokenizer import BLANK, PIECE_SPACE, SPACE, OovError, Tokenizer

_UNUSED_TOKEN = "<unused>"
_FALLBACK_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_BYTE_BY_CHARACTER = {character: byte for byte, character in bytes_to_unicode().items()}


class HuggingFaceTokenizer(Tokenizer):
    """The vocabulary with the blank first and word boundaries as spaces, lower-cased if it is all upper case."""

    def __init__(self, tokenizer: Any, config: Any, label_count: int) -> None:
        self._tokenizer, self._decoders = tokenizer, _get_decoders(tokenizer)
        self._delimiter = getattr(tokenizer, "word_delimiter_token", None)
        self._special_tokens = set(tokenizer.all_special_tokens) - {self._delimiter}
        self._is_phonetic = isinstance(tokenizer, Wav2Vec2PhonemeCTCTokenizer)
        if self._is_phonetic:
            tokenizer.do_phonemize = False  # the text to align is phones, like the model's output
        tokens = {token_id: token for token, token_id in tokenizer.get_vocab().items()}
        labels = [self._to_label(tokens.get(token_id, _UNUSED_TOKEN)) for token_id in range(label_count)]
        blank_token_id = _find_blank_token_id(tokenizer, config, labels)
        self.token_ids = [blank_token_id, *(index for index in range(label_count) if index != blank_token_id)]
        """The network's output index for each label."""
        self._label_indices = {token_id: index for index, token_id in enumerate(self.token_ids)}
        del labels[blank_token_id]
        self._is_upper_case = "".join(label for label in labels if not SPECIAL_TOKEN_PATTERN.fullmatch(label)).isupper()
        super().__init__([BLANK, *(map(str.lower, labels) if self._is_upper_case else labels)])
        has_subwords = any(label.startswith(SPACE) and label != SPACE for label in self.labels)
        self.kind = "subwords" if has_subwords or "BPEDecoder" in self._decoders else "characters"

    def _to_label(self, token: str) -> str:
        """Return the text that the tokenizer's decoder gives `token` in the middle of a sentence."""
        if token == self._delimiter:
            return SPACE
        if "ByteFallback" in self._decoders and (byte_match := _FALLBACK_BYTE.fullmatch(token)):
            return re.sub(r"\s", SPACE, decode_token(bytes.fromhex(byte_match[1])))
        if SPECIAL_TOKEN_PATTERN.fullmatch(token):
            return token
        if token in self._special_tokens:
            return _UNUSED_TOKEN
        if "ByteLevel" in self._decoders and set(token) <= _BYTE_BY_CHARACTER.keys():
            return re.sub(r"\s+", SPACE, decode_token(bytes(map(_BYTE_BY_CHARACTER.__getitem__, token))))
        if word_piece := self._decoders.get("WordPiece"):
            return token.removeprefix(word_piece["prefix"]) if token.startswith(word_piece["prefix"]) else SPACE + token
        if suffix_bpe := self._decoders.get("BPEDecoder"):
            return token.replace(suffix_bpe["suffix"], SPACE)
        return SPACE + token if self._is_phonetic else token.replace(PIECE_SPACE, SPACE)

    def tokenize(self, text: str) -> list[str]:
        text = text.upper() if self._is_upper_case else text
        # Byte-level BPE marks a word's start only if a space precedes it.
        return self._tokenizer.tokenize(SPACE + text if text and "ByteLevel" in self._decoders else text)

    def encode(self, text: str) -> list[int]:
        token_ids = self._tokenizer.convert_tokens_to_ids(self.tokenize(text))
        if self._tokenizer.unk_token_id in token_ids or not self._label_indices.keys() >= set(token_ids):
            raise OovError(text)
        return [self._label_indices[token_id] for token_id in token_ids]


def _get_decoders(tokenizer: Any) -> dict[str, dict[str, Any]]:
    """Return the settings of each decoding step of a `tokenizers` backend, by the step's type."""
    if (decoder := getattr(getattr(tokenizer, "backend_tokenizer", None), "decoder", None)) is None:
        return {}
    settings = json.loads(decoder.__getstate__())
    return {step["type"]: step for step in settings.get("decoders", [settings])}


def _find_blank_token_id(tokenizer: Any, config: Any, labels: list[str]) -> int:
    """The CTC loss uses `blank_token_id` where the configuration has one, and otherwise its `pad_token_id`.

    Some configurations keep a default `pad_token_id` that is a letter. Then, as in decoding, the tokenizer's applies.
    """
    token_ids = range(len(labels))
    if getattr(config, "blank_token_id", None) in token_ids:
        return config.blank_token_id
    pad_token_ids = [token_id for token_id in (config.pad_token_id, tokenizer.pad_token_id) if token_id in token_ids]
    if not pad_token_ids:
        raise ValueError(f"neither blank_token_id nor pad_token_id is among its {len(labels)} outputs")
    return min(pad_token_ids, key=lambda token_id: not SPECIAL_TOKEN_PATTERN.fullmatch(labels[token_id]))
