"""VAD-based segmentation of a recording into windows for the acoustic model: split at pauses, or else with overlap."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from asr_cli.audio.samples import SAMPLE_RATE, Samples
from asr_cli.audio.speech_regions import find_first_region, get_max_pause_frames
from asr_cli.audio.vad import (
    VAD_FRAME_RATE,
    VAD_FRAME_SAMPLES,
    Decibels,
    VoiceActivityDetector,
    count_frames,
    find_pauses,
)

_MIN_PAUSE_FRAMES = count_frames(0.12)
_MIN_TYPICAL_RATIO, _MAX_TYPICAL_RATIO = 0.25, 1.25  # of a preferred window length to the typical utterance
_OVERLAP_SAMPLES = 3 * SAMPLE_RATE
_ONSET_SAMPLES = SAMPLE_RATE  # kept from a span without speech, because the VAD detects an onset late
_BLOCK_SAMPLES = 10 * SAMPLE_RATE


@dataclass(frozen=True)
class AudioWindow:
    start_sample: int
    """The offset in the recording. It is an integer, so that timestamps cannot drift."""
    samples: Samples
    overlaps_next: bool = False
    """If true, the next window starts a whole number of model frames after this one."""

    @property
    def end_sample(self) -> int:
        return self.start_sample + len(self.samples)


def get_max_window_samples(typical_seconds: float) -> int:
    """Return the maximum window length for a model whose utterances last `typical_seconds`."""
    return round(float(np.clip(2 * typical_seconds, 10, 30)) * SAMPLE_RATE)


def split_into_windows(
    blocks: Iterable[Samples],
    typical_seconds: float,
    frame_samples: int,
    vad: VoiceActivityDetector,
    trims_clips: bool = True,
) -> Iterator[AudioWindow]:
    """Yield the speech in windows of about `typical_seconds`. `frame_samples` is the model's frame shift.

    Without `trims_clips`, a clip (a recording that fits into one window) is yielded whole.
    """
    segmenter = _Segmenter(typical_seconds, frame_samples, vad)
    for block in blocks:
        for start in range(0, len(block), _BLOCK_SAMPLES):
            yield from segmenter.feed(block[start : start + _BLOCK_SAMPLES])
    yield from segmenter.finish(trims_clips)


class _Segmenter:
    def __init__(self, typical_seconds: float, frame_samples: int, vad: VoiceActivityDetector) -> None:
        self._max_window_samples = get_max_window_samples(typical_seconds)
        self._typical_seconds = typical_seconds
        self._typical_frames = typical_seconds * VAD_FRAME_RATE
        self._frame_samples, self._vad = frame_samples, vad
        self._starts_in_overlap = self._is_clip = False

    def feed(self, block: Samples) -> Iterator[AudioWindow]:
        self._vad.append_samples(block)
        while self._vad.end_sample - self._vad.start_sample > self._max_window_samples:
            if window := self._pop_window(is_last=False):
                yield window

    def finish(self, trims_clips: bool) -> Iterator[AudioWindow]:
        vad = self._vad
        self._is_clip = vad.start_sample == 0
        if self._is_clip and not trims_clips:
            yield AudioWindow(0, vad.get_samples(0, vad.end_sample))
            return
        while vad.end_sample > vad.start_sample:
            if window := self._pop_window(is_last=True):
                yield window

    def _pop_window(self, is_last: bool) -> AudioWindow | None:
        """Remove a window from the front of the buffer and return it, or remove non-speech and return None."""
        vad = self._vad
        span_start, span_end = vad.start_sample, min(vad.start_sample + self._max_window_samples, vad.end_sample)
        activity = vad.detect_speech(span_end, self._is_clip)
        if self._starts_in_overlap:
            activity.is_speech[: _OVERLAP_SAMPLES // VAD_FRAME_SAMPLES + 2] = True
        max_pause_frames = get_max_pause_frames(self._typical_seconds, is_long_form=not self._is_clip)
        if not (region := find_first_region(activity, max_pause_frames)):
            vad.drop_before(span_end if is_last else span_end - _ONSET_SAMPLES)
            return None
        start_sample, is_closed = span_start + region.start * VAD_FRAME_SAMPLES, region.is_closed or is_last
        if region.start and not is_closed:
            vad.drop_before(start_sample)
            return None
        end_sample = span_end if region.end == len(activity) else span_start + region.end * VAD_FRAME_SAMPLES
        energy_db = activity.energy_db[region.start : region.end]
        is_too_long = not is_closed or (
            len(energy_db) > _MAX_TYPICAL_RATIO * self._typical_frames and not self._is_clip
        )
        if is_too_long and (split_frame := self._choose_split_frame(energy_db)):
            end_sample, is_closed = start_sample + split_frame * VAD_FRAME_SAMPLES, True
        self._starts_in_overlap = not is_closed
        if self._starts_in_overlap:
            shift_samples = (span_end - span_start - _OVERLAP_SAMPLES) // self._frame_samples * self._frame_samples
            window = AudioWindow(span_start, vad.get_samples(span_start, span_end), overlaps_next=True)
            vad.drop_before(span_start + shift_samples)
            return window
        window = AudioWindow(start_sample, vad.get_samples(start_sample, min(end_sample, span_end)))
        vad.drop_before(window.end_sample)
        return window

    def _choose_split_frame(self, energy_db: Decibels) -> int | None:
        """Return the midpoint of the longest inner pause, preferring a typical window length."""
        starts, ends = find_pauses(energy_db)
        lengths, midpoints = ends - starts, (starts + ends) // 2
        min_window_samples = _OVERLAP_SAMPLES if self._starts_in_overlap else SAMPLE_RATE
        is_candidate = (lengths >= _MIN_PAUSE_FRAMES) & (midpoints * VAD_FRAME_SAMPLES >= min_window_samples)
        is_candidate &= ends < len(energy_db)
        if not is_candidate.any():
            return None
        is_typical = (midpoints > _MIN_TYPICAL_RATIO * self._typical_frames) & (
            midpoints < _MAX_TYPICAL_RATIO * self._typical_frames
        )
        return int(midpoints[(is_candidate * lengths * np.where(is_typical, 1, 0.3)).argmax()])
