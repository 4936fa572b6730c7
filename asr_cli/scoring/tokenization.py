"""Scoring units: words, characters, phones, or words mixed with the characters of unspaced scripts."""

from collections.abc import Callable, Sequence
from functools import cache

import regex

from asr_cli.text.pronunciations import IPA_TOKEN
from asr_cli.text.rules import UNSPACED_SCRIPT
from asr_cli.text.tokenizer import Tokenizer

RATE_NAMES = {"word": "WER", "char": "CER", "mixed": "MER", "phone": "PER", "ipa": "PER"}
UNIT_PLURALS = {"word": "words", "char": "characters", "mixed": "tokens", "phone": "phones", "ipa": "phones"}

_SEGMENTATION_SPACE = regex.compile(rf" (?:(?<={UNSPACED_SCRIPT.pattern} )|(?={UNSPACED_SCRIPT.pattern}))")

WordSplitter = Callable[[str], Sequence[str]]


@cache
def get_word_splitter(unit: str, phones: tuple[str, ...] = ()) -> WordSplitter | None:
    """Return the function that splits a word into tokens, or None if each word is one token."""
    if phones:
        return Tokenizer(phones).tokenize
    if unit == "ipa":
        return IPA_TOKEN.findall
    if unit == "mixed":
        return regex.compile(rf"{UNSPACED_SCRIPT.pattern}|(?:(?!{UNSPACED_SCRIPT.pattern}).)+").findall
    return list if unit == "char" else None


def join_words(words: Sequence[str]) -> str:
    """Return the characters that CER counts. A space beside a character of an unspaced script is not one of them."""
    text = " ".join(words)
    return text if text.isascii() else _SEGMENTATION_SPACE.sub("", text)
