"""Opening media containers with FFmpeg, and listing their audio tracks."""

import io
import os
import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition

from asr_cli.errors import InputError
from asr_cli.files import PathLike

MediaSource = PathLike | IO[bytes]

_WAV_SIGNATURE = re.compile(rb"RIFF.{4}WAVE", re.DOTALL)
_ADTS_SIGNATURE = re.compile(rb"\xff[\xf0\xf1\xf8\xf9]")
_OGG_FIRST_PAGE = b"OggS\0\x02" + bytes(8)  # RFC 3533: version 0, the beginning-of-stream flag, granule position 0
_OGG_HEADER_SIZE = 27
_SCAN_SIZE = 1 << 16


def open_containers(
    source: MediaSource, name: PathLike, live: bool
) -> Generator[InputContainer | InputError, None, None]:
    """Yield the container of `source`, or one for each link of a chained Ogg file. Each is closed before the next.

    FFmpeg's Ogg demuxer fails if the sample rate, channel count or codec changes between links.
    """
    options = {"protocol_whitelist": "file"}  # a playlist with an audio suffix must not open URLs
    if live:
        options |= {"probesize": "32", "analyzeduration": "1"}
        if hasattr(source, "read1"):  # `read` would block until FFmpeg's buffer is full
            yield from _open_container(SimpleNamespace(read=source.read1), name, options)
            return
    try:
        with _open_if_seekable(source) as file:
            start = file.tell() if file else 0
            signature = file.read(12) if file else b""
            link_offsets = _find_ogg_links(file, start) if file and signature.startswith(b"OggS") else []
            if file and len(link_offsets) > 2:
                for link_start, link_end in pairwise(link_offsets):
                    yield from _open_container(_FileRange(file, link_start, link_end), name, options)
                return
            if file:
                file.seek(start)
    except OSError as error:
        yield InputError(name, f"cannot be read: {error.strerror}")
        return
    format_name = "ogg" if signature.startswith(b"OggS") else None  # naming the format saves probing for it
    if _WAV_SIGNATURE.match(signature):
        format_name = "wav"
        # Probing the PCM data for an embedded codec, and small packets, each cost more than decoding it.
        options |= {"max_probe_packets": "1", "max_size": "262144"}
    if _ADTS_SIGNATURE.match(signature):  # the parser's packet positions would hide the bytes that the demuxer skips
        options |= {"fflags": "+noparse"}
    av_input: Any = str(Path(source).absolute()) if isinstance(source, str | os.PathLike) else source
    yield from _open_container(av_input, name, options, format_name)


def list_tracks(container: InputContainer) -> dict[int, AudioStream]:
    """Return the decodable audio streams by 1-based track number: the default track first, then in file order."""
    tracks = [item for item in enumerate(container.streams.audio, 1) if item[1].codec_context is not None]
    if len(tracks) > 1:  # an MPEG-TS programme table may list streams that have no packets
        tracks = [item for item in tracks if item[1].codec_context.channels] or tracks
        default_track = next((item for item in tracks if item[1].disposition & Disposition.default), tracks[0])
        tracks.insert(0, default_track)
    return dict(tracks)


def has_audio_track(path: Path) -> bool:
    """Whether FFmpeg finds audio in `path`, by its content or by a suffix that names a headerless format."""
    with closing(open_containers(path, path, live=False)) as containers:
        container = next(containers)
        if isinstance(container, InputError):
            return False
        return any(stream.codec_context.sample_rate for stream in list_tracks(container).values())


def _open_container(
    av_input: Any, name: PathLike, options: dict[str, str], format_name: str | None = None
) -> Iterator[InputContainer | InputError]:
    try:
        container = av.open(av_input, "r", format_name, container_options=options)
    except OSError as error:
        yield InputError(name, f"cannot be read: {error.strerror}")
    except av.FFmpegError:
        yield InputError(name, "is not audio in a known format, or is corrupt or truncated")
    else:
        with container:
            yield container


@contextmanager
def _open_if_seekable(source: MediaSource) -> Iterator[IO[bytes] | None]:
    """Yield None for a pipe, which can be read only once."""
    if not isinstance(source, str | os.PathLike):
        yield source if hasattr(source, "seekable") and source.seekable() else None
    elif os.path.isfile(source):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        with Path(source).open("rb", buffering=0) as file:
            yield file
    else:
        yield None


def _find_ogg_links(file: IO[bytes], start: int) -> list[int]:
    """Return the offset of each link, followed by the file's size."""
    offsets: list[int] = []
    size, first_page_end = file.seek(0, os.SEEK_END), -1
    for block_start in range(start, size, _SCAN_SIZE):
        file.seek(block_start)
        data, index = file.read(_SCAN_SIZE + _OGG_HEADER_SIZE + 255), -1
        while 0 <= (index := data.find(_OGG_FIRST_PAGE, index + 1)) < min(_SCAN_SIZE, len(data) - _OGG_HEADER_SIZE):
            if block_start + index != first_page_end:  # consecutive first pages are the streams of one link
                offsets.append(block_start + index)
            table_start = index + _OGG_HEADER_SIZE
            segment_sizes = data[table_start : table_start + data[table_start - 1]]
            first_page_end = block_start + table_start + len(segment_sizes) + sum(segment_sizes)
    return [*offsets, size]


class _FileRange(io.RawIOBase):
    """A read-only view of the bytes of `file` from `start` to `end`."""

    def __init__(self, file: IO[bytes], start: int, end: int) -> None:
        self._file, self._start, self._size, self._position = file, start, end - start, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        remaining = max(self._size - self._position, 0)
        self._file.seek(self._start + self._position)
        data = self._file.read(remaining if size < 0 else min(size, remaining))
        self._position += len(data)
        return data
