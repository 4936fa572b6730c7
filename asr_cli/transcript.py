"""Recognition results as plain data. Times are in seconds."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    start: float
    end: float
    confidence: float = math.nan
    """From 0 to 1; NaN for a word from a file that gives none."""


@dataclass(frozen=True, slots=True)
class Hypothesis:
    """One entry of an N-best list. Scores are natural logarithms."""

    text: str
    score: float = 0.0
    """What the search ranks by: the acoustic score, the weighted LM score and all bonuses."""
    acoustic_score: float = 0.0
    lm_score: float = 0.0
    """Before weighting."""
    labels: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Segment:
    """A span of a recording that was decoded as one unit. Word times are relative to the start of the recording."""

    start: float
    end: float
    text: str
    words: tuple[Word, ...] = ()
    channel: int | None = None
    """Counted from 1; None where the channels were mixed."""
    hypotheses: tuple[Hypothesis, ...] = ()
    """The N-best list, if `nbest` was greater than 1."""
    speaker: str | None = None
    channel_name: str | None = None
    """The corpus's name for the channel, such as an STM's ``A``. CTM repeats it, since sclite compares the names."""


@dataclass(frozen=True, slots=True)
class Transcript:
    """The recognition result for one recording, or for one utterance of a corpus."""

    segments: tuple[Segment, ...]
    duration: float
    id: str = ""
    audio: str = ""
    """The recording's path, if it has one."""
    channel_count: int = 1
    """The number of channels that were transcribed separately, including those without speech."""

    @property
    def text(self) -> str:
        return " ".join(segment.text for segment in self.segments if segment.text)

    @property
    def words(self) -> tuple[Word, ...]:
        return tuple(word for segment in self.segments for word in segment.words)

    def __str__(self) -> str:
        return self.text
