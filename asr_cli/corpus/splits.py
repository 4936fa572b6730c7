"""Splitting a dev set off a corpus, and measuring the overlap between two sets."""

import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import AsrError
from asr_cli.text.rules import TextRules

# A speaker- or recording-disjoint split is accepted if its size is within these multiples of the requested size.
_MIN_SIZE_RATIO, _MAX_SIZE_RATIO = 0.4, 2.5
# Splitting within recordings biases the dev score most, so one of three short recordings may be held out regardless.
_MAX_HELD_OUT_RECORDING_SECONDS = 600

_GROUPINGS: dict[str, Callable[[Utterance], object]] = {
    "speaker": lambda utterance: utterance.speaker or (utterance.recording_key,),
    "recording": lambda utterance: utterance.recording_key,
    "utterance": lambda utterance: utterance.id,
}


@dataclass(frozen=True)
class DevSplit:
    train: list[Utterance]
    dev: list[Utterance]
    grouping: str
    """The unit by which the two sets are disjoint: ``speaker``, ``recording`` or ``utterance``."""

    @property
    def dev_groups(self) -> list[str]:
        """The names of the speakers, recordings or utterances in `dev`."""
        if self.grouping == "utterance":
            return [utterance.id for utterance in self.dev]
        names = (
            (utterance.speaker if self.grouping == "speaker" else None) or utterance.recording_key
            for utterance in self.dev
        )
        return list(dict.fromkeys(names))


def split_dev(
    utterances: Sequence[Utterance], seconds: Mapping[str, float], dev_seconds: float, seed: int = 0
) -> DevSplit:
    """Hold out about `dev_seconds`, by the coarsest grouping that comes near it. Both sides keep their order."""
    if len(utterances) < 2:
        raise AsrError("a corpus needs at least two utterances to be split; add more, or give a dev set")
    total = sum(seconds[utterance.id] for utterance in utterances)
    has_speakers = sum(utterance.speaker is not None for utterance in utterances) > len(utterances) / 2
    for grouping, get_group in _GROUPINGS.items():
        sizes: dict[object, float] = defaultdict(float)
        for utterance in utterances:
            sizes[get_group(utterance)] += seconds[utterance.id]
        if len(sizes) < 2 or (grouping == "speaker" and not has_speakers):
            continue
        held_out = _select_groups(sizes, dev_seconds, random.Random(seed))
        size = sum(sizes[group] for group in held_out)
        max_size = min(_MAX_SIZE_RATIO * dev_seconds, max(0.4 * total, 1.25 * dev_seconds))
        if grouping == "recording":
            max_size = max(
                max_size, min(0.34 * total, 2 * _MAX_SIZE_RATIO * dev_seconds, _MAX_HELD_OUT_RECORDING_SECONDS)
            )
        if _MIN_SIZE_RATIO * dev_seconds <= size <= max_size:
            break
    train = [utterance for utterance in utterances if get_group(utterance) not in held_out]
    return DevSplit(train, [utterance for utterance in utterances if get_group(utterance) in held_out], grouping)


def _select_groups(sizes: Mapping[object, float], target: float, generator: random.Random) -> set[object]:
    """Add shuffled groups while they bring the total nearer `target`. At least one is selected, and one is not."""
    groups = list(sizes)
    generator.shuffle(groups)
    held_out, total = set[object](), 0.0
    for group in groups:
        if total + sizes[group] / 2 < target and len(held_out) < len(groups) - 1:
            held_out.add(group)
            total += sizes[group]
    return held_out or {min(groups, key=sizes.__getitem__)}


@dataclass(frozen=True)
class Overlap:
    """Counts of what two sets share. The field names are keys of ``asr data check --json``."""

    speakers: int
    recordings: int
    sentences: int
    """Distinct texts, after normalisation."""
    repeated_utterances: int
    """The second set's utterances whose text is in the first."""
    utterances: int
    """All of the second set's."""

    def __bool__(self) -> bool:
        return bool(self.speakers or self.recordings or self.sentences)

    def __str__(self) -> str:
        if not self:
            return "no speakers, recordings or sentences in common"
        counts = {"speaker": self.speakers, "recording": self.recordings, "sentence": self.sentences}
        shared = ", ".join(f"{count:,} {name}{'s' * (count != 1)}" for name, count in counts.items())
        repeats = f" (the text of {self.repeated_utterances:,} of {self.utterances:,} utterances)"
        return f"{shared} in common{repeats if self.sentences else ''}"


def measure_overlap(first: Sequence[Utterance], second: Sequence[Utterance], rules: TextRules) -> Overlap:
    known = {rules(text) for text in {utterance.text for utterance in first} if text} - {""}
    repeated = [text for utterance in second if utterance.text and (text := rules(utterance.text)) in known]
    speakers = {utterance.speaker for utterance in first} & {utterance.speaker for utterance in second} - {None}
    return Overlap(
        len(speakers),
        len(_get_recording_keys(first) & _get_recording_keys(second)),
        len(set(repeated)),
        len(repeated),
        len(second),
    )


def _get_recording_keys(utterances: Sequence[Utterance]) -> set[object]:
    """Canonical keys, since two corpora may name one file by different paths."""
    files = {utterance.audio for utterance in utterances if utterance.audio}
    directories: dict[Path, Path] = {directory: directory.resolve() for directory in {file.parent for file in files}}
    commands = {utterance.pipeline.command for utterance in utterances if utterance.pipeline}
    return {*commands, *((directories[file.parent], file.name) for file in files)}
