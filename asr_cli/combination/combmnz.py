"""CombMNZ: overlapping hits of several systems merge into one, scored by the sum of their scores times their count."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from asr_cli.errors import AsrError
from asr_cli.formats.kws.records import DEFAULT_THRESHOLD, Hit


def merge_hits(
    systems: Sequence[Mapping[str, Sequence[Hit]]], threshold: float = DEFAULT_THRESHOLD
) -> dict[str, list[Hit]]:
    """Return the hits by keyword, best first. Scores are scaled so that one on which all systems agree is unchanged."""
    merged = {}
    for keyword in {keyword: None for system in systems for keyword in system}:
        hits_by_track = defaultdict(list)
        for system_index, system in enumerate(systems):
            for hit in system.get(keyword, ()):
                if not 0 <= hit.score <= 1:
                    raise AsrError(f"merging needs scores from 0 to 1, but a hit for {keyword!r} has {hit.score:g}")
                hits_by_track[hit.file, hit.channel].append((system_index, hit))
        hits = []
        for group in (group for track_hits in hits_by_track.values() for group in _group_overlapping(track_hits)):
            group.sort(key=lambda hit: -hit.score)
            score = round(sum(hit.score for hit in group) * len(group) / len(systems) ** 2, 4)
            hits.append(replace(group[0], score=score, accepted=score >= threshold))
        merged[keyword] = sorted(hits, key=lambda hit: -hit.score)
    return merged


def _group_overlapping(hits: list[tuple[int, Hit]]) -> Iterator[list[Hit]]:
    """Group (system index, hit) pairs that overlap in time, with at most one hit per system in each group."""
    group: dict[int, Hit] = {}
    for system_index, hit in sorted(hits, key=lambda pair: pair[1].start):
        if group and (system_index in group or hit.start > max(member.end for member in group.values())):
            yield list(group.values())
            group = {}
        group[system_index] = hit
    yield list(group.values())
