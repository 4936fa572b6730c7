"""Placing decoded frames on the container's timeline, and recording where data is damaged.

Time 0 is the start of the container's earliest stream. The thresholds are those of
``ffmpeg -af aresample=async=1:first_pts=0``, which inserts silence for a gap and drops overlapping audio.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.format import Flags
from av.stream import Discard

# Other demuxers compute timestamps from sizes, wrongly after a change of sample rate, so samples are counted instead.
_TIMESTAMPED_FORMATS = frozenset(
    ("mov", "matroska", "ogg", "flac", "mpegts", "mpeg", "hls", "flv", "live_flv", "asf", "avi", "mxf", "nut", "wtv")
)
_FORMATS_WITH_END = ("matroska", "ogg", "flv")  # ending early means damage or truncation
_JITTER_SECONDS = 0.1  # libswresample's min_hard_comp
_RESYNC_SECONDS = 0.01  # the tolerance at the start and after an error: above the rounding of timestamps
_DISCONTINUITY_SECONDS = 10.0  # ffmpeg's dts_delta_threshold, for formats whose clock may be reset
_MAX_GAP_SECONDS = 30 * 3600.0  # ffmpeg's dts_error_threshold
_MAX_OVERLAP_SECONDS = 0.5  # a larger step backwards is a concatenated file, whose audio must not be dropped
_END_TOLERANCE_SECONDS = 0.25
_MAX_ADTS_TAG_SIZE = 128  # HLS segments start with an ID3 tag, which the demuxer skips as it does damaged bytes
_MP3_TAG_PREFIXES = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")


@dataclass(frozen=True, slots=True)
class Gap:
    """Silence until `end`, in seconds on the timeline."""

    end: float


class Timeline:
    """The decoding position in one track, which continues from one link of a chained file to the next."""

    def __init__(self) -> None:
        self.position = 0.0
        """The end of the frames and gaps yielded so far, in seconds."""
        self.damaged_spans: list[tuple[float, float]] = []
        """(start, end) in seconds. `end` is infinite if nothing could be read after `start`."""
        self.skipped_jumps: list[float] = []
        """The positions at which timestamps jumped forward too far to be a gap."""
        self.truncated_duration: float | None = None
        """The duration in the header, if it is exact and the file ends before it."""

    def decode_frames(self, container: InputContainer, stream: AudioStream) -> Iterator[av.AudioFrame | Gap]:
        """Yield the frames of `stream`, and a gap wherever the next frame starts after `position`."""
        format_name = container.format.name.partition(",")[0]
        has_timestamps = format_name in _TIMESTAMPED_FORMATS
        may_reset_clock = bool(container.format.flags & Flags.ts_discont.value)
        tick_seconds = float(stream.time_base or 0)
        link_start = self.position
        offset = link_start - (container.start_time or 0) / av.time_base  # from a timestamp to the timeline
        max_position = link_start + (_get_stated_duration(container) or _MAX_GAP_SECONDS) + _DISCONTINUITY_SECONDS
        tolerance, is_first, has_failed, last_packet = _RESYNC_SECONDS, True, False, None
        decode = stream.codec_context.decode
        for packet in self._demux_packets(container, stream):
            if packet is not None:
                last_packet = packet
            try:
                frames = decode(packet)
            except av.FFmpegError:
                if packet is None or (format_name == "mp3" and _is_mp3_tag(packet)):
                    continue
                end = self.position + (packet.duration or 0) * tick_seconds
                self.record_damage(self.position, end)
                tolerance, has_failed = _RESYNC_SECONDS, True
                if not has_timestamps:
                    yield self._advance_to(end)
                continue
            if not frames and format_name == "mov" and packet is not None and not (is_first or packet.is_discard):
                tolerance, has_failed = _RESYNC_SECONDS, True  # a corrupt AAC packet may decode to nothing
            for frame in frames:
                duration = frame.samples / frame.sample_rate
                if has_timestamps and (pts := frame.pts) is not None:
                    start = pts * tick_seconds + offset
                    if abs(step := start - self.position) > tolerance:
                        if may_reset_clock:
                            is_jump = not is_first and not -_JITTER_SECONDS < step < _DISCONTINUITY_SECONDS
                        else:
                            is_jump = step < -_MAX_OVERLAP_SECONDS or start > max_position
                        if is_jump:
                            offset -= step
                            if step > 0:
                                self.skipped_jumps.append(self.position)
                        elif step > 0:
                            # Other demuxers skip corrupt data without an error, but an MP4 index declares its gaps.
                            if has_failed or not (is_first or format_name == "mov"):
                                self.record_damage(self.position, start)
                            yield self._advance_to(start)
                        elif step < -duration / 2 and not is_first:
                            tolerance = _RESYNC_SECONDS
                            continue
                    tolerance = _JITTER_SECONDS
                is_first = has_failed = False
                self.position += duration
                yield frame
        demuxed_end = self.position
        if has_timestamps and last_packet is not None and last_packet.pts is not None:
            demuxed_end = max(demuxed_end, (last_packet.pts + (last_packet.duration or 0)) * tick_seconds + offset)
            if has_failed and demuxed_end < max_position:
                self.record_damage(self.position, demuxed_end)
                yield self._advance_to(demuxed_end)
        self._check_end(container, stream, format_name, demuxed_end - offset)

    def record_damage(self, start: float, end: float) -> None:
        """Add a span to `damaged_spans`, merged with the previous one if they touch."""
        if self.damaged_spans and start <= self.damaged_spans[-1][1] + _JITTER_SECONDS < math.inf:
            start, previous_end = self.damaged_spans.pop()
            end = max(end, previous_end)
        self.damaged_spans.append((start, end))

    def _advance_to(self, position: float) -> Gap:
        self.position = position
        return Gap(position)

    def _demux_packets(
        self, container: InputContainer, stream: AudioStream
    ) -> Iterator["av.Packet[AudioStream] | None"]:
        """Yield the packets of `stream` that can be read, and then None, which flushes the decoder."""
        for other_stream in container.streams:
            if other_stream.index != stream.index:
                other_stream.discard = Discard.all
        stream.codec_context.thread_count = 1  # files are decoded in parallel instead
        error_position, format_name, next_offset = None, container.format.name, math.inf
        while True:
            try:
                for packet in container.demux(stream):
                    if not packet.size:
                        continue
                    if format_name == "aac" and (offset := packet.pos) is not None:  # it resynchronizes silently
                        is_damaged, next_offset = offset > next_offset + _MAX_ADTS_TAG_SIZE, offset + packet.size
                    else:  # outside MPEG-TS, `is_corrupt` also marks the short last packet of a valid file
                        is_damaged = format_name == "mpegts" and packet.is_corrupt
                    if is_damaged:
                        self.record_damage(self.position, self.position)
                    yield packet
                break
            except av.FFmpegError:
                is_stuck, error_position = error_position == self.position, self.position
                self.record_damage(self.position, math.inf if is_stuck else self.position)
                if is_stuck:
                    break
        yield None

    def _check_end(self, container: InputContainer, stream: AudioStream, format_name: str, end: float) -> None:
        """Compare the last timestamp, `end`, with the header. WAV headers and MP3 estimates are often wrong."""
        if format_name in ("mov", "flac"):
            stated_end = float(((stream.start_time or 0) + (stream.duration or 0)) * (stream.time_base or 0))
            if end < 0.99 * stated_end - _END_TOLERANCE_SECONDS:
                self.truncated_duration = stated_end
        elif format_name in _FORMATS_WITH_END and end < _get_stated_end(container, stream) - _END_TOLERANCE_SECONDS:
            self.record_damage(self.position, math.inf)


def _get_stated_duration(container: InputContainer) -> float:
    """Return the duration in seconds, or 0 if it is unknown or only estimated from the bit rate."""
    return 0 if container.duration_estimation_method == "bitrate" else (container.duration or 0) / av.time_base


def _get_stated_end(container: InputContainer, stream: AudioStream) -> float:
    """Return the stated end of `stream` in seconds, or 0. With several streams, only a Matroska tag gives it."""
    if len(container.streams) == 1:
        return _get_stated_duration(container)
    match = re.fullmatch(r"(\d+):(\d+):(\d+(?:\.\d+)?)", stream.metadata.get("DURATION", ""))
    tagged_end = 3600 * int(match[1]) + 60 * int(match[2]) + float(match[3]) if match else 0
    return min(tagged_end, _get_stated_duration(container))  # a tool that cuts a file may copy its tags


def _is_mp3_tag(packet: "av.Packet[AudioStream]") -> bool:
    """Tags between the frames of concatenated MP3 files reach the decoder as invalid packets."""
    return bytes(packet).startswith(_MP3_TAG_PREFIXES)
