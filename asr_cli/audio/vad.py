"""Voice activity detection (VAD): which frames of a recording hold speech."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from asr_cli.audio.samples import SAMPLE_RATE, Samples
from asr_cli.audio.silero.network import SILERO_FRAME_SAMPLES, SileroNetwork

VadKind = Literal["auto", "silero", "energy", "off"]
"""``auto`` is ``silero``, until an `InputCheck` shows that Silero rejects what the model was trained on."""

Mask = NDArray[np.bool_]
Decibels = NDArray[np.float32]
InputCheck = Callable[[Samples, Mask], bool]
"""Whether the acoustic model recognises those VAD frames of the samples that the mask selects."""

VAD_FRAME_SAMPLES = SILERO_FRAME_SAMPLES // 2
VAD_FRAME_RATE = SAMPLE_RATE / VAD_FRAME_SAMPLES

_BATCH_FRAMES = 80  # small arrays stay in the CPU cache, and are allocated without page faults
_MIN_POWER, _DIGITAL_SILENCE_DB = 1e-14, -130
_SMOOTHING_FRAMES = 5
_SPEECH_MARGIN_DB = 4  # stationary noise stays this close to the noise floor, and speech never does
_HIGH_SNR_DB, _HIGH_SNR_SPEECH_MARGIN_DB = 35, 10
_PAUSE_THRESHOLD_FRACTION, _MAX_DYNAMIC_RANGE_DB = 0.35, 50
# Hysteresis: speech is a run of frames above the first probability, apart from short dips, that reaches the second.
_MIN_SPEECH_PROB, _MIN_PEAK_PROB, _MAX_DIP_FRAMES = 0.4, 0.95, 12
_MIN_CLIP_PEAK_PROB = 0.5  # in a clip that has certain speech, a doubtful run is more likely a word than music
_MIN_REJECTED_FRAMES = 10
_MAX_CHECKED_FRAMES, _CONCLUSIVE_SPEECH_FRAMES = 60 * VAD_FRAME_RATE, 3 * VAD_FRAME_RATE


def count_frames(seconds: float) -> int:
    return round(seconds * VAD_FRAME_RATE)


def find_runs(mask: Mask) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the starts and the exclusive ends of the runs of true values."""
    padded = np.concatenate([[False], mask, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return edges[::2], edges[1::2]


@dataclass(frozen=True)
class VoiceActivity:
    """The VAD's output for a span of audio, one value per VAD frame."""

    is_speech: Mask
    energy_db: Decibels

    def __len__(self) -> int:
        return len(self.is_speech)


def find_pauses(energy_db: Decibels) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the runs of low energy, at which audio can be split without splitting a word, except a leading one."""
    smoothed_db, noise_floor_db, peak_db = _measure_levels(energy_db)
    floor_db = max(noise_floor_db, peak_db - _MAX_DYNAMIC_RANGE_DB)
    starts, ends = find_runs(smoothed_db < floor_db + _PAUSE_THRESHOLD_FRACTION * (peak_db - floor_db))
    return starts[starts > 0], ends[starts > 0]


class VoiceActivityDetector:
    """Buffers one channel of one recording, and analyses each sample once. Offsets count from the recording's start."""

    def __init__(self, kind: VadKind, input_check: InputCheck | None = None) -> None:
        self.kind, self.start_sample = kind, 0
        self._input_check = input_check if kind == "auto" else None
        self._network = SileroNetwork() if kind in ("auto", "silero") else None
        self._samples: Samples = np.zeros(0, np.float32)
        self._energy_db: Decibels = np.zeros(0, np.float32)
        self._speech_probs = np.zeros(0, np.float32)
        self._first_frame = 0  # of `_energy_db` and `_speech_probs`
        self._unanalysed_samples = 0
        self._recording_peak_db = -np.inf
        self._checked_frames = self._checked_end_frame = 0

    @property
    def end_sample(self) -> int:
        return self.start_sample + len(self._samples)

    def append_samples(self, samples: Samples) -> None:
        self._samples = np.concatenate([self._samples, samples])
        pending = self._samples[len(self._samples) - len(samples) - self._unanalysed_samples :]
        frame_count, self._unanalysed_samples = divmod(len(pending), SILERO_FRAME_SAMPLES)
        frames = pending[: frame_count * SILERO_FRAME_SAMPLES].reshape(-1, SILERO_FRAME_SAMPLES)
        for start in range(0, frame_count, _BATCH_FRAMES):
            self._analyse_frames(frames[start : start + _BATCH_FRAMES])

    def get_samples(self, start_sample: int, end_sample: int) -> Samples:
        return self._samples[start_sample - self.start_sample : end_sample - self.start_sample]

    def drop_before(self, sample: int) -> None:
        frame_count = min(sample // VAD_FRAME_SAMPLES - self._first_frame, len(self._energy_db))
        self._energy_db, self._speech_probs = self._energy_db[frame_count:], self._speech_probs[frame_count:]
        self._samples, self.start_sample = self._samples[sample - self.start_sample :], sample
        self._first_frame += frame_count

    def detect_speech(self, end_sample: int, is_clip: bool = False) -> VoiceActivity:
        """Classify the frames from `start_sample` to `end_sample`, without using any later audio."""
        frame_count = max(0, end_sample // SILERO_FRAME_SAMPLES * 2 - self._first_frame)
        energy_db = self._energy_db[:frame_count]
        if self.kind == "off" or not len(energy_db):
            return VoiceActivity(np.ones(len(energy_db), np.bool_), energy_db)
        self._recording_peak_db = max(self._recording_peak_db, float(energy_db.max()))
        if self.kind != "energy":
            is_speech = self._threshold_probs(self._speech_probs[:frame_count], energy_db, is_clip)
            if not self._rejects_model_input(is_speech, energy_db):
                return VoiceActivity(is_speech, energy_db)
            self.kind, self._network = "energy", None
        return VoiceActivity(self._threshold_energy(energy_db), energy_db)

    def _analyse_frames(self, frames: Samples) -> None:
        """Each of `frames` is one Silero frame, and two VAD frames."""
        halves = frames.reshape(-1, VAD_FRAME_SAMPLES)
        means = np.einsum("ij->i", halves) / VAD_FRAME_SAMPLES  # several times faster than `mean`
        halves = halves - means[:, None]
        power = np.einsum("ij,ij->i", halves, halves) / VAD_FRAME_SAMPLES
        self._energy_db = np.concatenate([self._energy_db, 10 * np.log10(power + _MIN_POWER)])
        if self._network:
            centred = frames - (means[::2] + means[1::2])[:, None] / 2
            probs = self._network.compute_speech_probs(centred, np.sqrt((power[::2] + power[1::2]) / 2))
            self._speech_probs = np.concatenate([self._speech_probs, probs.repeat(2)])

    def _threshold_probs(self, probs: NDArray[np.float32], energy_db: Decibels, is_clip: bool) -> Mask:
        min_peak_prob = _MIN_CLIP_PEAK_PROB if is_clip and probs.max() >= _MIN_PEAK_PROB else _MIN_PEAK_PROB
        is_candidate = (probs > _MIN_SPEECH_PROB) & (energy_db > _DIGITAL_SILENCE_DB)
        is_speech = np.zeros_like(is_candidate)
        starts, ends = (edges.tolist() for edges in find_runs(is_candidate))
        first = 0
        for index, end in enumerate(ends):
            if index + 1 == len(starts) or starts[index + 1] - end > _MAX_DIP_FRAMES:
                group, first = slice(starts[first], end), index + 1
                is_speech[group] = is_candidate[group] & (probs[group].max() >= min_peak_prob)
        return is_speech

    def _threshold_energy(self, energy_db: Decibels) -> Mask:
        """Any non-stationary sound counts as speech."""
        smoothed_db, noise_floor_db, _ = _measure_levels(energy_db)
        has_high_snr = noise_floor_db < self._recording_peak_db - _HIGH_SNR_DB
        margin_db = _HIGH_SNR_SPEECH_MARGIN_DB if has_high_snr else _SPEECH_MARGIN_DB
        return (smoothed_db > noise_floor_db + margin_db) & (energy_db > _DIGITAL_SILENCE_DB)

    def _rejects_model_input(self, is_speech: Mask, energy_db: Decibels) -> bool:
        """Run the input check if Silero rejects most of the sound, until it finds speech or a minute is checked."""
        if not self._input_check:
            return False
        is_sound = self._threshold_energy(energy_db)
        is_rejected = is_sound & ~is_speech
        speech_frames = int(is_speech.sum())
        if is_rejected.sum() < max(_MIN_REJECTED_FRAMES, speech_frames):
            if speech_frames > _CONCLUSIVE_SPEECH_FRAMES:
                self._input_check = None
            return False
        if (end_frame := self._first_frame + int(np.flatnonzero(is_rejected)[-1])) <= self._checked_end_frame:
            return False
        is_model_input = self._input_check(self._samples[: len(energy_db) * VAD_FRAME_SAMPLES], ~is_speech)
        self._checked_frames += int(is_rejected[max(0, self._checked_end_frame - self._first_frame) :].sum())
        self._checked_end_frame = end_frame
        if self._checked_frames > _MAX_CHECKED_FRAMES:
            self._input_check = None
        return is_model_input


def _measure_levels(energy_db: Decibels) -> tuple[Decibels, float, float]:
    """Return the energy after a moving average over 80 ms, and its noise floor and peak: percentiles 5 and 99."""
    margin = _SMOOTHING_FRAMES // 2
    power = (10 ** (energy_db / 10)).take(np.arange(-margin, len(energy_db) + margin), mode="clip")
    smoothed_db = 10 * np.log10(np.convolve(power, np.full(_SMOOTHING_FRAMES, 1 / _SMOOTHING_FRAMES), "valid"))
    levels = np.sort(smoothed_db)
    return smoothed_db, float(levels[len(levels) // 20]), float(levels[len(levels) * 99 // 100])
