"""The interface of a corpus reader, and the state that the readers of one corpus share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from asr_cli.corpus.audio_resolver import AudioResolver
from asr_cli.corpus.draft_records import DraftRecords
from asr_cli.corpus.utterance import CorpusOptions, Utterance
from asr_cli.errors import InputError
from asr_cli.formats.stm import StmSegment

type ReaderItem = Utterance | InputError | str
"""An utterance, an invalid row, or a note for the user. An empty utterance ID is assigned afterwards."""


@dataclass
class ReaderContext:
    options: CorpusOptions
    resolver: AudioResolver = field(default_factory=AudioResolver)
    draft_records: DraftRecords = field(default_factory=DraftRecords)
    tier_names: set[str] = field(default_factory=set)
    """The tiers of all files read so far."""
    stm_segments: dict[Path, list[StmSegment]] = field(default_factory=dict)


type Reader = Callable[[Path, ReaderContext], Iterable[ReaderItem]]
