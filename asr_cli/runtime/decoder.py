"""Building the CTC decoder that matches a tokenizer."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.decoding.settings import SearchSettings
from asr_cli.files import PathLike
from asr_cli.text.lexicon import read_lexicon
from asr_cli.text.tokenizer import PhoneTokenizer, Tokenizer

if TYPE_CHECKING:
    from asr_cli.lm.loading import LanguageModel


def build_decoder(
    tokenizer: Tokenizer,
    lm: "PathLike | LanguageModel | None",
    settings: SearchSettings,
    *,
    normalizer: Callable[[str], str],
    **options: Any,
) -> BeamDecoder:
    """Return a decoder for the labels of `tokenizer`. `options` are keyword arguments of `BeamDecoder`.

    A phone tokenizer supplies the lexicon or, if `options` has one, the pronunciations that it lacks.
    """
    if isinstance(tokenizer, PhoneTokenizer):
        lexicon = tokenizer.lexicon
        if "lexicon" in options:
            lexicon = tokenizer.fill_pronunciations(read_lexicon(options["lexicon"]), normalizer)
        options |= {"phones": True, "lexicon": lexicon}
    return BeamDecoder(tokenizer.labels, lm, normalizer=normalizer, settings=settings, **options)
