"""Matches hits to reference occurrences, by the rules of NIST's keyword search scorer."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import PurePosixPath
from typing import NamedTuple

from asr_cli.audio.discovery import has_audio_suffix
from asr_cli.errors import AsrError
from asr_cli.formats.kws.records import Excerpt, Hit, Keyword
from asr_cli.keywords.reference import KeywordReference, Occurrence
from asr_cli.scoring.items import normalize_id

_TOLERANCE_SECONDS = 0.5  # how far a hit's midpoint may lie outside an occurrence


class MatchedKeyword(NamedTuple):
    keyword: Keyword
    occurrence_count: int
    hits: list[Hit]
    """Best first."""
    is_correct: list[bool]


def match_hits(
    keywords: Sequence[Keyword],
    hits_by_keyword: Mapping[str, Sequence[Hit]],
    reference: KeywordReference,
    excerpts: Sequence[Excerpt],
) -> list[MatchedKeyword]:
    """If there are `excerpts`, hits and occurrences outside them are skipped."""
    if unknown := hits_by_keyword.keys() - {name for keyword in keywords for name in (keyword.id, keyword.text)}:
        raise AsrError(f"there are hits for {min(unknown)!r}, which is not in the keyword list")
    recording_ids = {normalize_id(recording): recording for recording in reference.recordings}
    get_recording = cache(partial(_resolve_recording, recording_ids=recording_ids))
    files = {hit.file for hits in hits_by_keyword.values() for hit in hits}
    if files and not any(get_recording(file) in reference.recordings for file in files):
        examples = f"{min(files)} and {min(reference.recordings)}"
        raise AsrError(f"no hit is in a recording of the reference: compare {examples}")
    scored_ranges = defaultdict(list)
    for excerpt in excerpts:
        time_range = excerpt.start, excerpt.start + excerpt.duration
        scored_ranges[get_recording(excerpt.file), excerpt.channel].append(time_range)

    def is_scored(recording: str, span: Hit | Occurrence) -> bool:
        midpoint, ranges = (span.start + span.end) / 2, scored_ranges.get((recording, span.channel), ())
        return not excerpts or any(start <= midpoint <= end for start, end in ranges)

    matched = []
    for keyword in keywords:
        occurrences = [span for span in reference.find_occurrences(keyword.text) if is_scored(span.recording, span)]
        occurrences_by_track = defaultdict(list)
        for occurrence in occurrences:
            occurrences_by_track[occurrence.recording, occurrence.channel].append(occurrence)
        max_duration = max((occurrence.end - occurrence.start for occurrence in occurrences), default=0)
        all_hits = hits_by_keyword.get(keyword.id) or hits_by_keyword.get(keyword.text, ())
        hits = sorted((hit for hit in all_hits if is_scored(get_recording(hit.file), hit)), key=lambda hit: -hit.score)
        candidates = [
            _find_candidates(hit, occurrences_by_track.get((get_recording(hit.file), hit.channel), []), max_duration)
            for hit in hits
        ]
        matched.append(MatchedKeyword(keyword, len(occurrences), hits, _find_maximum_matching(candidates)))
    return matched


def _resolve_recording(file: str, recording_ids: Mapping[str, str]) -> str:
    """Return the reference's ID for a hit's path: its longest known tail, with or without the audio suffix."""
    path = PurePosixPath(normalize_id(file).replace("\\", "/"))
    stem_path = path.with_suffix("") if has_audio_suffix(path) else path
    tails = (str(PurePosixPath(*form.parts[first:])) for first in range(len(path.parts)) for form in (path, stem_path))
    return next((recording_ids[tail] for tail in tails if tail in recording_ids), stem_path.name)


def _find_candidates(hit: Hit, occurrences: Sequence[Occurrence], max_duration: float) -> list[Occurrence]:
    """Return the `occurrences`, which are sorted by start, that `hit` may match."""
    midpoint, radius = (hit.start + hit.end) / 2, max_duration + 2 * _TOLERANCE_SECONDS
    first, end = (
        bisect_left(occurrences, midpoint + offset, key=lambda span: span.start) for offset in (-radius, radius)
    )
    return [
        occurrence
        for occurrence in occurrences[first:end]
        if occurrence.start - _TOLERANCE_SECONDS <= midpoint <= occurrence.end + _TOLERANCE_SECONDS
    ]


def _find_maximum_matching(candidates: Sequence[Sequence[Occurrence]]) -> list[bool]:
    """Return whether each hit is matched in a maximum bipartite matching that prefers earlier hits."""
    matched_hits: dict[Occurrence, int] = {}

    def find_augmenting_path(hit_index: int, visited: set[Occurrence]) -> bool:
        for occurrence in sorted(candidates[hit_index], key=matched_hits.__contains__):
            if occurrence not in visited:
                visited.add(occurrence)
                if occurrence not in matched_hits or find_augmenting_path(matched_hits[occurrence], visited):
                    matched_hits[occurrence] = hit_index
                    return True
        return False

    return [find_augmenting_path(hit_index, set()) for hit_index in range(len(candidates))]
