"""Decoding any audio or video file to float32 samples at one sample rate, on its container's timeline."""

import logging
import math
import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Literal

import av
import numpy as np

from asr_cli.audio.container import MediaSource, list_tracks, open_containers
from asr_cli.audio.resampling import resample_frames
from asr_cli.audio.samples import SAMPLE_RATE, Samples, select_channel, to_mono
from asr_cli.audio.timeline import Gap, Timeline
from asr_cli.errors import InputError, format_list

Track = int | Literal["split"] | None
"""A 1-based audio track; ``split`` for each track as one channel, in file order; None for the default track."""

logger = logging.getLogger("asr_cli.audio")


class AudioReader:
    """Decodes one track of a recording in one pass, block by block, in constant memory.

    Unless `track` is given, the default track's channels are followed by one channel for each other track, its downmix.
    Damage and unread tracks are logged as warnings.
    """

    def __init__(
        self, source: MediaSource, sample_rate: int = SAMPLE_RATE, live: bool = False, track: Track = None
    ) -> None:
        """With `live`, decoding starts at the first bytes of a pipe, with minimal format probing."""
        self.sample_rate = sample_rate
        self.name = source if isinstance(source, str | os.PathLike) else "standard input"
        self._links, self._timeline, self._track = open_containers(source, self.name, live), Timeline(), track
        if isinstance(container := next(self._links), InputError):
            self._links.close()
            raise container
        self._container, self._tracks = container, list_tracks(container)
        if not self._tracks or (isinstance(track, int) and track not in self._tracks):
            reason = f"has no audio track {track}, only {format_list(sorted(self._tracks))}"
            self._links.close()
            raise InputError(self.name, reason if self._tracks else "has no audio track that can be decoded")
        self.main_track = track if isinstance(track, int) else next(iter(self._tracks))
        """The track that is read unless a channel of another is requested."""
        stream = self._tracks[self.main_track]
        self._channels: list[tuple[int, int | None]] = [
            (self.main_track, channel) for channel in range(1, stream.codec_context.channels + 1)
        ]
        if track == "split":
            self._channels = [(number, None) for number in sorted(self._tracks)]
        elif track is None:
            self._channels += [(number, None) for number in self._tracks if number != self.main_track]
        self.source_rate: int = stream.codec_context.sample_rate
        self.channel_count = len(self._channels)
        start_seconds = float((stream.start_time or 0) * (stream.time_base or 0))
        delay = max(start_seconds - (container.start_time or 0) / av.time_base, 0)
        self.header_duration = delay + float(stream.duration * (stream.time_base or 0)) if stream.duration else 0.0
        """The end of the audio in seconds according to the header, or 0 if it has none."""

    def __enter__(self) -> "AudioReader":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._links.close()
        if error_type in (None, GeneratorExit):
            self._warn_about_damage()

    def locate_channel(self, channel: int | None) -> tuple[int | None, int | None]:
        """Return the track of the 1-based `channel`, and the channel within it. None is the default, or the downmix."""
        if channel is None or not 1 <= channel <= self.channel_count:
            return None, channel
        return self._channels[channel - 1]

    def read_blocks(self, seconds: float = 10.0, track: int | None = None) -> Iterator[Samples]:
        """Yield (channels, samples) arrays of about `seconds` each. Gaps and damaged data become silence."""
        if track is None and self._track is None and len(self._tracks) > 1:
            self._warn_about_tracks()
        track = track or self.main_track
        channel_count = self._tracks[track].codec_context.channels
        sample_count, has_audio, block_size = 0, False, max(round(seconds * self.sample_rate), 1)
        for key, group in groupby(_merge_frames(self._decode_links(track), seconds), itemgetter(0)):
            if isinstance(key, Gap):
                while (size := min(round(key.end * self.sample_rate) - sample_count, block_size)) > 0:
                    sample_count += size
                    yield np.zeros((channel_count or 1, size), np.float32)
                continue
            for block in self._resample_frames(map(itemgetter(1), group)):
                sample_count, has_audio = sample_count + block.shape[1], True
                channel_count = channel_count or len(block)
                # Channels have no counterparts across a change of layout, so each gets the downmix.
                yield block if len(block) == channel_count else np.tile(to_mono(block), (channel_count, 1))
        if (stated_duration := self._timeline.truncated_duration) is not None:
            duration = sample_count / self.sample_rate
            raise InputError(self.name, f"is truncated: decoded {duration:.1f} s of {stated_duration:.1f} s")
        if self._timeline.damaged_spans and not has_audio:
            raise InputError(self.name, "is corrupt or truncated: none of its audio can be decoded")

    def read_mono_blocks(self, channel: int | None = None, seconds: float = 10.0) -> Iterator[Samples]:
        """Yield about `seconds` at a time of the 1-based `channel`, or of the downmix if `channel` is None."""
        track, track_channel = self.locate_channel(channel)
        for block in self.read_blocks(seconds, track or (None if channel is None else self.main_track)):
            if track_channel is not None and not (1 <= track_channel <= len(block) and self._track != "split"):
                raise InputError(self.name, f"has no channel {channel}, only {self.channel_count or len(block)}")
            yield select_channel(block, track_channel)

    def read(self, channel: int | None = None) -> Samples:
        """Return the whole recording's 1-based `channel`, or its downmix."""
        return np.concatenate([np.zeros(0, np.float32), *self.read_mono_blocks(channel)])

    def _decode_links(self, track: int) -> Iterator[av.AudioFrame | Gap]:
        timeline = self._timeline
        yield from timeline.decode_frames(self._container, self._tracks[track])
        for container in self._links:
            if isinstance(container, InputError) or track not in (tracks := list_tracks(container)):
                timeline.record_damage(timeline.position, timeline.position)
            else:
                yield from timeline.decode_frames(container, tracks[track])

    def _resample_frames(self, frames: Iterable[av.AudioFrame]) -> Iterator[Samples]:
        try:
            for block in resample_frames(frames, self.sample_rate):
                if not np.isfinite(block).all():
                    raise InputError(self.name, "contains samples that are not finite (NaN or infinity)")
                yield block
        except av.FFmpegError as error:
            raise InputError(self.name, f"is corrupt near {self._timeline.position:.1f} s") from error

    def _warn_about_tracks(self) -> None:
        unread = ", ".join(
            f"track {track} is `channel={channel}`"
            for channel, (track, _) in enumerate(self._channels, 1)
            if track != self.main_track
        )
        logger.warning(
            "%s: has %d audio tracks; reading only track %d (%s)",
            self.name,
            len(self._tracks),
            self.main_track,
            unread,
        )

    def _warn_about_damage(self) -> None:
        if spans := [_format_span(*span) for span in self._timeline.damaged_spans]:
            logger.warning("%s: audio is damaged or missing at %s", self.name, format_list(spans))
        if jumps := [f"{position:.1f} s" for position in self._timeline.skipped_jumps]:
            logger.warning("%s: ignored a jump in the timestamps at %s", self.name, format_list(jumps))


def _format_span(start: float, end: float) -> str:
    if math.isinf(end):
        return f"{start:.1f} s to the end"
    return f"{start:.1f} s" if round(start, 1) == round(end, 1) else f"{start:.1f}-{end:.1f} s"


def _merge_frames(
    items: Iterable[av.AudioFrame | Gap], seconds: float
) -> Iterator[tuple[int, av.AudioFrame] | tuple[Gap, None]]:
    """Merge codec frames into frames of about `seconds`: resampling each one separately costs more than decoding it.

    Each comes with a key that changes with the sample rate, layout or format, since a resampler accepts only one.
    """
    key, fifo = 0, av.AudioFifo()
    for item in items:
        if not isinstance(item, Gap):
            item.pts = None
            try:
                fifo.write(item)
            except ValueError:  # the format has changed; this check is cheaper than comparing each frame's in Python
                pass
            else:
                if fifo.samples >= seconds * item.sample_rate and (merged := fifo.read()):
                    yield key, merged
                continue
        if remainder := fifo.read():
            yield key, remainder
        key, fifo = key + 1, av.AudioFifo()
        if isinstance(item, Gap):
            yield item, None
        else:
            fifo.write(item)
    if remainder := fifo.read():
        yield key, remainder


def read_audio(source: MediaSource, sample_rate: int = SAMPLE_RATE, channel: int | None = None) -> Samples:
    """Decode a whole recording, and return its 1-based `channel` or its downmix."""
    with AudioReader(source, sample_rate) as reader:
        return reader.read(channel)
