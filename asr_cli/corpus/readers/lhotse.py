"""Lhotse manifests: cuts, supervisions with the recordings manifest beside them, or recordings alone."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from asr_cli.corpus.readers.context import ReaderContext, ReaderItem
from asr_cli.corpus.readers.kaldi import list_recipe_directories, resolve_source
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import InputError
from asr_cli.files import read_text
from asr_cli.formats.fields import parse_seconds, strip_compression_suffix
from asr_cli.formats.json_lines import iter_json_values

type _Entry = Mapping[str, Any]

_CUT_TYPES = ("MonoCut", "MultiCut", "Cut")


def is_lhotse(head: str) -> bool:
    """Whether `head`, the start of a file, is that of a Lhotse manifest in JSON Lines or as a JSON list."""
    head = head.lstrip("[ \t\r\n")
    try:
        entry = json.JSONDecoder().raw_decode(head)[0]
    except (ValueError, RecursionError):
        return False
    if not isinstance(entry, dict) or "id" not in entry or any("audio" in key or "path" in key for key in entry):
        return False
    is_cut = str(entry.get("type")).endswith("Cut")
    return is_cut or entry.keys() >= {"sources", "sampling_rate"} or entry.keys() >= {"recording_id", "start"}


def get_recordings_path(path: Path) -> Path | None:
    """The recordings manifest that belongs to the supervisions at `path`, as Lhotse's recipes name them."""
    if "supervisions" not in path.name:
        return None
    expected = path.with_name(path.name.replace("supervisions", "recordings"))
    stem = strip_compression_suffix(expected).stem
    others = (expected.with_name(f"{stem}.{suffix}") for suffix in ("jsonl.gz", "jsonl", "json.gz", "json"))
    return next(filter(Path.is_file, (expected, *others)), None)


def read_lhotse(path: Path, context: ReaderContext) -> Iterator[ReaderItem]:
    reader, seen = _LhotseReader(path, context), set[Utterance]()
    for line_number, entry in _iter_entries(path):
        try:
            for utterance in list(reader.convert_entry(entry)):
                if utterance not in seen:  # a supervision is repeated in each cut that it overlaps
                    seen.add(utterance)
                    yield replace(utterance, source_file=path, line_number=line_number)
        except KeyError as error:
            yield InputError(path, f"lacks the Lhotse field {error}", line_number)
        except (TypeError, AttributeError):
            yield InputError(path, "is not a Lhotse cut, supervision or recording", line_number)
        except ValueError as error:
            yield InputError(path, str(error), line_number)


def _iter_entries(path: Path) -> Iterator[tuple[int, Any]]:
    for line_number, value in iter_json_values(path, read_text(path)):
        for entry in value if isinstance(value, list) else [value]:
            yield line_number, entry


class _LhotseReader:
    def __init__(self, path: Path, context: ReaderContext) -> None:
        self._path, self._context = path, context
        self._directories = list_recipe_directories(path.parent)
        self._recordings: dict[str, _Entry] | None = None

    def convert_entry(self, entry: _Entry) -> Iterator[Utterance]:
        if "sources" in entry:
            yield self._build_utterance({"id": entry["id"]}, entry, 0.0, None)
        elif "type" not in entry:
            recording = self._get_recording(entry["recording_id"])
            yield self._build_utterance(entry, recording, float(entry["start"]), entry.get("channel", 0))
        elif entry["type"] not in _CUT_TYPES:
            raise ValueError(f"is a {entry['type']}, which has no recording of its own; give the cuts before mixing")
        else:
            # A supervision's start is relative to its cut. A cut without supervisions is untranscribed.
            for supervision in entry.get("supervisions") or [{"id": entry["id"], "duration": entry["duration"]}]:
                start = float(entry["start"]) + float(supervision.get("start", 0))
                channels = supervision.get("channel", entry["channel"])
                if set(_to_channel_ids(entry["channel"])) < set(_to_channel_ids(channels)):
                    channels = entry["channel"]
                yield self._build_utterance(supervision, entry["recording"], start, channels)

    def _get_recording(self, recording_id: str) -> _Entry:
        if self._recordings is None:
            if not (path := get_recordings_path(self._path)):
                reason = "has Lhotse supervisions, but no manifest beside it with 'recordings' for 'supervisions'"
                raise InputError(self._path, f"{reason} in its name")
            self._recordings = {entry["id"]: entry for _, entry in _iter_entries(path)}
        if recording_id not in self._recordings:
            raise ValueError(f"its recording {recording_id!r} is not in {get_recordings_path(self._path)}")
        return self._recordings[recording_id]

    def _build_utterance(self, supervision: _Entry, recording: _Entry, start: float, channels: Any) -> Utterance:
        for transform in recording.get("transforms") or ():
            if transform["name"] != "Resample":
                raise ValueError(f"its recording has the transform {transform['name']}; give the cuts without it")
        source, channel = _select_source(recording["sources"], channels)
        if source["type"] not in ("file", "command"):
            raise ValueError(f"its audio source has the type {source['type']!r}; only files and commands are read")
        value = source["source"] + ("|" if source["type"] == "command" else "")
        audio, pipeline = resolve_source(value, self._directories, self._context)
        text, speaker = (None if (cell := supervision.get(key)) is None else str(cell) for key in ("text", "speaker"))
        return Utterance(
            str(supervision["id"]),
            audio,
            text,
            parse_seconds(str(round(start, 7)), "start"),
            parse_seconds(str(supervision["duration"]), "duration") if "duration" in supervision else None,
            speaker,
            channel,
            pipeline,
            recording_id=str(recording["id"]),
        )


def _to_channel_ids(channels: Any) -> list[int]:
    return [int(channel) for channel in (channels if isinstance(channels, list) else [channels])]


def _select_source(sources: Sequence[_Entry], channels: Any) -> tuple[_Entry, int | None]:
    """The source that holds `channels`, and their 1-based channel in it. Lhotse numbers channels across sources."""
    source_channels = [_to_channel_ids(source["channels"]) for source in sources]
    requested = [each for ids in source_channels for each in ids] if channels is None else _to_channel_ids(channels)
    for source, ids in zip(sources, source_channels, strict=True):
        if set(requested) == set(ids):
            return source, None
        if len(requested) == 1 and requested[0] in ids:
            return source, ids.index(requested[0]) + 1
    raise ValueError(f"its channels {requested} are neither one channel nor all channels of one audio source")
