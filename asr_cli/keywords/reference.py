"""The true occurrences of keywords, from reference transcripts with word times."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from asr_cli.errors import InputError
from asr_cli.formats.fields import get_format_suffix
from asr_cli.formats.rttm import read_rttm
from asr_cli.scoring.loading import load_references
from asr_cli.text.orthography import learn_text_rules
from asr_cli.text.rules import TextRules, split_alignment_units
from asr_cli.transcript import Transcript, Word

_MAX_PAUSE_SECONDS = 0.5  # between the words of a phrase, as in NIST's scorer
_BASE_RULES = TextRules(remove_tags=False)  # a tag, such as a filled pause, interrupts a phrase


class Occurrence(NamedTuple):
    recording: str
    channel: int
    start: float
    end: float


class KeywordReference:
    """Case is ignored, and so is punctuation that the transcripts do not use as letters."""

    def __init__(self, transcripts: Iterable[Transcript]) -> None:
        words_by_track: dict[tuple[str, int], list[Word]] = defaultdict(list)
        for transcript in transcripts:
            for segment in transcript.segments:
                words_by_track[transcript.id, segment.channel or 1] += segment.words
        self.recordings = {recording for (recording, _), words in words_by_track.items() if words}
        texts = (" ".join([word.text for word in words]) for words in words_by_track.values())
        self._normalizer = learn_text_rules(texts, _BASE_RULES)
        self._tokens: list[str] = []
        self._token_spans: list[Occurrence] = []
        self._token_indices: dict[str, list[int]] = defaultdict(list)
        for (recording, channel), words in sorted(words_by_track.items()):
            for word in sorted(words, key=lambda word: word.start):
                for token in split_alignment_units(self._normalizer(word.text)):
                    self._token_indices[token].append(len(self._tokens))
                    self._tokens.append(token)
                    self._token_spans.append(Occurrence(recording, channel, word.start, word.end))

    def find_occurrences(self, keyword: str) -> list[Occurrence]:
        """Return them sorted by recording, channel and start."""
        tokens = split_alignment_units(self._normalizer(keyword))
        ranges = (slice(index, index + len(tokens)) for index in self._token_indices.get("".join(tokens[:1]), ()))
        matches = (self._token_spans[indices] for indices in ranges if self._tokens[indices] == tokens)
        return [
            spans[0]._replace(end=spans[-1].end)
            for spans in matches
            if all(_are_adjacent(first, second) for first, second in pairwise(spans))
        ]


def read_reference(path: Path) -> KeywordReference:
    """Read RTTM, CTM, or the JSON of ``asr transcribe`` and ``asr align``."""
    if get_format_suffix(path) == ".rttm":
        reference = KeywordReference(read_rttm(path))
    else:
        reference = KeywordReference(item.to_transcript() for item in load_references([path]).items)
    if not reference.recordings:
        raise InputError(path, "has no word times; `asr align --format rttm` computes them from a transcript")
    return reference


def _are_adjacent(first: Occurrence, second: Occurrence) -> bool:
    is_same_track = (first.recording, first.channel) == (second.recording, second.channel)
    return is_same_track and round(second.start - first.end, 6) <= _MAX_PAUSE_SECONDS
