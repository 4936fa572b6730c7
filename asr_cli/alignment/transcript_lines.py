"""The spoken text of one recording, from a transcript in any format."""

from dataclasses import replace
from pathlib import Path

from asr_cli.corpus.audio_resolver import fold_name
from asr_cli.corpus.readers.plain_text import parse_spoken_lines
from asr_cli.corpus.reading import is_corpus, read_corpus
from asr_cli.corpus.utterance import CorpusOptions
from asr_cli.errors import InputError
from asr_cli.formats.fields import read_numbered_lines
from asr_cli.lm.text_layouts import extract_sentences


def read_transcript_lines(path: Path, audio: Path, options: CorpusOptions) -> list[str]:
    """One line per utterance, in time order, without times, IDs, markup or speaker labels. Drafts are included.

    If `path` transcribes several recordings, the utterances of `audio` are selected.
    """
    if not is_corpus(path):
        turns = parse_spoken_lines(path, read_numbered_lines(path))
        return list(extract_sentences(path, (label.text for label, _ in turns)))
    corpus = read_corpus(path, replace(options, include_drafts=True))
    if corpus.errors:
        raise corpus.errors[0]
    utterances = corpus.utterances
    if len({utterance.audio for utterance in utterances} - {None}) > 1:
        utterances = [each for each in utterances if each.audio and fold_name(each.audio.stem) == fold_name(audio.stem)]
        if len({utterance.audio for utterance in utterances}) != 1:
            raise InputError(path, f"transcribes several recordings, and not exactly one named {audio.stem}")
    return [" ".join(each.text.split()) for each in sorted(utterances, key=lambda each: each.offset) if each.text]
