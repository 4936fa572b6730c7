"""Makes the systems' words comparable despite case and punctuation, and chooses the spelling of a winner."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from asr_cli.text.orthography import learn_text_rules
from asr_cli.text.rules import TextRules
from asr_cli.transcript import Word


class WordNormalizer:
    """Applies the text rules that are learned from `texts`. Tags are words that the systems vote on."""

    def __init__(self, texts: Iterable[str]) -> None:
        rules = learn_text_rules(texts, TextRules(remove_tags=False))
        self.normalize_word = cache(lambda text: rules(text) or text)
        self.get_key = cache(lambda text: self.normalize_word(text).casefold())
        """Return the value that is equal for two votes for the same word."""

    def split_joined_words(self, systems: Sequence[Sequence[Word]]) -> Sequence[Sequence[Word]]:
        """Split a token such as ``yes,no`` and its time evenly, unless every system has it."""
        joined = [{key for word in words if " " in (key := self.get_key(word.text))} for words in systems]
        if not (disputed := set.union(*joined) - set.intersection(*joined)):
            return systems
        return [
            [
                part
                for word in words
                for part in (self._split_word(word) if self.get_key(word.text) in disputed else [word])
            ]
            for words in systems
        ]

    def select_spelling(self, votes: Sequence[Word]) -> str:
        """Return the most frequent spelling. A tie goes to the normalised one, and then to the earliest."""
        texts = [word.text for word in votes]
        if texts.count(texts[0]) == len(texts):
            return texts[0]
        counts = Counter(texts)
        return max(counts, key=lambda text: (counts[text], text == self.normalize_word(text)))

    def _split_word(self, word: Word) -> list[Word]:
        texts = self.normalize_word(word.text).split()
        step = (word.end - word.start) / len(texts)
        return [
            Word(text, word.start + index * step, word.start + (index + 1) * step, word.confidence)
            for index, text in enumerate(texts)
        ]
