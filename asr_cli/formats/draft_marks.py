"""Draft marks: digests that identify unedited recogniser output.

A mark is written as ``START_MS-END_MS:DIGEST[:DIGEST...]``. A text is a draft if its digest is in a mark that it
overlaps in time. So a mark survives re-encoding, re-wrapping and moved boundaries, and lapses when the text is edited.
"""

import hashlib
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from asr_cli.formats.views import to_milliseconds, to_single_line
from asr_cli.transcript import Transcript

MARKS_NAME = "asr-drafts"
"""The name of the ELAN property, the TextGrid tier and the hidden directory that hold marks."""
WORD_SCOPE = "words"

_WHOLE_RECORDING_MS = 10**12 - 1
_MARK = re.compile(r"\b(\d{1,12})-(\d{1,12})((?::[0-9a-f]{10})+)")


class DraftMark(NamedTuple):
    start_ms: int
    end_ms: int
    digests: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.start_ms}-{self.end_ms}:{':'.join(self.digests)}"


class DraftMarks:
    """The marks found in a text, for lookup. Everything else in the text is ignored."""

    def __init__(self, serialized: str = "") -> None:
        self._spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for start_ms, end_ms, digests in _MARK.findall(serialized):
            for digest in digests[1:].split(":"):
                self._spans[digest].append((int(start_ms), int(end_ms)))

    def __bool__(self) -> bool:
        return bool(self._spans)

    def is_draft(self, text: str, start: float = 0.0, end: float = math.inf, scope: str = "") -> bool:
        """Whether `text`, from `start` to `end` in seconds, was marked with this `scope`."""
        if not self._spans:
            return False
        start_ms, end_ms = _to_span(start, end)
        return any(start_ms < last and first < end_ms for first, last in self._spans.get(_digest_text(text, scope), ()))


def mark_text(text: str, start: float = 0.0, end: float = math.inf, scope: str = "") -> DraftMark:
    """`scope` separates equal texts that times do not: the rows of a table, or a word and its utterance."""
    return DraftMark(*_to_span(start, end), (_digest_text(text, scope),))


def mark_segments(transcript: Transcript) -> Iterator[DraftMark]:
    """One mark per non-empty segment, which covers the segment's text and each of its words."""
    for segment in transcript.segments:
        if to_single_line(segment.text):
            start = min([segment.start, *(word.start for word in segment.words)])
            end = max([segment.end, *(word.end for word in segment.words)])
            word_digests = dict.fromkeys(_digest_text(word.text, WORD_SCOPE) for word in segment.words)
            yield DraftMark(*_to_span(start, end), (_digest_text(segment.text, ""), *word_digests))


def format_marks(marks: Iterable[DraftMark]) -> str:
    return " ".join(map(str, marks))


def _to_span(start: float, end: float) -> tuple[int, int]:
    start_ms = to_milliseconds(start)
    return start_ms, _WHOLE_RECORDING_MS if end == math.inf else max(to_milliseconds(end), start_ms + 1)


def _digest_text(text: str, scope: str) -> str:
    canonical = unicodedata.normalize("NFC", f"{to_single_line(scope)}\n{to_single_line(text)}")
    return hashlib.blake2s(canonical.encode(), digest_size=5).hexdigest()
