"""Counts and describes what text normalization removes."""

import unicodedata
from collections import Counter

from asr_cli.text.rules import REMOVED_TAGS, TextRules


class CountingNormalizer:
    """Applies `rules`, and counts in `removed` the characters and tags that they remove."""

    def __init__(self, rules: TextRules) -> None:
        self._rules = rules
        self.removed: Counter[str] = Counter()

    def __call__(self, text: str) -> str:
        return self._rules(text, self.removed)


def format_removals(removed: Counter[str]) -> str:
    """List every entry by descending count. Spaces separate them, since a comma is usually among them."""
    return "  ".join(f"{_format_entry(entry)} {count:,}×" for entry, count in removed.most_common())


def _format_entry(entry: str) -> str:
    if entry == REMOVED_TAGS or unicodedata.category(entry)[0] in "PN":
        return entry
    return f"U+{ord(entry):04X} ({unicodedata.name(entry, 'unnamed').lower()})"
