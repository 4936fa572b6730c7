"""References and hypotheses in the form that scoring uses, whatever format they were read from."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import AsrError, InputError, UsageError
from asr_cli.files import escape_surrogates
from asr_cli.formats.fields import parse_channel
from asr_cli.formats.timed_words import build_transcript
from asr_cli.text.rules import normalize_nfc, split_alignment_units
from asr_cli.transcript import Transcript, Word

_ID_PATTERN = re.compile(r"\d|[^\W_][_/][^\W_]|\w-\w+-\w")
_NUMBER = re.compile(r"\W*\d+(?:[.,:]\d+)*\W*")


class Span(NamedTuple):
    """The position of an utterance in its recording. Times are in seconds."""

    recording: str
    channel: str
    start: float
    end: float


@dataclass(slots=True)
class ScoringItem:
    """One reference or hypothesis: an utterance, or a whole recording."""

    id: str
    text: str
    path: str = ""
    line_number: int | None = None
    speaker: str = ""
    has_nist_markup: bool = False
    """Whether `text` is parsed for NIST's markup, such as ``{ a / b }``."""
    is_ignored: bool = False
    """An STM segment that is not scored. Hypothesis words inside it are discarded."""
    span: Span | None = None
    corpus_span: Span | None = None
    """Like `span`, but with the corpus's own recording ID, such as Kaldi's, instead of the audio file's name."""
    words_by_channel: Mapping[str, Sequence[Word]] | None = None
    """Timed words. NIST's formats allow any channel name; an empty name means that the channels were mixed."""
    utterance: Utterance | None = None
    """The corpus utterance that this was read from, which may have audio."""

    @property
    def is_gap(self) -> bool:
        """Whether this is an STM inter-segment gap, where only a whole-recording hypothesis can have words."""
        return self.has_nist_markup and self.span is not None and self.utterance is None

    @property
    def is_timed(self) -> bool:
        return bool(self.words_by_channel) or not self.text

    def to_transcript(self, use_times: bool = True) -> Transcript:
        """Return one segment per channel. Without `use_times`, times are 0 and confidences are NaN."""
        if not use_times:
            untimed_words = [Word(text, 0, 0, math.nan) for text in split_alignment_units(self.text)]
            return build_transcript(self.id, {1: untimed_words})
        words_by_number: dict[int, list[Word]] = {}
        channel_names = {}
        for channel, words in (self.words_by_channel or {}).items():
            try:
                number = parse_channel(channel or "1")
            except ValueError as error:
                raise self.make_error(str(error)) from error
            words_by_number.setdefault(number, []).extend(words)
            if channel.isalpha():
                channel_names[number] = channel
        return build_transcript(self.id, words_by_number, channel_names)

    def make_error(self, reason: str) -> AsrError:
        if self.path:
            return InputError(self.path, reason, self.line_number)
        return UsageError(f"utterance {self.id} {reason}")


@dataclass
class TranscriptSet:
    """All the references, or all the hypotheses of one system."""

    name: str
    items: list[ScoringItem]
    has_ids: bool = True
    """If false, the items are numbered from 1."""
    is_layout_ambiguous: bool = False
    """Whether the first word of each line may be either an ID or speech."""
    warnings: list[str] = field(default_factory=list)
    tier_names: set[str] = field(default_factory=set)
    """All tiers of its ELAN files and TextGrids, selected or not."""

    def get_first_words(self) -> list[str]:
        return [words[0] for item in self.items if (words := item.text.split(maxsplit=1))]

    def starts_with_ids(self) -> bool:
        """Return whether most lines start with an ID. A majority keeps a title line from changing the layout."""
        words = self.get_first_words()[:1_000]
        return 2 * sum(map(looks_like_id, words)) > len(words)

    def split_ids(self) -> "TranscriptSet":
        """Reinterpret the lines as Kaldi's ``id text``."""
        parts = ((item, [*item.text.split(maxsplit=1), ""]) for item in self.items if item.text.strip())
        items = [ScoringItem(words[0], words[1], item.path, item.line_number) for item, words in parts]
        return replace(self, items=items, has_ids=True, is_layout_ambiguous=False)

    def resolve_layout(self) -> "TranscriptSet":
        """Resolve an ambiguous layout from these lines alone, where there is no second set to compare with."""
        return self.split_ids() if self.is_layout_ambiguous and self.starts_with_ids() else self


def looks_like_id(word: str) -> bool:
    """A bare number is not taken for an ID, since a sentence can start with one."""
    return bool(_ID_PATTERN.search(word)) and not _NUMBER.fullmatch(word)


def normalize_id(name: str) -> str:
    """Return the key by which IDs match.

    sclite folds their case, macOS decomposes file names, CTM cannot hold spaces, and trn cannot hold parentheses.
    """
    return normalize_nfc(escape_surrogates(name)).casefold().replace(" ", "_").replace("(", "[").replace(")", "]")
