"""Loads references or hypotheses from any corpus or transcript file."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from operator import attrgetter
from pathlib import Path

from asr_cli.corpus.ids import derive_recording_ids
from asr_cli.corpus.readers.tiers import matches_pattern
from asr_cli.corpus.reading import is_corpus, read_corpus
from asr_cli.corpus.utterance import CorpusOptions, Utterance
from asr_cli.errors import InputError, UsageError, format_list
from asr_cli.files import decode_text, read_text
from asr_cli.formats.ctm import looks_like_ctm, parse_ctm
from asr_cli.formats.fields import get_format_suffix
from asr_cli.formats.json_lines import iter_json_items, looks_like_json, parse_json
from asr_cli.formats.stm import StmSegment
from asr_cli.scoring.items import ScoringItem, Span, TranscriptSet
from asr_cli.scoring.line_layouts import parse_lines
from asr_cli.scoring.text_columns import (
    PREDICTION_NAMES,
    SAMPLE_ROW_COUNT,
    ColumnRequest,
    find_text_table,
    sample_table,
    select_text_column,
)

LAYOUTS = ("tsv", "csv", "kaldi", "trn", "ctm", "json", "lines")
STANDARD_INPUT = Path("-")

_ANNOTATION_SUFFIXES = (".eaf", ".textgrid", ".srt", ".vtt", ".stm")


def load_hypotheses(
    paths: Sequence[Path], layout: str | None = None, options: CorpusOptions | None = None, column: str | None = None
) -> TranscriptSet:
    """Like `load_references`, but a column of predictions is preferred, and unedited drafts count as transcribed."""
    options = replace(options or CorpusOptions(), include_drafts=True)
    return _load_transcript_set(paths, layout, options, ColumnRequest(is_hypothesis=True, name=column))


def load_references(
    paths: Sequence[Path], layout: str | None = None, options: CorpusOptions | None = None, column: str | None = None
) -> TranscriptSet:
    """Load all `paths` as one set. Corpora are read together, which gives the same IDs as ``asr transcribe``."""
    request = ColumnRequest(is_hypothesis=False, name=column)
    return _load_transcript_set(paths, layout, options or CorpusOptions(), request)


def validate_tiers(transcript_sets: Sequence[TranscriptSet], options: CorpusOptions | None) -> None:
    """Each pattern of `options.tiers` must match a tier of the references or of a system."""
    names = sorted({name for transcripts in transcript_sets for name in transcripts.tier_names})
    for pattern in options.tiers if options and names else ():
        if not any(matches_pattern(name, pattern) for name in names):
            source = next(transcripts.name for transcripts in transcript_sets if transcripts.tier_names)
            raise InputError(source, f"has no tier {pattern!r}; the tiers of all inputs are {format_list(names, 30)}")


def _load_transcript_set(
    paths: Sequence[Path], layout: str | None, options: CorpusOptions, request: ColumnRequest
) -> TranscriptSet:
    if layout is not None and layout not in LAYOUTS:
        raise UsageError(f"unknown layout {layout!r}; choose from {', '.join(LAYOUTS)}")
    corpus_paths = [path for path in paths if path.is_dir() or (layout is None and is_corpus(path))]
    parts = []
    if corpus_paths:
        columns = tuple(column for path in corpus_paths for column in _select_corpus_columns(path, request))
        parts.append(_load_corpora(corpus_paths, replace(options, require_all_tiers=False, text_columns=columns)))
    parts += (_load_file(path, layout, request) for path in paths if path not in corpus_paths)
    if len(parts) == 1:
        return parts[0]
    parts = [part.resolve_layout() for part in parts]
    if without_ids := next((part for part in parts if not part.has_ids), None):
        raise InputError(without_ids.name, "has no IDs, so it cannot be merged with other references")
    return TranscriptSet(
        ", ".join(map(str, paths)),
        [item for part in parts for item in part.items],
        warnings=[warning for part in parts for warning in part.warnings],
        tier_names={name for part in parts for name in part.tier_names},
    )


def _select_corpus_columns(path: Path, request: ColumnRequest) -> tuple[str, ...]:
    """Return the names that take precedence as the text column, if `path` is or contains a manifest or a table."""
    column = request.name
    if path.is_dir():
        return (column,) if column else PREDICTION_NAMES if request.is_hypothesis else ()
    if get_format_suffix(path) not in _ANNOTATION_SUFFIXES:
        text = read_text(path)
        if looks_like_json(text):
            column = _select_json_key(path, text, request)
        elif table := find_text_table(lines := text.split("\n", 2 * SAMPLE_ROW_COUNT), request):
            column = select_text_column(path, sample_table(lines, table.header), request)
    return (column,) if column else ()


def _select_json_key(path: Path, text: str, request: ColumnRequest) -> str | None:
    rows = []
    with suppress(InputError):  # the file's reader reports invalid JSON
        for _, item in islice(iter_json_items(path, text), SAMPLE_ROW_COUNT):
            rows += [item] if isinstance(item, dict) else []
    key = select_text_column(path, rows, request)
    if key not in (None, "text") and any("text" in row for row in rows):  # a row without `key` must not use its text
        for line_number, item in iter_json_items(path, text):
            if isinstance(item, dict) and key not in item:
                raise InputError(path, f"lacks the key {key!r}, which has the text of other rows", line_number)
    return key


def _load_file(path: Path, layout: str | None, request: ColumnRequest) -> TranscriptSet:
    if path == STANDARD_INPUT:
        path = Path("standard input")
        text = decode_text(sys.stdin.buffer.read(), path).replace("\r\n", "\n")
    else:
        text = read_text(path)
    suffix = get_format_suffix(path)
    if layout == "json" or (layout is None and (suffix in (".json", ".jsonl") or looks_like_json(text))):
        return TranscriptSet(str(path), list(_iter_json_items(path, text, request)))
    lines = text.removesuffix("\n").split("\n") if text else []
    if layout == "ctm" or (layout is None and (suffix == ".ctm" or looks_like_ctm(lines))):
        return TranscriptSet(str(path), list(_iter_ctm_items(path, lines)))
    return parse_lines(path, lines, layout, request)


def _iter_json_items(path: Path, text: str, request: ColumnRequest) -> Iterator[ScoringItem]:
    for record in parse_json(path, text, _select_json_key(path, text, request) or "text"):
        words = record.words_by_channel
        yield ScoringItem(record.id, record.text, str(path), record.line_number, record.speaker, words_by_channel=words)


def _iter_ctm_items(path: Path, lines: Sequence[str]) -> Iterator[ScoringItem]:
    for recording, words_by_channel in parse_ctm(path, lines).items():
        words = sorted(chain.from_iterable(words_by_channel.values()), key=attrgetter("start"))
        text = " ".join([word.text for word in words])
        yield ScoringItem(recording, text, str(path), has_nist_markup=True, words_by_channel=words_by_channel)


def _load_corpora(paths: Sequence[Path], options: CorpusOptions) -> TranscriptSet:
    corpus = read_corpus(paths, options)
    if corpus.errors:  # an error rate over only the readable rows would not be comparable with any other
        error, other_count = corpus.errors[0], len(corpus.errors) - 1
        hint = f" (`asr data check` lists {other_count:,} more errors)" if other_count else ""
        raise InputError(error.path, error.reason + hint, error.line)
    transcribed = [utterance for utterance in corpus.utterances if utterance.text is not None]
    warnings = list(corpus.notes)
    if untranscribed_count := len(corpus.utterances) - len(transcribed):
        warnings.append(f"{untranscribed_count:,} utterances of the corpus have no transcript, and are not scored")
    stm_utterances: dict[Path, dict[int | None, Utterance]] = {}
    other_utterances = []
    for utterance in transcribed:
        if corpus.stm_segments and utterance.source_file and utterance.source_file in corpus.stm_segments:
            stm_utterances.setdefault(utterance.source_file, {})[utterance.line_number] = utterance
        else:
            other_utterances.append(utterance)
    items = list(_iter_utterance_items(other_utterances))
    for path, utterances_by_line in stm_utterances.items():
        items += _iter_stm_items(path, corpus.stm_segments[path], utterances_by_line)
    return TranscriptSet(", ".join(map(str, paths)), items, warnings=warnings, tier_names=corpus.tier_names)


def _iter_utterance_items(utterances: Sequence[Utterance]) -> Iterator[ScoringItem]:
    """Recordings get the IDs that ``asr transcribe`` gives them when it is run on their common directory."""
    paths = dict.fromkeys(utterance.audio for utterance in utterances if utterance.audio and utterance.duration)
    recording_ids = dict(zip(paths, derive_recording_ids(paths), strict=True))
    for utterance in utterances:
        path, speaker = str(utterance.source_file or ""), utterance.speaker or ""
        item = ScoringItem(
            utterance.id, utterance.text or "", path, utterance.line_number, speaker, utterance=utterance
        )
        if utterance.audio and utterance.duration:
            start, channel = utterance.offset, str(utterance.channel or "")
            item.span = Span(recording_ids[utterance.audio], channel, start, start + utterance.duration)
        if utterance.recording_id and (utterance.duration or utterance.recording_id != utterance.id):
            channel = utterance.channel_name or str(utterance.channel or "")
            end = utterance.offset + (utterance.duration or math.inf)
            item.corpus_span = Span(utterance.recording_id, channel, utterance.offset, end)
        yield item


def _iter_stm_items(
    path: Path, segments: Sequence[StmSegment], utterances_by_line: Mapping[int | None, Utterance]
) -> Iterator[ScoringItem]:
    """Scoring needs the alternatives, ignored segments and inter-segment gaps that the corpus's utterances omit."""
    for segment in segments:
        utterance = utterances_by_line.get(segment.line_number)
        yield ScoringItem(
            utterance.id if utterance else f"{segment.file}-{segment.channel}-{segment.start}-{segment.line_number}",
            segment.text,
            str(path),
            segment.line_number,
            segment.speaker,
            has_nist_markup=True,
            is_ignored=segment.is_ignored,
            span=Span(segment.file, segment.channel, segment.start, segment.end),
            utterance=utterance,
        )
