"""Per-speaker cepstral mean and variance normalisation (CMVN): a first pass that accumulates the statistics."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, cast

from asr_cli.audio.samples import Samples
from asr_cli.corpus.audio_loader import map_audio_segments, sort_by_recording
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import AsrError
from asr_cli.recognition.model_vad import split_for_model
from asr_cli.runtime.base import SpeakerCmvnRuntime
from asr_cli.runtime.model import Model


def adapt_to_recording(model: Model, read_blocks: Callable[[], Iterable[Samples]]) -> Model:
    """Return `model` with the CMVN statistics of a single-speaker recording.

    `read_blocks` is called only if the model uses speaker CMVN.
    """
    return _apply_stats(model, _accumulate_stats(model, read_blocks())) if model.uses_speaker_cmvn else model


def adapt_to_speakers(model: Model, utterances: Sequence[Utterance]) -> Callable[[Utterance], Model]:
    """Return a function from each of `utterances` to `model` with the CMVN statistics of its speaker."""
    if not model.uses_speaker_cmvn:
        return lambda _: model
    speaker_stats: dict[str, Any] = {}
    results = map_audio_segments(
        lambda _, audio: _accumulate_stats(model, [audio.samples]), sort_by_recording(utterances)
    )
    for utterance, stats in results:
        if not isinstance(stats, AsrError):
            speaker_stats[utterance.speaker_key] = speaker_stats.get(utterance.speaker_key, 0) + stats

    def get_speaker_model(utterance: Utterance) -> Model:
        return _apply_stats(model, speaker_stats.get(utterance.speaker_key, 0))

    return get_speaker_model


def _accumulate_stats(model: Model, blocks: Iterable[Samples]) -> Any:
    runtime = cast(SpeakerCmvnRuntime, model.runtime)
    return sum(runtime.compute_cmvn_stats(window.samples) for window in split_for_model(blocks, model))


def _apply_stats(model: Model, stats: Any) -> Model:
    """`stats` is 0 for a speaker whose audio has no speech."""
    if isinstance(stats, int):
        return model
    return replace(model, runtime=cast(SpeakerCmvnRuntime, model.runtime).with_cmvn_stats(stats))
