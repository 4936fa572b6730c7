"""The VAD that suits a model: chosen from its training corpus or, for a model without that record, from its output."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np

from asr_cli.audio.samples import Samples
from asr_cli.audio.segmentation import AudioWindow, split_into_windows
from asr_cli.audio.vad import VAD_FRAME_SAMPLES, Mask, VadKind, VoiceActivityDetector
from asr_cli.corpus.audio_loader import AudioSegment, map_audio_segments, sort_by_recording
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import AsrError, UsageError
from asr_cli.runtime.base import find_label_frames
from asr_cli.runtime.model import Model

_SAMPLED_UTTERANCES, _SAMPLED_SECONDS = 60, 30
_MIN_KEPT_ENERGY, _MAX_REJECTED_FRACTION = 0.5, 0.05
_MAX_COST_PER_LABEL = 0.3  # in nats
_CHANCE_LABELS = 1.5  # noise can give a label or two with high probability


def override_vad(model: Model, vad: VadKind) -> Model:
    """Return `model` with another VAD. ``auto`` keeps its own."""
    if vad not in get_args(VadKind):
        raise UsageError(f"`vad` must be one of {', '.join(get_args(VadKind))}, got {vad!r}")
    return model if vad == "auto" else replace(model, vad=vad)


def create_vad(model: Model) -> VoiceActivityDetector:
    return VoiceActivityDetector(model.vad, partial(_is_model_input, model) if model.directory else None)


def split_for_model(blocks: Iterable[Samples], model: Model) -> Iterator[AudioWindow]:
    """Yield the windows of speech. A pretrained model tolerates non-speech, and by default gets a short clip whole."""
    trims_clips = model.vad != "off" and (model.vad != "auto" or model.directory is not None)
    return split_into_windows(blocks, model.typical_seconds, model.frame_samples, create_vad(model), trims_clips)


def choose_vad(utterances: Sequence[Utterance]) -> VadKind:
    """Return the most selective VAD that keeps most of the signal in 95 % of a sample of `utterances`."""
    sample = sort_by_recording(utterances[:: -(-len(utterances) // _SAMPLED_UTTERANCES) or 1])
    kind: VadKind
    for kind in ("silero", "energy"):
        results = map_audio_segments(partial(_is_rejected, kind), sample, max_loaded_seconds=_SAMPLED_SECONDS)
        rejections = [result for _, result in results if not isinstance(result, AsrError)]
        if sum(rejections) <= _MAX_REJECTED_FRACTION * len(rejections):
            return kind
    return "off"


def _is_rejected(kind: VadKind, _: Utterance, audio: AudioSegment) -> bool:
    samples = audio.samples
    windows = split_into_windows([samples], _SAMPLED_SECONDS, VAD_FRAME_SAMPLES, VoiceActivityDetector(kind))
    kept_energy = sum(window.samples.var() * len(window.samples) for window in windows)
    return bool(len(samples) and kept_energy < _MIN_KEPT_ENERGY * samples.var() * len(samples))


def _is_model_input(model: Model, samples: Samples, is_selected: Mask) -> bool:
    """Whether the greedy path is nearly certain in the selected VAD frames. A speech model's never is, on noise."""
    label_count, cost = 0, 0.0
    vad = VoiceActivityDetector("energy")
    for window in split_into_windows([samples], model.typical_seconds, model.frame_samples, vad):
        log_probs = model.compute_log_probs(window.samples)
        vad_frames = (window.start_sample + np.arange(len(log_probs)) * model.frame_samples) // VAD_FRAME_SAMPLES
        log_probs = log_probs[is_selected.take(vad_frames, mode="clip")]
        label_count += len(find_label_frames(log_probs, model.capabilities.blank_index))
        cost -= float(log_probs.max(axis=1).sum())
    return cost < _MAX_COST_PER_LABEL * (label_count - _CHANCE_LABELS)
