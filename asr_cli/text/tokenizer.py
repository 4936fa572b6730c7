"""Tokenizers for the acoustic model's output units: characters, listed symbols, subwords or phones.

Each label is the text that it represents. The CTC blank, label 0, is the empty string and the word delimiter is a
space, so neither can collide with transcript text. A word-initial subword starts with a space.
"""

import io
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import regex

BLANK = ""
SPACE = " "
PIECE_SPACE = "▁"

UnitKind = Literal["characters", "subwords", "phones"]


class OovError(ValueError):
    """A character or word, the first argument, is out of the tokenizer's vocabulary."""


class Tokenizer:
    """Tokenizes text into characters and multi-character symbols by longest match."""

    kind: UnitKind = "characters"

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = tuple(labels)
        self._ids = {label: index for index, label in enumerate(self.labels)}

    @classmethod
    def from_texts(cls, texts: Iterable[str], symbols: Iterable[str] = ()) -> "Tokenizer":
        """Build a vocabulary of `symbols`, the space, and each character of `texts` that `symbols` do not cover."""
        base = cls([BLANK, *symbols])
        used_units = {unit for text in texts for unit in base.tokenize(text)}
        return cls([BLANK, SPACE, *sorted((used_units | set(base.labels)) - {BLANK, SPACE})])

    def tokenize(self, text: str) -> list[str]:
        return self._longest_match_pattern.findall(text)

    def encode(self, text: str) -> list[int]:
        try:
            return [self._ids[piece] for piece in self.tokenize(text)]
        except KeyError as error:
            raise OovError(error.args[0]) from None

    def encode_known(self, text: str) -> list[int]:
        """Encode `text`, dropping OOV characters or, for phones, OOV words."""
        try:
            return self.encode(text)
        except OovError:
            return self.encode(" ".join(filter(None, map(self._drop_oov, text.split()))))

    def strip_oov_marks(self, text: str) -> str:
        """Remove OOV hyphens and diacritics if that makes `text` encodable; otherwise return it unchanged."""

        def strip_mark(character: str) -> str:
            return SPACE if character in "-_" else unicodedata.normalize("NFD", character)[0]

        stripped = "".join(character if self._can_encode(character) else strip_mark(character) for character in text)
        return stripped if self._can_encode(stripped) and not self._can_encode(text) else text

    def _drop_oov(self, word: str) -> str:
        return (
            word if self._can_encode(word) else "" if self.kind == "phones" else "".join(filter(self._can_encode, word))
        )

    def _can_encode(self, text: str) -> bool:
        try:
            return bool(self.encode(text))
        except OovError:
            return False

    def decode(self, labels: Iterable[int]) -> str:
        return " ".join("".join(self.labels[label] for label in labels).split())

    @cached_property
    def _longest_match_pattern(self) -> regex.Pattern[str]:
        multi_character = sorted((label for label in self.labels if len(label) > 1), key=len, reverse=True)
        return regex.compile("|".join([*map(regex.escape, multi_character), "."]), regex.DOTALL)


class SubwordTokenizer(Tokenizer):
    """A SentencePiece tokenizer. Its `<unk>` id, unused at full character coverage, is the CTC blank."""

    kind = "subwords"

    def __init__(self, model: bytes) -> None:
        import sentencepiece

        self.model = model
        self._processor: Any = sentencepiece.SentencePieceProcessor(model_proto=model)
        pieces = self._processor.id_to_piece(list(range(1, len(self._processor))))
        super().__init__([BLANK, *(piece.replace(PIECE_SPACE, SPACE) for piece in pieces)])

    @classmethod
    def train(cls, texts: Sequence[str], vocabulary_size: int) -> "SubwordTokenizer":
        """Train about `vocabulary_size` BPE pieces: fewer for a small text, more for a larger alphabet."""
        import sentencepiece

        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            model_type="bpe",
            vocab_size=max(vocabulary_size, len(set().union(*texts)) + 2),
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            max_sentence_length=1 << 20,
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    def tokenize(self, text: str) -> list[str]:
        return self._processor.encode(text, out_type=str)

    def encode_with_unk(self, text: str) -> list[int]:
        """Encode `text`, with id 0 for OOV characters."""
        return self._processor.encode(text)

    def encode(self, text: str) -> list[int]:
        if 0 in (labels := self.encode_with_unk(text)):
            raise OovError(self.tokenize(text)[labels.index(0)])
        return labels


class PhoneTokenizer(Tokenizer):
    """Tokenizes each word into the phones of its first pronunciation in the lexicon."""

    kind = "phones"

    def __init__(self, lexicon: Mapping[str, Sequence[tuple[str, ...]]], labels: Sequence[str] = ()) -> None:
        self.lexicon = {word: list(variants) for word, variants in lexicon.items() if variants}
        phones = {phone for variants in self.lexicon.values() for variant in variants for phone in variant}
        super().__init__(labels or [BLANK, SPACE, *sorted(phones)])

    def fill_pronunciations(
        self, words: Mapping[str, Sequence[tuple[str, ...]]], normalize: Callable[[str], str]
    ) -> dict[str, list[tuple[str, ...]]]:
        """Return the lexicon `words`, with missing pronunciations taken from this tokenizer's lexicon."""
        return {word: list(variants or self.lexicon.get(normalize(word), [])) for word, variants in words.items()}

    def tokenize(self, text: str) -> list[str]:
        try:
            return [phone for word in text.split() for phone in (SPACE, *self.lexicon[word][0])][1:]
        except KeyError as error:
            raise OovError(error.args[0]) from None

    def decode(self, labels: Iterable[int]) -> str:
        return " ".join(self.labels[label] for label in labels if self.labels[label] != SPACE)
