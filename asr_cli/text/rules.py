"""Text normalization, applied identically to transcripts, LM text, lexicons, hotwords and references."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal

import regex

from asr_cli.serialization import StoredDefault

_ANGLE_BRACKET_TAG = regex.compile(r"<[^<>\s][^<>]*>")
# Three or more words in parentheses are speech, not a tag.
TAG = regex.compile(rf"\[[^\[\]]*\]|{_ANGLE_BRACKET_TAG.pattern}|\(\s*+[^()\s]*+\s*+[^()\s]*+\s*\)")
_ATTACHED_PARENTHESES = regex.compile(r"(?<=[\p{L}\p{M}])\((\p{L}[\p{L}\p{M}]*)\)|\((\p{L}[\p{L}\p{M}]*)\)(?=\p{L})")
_QUOTED = regex.compile(r"(?<!\w)‘(.{0,500}?)’(?!\w)")
_DIGIT = regex.compile(r"(\d)")
_CHARACTER_VARIANTS = {"’": "'", "‘": "'", "‐": "-", "‑": "-", "\u200b": " ", "\u00ad": "", "\ufeff": ""}
_CONTROL_OR_DIRECTION_MARK = regex.compile(r"[\p{Cc}\p{Bidi_Control}]")
_DIRECTION_MARKS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_TYPOGRAPHIC_MARKS = "\u0640\u00ad\u2060\ufeff"  # tatweel, soft hyphen, word joiner, zero-width no-break space
_ARMENIAN_INTONATION_MARKS = "՛՜՞"  # written after the stressed vowel, so inside the word
UNSPACED_SCRIPT = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
_ASCII_WORDS = re.compile(r"[A-Za-z ]*+(?:(?<=[A-Za-z])'[A-Za-z ]*+)*+")


def normalize_nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def remove_tags(text: str) -> tuple[str, int]:
    """Return `text` without its tags, and their count. Parentheses attached to a word mark optional letters."""
    if "(" in text:
        text = _ATTACHED_PARENTHESES.sub(r"\1\2", text)
    elif "[" not in text and "<" not in text:
        return text, 0
    text, tag_count = TAG.subn(" ", text)
    while "<" in text and _ANGLE_BRACKET_TAG.search(text):  # nested tags
        text = _ANGLE_BRACKET_TAG.sub(" ", text)
    return text, tag_count


REMOVED_TAGS = "tags"
"""The key under which `TextRules` counts removed tags. Every other key is a character."""


@dataclass(frozen=True)
class TextRules:
    """A callable text normalizer. NFC (never NFKC) and whitespace collapsing always apply; the rest is optional."""

    lowercase: bool = True
    remove_punctuation: bool = True
    remove_tags: bool = True
    """Drop ``[UNK]``, ``<noise>`` and ``(laughs)``. Otherwise they stay whole, brackets included."""
    remove_digits: bool = False
    """Drop digits. Otherwise they are learned as characters, because verbalization is language-specific."""
    keep: str = ""
    """Punctuation marks that are letters in every position, such as ``:`` for length or ``!`` for a click."""
    keep_inner: str = ""
    """Punctuation marks that are letters between two letters."""
    keep_initial: str = ""
    """Punctuation marks that are letters at the start of a word."""
    keep_final: str = ""
    """Punctuation marks that are letters at the end of a word."""
    turkic_case: bool | None = None
    """Whether the lower case of ``I`` is ``ı``. None acts as false, but lets `learn_text_rules` decide."""
    learn: bool = True
    """Whether `learn_text_rules` may extend the four fields above."""
    version: Annotated[Literal[1, 2], StoredDefault(1)] = 2
    """Version 1 keeps tatweel, and splits words at direction marks, Armenian and Hebrew marks, and tone letters."""

    def __call__(self, text: str, removed: Counter[str] | None = None) -> str:
        """Normalize `text`. Each removed character and tag is counted in `removed`."""
        if not text.isascii() and self.version > 1:
            text = normalize_nfc(_remove_matches(self._in_word_pattern, "", text, removed))
        if self.lowercase:
            text = self._lower(text)
        if not _ASCII_WORDS.fullmatch(text):
            text = self._remove_markup(text, removed)
        return " ".join(text.split())

    def find_tags(self, text: str) -> list[str]:
        """Return the tags in unnormalized `text`. Parentheses attached to a word mark optional letters, not a tag."""
        return TAG.findall(_ATTACHED_PARENTHESES.sub(r"\1\2", text))

    def describe(self) -> str:
        applied = {
            "Turkic lower case" if self.turkic_case else "lower case": self.lowercase,
            "punctuation removed": self.remove_punctuation,
            f"{self.keep} kept": bool(self.keep),
            f"{self.keep_inner} kept inside words": bool(self.keep_inner),
            f"{self.keep_initial} kept at word starts": bool(self.keep_initial),
            f"{self.keep_final} kept at word ends": bool(self.keep_final),
            "tags removed": self.remove_tags,
            "digits removed": self.remove_digits,
        }
        return ", ".join(["NFC", *(name for name, is_enabled in applied.items() if is_enabled)])

    def _lower(self, text: str) -> str:
        text = (text.replace("I", "ı") if self.turkic_case else text).replace("İ", "i").lower()
        return text.replace("i\u0307", "i") if self.version > 1 else text  # what other tools make of İ

    def _remove_markup(self, text: str, removed: Counter[str] | None) -> str:
        if not text.isprintable():
            text = _CONTROL_OR_DIRECTION_MARK.sub(" ", text)
        text = normalize_nfc(text)
        if self.remove_tags:
            text, tag_count = remove_tags(text)
            if tag_count and removed is not None:
                removed[REMOVED_TAGS] += tag_count
        if self.remove_digits:
            text = _remove_matches(_DIGIT, " ", text, removed)
        if self.remove_punctuation:
            if not text.isascii():
                text = _replace_variants(text, removed)
            text = _remove_matches(self._punctuation_pattern, " ", text, removed)
        return normalize_nfc(text)  # a removed mark may have stood between a letter and its accent

    @cached_property
    def _in_word_pattern(self) -> re.Pattern[str]:
        """Matches the characters that are deleted without splitting their word."""
        marks = _DIRECTION_MARKS + (_TYPOGRAPHIC_MARKS + _ARMENIAN_INTONATION_MARKS if self.remove_punctuation else "")
        deleted = "".join(mark for mark in marks if mark not in self.keep + self.keep_inner)
        return re.compile(f"([{deleted}])" if deleted else "(?!)")

    @cached_property
    def _punctuation_pattern(self) -> regex.Pattern[str]:
        letter = r"[\p{L}\p{M}\p{N}\p{Sk}]" if self.version > 1 else r"[\p{L}\p{M}\p{N}]"  # Sk has the tone letters
        inner, initial, final = (
            f"[{regex.escape(marks, special_only=False)}]" if marks else ""
            for marks in (self.keep_inner, self.keep_initial, self.keep_final)
        )
        kept = [
            inner and rf"(?<={letter})(?!\.\.)(?:{inner}{{1,3}}(?:['-]{inner}{{0,3}})?|['-]{inner}{{1,3}})(?={letter})",
            initial and rf"(?<!{letter}){initial}{{1,2}}(?='?{letter})",
            final and rf"(?<={letter}){final}{{1,2}}(?!{letter})",
            rf"(?<={letter})'|'(?={letter})",  # a glottal stop or an ejective
            rf"(?<={letter})[-_·׳״](?={letter})",
            r"(?<=\d)[.,:](?=\d)",
            r'(?<=[א-ת])"(?=[א-ת]\b)'
            if self.version > 1
            else "",  # typed for gershayim, before an acronym's last letter
            *map(regex.escape, self.keep),
            "" if self.remove_tags else TAG.pattern,
        ]
        return regex.compile(rf"(?=[\p{{P}}<])(?:(?:{'|'.join(filter(None, kept))})(*SKIP)(*FAIL)|(\p{{P}}))")


def _remove_matches(
    pattern: re.Pattern[str] | regex.Pattern[str], replacement: str, text: str, removed: Counter[str] | None
) -> str:
    """Replace and count the matches of `pattern`, whose only group must span the whole match."""
    parts = pattern.split(text)
    if removed is not None:
        for match in parts[1::2]:
            removed[match] += 1
    return replacement.join(parts[::2])


def _replace_variants(text: str, removed: Counter[str] | None) -> str:
    """Remove pairs of single quotation marks, and give each apostrophe and hyphen its ASCII form."""
    if "‘" in text:
        text, pair_count = _QUOTED.subn(r" \1 ", text)
        if pair_count and removed is not None:
            removed.update({"‘": pair_count, "’": pair_count})
    for variant, replacement in _CHARACTER_VARIANTS.items():
        text = text.replace(variant, replacement)
    return text


VERBATIM = TextRules(lowercase=False, remove_punctuation=False, remove_tags=False)


def split_alignment_units(text: str) -> list[str]:
    """Split `text` into the units that get timestamps: words or, in a script without spaces, grapheme clusters."""
    return [
        unit
        for word in text.split()
        for unit in (regex.findall(r"\X", word) if UNSPACED_SCRIPT.match(word) else [word])
    ]


def join_alignment_units(words: Sequence[str]) -> str:
    """Join timestamped units with spaces, except between two units of a script without spaces."""
    if not UNSPACED_SCRIPT.search(spaced := " ".join(words)):
        return spaced
    separators = [
        "" if UNSPACED_SCRIPT.match(left) and UNSPACED_SCRIPT.match(right) else " " for left, right in pairwise(words)
    ]
    return "".join(word + separator for word, separator in zip(words, [*separators, ""], strict=True))


def is_unspaced(texts: Sequence[str]) -> bool:
    """Return whether `texts` are mostly unsegmented text in a script that has no spaces between words."""
    sample = " ".join(texts[:: max(1, len(texts) // 500)])[:200_000]
    words = sample.split()
    character_count = sum(map(len, words))
    return len(UNSPACED_SCRIPT.findall(sample)) > character_count / 2 and (
        len(words) < 2 * len(texts[:500]) or character_count > 8 * len(words)
    )
