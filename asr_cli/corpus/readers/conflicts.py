"""Choosing among several transcript files of one recording: typed text before drafts, then by format."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from asr_cli.corpus.audio_resolver import fold_name
from asr_cli.corpus.readers.transcript_files import TranscriptFile
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import format_list
from asr_cli.formats.fields import strip_compression_suffix
from asr_cli.text.rules import TextRules

_DIFFERENT = "different transcripts of one recording"
_DRAFT = "drafts skipped for a typed transcript"
_REDUNDANT = "skipped for another transcript of the same recording"

_NORMALIZE = TextRules()
_BUCKET_SECONDS = 30


def get_pairing_key(path: Path) -> tuple[str, str]:
    """Equal for a recording and the transcripts of the same stem beside it."""
    return str(path.parent), fold_name(strip_compression_suffix(path).stem)


def resolve_conflicts(files: Sequence[TranscriptFile]) -> list[str]:
    """Remove superseded items from `files`, and return notes that say which file is read instead of which."""
    reports: dict[str, list[str]] = {_DIFFERENT: [], _DRAFT: [], _REDUNDANT: []}
    by_stem = defaultdict(list)
    for file in files:
        by_stem[get_pairing_key(file.path)].append(file)
    for group in by_stem.values():
        if len(group) > 1:
            for reason, pair in _resolve_same_stem(group):
                reports[reason].append(pair)
    by_recording: dict[Path | None, list[TranscriptFile]] = defaultdict(list)
    for file in files:
        for audio in dict.fromkeys(utterance.audio for utterance in file.utterances):
            by_recording[audio].append(file)
    for audio, group in by_recording.items():
        if len(group) > 1:
            for reason, pair in _resolve_overlaps(audio, group):
                reports[reason].append(pair)
    return [f"{reason}: {format_list(list(dict.fromkeys(pairs)), 3)}" for reason, pairs in reports.items() if pairs]


def _rank_files(files: Sequence[TranscriptFile]) -> list[TranscriptFile]:
    """Best first. A draft counts as typed once it has half as much typed text as the most complete file.

    An unreadable file counts as typed, so that its error is not hidden by a file of lower precedence.
    """
    typed_lengths = {file: sum(len(utterance.text or "") for utterance in file.utterances) for file in files}
    max_length = max(typed_lengths.values())

    def get_sort_key(file: TranscriptFile) -> tuple[bool, bool, int, int]:
        length, has_items, has_utterances = typed_lengths[file], bool(file.items), bool(file.utterances)
        has_drafts = any(utterance.draft is not None for utterance in file.utterances)
        is_typed = (length > 0 and (not has_drafts or 2 * length >= max_length)) or (has_items and not has_utterances)
        return not is_typed, not has_items, file.precedence, -length

    return sorted(files, key=get_sort_key)


def _resolve_same_stem(files: Sequence[TranscriptFile]) -> Iterator[tuple[str, str]]:
    """Of the formats of one stem, only the best is read."""
    best, *others = _rank_files(files)
    for file in others:
        if file.precedence != best.precedence:
            yield _classify_conflict(best.utterances, file.utterances), f"{best.path} (read) and {file.path.name}"
            file.items = []


def _resolve_overlaps(audio: Path | None, files: Sequence[TranscriptFile]) -> Iterator[tuple[str, str]]:
    """Files of different stems may cover different parts or speakers, so only duplicated utterances are removed."""
    candidates = [(file, each) for file in _rank_files(files) for each in file.utterances if each.audio == audio]
    candidates.sort(key=lambda pair: (not pair[1].text, pair[1].draft is None and not pair[1].text))
    kept = _UtteranceIndex(max((each.offset + (each.duration or 0) for _, each in candidates), default=0))
    conflicts: dict[tuple[Path | None, TranscriptFile], tuple[dict[int, Utterance], list[Utterance]]] = {}
    for file, utterance in candidates:
        if covering := kept.find_covering(utterance):
            winners, losers = conflicts.setdefault((covering[0].source_file, file), ({}, []))
            winners.update((id(each), each) for each in covering)
            losers.append(utterance)
        else:
            kept.add(utterance)
    for (winner_path, file), (winners, losers) in conflicts.items():
        removed = set(map(id, losers))
        file.items = [item for item in file.items if id(item) not in removed]
        if any(utterance.text or utterance.draft for utterance in losers):
            yield _classify_conflict(list(winners.values()), losers), f"{winner_path} (read) and {file.path}"


def _classify_conflict(kept: Sequence[Utterance], removed: Sequence[Utterance]) -> str:
    kept_words, removed_words = _list_typed_words(kept), _list_typed_words(removed)
    if kept_words and removed_words and kept_words != removed_words:
        return _DIFFERENT
    return _DRAFT if kept_words and any(utterance.draft is not None for utterance in removed) else _REDUNDANT


def _list_typed_words(utterances: Sequence[Utterance]) -> list[str]:
    ordered = sorted(utterances, key=lambda utterance: utterance.offset)
    return [word for utterance in ordered for word in _NORMALIZE(utterance.text or "").split()]


class _UtteranceIndex:
    """The utterances of one recording, bucketed by time."""

    def __init__(self, max_seconds: float) -> None:
        self._max_seconds = max_seconds
        self._bucket_seconds = max(_BUCKET_SECONDS, max_seconds / 10_000)
        self._buckets: dict[int, list[Utterance]] = defaultdict(list)

    def add(self, utterance: Utterance) -> None:
        for bucket in self._get_buckets(utterance):
            self._buckets[bucket].append(utterance)

    def find_covering(self, utterance: Utterance) -> list[Utterance]:
        """The utterances of other files, with the same channel and speaker, if they cover most of `utterance`."""
        nearby = {id(other): other for bucket in self._get_buckets(utterance) for other in self._buckets[bucket]}
        overlaps = [
            (other, seconds)
            for other in nearby.values()
            if other.source_file != utterance.source_file
            and (not other.channel or not utterance.channel or other.channel == utterance.channel)
            and (not other.speaker or not utterance.speaker or other.speaker == utterance.speaker)
            and (seconds := min(_get_end(other), _get_end(utterance)) - max(other.offset, utterance.offset)) > 0
        ]
        is_covered = 2 * sum(seconds for _, seconds in overlaps) > (utterance.duration or 0)
        return [other for other, _ in overlaps] if is_covered else []

    def _get_buckets(self, utterance: Utterance) -> range:
        end = min(_get_end(utterance), self._max_seconds)
        return range(int(utterance.offset // self._bucket_seconds), int(end // self._bucket_seconds) + 1)


def _get_end(utterance: Utterance) -> float:
    return math.inf if utterance.duration is None else utterance.offset + utterance.duration
