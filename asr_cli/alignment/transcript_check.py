"""Finding likely transcript errors: utterances whose reference has a low forced-alignment score given their audio."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

from asr_cli.corpus.audio_loader import AudioSegment, map_audio_segments, sort_by_recording
from asr_cli.corpus.utterance import Utterance
from asr_cli.decoding.alignment import compute_viterbi_score
from asr_cli.files import PathLike
from asr_cli.recognition.long_form import compute_recording_log_probs
from asr_cli.recognition.speaker_cmvn import adapt_to_speakers
from asr_cli.runtime.model import load_model

_MAX_COST = 99.0  # for a reference that has no valid alignment


@dataclass(frozen=True)
class TranscriptMismatch:
    utterance: Utterance
    cost: float
    """The Viterbi score of the greedy hypothesis minus that of the reference, in nats per label."""
    hypothesis: str
    """The greedy hypothesis."""


def find_transcript_mismatches(
    model_path: PathLike, utterances: Sequence[Utterance], count: int
) -> list[TranscriptMismatch]:
    """Return the `count` utterances of highest cost, highest first. Those without text or valid audio are skipped."""
    model = load_model(model_path)
    greedy_decoder = model.create_decoder(greedy=True)
    transcribed = sort_by_recording(utterance for utterance in utterances if utterance.text is not None)
    get_speaker_model = adapt_to_speakers(model, transcribed)

    def score_reference(utterance: Utterance, audio: AudioSegment) -> TranscriptMismatch:
        log_probs = compute_recording_log_probs([audio.samples], get_speaker_model(utterance))
        labels = model.tokenizer.encode_known(model.normalizer(utterance.text or ""))
        hypothesis = greedy_decoder.decode(log_probs)[0]
        label_count = max(len(labels), len(hypothesis.labels), 1)
        reference_score = compute_viterbi_score(log_probs, labels, model.capabilities.blank_index)
        cost = (hypothesis.acoustic_score - reference_score) / label_count
        return TranscriptMismatch(utterance, min(max(cost, 0.0), _MAX_COST), hypothesis.text)

    results = map_audio_segments(score_reference, transcribed, worker_count=model.runtime.concurrency)
    mismatches = (result for _, result in results if isinstance(result, TranscriptMismatch))
    return heapq.nlargest(count, mismatches, key=lambda mismatch: mismatch.cost)
