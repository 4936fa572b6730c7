"""From the VAD's frame decisions to speech regions: runs of speech, joined across short pauses, and padded."""

from typing import NamedTuple

import numpy as np

from asr_cli.audio.vad import Decibels, VoiceActivity, count_frames, find_runs

MAX_PADDING_FRAMES = count_frames(0.3)
_MIN_GAP_FRAMES = count_frames(0.25)  # a shorter gap can be the closure of a plosive
_LOUD_PADDING_FRAMES = count_frames(0.13)
_MIN_BACKGROUND_FRAMES = count_frames(0.15)
_SILENCE_BELOW_PEAK_DB, _LOUD_BELOW_PEAK_DB = 60, 28
# Models of short utterances, such as isolated words, have never seen a pause between words.
_TYPICAL_SECONDS, _MAX_PAUSE_SECONDS = (2.5, 4.0, 14.0), (0.25, 0.8, 0.8)
# In a long recording, a shorter pause can separate two utterances, which the model has never seen joined.
_MAX_LONG_FORM_PAUSE_SECONDS = (0.25, 0.3, 0.8)


class SpeechRegion(NamedTuple):
    """Frames of a `VoiceActivity`, padding included."""

    start: int
    end: int
    speech_end: int
    """The end without padding."""
    is_closed: bool
    """False if audio after the span can still extend the region."""


def get_max_pause_frames(typical_seconds: float, is_long_form: bool = False) -> int:
    """Return the longest pause within a region, for a model whose utterances last `typical_seconds`."""
    max_seconds = _MAX_LONG_FORM_PAUSE_SECONDS if is_long_form else _MAX_PAUSE_SECONDS
    return count_frames(float(np.interp(typical_seconds, _TYPICAL_SECONDS, max_seconds)))


def find_first_region(activity: VoiceActivity, max_pause_frames: int) -> SpeechRegion | None:
    starts, ends = (edges.tolist() for edges in find_runs(activity.is_speech))
    if not starts:
        return None
    energy_db, start = activity.energy_db, starts[0]
    for end, next_start in zip(ends, [*starts[1:], None], strict=True):
        peak_db, gap_db = float(energy_db[start:end].max()), energy_db[end:next_start]
        silent_count = np.count_nonzero(gap_db < peak_db - _SILENCE_BELOW_PEAK_DB)
        is_boundary = len(gap_db) > max_pause_frames or silent_count >= _MIN_GAP_FRAMES
        if is_boundary:
            break
    is_closed = is_boundary and (next_start is not None or len(gap_db) >= MAX_PADDING_FRAMES)
    before = _count_padding_frames(energy_db[:start][::-1], peak_db)
    after = _count_padding_frames(gap_db[: len(gap_db) // 2] if next_start else gap_db, peak_db)
    return SpeechRegion(start - before, end + after, end, bool(is_closed))


def _count_padding_frames(outward_db: Decibels, peak_db: float) -> int:
    """Padding ends early at loud sound, which can give words, and at digital silence, which would distort CMVN.

    Silence directly beside the speech is kept: a model that was trained with a silent margin loses words without one.
    """
    if len(outward_db) <= MAX_PADDING_FRAMES:  # the audio is cut tightly already
        return len(outward_db)
    padding_db = outward_db[:MAX_PADDING_FRAMES]
    is_excluded = padding_db < peak_db - _SILENCE_BELOW_PEAK_DB
    is_excluded &= not is_excluded[:_MIN_BACKGROUND_FRAMES].any()
    is_excluded[_LOUD_PADDING_FRAMES:] |= padding_db[_LOUD_PADDING_FRAMES:] > peak_db - _LOUD_BELOW_PEAK_DB
    return int(is_excluded.argmax()) if is_excluded.any() else len(padding_db)
