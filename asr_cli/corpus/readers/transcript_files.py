"""The transcript files that can lie beside recordings, and their readers."""

from dataclasses import dataclass
from pathlib import Path

from asr_cli.corpus.readers.context import Reader, ReaderContext, ReaderItem
from asr_cli.corpus.readers.elan import read_elan
from asr_cli.corpus.readers.librispeech import read_librispeech
from asr_cli.corpus.readers.plain_text import read_plain_text
from asr_cli.corpus.readers.stm import read_stm
from asr_cli.corpus.readers.subtitles import read_subtitles
from asr_cli.corpus.readers.textgrid import read_textgrid
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import InputError
from asr_cli.formats.fields import get_format_suffix

TRANSCRIPT_READERS: dict[str, Reader] = {
    ".eaf": read_elan,
    ".textgrid": read_textgrid,
    ".stm": read_stm,
    ".vtt": read_subtitles,
    ".srt": read_subtitles,
    ".lab": read_plain_text,
    ".txt": read_plain_text,
}
"""In order of precedence: the earlier formats hold more information."""


def get_transcript_reader(path: Path) -> Reader | None:
    reader = TRANSCRIPT_READERS.get(get_format_suffix(path))
    return read_librispeech if reader is read_plain_text and ".trans.txt" in path.name.lower() else reader


@dataclass(eq=False, slots=True)
class TranscriptFile:
    path: Path
    items: list[ReaderItem]

    @property
    def utterances(self) -> list[Utterance]:
        return [item for item in self.items if isinstance(item, Utterance)]

    @property
    def precedence(self) -> int:
        """Lower is preferred."""
        return list(TRANSCRIPT_READERS).index(get_format_suffix(self.path))

    @property
    def is_draft(self) -> bool:
        """Whether it has drafts, and at least as much draft text as typed text."""
        utterances = self.utterances
        drafts = [utterance.draft for utterance in utterances if utterance.draft is not None]
        return bool(drafts) and sum(map(len, drafts)) >= sum(len(utterance.text or "") for utterance in utterances)


def read_transcript_file(path: Path, context: ReaderContext) -> TranscriptFile:
    """If the file cannot be read, the error is its only item."""
    reader = get_transcript_reader(path) or read_plain_text
    try:
        return TranscriptFile(path, list(context.draft_records.apply_marks(reader(path, context))))
    except InputError as error:
        return TranscriptFile(path, [error])
