"""Preparing a corpus for conversion to a native manifest."""

import wave
from dataclasses import replace
from pathlib import Path

import numpy as np

from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.corpus.audio_loader import AudioSegment, map_audio_segments, sort_by_recording
from asr_cli.corpus.utterance import Corpus, Utterance
from asr_cli.errors import AsrError, InputError
from asr_cli.overwrite import OverwritePolicy
from asr_cli.provenance import Provenance

_PROVENANCE = Provenance("pipeline audio")


def save_pipeline_audio(corpus: Corpus, directory: Path, policy: OverwritePolicy) -> Corpus:
    """Write the utterances that come from commands as WAV files, since a manifest can only name files."""
    piped = [utterance for utterance in corpus.utterances if utterance.pipeline]
    paths = {utterance.id: directory / f"{number:06d}.wav" for number, utterance in enumerate(piped, 1)}
    for path in paths.values():
        policy.check_writable(path, _PROVENANCE)

    def save_segment(utterance: Utterance, segment: AudioSegment) -> Utterance:
        with (
            policy.write_file(paths[utterance.id], _PROVENANCE) as temporary_path,
            wave.open(str(temporary_path), "wb") as file,
        ):
            file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            file.writeframes(np.clip(np.rint(segment.samples * 32768), -32768, 32767).astype(np.int16).tobytes())
        return replace(utterance, audio=paths[utterance.id], offset=0.0, duration=None, channel=None, pipeline=None)

    saved: dict[str, Utterance | AsrError] = {
        item.id: result for item, result in map_audio_segments(save_segment, sort_by_recording(piped))
    }
    results = [saved.get(utterance.id, utterance) for utterance in corpus.utterances]
    errors = [result for result in results if isinstance(result, InputError)]
    return Corpus([item for item in results if isinstance(item, Utterance)], corpus.errors + errors, corpus.notes)
