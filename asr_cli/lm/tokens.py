"""Tokenization of LM text. An encoded text is one array of word ids, each sentence spanning `<s>` to `</s>`."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from asr_cli.errors import InputError
from asr_cli.files import PathLike, decode_text, open_bytes
from asr_cli.lm.model import SPACE_TOKEN, validate_unit
from asr_cli.lm.text_layouts import extract_sentences
from asr_cli.lm.trie import BOS_ID, EOS_ID, SPECIAL_TOKENS, UNK_ID, Int32Array
from asr_cli.text.rules import normalize_nfc

Normalizer = Callable[[str], str]
Splitter = Callable[[str], Sequence[str]]

BLOCK_BYTES = 1 << 20
_DROPPED = -1


@dataclass(frozen=True)
class InMemoryText:
    """Sentences that are not in a plain text file, such as a corpus's transcripts."""

    name: str
    """Identifies the text in messages."""
    sentences: Sequence[str]

    def __str__(self) -> str:
        return self.name


TextSource = PathLike | InMemoryText


def split_characters(text: str) -> str:
    """Return the character tokens of `text` as a string, with one space token between words."""
    return SPACE_TOKEN.join(word for word in text.split() if word not in SPECIAL_TOKENS)


def read_blocks(path: PathLike) -> Iterator[bytes]:
    """Yield a plain or compressed file in blocks of whole lines, with line endings normalized to LF."""
    with open_bytes(path) as file:
        while block := file.read(BLOCK_BYTES) + file.readline():
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            yield block if block.endswith(b"\n") else block + b"\n"


def read_sentences(source: TextSource) -> Iterator[str]:
    """Yield the sentence of each line, without any ID or other column. Only a CSV file is held in memory."""
    if isinstance(source, InMemoryText):
        return iter(source.sentences)
    return extract_sentences(source, _iter_lines(source))


def _iter_lines(path: PathLike) -> Iterator[str]:
    first_line = 1
    for block in read_blocks(path):
        lines = decode_text(block, path, first_line).split("\n")[:-1]
        first_line += len(lines)
        yield from lines


def validate_text_file(source: TextSource) -> None:
    """Raise `InputError` early if the file is missing or its first lines are not plain UTF-8 text."""
    if isinstance(source, InMemoryText) or Path(source).is_fifo() or Path(source).is_char_device():
        return  # a pipe or a device can be read only once
    next(read_sentences(source), None)


def read_normalized_sentences(source: TextSource, normalize: Normalizer) -> list[str]:
    """Return the non-empty sentences of `source`, normalized and without `<s>` and `</s>`."""
    validate_text_file(source)
    lines = (line.replace("<s>", " ").replace("</s>", " ") for line in read_sentences(source))
    if not (sentences := [sentence for line in lines if (sentence := " ".join(normalize(line).split()))]):
        raise InputError(str(source), "has no words")
    return sentences


@dataclass(frozen=True)
class LmTokenizer:
    """Converts a line of text to LM tokens."""

    unit: str = "word"
    normalize: Normalizer = normalize_nfc
    split_pieces: Splitter | None = None
    """Splits normalized text if the unit is "piece"."""

    def __post_init__(self) -> None:
        validate_unit(self.unit)

    def split(self, normalized: Iterable[str]) -> Iterator[Sequence[str]]:
        """Tokenize each line. For the unit "piece" without a splitter, lines must already be split into pieces."""
        splitters: dict[str, Splitter | None] = {"character": split_characters, "piece": self.split_pieces}
        return map(splitters.get(self.unit) or str.split, normalized)

    def read(self, source: TextSource) -> Iterator[Sequence[str]]:
        return self.split(map(self.normalize, read_sentences(source)))


class Vocabulary:
    """Assigns word ids in order of first occurrence, shared by all the texts that it encodes."""

    def __init__(self) -> None:
        # `encode` adds <s> and </s>, so those already in the text are dropped.
        reserved_ids = {"<unk>": UNK_ID, "<UNK>": UNK_ID, "<s>": _DROPPED, "</s>": _DROPPED}
        self._reserved_count = len(reserved_ids)
        self._ids = defaultdict(count(len(SPECIAL_TOKENS)).__next__, reserved_ids)

    @property
    def words(self) -> list[str]:
        return [*SPECIAL_TOKENS, *list(self._ids)[self._reserved_count :]]

    def encode(self, sentences: Iterable[Sequence[str]]) -> Int32Array:
        """Return the concatenated word ids of the non-empty sentences."""
        ids, get_id = array("i"), self._ids.__getitem__
        for sentence in sentences:
            if sentence:
                ids.fromlist([BOS_ID, *map(get_id, sentence), EOS_ID])
        tokens = np.frombuffer(ids, np.int32)
        return tokens[tokens != _DROPPED]


def find_sentence_starts(tokens: Int32Array) -> NDArray[np.intp]:
    return np.flatnonzero(tokens == BOS_ID)


def keep_sentences(tokens: Int32Array, is_kept: NDArray[np.bool_]) -> Int32Array:
    return tokens[np.repeat(is_kept, np.diff(find_sentence_starts(tokens), append=len(tokens)))]


def count_words(texts: Iterable[Int32Array], vocabulary_size: int) -> NDArray[np.int64]:
    counts = np.zeros(vocabulary_size, np.int64)
    for tokens in texts:
        np.add.at(counts, tokens, 1)
    return counts


def restrict_vocabulary(words: Sequence[str], is_kept: NDArray[np.bool_]) -> tuple[list[str], Int32Array]:
    """Return the kept words and a map from old to new ids. Dropped words map to `<unk>`."""
    kept = np.union1d(np.flatnonzero(is_kept), [UNK_ID, BOS_ID, EOS_ID])
    new_ids = np.full(len(words), UNK_ID, np.int32)
    new_ids[kept] = np.arange(len(kept))
    return [words[word] for word in kept.tolist()], new_ids
