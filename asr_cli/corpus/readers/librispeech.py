"""LibriSpeech: ``SPEAKER-CHAPTER.trans.txt`` beside each chapter's audio."""

from collections.abc import Iterator
from pathlib import Path

from asr_cli.corpus.readers.context import ReaderContext, ReaderItem
from asr_cli.corpus.utterance import Utterance
from asr_cli.formats.fields import read_keyed_lines


def read_librispeech(path: Path, context: ReaderContext) -> Iterator[ReaderItem]:
    directory = path.parent
    for line_number, utterance_id, text in read_keyed_lines(path):
        audio = context.resolver.find_in_directory(directory, utterance_id) or directory / f"{utterance_id}.flac"
        speaker, dash, _ = utterance_id.partition("-")
        yield Utterance(
            utterance_id, audio, text, speaker=speaker if dash else None, source_file=path, line_number=line_number
        )
