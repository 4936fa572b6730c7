"""Kaldi data directories: ``wav.scp`` and, where present, ``text``, ``segments`` and ``utt2spk``."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from asr_cli.corpus.readers.context import ReaderContext, ReaderItem
from asr_cli.corpus.utterance import Pipeline, Utterance
from asr_cli.errors import InputError
from asr_cli.formats.fields import compute_duration, parse_seconds, read_keyed_lines


def is_kaldi_directory(directory: Path) -> bool:
    present = {name for name in ("wav.scp", "text", "utt2spk", "segments") if (directory / name).is_file()}
    return "wav.scp" in present or ("text" in present and len(present) > 1)


def read_kaldi(directory: Path, context: ReaderContext) -> Iterator[ReaderItem]:
    errors: list[InputError] = []
    recordings, texts, segments, speakers, nist_names = (
        _read_keyed_file(directory / name, errors)
        for name in ("wav.scp", "text", "segments", "utt2spk", "reco2file_and_channel")
    )
    yield from errors
    bases = list_recipe_directories(directory)
    sources = {key: resolve_source(value, bases, context) for key, (_, value) in recordings.items()}
    index = segments or recordings
    text_path, index_path = directory / "text", directory / ("segments" if segments else "wav.scp")
    for key in texts | index:
        path, (line_number, text) = (text_path, texts[key]) if key in texts else (index_path, index[key])
        try:
            recording, start, duration, channel = (
                _parse_segment(segments[key][1]) if key in segments else (key, 0.0, None, None)
            )
        except ValueError as error:
            yield InputError(index_path, str(error), segments[key][0])
            continue
        audio, pipeline = sources.get(recording, (None, None)) if key in index else (None, None)
        speaker = speakers.get(key, (0, key))[1]
        nist_fields = nist_names.get(recording, (0, ""))[1].split()
        recording_id, channel_name = nist_fields if len(nist_fields) == 2 else (recording, None)
        yield Utterance(
            key,
            audio,
            text if key in texts else None,
            start,
            duration,
            speaker if speaker not in (key, "") else None,  # Kaldi's convention for an unknown speaker
            channel,
            pipeline,
            source_file=path,
            line_number=line_number,
            recording_id=recording_id,
            channel_name=channel_name,
        )


def list_recipe_directories(directory: Path) -> list[Path]:
    """The possible bases of a relative path. A recipe runs two or three levels above its data `directory`."""
    return [directory, Path(), *directory.resolve().parents[:3]]


def _read_keyed_file(path: Path, errors: list[InputError]) -> dict[str, tuple[int, str]]:
    """The line number and value of each key. Duplicate keys are appended to `errors`."""
    entries: dict[str, tuple[int, str]] = {}
    for line_number, key, value in read_keyed_lines(path) if path.is_file() else []:
        if (first_line := entries.setdefault(key, (line_number, value))[0]) != line_number:
            errors.append(InputError(path, f"repeats the ID {key!r} of line {first_line}", line_number))
    return entries


def _parse_segment(value: str) -> tuple[str, float, float | None, int | None]:
    """The recording ID, start, duration and 1-based channel. An end of -1 is the end of the recording."""
    fields = value.split()
    if len(fields) not in (3, 4):
        raise ValueError("is not of the form: utterance recording start end [channel]")
    if fields[3:] and not re.fullmatch("[0-9]{1,2}", fields[3]):
        raise ValueError(f"channel {fields[3]!r} is not a number from 0")
    start, is_open_ended = parse_seconds(fields[1], "start"), re.fullmatch(r"-1(\.0*)?", fields[2])
    duration = None if is_open_ended else compute_duration(start, parse_seconds(fields[2], "end"))
    return fields[0], start, duration, int(fields[3]) + 1 if fields[3:] else None


def resolve_source(value: str, bases: Sequence[Path], context: ReaderContext) -> tuple[Path | None, Pipeline | None]:
    """The file that `value` names or, if it ends in ``|``, its command."""
    if value.endswith("|"):
        return None, Pipeline(value[:-1].strip(), context.options.run_pipelines)
    if not (name := value.replace("\\", "/")):
        return None, None
    return next(filter(None, (context.resolver.resolve_path(base / name) for base in bases)), Path(name)), None
