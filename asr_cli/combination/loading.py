"""Loads the transcript files of the systems to combine."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from asr_cli.errors import InputError, UsageError
from asr_cli.scoring.items import normalize_id
from asr_cli.scoring.loading import load_hypotheses
from asr_cli.transcript import Transcript

MAX_SYSTEMS = 50


class SystemOutputs(NamedTuple):
    transcripts: list[list[Transcript]]
    """One list per system."""
    are_timed: bool
    """If any system lacks word times, those of all are discarded."""


def load_systems(paths: Sequence[Path], hypothesis_column: str | None = None) -> SystemOutputs:
    """Load files in any layout that scoring reads. They must cover the same recordings or utterances."""
    if not 2 <= len(paths) <= MAX_SYSTEMS:
        raise UsageError(f"combining takes from 2 to {MAX_SYSTEMS} files, got {len(paths)}")
    systems = [load_hypotheses([path], column=hypothesis_column).resolve_layout() for path in paths]
    first_ids = {normalize_id(item.id) for item in systems[0].items}
    for system in systems:
        ids = {normalize_id(item.id) for item in system.items}
        if len(ids) < len(system.items):
            raise InputError(system.name, "has a duplicate ID")
        if first_ids and ids and (not first_ids & ids or (not system.has_ids and ids != first_ids)):
            raise InputError(system.name, f"does not transcribe the same recordings or utterances as {paths[0]}")
    are_timed = all(item.is_timed for system in systems for item in system.items)
    return SystemOutputs([[item.to_transcript(are_timed) for item in system.items] for system in systems], are_timed)
