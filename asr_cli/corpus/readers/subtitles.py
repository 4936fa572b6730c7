"""SubRip and WebVTT files as corpora, each with the recording of the same stem."""

import re
from collections.abc import Iterator
from pathlib import Path

from asr_cli.corpus.readers.context import ReaderContext, ReaderItem
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import InputError
from asr_cli.files import read_lines
from asr_cli.formats import srt, vtt
from asr_cli.formats.cues import Cue
from asr_cli.formats.fields import compute_duration, get_format_suffix, strip_compression_suffix
from asr_cli.formats.roll_up import remove_repeated_lines
from asr_cli.formats.speaker_labels import describe_speaker_labels, split_speaker_labels

_LANGUAGE_SUFFIX = re.compile(r"\.[a-z]{2,3}(?:[-_]\w{2,4})?$")


def read_subtitles(path: Path, context: ReaderContext) -> Iterator[ReaderItem]:
    stem = strip_compression_suffix(path).stem
    base_stem = _LANGUAGE_SUFFIX.sub("", stem)  # talk.en.srt belongs to talk.mp4
    audio = context.resolver.find_for_transcript(path, stem, base_stem) or path.with_name(f"{base_stem}.wav")
    items = (vtt if get_format_suffix(path) == ".vtt" else srt).parse_cues(path, read_lines(path))
    yield from (item for item in items if isinstance(item, InputError))
    written = {item.line_number: item for item in items if isinstance(item, Cue)}
    cues = remove_repeated_lines(list(written.values()))
    labels: list[str] = []
    for cue, (names, lines) in zip(cues, split_speaker_labels([cue.lines for cue in cues]), strict=True):
        labels += names
        speakers = cue.voices or names
        text, written_text = " ".join(filter(None, lines)), " ".join(written[cue.line_number].lines)
        if text != written_text and context.draft_records.is_draft_text(path, written_text, cue.start, cue.end):
            text = written_text  # a draft's mark is of the text as written
        yield Utterance(
            "",
            audio,
            text or None,
            cue.start,
            compute_duration(cue.start, cue.end),
            next(iter(speakers)) if len(speakers) == 1 else None,
            source_file=path,
            line_number=cue.line_number,
        )
    yield from describe_speaker_labels(path, labels)
