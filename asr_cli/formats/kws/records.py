"""Keywords, hits and excerpts as plain data. Times are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

DEFAULT_THRESHOLD = 0.5
"""The score from which a hit is accepted."""


@dataclass(frozen=True)
class Keyword:
    id: str
    """NIST's ``kwid``, or else the text."""
    text: str
    attributes: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The other columns of its list, such as ``kind``."""


@dataclass(frozen=True, slots=True)
class Hit:
    keyword: str
    file: str
    start: float
    end: float
    score: float
    channel: int = 1
    context: str = ""
    """The surrounding 1-best transcript, with the words that overlap the hit in brackets."""
    accepted: bool = True
    """False for a candidate below the threshold."""


@dataclass(frozen=True)
class Excerpt:
    """A time range of audio that was searched."""

    file: str
    channel: int
    start: float
    duration: float
    weight: float = 1.0
    """The fraction of `duration` that counts as trials: half for each side of a split telephone call."""
