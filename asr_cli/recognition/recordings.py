"""Finding recordings, assigning them unique IDs, and processing them in parallel."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from asr_cli.audio.discovery import is_recording, walk_files
from asr_cli.corpus.ids import derive_recording_ids
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import AsrError, InputError
from asr_cli.files import PathLike
from asr_cli.formats.fields import get_format_suffix
from asr_cli.parallel import ordered_map
from asr_cli.transcript import Transcript


@dataclass(frozen=True)
class Recording:
    id: str
    path: Path


def find_recordings(paths: Sequence[Path]) -> list[Recording]:
    """Expand the directories in `paths`. An ID is the path relative to their common directory, without its suffix."""
    files: dict[Path, Path] = {}
    for path in paths:
        audio_files = [file for file in walk_files(path) if is_recording(file)] if path.is_dir() else [path]
        if not audio_files:
            raise InputError(path, "contains no audio files")
        files |= {get_absolute_path(file): file for file in audio_files}
    try:
        root = os.path.commonpath([get_absolute_path(path if path.is_dir() else path.parent) for path in paths])
    except ValueError:  # on several Windows drives, so IDs start with the drive
        root = None
    return [Recording(*pair) for pair in zip(derive_recording_ids(files, root), files.values(), strict=True)]


def get_absolute_path(path: PathLike) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100  # unlike `resolve`, it does not follow symlinks


def map_recordings[Result](
    function: Callable[[Recording], Result], recordings: Sequence[Recording], worker_count: int
) -> Iterator[Result | AsrError]:
    """Yield the result of `function`, or its `InputError`, for each of `recordings`, in order."""

    def call_function(recording: Recording) -> Result | AsrError:
        try:
            return function(recording)
        except InputError as error:
            return error

    if len(recordings) == 1:  # on the calling thread, where Ctrl-C interrupts it immediately
        return map(call_function, recordings)
    return ordered_map(call_function, recordings, worker_count)


def group_by_recording(utterances: Sequence[Utterance]) -> list[tuple[str, list[Utterance]]]:
    """Return (ID, utterances) for each recording. The ID is the recording's, or that of its only utterance."""
    groups: dict[Path | str, list[Utterance]] = {}
    for utterance in utterances:
        groups.setdefault(utterance.audio or utterance.id, []).append(utterance)
    segmented = [audio for audio, group in groups.items() if isinstance(audio, Path) and len(group) > 1]
    recordings = find_recordings(segmented) if segmented else []
    ids: dict[Path | str, str] = {recording.path: recording.id for recording in recordings}
    return [(ids.get(audio, group[0].id), group) for audio, group in groups.items()]


def group_by_recording_id(utterances: Sequence[Utterance]) -> list[tuple[str, list[Utterance]]]:
    """Like `group_by_recording`, but under the corpus's own recording IDs, in the order of sclite's reference."""
    groups: dict[str, list[Utterance]] = {}
    for utterance in utterances:
        groups.setdefault(utterance.recording_id or "", []).append(utterance)
    keys = {(each.recording_id, each.channel_name, each.channel, each.recording_key) for each in utterances}
    if "" in groups or len({key[:3] for key in keys}) < len(keys):  # merged corpora can reuse an ID for other audio
        return group_by_recording(utterances)
    is_stm = all(each.source_file and get_format_suffix(each.source_file) == ".stm" for each in utterances)
    return list(groups.items()) if is_stm else sorted(groups.items())


def label_channel(transcript: Transcript, utterance: Utterance) -> Transcript:
    """Return `transcript` with the corpus's name for the channel of `utterance`."""
    segments = (replace(segment, channel_name=utterance.channel_name) for segment in transcript.segments)
    return replace(transcript, segments=tuple(segments)) if utterance.channel_name else transcript


def join_transcripts(parts: Sequence[Transcript], recording_id: str) -> Transcript:
    """Merge the transcripts of one recording's utterances, for formats that follow its timeline."""
    segments = sorted((segment for part in parts for segment in part.segments), key=lambda segment: segment.start)
    duration = max([*(part.duration for part in parts), *(segment.end for segment in segments)])
    return Transcript(tuple(segments), duration, recording_id, parts[0].audio)
