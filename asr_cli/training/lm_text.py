"""Resolves a path given as LM text, which can also be a corpus."""

from pathlib import Path

from asr_cli.corpus.reading import is_corpus, read_corpus
from asr_cli.corpus.utterance import Corpus, CorpusOptions
from asr_cli.errors import InputError
from asr_cli.formats.fields import get_format_suffix
from asr_cli.lm.tokens import InMemoryText, TextSource


def load_lm_text(path: Path, options: CorpusOptions) -> tuple[TextSource, Corpus]:
    """Return a text file as it is with an empty corpus, or the training transcripts of a corpus with that corpus."""
    if get_format_suffix(path) == ".txt" or not is_corpus(path):
        return path, Corpus()
    if (corpus := read_corpus(path, options, "train")).errors:
        raise corpus.errors[0]
    if not (sentences := [" ".join(utterance.text.split()) for utterance in corpus.utterances if utterance.text]):
        raise InputError(path, "has no transcripts")
    return InMemoryText(str(path), sentences), corpus
