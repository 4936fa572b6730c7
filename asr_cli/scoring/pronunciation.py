"""Converts word transcripts to phones with a pronunciation lexicon, for the phone error rate."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from asr_cli.errors import UsageError
from asr_cli.files import PathLike
from asr_cli.text.rules import VERBATIM
from asr_cli.text.tokenizer import Tokenizer

LexiconSource = PathLike | Mapping[str, Sequence[Sequence[str]]]


@dataclass(frozen=True)
class Pronunciations:
    """The first pronunciation of each normalised word, which is also the one that training uses."""

    phones_by_word: Mapping[str, tuple[str, ...]]
    phone_set: frozenset[str]
    normalizer: Callable[[str], str]

    @classmethod
    def from_lexicon(cls, source: LexiconSource, normalizer: Callable[[str], str]) -> "Pronunciations":
        from asr_cli.text.lexicon import read_lexicon

        lexicon = read_lexicon(source) if isinstance(source, str | os.PathLike) else source
        phones_by_word: dict[str, tuple[str, ...]] = {}
        # "cause" precedes "'Cause" and "cause.", which normalise to the same word.
        for word, normalized in sorted(((word, normalizer(word)) for word in lexicon), key=lambda p: p[0] != p[1]):
            if lexicon[word]:
                phones_by_word.setdefault(normalized, tuple(lexicon[word][0]))
        if not phones_by_word:
            raise UsageError("`lexicon` has no pronunciations; expected each word to be followed by its phones")
        phone_set = frozenset(phone for variants in lexicon.values() for variant in variants for phone in variant)
        return cls(phones_by_word, phone_set, normalizer)

    def split_word(self, word: str) -> Sequence[str]:
        """An OOV word is one token, unless it is a concatenation of phones, as greedy decoding writes it."""
        if word in self.phones_by_word:
            return self.phones_by_word[word]
        phones = [self._phones_by_spelling.get(piece, "") for piece in self._spelling_tokenizer.tokenize(word)]
        return phones if all(phones) else [word]

    def is_phonetic(self, texts: Sequence[str]) -> bool:
        """Return whether `texts` already consist of space-separated phones."""
        tokens = {token for text in texts for token in VERBATIM(text).split()}
        return tokens <= self.phone_set and bool(self.find_oov_words(tokens))

    def find_oov_words(self, texts: Iterable[str]) -> list[str]:
        words = {word for text in texts for word in self.normalizer(text).split()}
        return sorted(word for word in words - self.phones_by_word.keys() if word not in ("{", "/", "}", "@"))

    @cached_property
    def _phones_by_spelling(self) -> dict[str, str]:
        phones = sorted(self.phone_set)
        return {self.normalizer(phone): phone for phone in phones} | {phone: phone for phone in phones}

    @cached_property
    def _spelling_tokenizer(self) -> Tokenizer:
        return Tokenizer(list(self._phones_by_spelling))
