"""``.txt`` and ``.lab`` files, each the transcript of the recording with its stem."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from asr_cli.audio.discovery import has_audio_suffix
from asr_cli.corpus.readers.context import ReaderContext, ReaderItem
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import InputError
from asr_cli.formats.fields import compute_duration, read_numbered_lines, strip_compression_suffix
from asr_cli.formats.labels import Label, parse_labels
from asr_cli.formats.speaker_labels import describe_speaker_labels, split_speaker_labels

_MAX_WORD_GAP_SECONDS = 0.2
_TIME_OR_LABEL = re.compile(r"[\d:\uff1a#]")


def read_plain_text(path: Path, context: ReaderContext) -> Iterator[ReaderItem]:
    """The whole recording is one utterance, unless each line has its start and end in seconds."""
    name = strip_compression_suffix(path).with_suffix("")
    stem = name.stem if has_audio_suffix(name) else name.name  # a.wav.txt belongs to a.wav
    audio = context.resolver.find_for_transcript(path, stem) or path.with_name(f"{stem}.wav")
    lines = read_numbered_lines(path)
    whole = Utterance("", audio, _join_words([line for _, line in lines]), source_file=path)
    if not _TIME_OR_LABEL.search(whole.text or ""):
        yield whole
        return
    turns = parse_spoken_lines(path, lines)
    text = _join_words([label.text for label, _ in turns])
    # A draft's mark is of the text as written.
    if text == whole.text or context.draft_records.is_draft_text(path, whole.text or ""):
        yield whole
        return
    yield from describe_speaker_labels(path, (speaker for _, speaker in turns))
    if not _are_segments([label for label, _ in turns]):
        speakers = {speaker for _, speaker in turns}
        yield replace(whole, text=text, speaker=speakers.pop() if len(speakers) == 1 else None)
    else:
        for (line_number, text, span), speaker in turns:
            assert span
            try:
                duration = compute_duration(*span)
            except ValueError as error:
                yield InputError(path, str(error), line_number)
                continue
            yield Utterance("", audio, text, span[0], duration, speaker, source_file=path, line_number=line_number)


def parse_spoken_lines(path: Path, lines: Sequence[tuple[int, str]]) -> list[tuple[Label, str | None]]:
    """Each of the numbered `lines` without its times and its speaker label, and that speaker."""
    labels = parse_labels(path, lines)
    turns = split_speaker_labels([[label.text] for label in labels])
    return [
        (label._replace(text=text), next(iter(speakers), None))
        for label, (speakers, (text,)) in zip(labels, turns, strict=True)
        if text
    ]


def _join_words(lines: Sequence[str]) -> str:
    return " ".join(" ".join(lines).split())


def _are_segments(labels: Sequence[Label]) -> bool:
    """Whether all `labels` have times, and are not the words or phones of one aligned utterance."""
    spans = [label.span for label in labels if label.span]
    if not labels or len(spans) < len(labels):
        return False
    adjacent_count = sum(second[0] - first[1] <= _MAX_WORD_GAP_SECONDS for first, second in pairwise(spans))
    return any(" " in label.text for label in labels) or 2 * adjacent_count < len(spans)
