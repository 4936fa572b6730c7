"""Praat TextGrids as corpora, each with the recording of the same stem."""

from collections.abc import Iterator
from pathlib import Path

from asr_cli.corpus.draft_records import to_draft
from asr_cli.corpus.readers.context import ReaderContext, ReaderItem
from asr_cli.corpus.readers.tiers import infer_speaker, is_draft_annotation, select_tiers
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import InputError
from asr_cli.formats.draft_marks import DraftMarks
from asr_cli.formats.fields import compute_duration, strip_compression_suffix
from asr_cli.formats.textgrid import parse_textgrid


def read_textgrid(path: Path, context: ReaderContext) -> Iterator[ReaderItem]:
    grid = parse_textgrid(path)
    marks = DraftMarks(" ".join(grid.draft_labels))
    texts = {name: [interval.text for interval in tier] for name, tier in grid.tiers.items()}
    selected = select_tiers(path, texts, context, bool(marks))
    audio = context.resolver.find_for_transcript(path, strip_compression_suffix(path).stem) or strip_compression_suffix(
        path
    ).with_suffix(".wav")
    for name in selected:
        speaker = infer_speaker(name, selected)
        for start, end, text, line_number in grid.tiers[name]:
            try:
                if start < 0:
                    raise ValueError(f"starts {-start:g} s before its recording does")
                duration = compute_duration(start, end)
            except ValueError as error:
                yield InputError(path, str(error), line_number)
                continue
            utterance = Utterance("", audio, text, start, duration, speaker, source_file=path, line_number=line_number)
            yield to_draft(utterance) if is_draft_annotation(marks, name, text, start, end) else utterance
