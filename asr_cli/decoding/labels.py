"""The output labels of a CTC model, and the conversion of label sequences to words."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from asr_cli.errors import UsageError
from asr_cli.text.byte_tokens import has_byte_symbols, join_bytes
from asr_cli.text.rules import is_unspaced, normalize_nfc
from asr_cli.text.tokenizer import PIECE_SPACE, SPACE

SPECIAL_TOKEN_PATTERN = re.compile(r"<[^<>]+>|\[(pad|unk|cls|sep|mask|blank)\]", re.IGNORECASE)
"""Matches labels and LM tokens that are never part of a word."""

SpelledWord = tuple[str, Sequence[int]]
"""A word's text and its label indices."""


class Labels:
    """`spellings` has the text of each label: empty for the blank and special tokens, a space at word boundaries."""

    def __init__(self, labels: Sequence[str], blank: int = 0, word_delimiter: str = SPACE) -> None:
        names = list(labels)
        if isinstance(labels, Mapping):
            raise UsageError("`labels` must be a list in the column order of the model output, not a mapping")
        if not all(isinstance(name, str) for name in names):
            raise UsageError("`labels` must be strings, one for each column of the model output")
        if not -len(names) <= blank < len(names):
            raise UsageError(f"`blank` is {blank}, but there are only {len(names)} labels")
        self.blank = blank % len(names)
        names[self.blank] = ""
        if word_delimiter != SPACE and word_delimiter not in names and word_delimiter != PIECE_SPACE:
            raise UsageError(f"`word_delimiter` {word_delimiter!r} is not among the labels")
        names = [
            SPACE if name == word_delimiter else "" if SPECIAL_TOKEN_PATTERN.fullmatch(name) else name for name in names
        ]
        names = [re.sub(r"\s+", SPACE, name) for name in names]
        if not any(SPACE in name for name in names):
            names = [name.replace(PIECE_SPACE, SPACE) for name in names]
        for name in names:
            if len(name.split()) > 1:
                raise UsageError(f"label {name!r} spans two words; a space may only start or end a label")
        self.spellings = tuple(names)
        self.has_bytes = has_byte_symbols("".join(names))
        self.has_word_boundaries = any(SPACE in name for name in names)
        self.are_subwords = any(SPACE in name and name != SPACE for name in names)
        self.delimiter = names.index(SPACE) if self.has_word_boundaries and not self.are_subwords else None

    def __len__(self) -> int:
        return len(self.spellings)

    @cached_property
    def is_unspaced_script(self) -> bool:
        return not self.has_word_boundaries and is_unspaced(["".join(self.spellings)])

    def to_text(self, labels: Iterable[int]) -> str:
        spellings = self.spellings
        text = "".join([spellings[label] for label in labels])
        return normalize_nfc(" ".join((join_bytes(text) if self.has_bytes else text).split()))

    def split_words(self, labels: Iterable[int]) -> list[list[int]]:
        """Group labels by word. In a script without spaces, each letter with its combining marks is a word."""
        words: list[list[int]] = [[]]
        for label in labels:
            spelling = self.spellings[label]
            if not spelling:
                continue
            if spelling[0] == SPACE or (self.is_unspaced_script and unicodedata.category(spelling[0])[0] != "M"):
                words.append([])
            if spelling != SPACE or self.are_subwords:
                words[-1].append(label)
            if spelling[-1] == SPACE and spelling != SPACE:
                words.append([])
        return [word for word in words if any(self.spellings[label].strip() for label in word)]
