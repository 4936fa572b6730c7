"""Chooses the tokenizer of a run: characters, subwords or phones."""

from collections.abc import Sequence

from asr_cli.errors import InputError
from asr_cli.files import PathLike
from asr_cli.reporting import Reporter
from asr_cli.text.lexicon import read_lexicon
from asr_cli.text.rules import TextRules
from asr_cli.text.tokenizer import PhoneTokenizer, SubwordTokenizer, Tokenizer
from asr_cli.training.config import TokenizerConfig


def read_phone_tokenizer(path: PathLike, normalizer: TextRules) -> PhoneTokenizer:
    """Read a pronunciation dictionary, and normalise its words."""
    lexicon: dict[str, list[tuple[str, ...]]] = {}
    for entry, pronunciations in read_lexicon(path).items():
        if len(words := normalizer(entry).split()) == 1:
            lexicon.setdefault(words[0], []).extend(pronunciations)
    if not any(lexicon.values()):
        raise InputError(path, "has no pronunciations; a word list belongs to `asr transcribe --lexicon`")
    return PhoneTokenizer(lexicon)


def build_tokenizer(
    texts: Sequence[str], config: TokenizerConfig, normalizer: TextRules, initial: Tokenizer | None, reporter: Reporter
) -> Tokenizer:
    """Return a tokenizer for `texts`. That of the initial model is kept or extended where possible."""
    if isinstance(initial, PhoneTokenizer):
        return initial
    if isinstance(initial, SubwordTokenizer) and set().union(*texts) <= set("".join(initial.labels)):
        return initial
    if config.kind == "subwords" or isinstance(initial, SubwordTokenizer):
        tokenizer = SubwordTokenizer.train(texts, config.size)
        if len(tokenizer.labels) != config.size:
            reporter.log_info(f"The text gives {len(tokenizer.labels):,} subwords; units.size is {config.size:,}")
        return tokenizer
    return Tokenizer.from_texts(texts, [*map(normalizer, config.symbols), *(initial.labels if initial else ())])
