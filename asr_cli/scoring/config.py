"""Scoring options: the text normalisation, the token unit and the edit costs."""

from dataclasses import dataclass
from typing import Protocol

from asr_cli.errors import UsageError
from asr_cli.scoring.pronunciation import Pronunciations
from asr_cli.scoring.tokenization import RATE_NAMES
from asr_cli.text.rules import VERBATIM, TextRules

COST_DESCRIPTIONS = {
    "unit": "unit (every error 1)",
    "sclite": "sclite (substitution 4, deletion 3, insertion 3)",
}


class Normalizer(Protocol):
    def __call__(self, text: str) -> str:
        """Return the words to score, separated by single spaces."""

    def describe(self) -> str: ...


@dataclass(frozen=True)
class ScliteNormalizer:
    """sclite works on bytes: it folds the case of A to Z only, and splits words only at ASCII whitespace."""

    lowercase: bool = True

    def __call__(self, text: str) -> str:
        if text.isascii() and text.isprintable() and "  " not in text:
            return text.strip().lower() if self.lowercase else text.strip()
        data = text.encode(errors="surrogatepass")
        return b" ".join((data.lower() if self.lowercase else data).split()).decode(errors="surrogatepass")

    def describe(self) -> str:
        return "A-Z folded to lower case, as in sclite" if self.lowercase else "none"


def get_default_normalizer(costs: str, unit: str | None, has_lexicon: bool = False) -> TextRules | ScliteNormalizer:
    """Phones are not normalised, since case and punctuation distinguish them in alphabets such as X-SAMPA."""
    if costs == "sclite":
        return ScliteNormalizer()
    return VERBATIM if unit in ("phone", "ipa") and not has_lexicon else TextRules()


@dataclass(frozen=True)
class ScoringConfig:
    """`asr_cli.score` documents the fields."""

    costs: str
    normalizer: Normalizer
    unit: str = "word"
    phones: tuple[str, ...] = ()
    optional_words: bool = False
    fragments: bool = False
    delete_hyphens: bool = False
    pronunciations: Pronunciations | None = None

    def __post_init__(self) -> None:
        for name, value, choices in (("costs", self.costs, COST_DESCRIPTIONS), ("unit", self.unit, RATE_NAMES)):
            if value not in choices:
                raise UsageError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
        if self.phones and self.unit != "phone":
            raise UsageError(f"phones requires the unit 'phone', got {self.unit!r}")
        if self.pronunciations and (self.unit != "phone" or self.phones):
            raise UsageError("`lexicon` converts words to phones, so it requires the unit 'phone', without `phones`")

    def describe_normalization(self) -> str:
        options = {
            "hyphens deleted": self.delete_hyphens,
            "optional words forgiven": self.optional_words,
            "fragments match": self.fragments,
            "words converted to phones by the lexicon": self.pronunciations is not None,
        }
        return "; ".join([self.normalizer.describe(), *(name for name, is_enabled in options.items() if is_enabled)])
