"""A corpus as plain data: utterances that point into recordings. Times are in seconds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from asr_cli.errors import InputError

if TYPE_CHECKING:
    from asr_cli.formats.stm import StmSegment


@dataclass(frozen=True, slots=True)
class Pipeline:
    """A shell command that writes a recording to its standard output."""

    command: str
    is_allowed: bool


@dataclass(frozen=True, slots=True)
class Utterance:
    id: str
    audio: Path | None
    """The recording's path, which may not exist. None if the row names no file."""
    text: str | None
    """Before normalisation. None if the row has no transcript."""
    offset: float = 0.0
    duration: float | None = None
    """None means to the end of the recording."""
    speaker: str | None = None
    channel: int | None = None
    """Counted from 1; None mixes the channels."""
    pipeline: Pipeline | None = None
    split: str | None = field(default=None, kw_only=True)
    """The corpus's own name for the set that this belongs to, such as ``train`` or ``test``."""
    source_file: Path | None = field(default=None, compare=False)
    """The corpus file that this was read from."""
    line_number: int | None = field(default=None, compare=False)
    draft: str | None = field(default=None, compare=False)
    """The text, if it is unedited recogniser output. `text` is then None, unless `CorpusOptions.include_drafts`."""
    annotation_id: str | None = field(default=None, compare=False)
    """The ID of its first annotation, if `source_file` is an ELAN file."""
    recording_id: str | None = field(default=None, compare=False)
    """The corpus's own ID for the recording, which CTM and RTTM repeat."""
    channel_name: str | None = field(default=None, compare=False)
    """The channel as the corpus writes it, such as an STM's ``A``."""

    @property
    def recording_key(self) -> str:
        """Equal for utterances that are cut from the same audio."""
        return self.pipeline.command if self.pipeline else str(self.audio or self.id)

    @property
    def speaker_key(self) -> str:
        """Equal for the utterances of one speaker or, where none is named, of one channel of a recording."""
        return self.speaker or f"{self.recording_key}:{self.channel}"

    @property
    def location(self) -> str:
        path = str(self.source_file or self.audio or self.id)
        return path if self.line_number is None else f"{path}:{self.line_number}"

    def make_error(self, reason: str) -> InputError:
        return InputError(self.source_file or self.audio or self.id, reason, self.line_number)


@dataclass(frozen=True)
class Corpus:
    utterances: list[Utterance] = field(default_factory=list)
    errors: list[InputError] = field(default_factory=list)
    """One for each row or file that could not be read."""
    notes: list[str] = field(default_factory=list)
    """Messages for the user about what was skipped, and why."""
    stm_segments: dict[Path, list["StmSegment"]] = field(default_factory=dict)
    """All segments of each STM file, including the ignored spans and gaps that are not utterances."""
    tier_names: set[str] = field(default_factory=set)
    """The tiers of all its ELAN files and TextGrids."""


@dataclass(frozen=True)
class CorpusOptions:
    tiers: tuple[str, ...] = ()
    """The ELAN or TextGrid tiers that hold the transcript, as names or patterns such as ``tx@*``."""
    run_pipelines: bool = False
    """Whether the shell commands in a Kaldi ``wav.scp`` may run."""
    include_drafts: bool = False
    """Read unedited recogniser output as text, as is right for hypotheses. By default it counts as untranscribed."""
    splits: tuple[str, ...] = ()
    """The values of a ``split`` column whose rows are read. By default, the command selects them."""
    require_all_tiers: bool = True
    """Whether a pattern of `tiers` that matches no tier is an error."""
    text_columns: tuple[str, ...] = ()
    """Names of a table's or manifest's text column that take precedence over the usual ones, in order."""
