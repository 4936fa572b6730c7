"""Speaker labels at the start of a transcript's lines: ``Ana:``, ``>> SPEAKER 1:`` and ``[Dr. Paz]:``."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from asr_cli.errors import format_list

_LABEL = re.compile(
    r"(?:>>+|[-–—])?\s*[\[(]?([^\W\d_][^\s:：,!?\[\]()]{0,30}(?: [^\s:：,!?]{1,30}?){0,3}?)[\])]?(?: ?:(?:\s+|$)|：)"
)
_NUMBERED_SPEAKER = re.compile(r"(?:speaker|spk)[ _]?\d+", re.IGNORECASE)
_MIN_DENSE_FRACTION = 0.8


def split_speaker_labels(turns: Sequence[Sequence[str]]) -> list[tuple[list[str], list[str]]]:
    """The speakers of each turn, and its lines without their labels. A turn is a cue, or a line of a text file."""
    matches = [[_LABEL.match(line) for line in lines] for lines in turns]
    speakers = _select_speakers(matches)
    result = []
    for lines, line_matches in zip(turns, matches, strict=True):
        labels = [match if match and match[1] in speakers else None for match in line_matches]
        texts = [line[label.end() :] if label else line for line, label in zip(lines, labels, strict=True)]
        result.append((list(dict.fromkeys(label[1] for label in labels if label)), texts))
    return result


def describe_speaker_labels(path: Path, names: Iterable[str | None]) -> list[str]:
    """A note that lists the labels which were removed from `path`, if there are any."""
    unique_names = list(dict.fromkeys(filter(None, names)))
    return [f"{path}: read as speaker labels, not as speech: {format_list(unique_names)}"] if unique_names else []


def _select_speakers(matches: Sequence[Sequence[re.Match[str] | None]]) -> set[str]:
    """Speech has colons too, as in ``Remember: no``, so the whole file must show that it uses labels."""
    labels = [match for turn in matches for match in turn if match]
    counts = Counter(match[1] for match in labels)
    # A later line of a cue may continue a sentence, so its label needs a dialogue dash or a second occurrence.
    names = {
        match[1]
        for turn in matches
        for index, match in enumerate(turn)
        if match and _is_capitalized(match[1]) and (index == 0 or counts[match[1]] > 1 or not match[0][0].isalpha())
    }
    labelled_count = sum(bool(turn and turn[0]) for turn in matches)
    if labelled_count >= max(2, _MIN_DENSE_FRACTION * sum(map(bool, matches))):
        return set(counts) if max(counts.values()) > 1 and not names else names | _list_recurring(counts)
    if len(names) > 1 and (names & _list_recurring(counts) or 2 * labelled_count >= len(matches)):
        return names
    # Too few labels to show a pattern: only those that speech does not resemble.
    return {match[1] for match in labels if _is_evident_label(match, len(matches))}


def _is_evident_label(match: re.Match[str], turn_count: int) -> bool:
    is_in_capitals = len(match[1]) > 1 and match[1].isupper() and not match.string.isupper()
    return bool(_NUMBERED_SPEAKER.fullmatch(match[1])) or match[0][0] in "[>" or (is_in_capitals and turn_count > 1)


def _list_recurring(counts: Counter[str]) -> set[str]:
    return {name for name, count in counts.items() if count > 1}


def _is_capitalized(name: str) -> bool:
    words = name.split()
    return words[0][0].isupper() and not words[-1][0].islower()
