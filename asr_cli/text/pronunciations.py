"""Interprets the fields after a lexicon's headword: phones, alternative pronunciations, comments or more words."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

import regex

Pronunciation = tuple[str, ...]

TRANSCRIPTION = regex.compile(r"/([^/]+)/|\[([^\[\]]+)\]")
"""A pronunciation as dictionaries print it: ``/kæt/`` or ``[kæt]``."""
_ALTERNATIVE_SEPARATOR = regex.compile(r"(?<=\S)[,;]\s+|\s[/;]\s")
# A run of tone letters or digits; a stress mark; or a letter with its diacritics, modifiers and tied second letter.
IPA_TOKEN = regex.compile(r"[˥-˩]+|\p{N}+|[ˈˌ]|.(?:[\u035c\u0361]\p{L}|(?![ˈˌ])[\p{M}\p{Lm}˞])*")
_IPA_BOUNDARY = regex.compile(r"[\s.‿()]")
_WORD = regex.compile(r"(?:\p{L}\p{M}*['’.,-]?){3,}|[\p{Han}\p{Hangul}]{2,}|(?:\p{Lo}\p{M}*){2,}")
_IPA_ONLY = regex.compile(r"[ɐ-ʸˈˌː-˿æðθŋ\u0361]")
_BASE_LETTER = regex.compile(r"_[A-Z]$(*SKIP)(*FAIL)|[\p{Lu}\p{Ll}\p{Lo}]")  # without Kaldi's position suffix
_NON_SPEECH_PHONES = frozenset({"sil", "spn", "nsn", "lau", "noise", "unk", "oov", "pau", "garbage"})


def split_pronunciations(text: str) -> list[Pronunciation]:
    """Split at whitespace into phones, and at commas, semicolons or a slash into alternatives."""
    if "," not in text and ";" not in text and "/" not in text:
        return [tuple(text.split())]
    alternatives = [tuple(part.split()) for part in _ALTERNATIVE_SEPARATOR.split(text)]
    if len(alternatives) > 1 and all(len(phones) == 1 and is_short(phones[0]) for phones in alternatives):
        return [tuple(phones[0] for phones in alternatives)]  # the commas separate phones
    return alternatives


def parse_transcriptions(text: str) -> list[Pronunciation]:
    """Return the pronunciations between slashes or brackets. One without spaces is segmented as IPA."""
    contents = (match[1] or match[2] for match in TRANSCRIPTION.finditer(text))
    parts = (part.strip() for content in contents for part in content.split(","))
    return [*map(_split_ipa, parts)]


def _split_ipa(text: str) -> Pronunciation:
    if len(tokens := text.split()) > 1 and all(map(is_short, tokens)):
        return tuple(tokens)
    return tuple(IPA_TOKEN.findall(_IPA_BOUNDARY.sub("", text).replace(":", "ː")))


@lru_cache(maxsize=4096)
def is_short(token: str) -> bool:
    """Whether `token` has at most two base letters, as nearly every phone symbol does."""
    return len(_BASE_LETTER.findall(token)) <= 2


@lru_cache(maxsize=4096)
def is_word_like(token: str) -> bool:
    return bool(_WORD.fullmatch(token)) and token.lower() not in _NON_SPEECH_PHONES


def are_phrases(rows: Sequence[Sequence[str]]) -> bool:
    """Whether whitespace-separated `rows` are phrases such as ``New York``, as opposed to words with phones."""
    has_single_words = any(len(row) == 1 for row in rows)
    if has_single_words and all(len(row) <= 2 for row in rows) and not any(map(_has_other_alphabet, rows)):
        return True
    word_count = sum(sum(map(is_word_like, row[1:])) for row in rows if len(row) > 1 and not _has_other_alphabet(row))
    return word_count >= (0.25 if has_single_words else 0.5) * sum(len(row) - 1 for row in rows)


def _has_other_alphabet(row: Sequence[str]) -> bool:
    """Whether the fields after the headword are in IPA or a romanization, and the headword is not."""
    headword, rest = row[0], "".join(row[1:])
    if rest.isascii():
        return bool(rest) and min(headword) > "\u036f"
    return bool(_IPA_ONLY.search(rest)) and not _IPA_ONLY.search(headword)


class PhoneCells:
    """Tells apart the meanings that a table's third and later cells can have."""

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        """`rows` has the cells after each headword."""
        spaced = [cells for cells in rows if " " in cells[0]]
        self._inventory = {phone for cells in spaced for phone in cells[0].split()}
        split_count = sum(len(cells) > 1 and " " not in cells[0] and self._has_phones(cells[1]) for cells in rows)
        self.has_cell_per_phone = split_count >= len(spaced)
        self._has_comments = any(len(cells) > 1 and not self._has_phones(cells[1]) for cells in spaced)

    def parse(self, cells: Sequence[str]) -> list[Pronunciation] | None:
        """Return the pronunciations in the cells after one headword, or None if they are ambiguous."""
        if self.has_cell_per_phone:
            return split_pronunciations(" ".join(cells))
        first, later = cells[0], list(takewhile(self._has_phones, cells[1:]))
        if later and all(" " in cell for cell in (first, *later)) and not self._has_comments:
            return [tuple(cell.split()) for cell in (first, *later)]
        if len(later) > 1 and " " not in first:
            return split_pronunciations(" ".join([first, *later]))
        return split_pronunciations(first) if not later or self._has_comments else None

    def _has_phones(self, cell: str) -> bool:
        return all(token in self._inventory or (is_short(token) and not token.isdecimal()) for token in cell.split())
