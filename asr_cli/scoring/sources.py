"""Converts the arguments of `score` (paths, mappings or sentences) to transcript sets."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from asr_cli.corpus.utterance import CorpusOptions
from asr_cli.errors import InputError, UsageError
from asr_cli.files import PathLike
from asr_cli.scoring.items import ScoringItem, TranscriptSet
from asr_cli.scoring.loading import load_hypotheses, load_references, validate_tiers
from asr_cli.transcript import Transcript

TranscriptSource = (
    PathLike | Transcript | Mapping[str, str | Transcript] | Iterable[PathLike | Transcript] | TranscriptSet
)

_SUFFIXES = "txt|tsv|csv|trn|stm|ctm|jsonl?|eaf|textgrid|srt|vtt|transcription|ref|hyp|gz|xz|bz2"
_FILE_NAME = re.compile(rf"[^\s/\\]*[/\\]\S*|\S+\.[a-z][a-z0-9]+|.*\S\.(?:{_SUFFIXES})|(?:[a-z]:|\.\.?|~)[/\\].*", re.I)
_MAX_PATH_LENGTH = 4_096


def load_sources(
    references: TranscriptSource,
    hypotheses: TranscriptSource,
    layouts: tuple[str | None, str | None],
    columns: tuple[str | None, str | None],
    options: CorpusOptions | None,
) -> tuple[TranscriptSet, TranscriptSet]:
    if any(isinstance(source, os.PathLike) or _is_file_name(source) for source in (references, hypotheses)):
        # If one argument is a file, a single word in the other is more likely a mistyped path than a transcript.
        references, hypotheses = (
            Path(source)
            if isinstance(source, str) and len(source.split()) == 1 and not _is_file_name(source)
            else source
            for source in (references, hypotheses)
        )
    transcript_sets = (
        _load_source(references, "references", layouts[0], columns[0], options),
        _load_source(hypotheses, "hypotheses", layouts[1], columns[1], options),
    )
    validate_tiers(transcript_sets, options)
    return transcript_sets


def _load_source(
    source: TranscriptSource, name: str, layout: str | None, column: str | None, options: CorpusOptions | None
) -> TranscriptSet:
    if isinstance(source, TranscriptSet):
        return source
    if isinstance(source, Mapping):
        items = [ScoringItem(str(key), _get_text(value, f"{name}[{key!r}]")) for key, value in source.items()]
        return TranscriptSet(name, items)
    if isinstance(source, str) and _is_file_name(source):
        if not os.path.exists(source):  # noqa: PTH110 (unlike Path.exists, this never raises)
            raise InputError(source, "does not exist; to score this as a sentence, put it in a list")
        source = Path(source)
    values = list(source) if isinstance(source, Iterable) and not isinstance(source, str | bytes) else [source]
    if values and all(isinstance(value, os.PathLike) or _is_existing_file_name(value) for value in values):
        load = load_hypotheses if name == "hypotheses" else load_references
        return load([Path(str(value)) for value in values], layout, options, column)
    items = [ScoringItem(str(index + 1), _get_text(value, f"{name}[{index}]")) for index, value in enumerate(values)]
    return TranscriptSet(name, items, has_ids=False)


def _is_file_name(source: object) -> bool:
    if not isinstance(source, str) or len(source) > _MAX_PATH_LENGTH or not source.strip(". "):
        return False
    return bool(_FILE_NAME.fullmatch(source)) or os.path.exists(source)  # noqa: PTH110


def _is_existing_file_name(value: object) -> bool:
    """A string in a list is a sentence, unless it both looks like a path and exists."""
    if not isinstance(value, str) or not _is_file_name(value):
        return False
    return bool(_FILE_NAME.fullmatch(value)) and os.path.exists(value)  # noqa: PTH110


def _get_text(value: Any, parameter_name: str) -> str:
    if not isinstance(value, str | Transcript):
        raise UsageError(f"{parameter_name} must be a string or a Transcript, got {type(value).__name__}")
    return str(value)
