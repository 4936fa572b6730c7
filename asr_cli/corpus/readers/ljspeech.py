"""LJSpeech: ``id|text|normalised text``, with no header, beside a ``wavs`` directory."""

from collections.abc import Sequence
from pathlib import Path

from asr_cli.audio.discovery import has_audio_suffix
from asr_cli.corpus.readers.columns import Record, convert_records, match_columns
from asr_cli.corpus.readers.context import ReaderContext, ReaderItem
from asr_cli.errors import InputError
from asr_cli.tabular import split_line

_MAX_CELLS = 3


def is_ljspeech(lines: Sequence[str]) -> bool:
    sample = [line for line in lines[:50] if line.strip()]
    return sum("|" in line and "\t" not in line.partition("|")[0] for line in sample) > len(sample) / 2


def read_ljspeech(path: Path, lines: Sequence[str], context: ReaderContext) -> list[ReaderItem]:
    rows = [split_line(line.strip().rstrip("|"), "|", _MAX_CELLS) for line in lines]
    has_speakers = _has_speaker_column([cells for cells in rows if len(cells) == _MAX_CELLS])
    records: list[Record | InputError] = []
    for line_number, (name, *texts) in enumerate(rows, 1):
        if not texts and (not name or not (records or context.resolver.find_for_transcript(path, name))):
            continue  # a blank line or a title
        if len(texts) >= _MAX_CELLS or "|" not in lines[line_number - 1]:
            records.append(InputError(path, "is not of the form id|text or id|text|normalised text", line_number))
            continue
        values = {"audio" if has_audio_suffix(Path(name.strip())) else "id": name}
        if has_speakers and len(texts) == 2:
            values["speaker"] = texts.pop()
        values["text"] = "".join(texts[-1:])
        records.append(Record(line_number, match_columns(tuple(values)), list(values.values())))
    return convert_records(path, records, context)


def _has_speaker_column(rows: Sequence[Sequence[str]]) -> bool:
    """Speech synthesis recipes also write ``id|text|speaker``. Speaker names repeat, and texts do not."""
    return 2 * len({cells[2] for cells in rows}) <= len({cells[1] for cells in rows})
