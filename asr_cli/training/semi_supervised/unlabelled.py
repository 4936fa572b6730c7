"""Reads unlabelled audio, and segments it by VAD for pseudo-labelling."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path

from asr_cli.audio.decode import AudioReader
from asr_cli.audio.discovery import has_audio_suffix
from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.audio.segmentation import split_into_windows
from asr_cli.audio.vad import VAD_FRAME_SAMPLES, VadKind, VoiceActivityDetector
from asr_cli.corpus.audio_loader import sort_by_recording
from asr_cli.corpus.reading import read_corpus
from asr_cli.corpus.utterance import Corpus, CorpusOptions, Utterance
from asr_cli.errors import InputError
from asr_cli.parallel import ordered_map
from asr_cli.recognition.recordings import find_recordings

_SEGMENT_SECONDS = 10.0
_MAX_OVERLAP_SECONDS = 0.2


def read_unlabelled(paths: Sequence[Path], options: CorpusOptions) -> Corpus:
    """`paths` are audio files, directories of them, and corpus files, whose transcripts are ignored."""
    audio_paths = [path for path in paths if path.is_dir() or has_audio_suffix(path)]
    corpus_paths = [path for path in paths if path not in audio_paths]
    corpus = read_corpus(corpus_paths, options, "train") if corpus_paths else Corpus()
    recordings = find_recordings(audio_paths) if audio_paths else ()
    utterances = [Utterance(recording.id, recording.path, None, source_file=recording.path) for recording in recordings]
    return replace(corpus, utterances=utterances + [replace(utterance, text=None) for utterance in corpus.utterances])


def segment_recordings(utterances: Sequence[Utterance], vad: VadKind) -> Corpus:
    """Split whole recordings into speech segments. An utterance with an offset or a duration is kept as it is."""
    results = list(ordered_map(partial(_segment_recording, vad), utterances))
    segments = [segment for result in results if not isinstance(result, InputError) for segment in result]
    return Corpus(sort_by_recording(segments), [result for result in results if isinstance(result, InputError)])


def exclude_overlapping(segments: Sequence[Utterance], excluded: Sequence[Utterance]) -> list[Utterance]:
    """Return the `segments` that overlap none of `excluded`, without duplicates."""
    excluded_by_recording = defaultdict(list)
    for utterance in excluded:
        excluded_by_recording[_resolve_recording(utterance)].append(utterance)
    distinct = {}
    for segment in segments:
        recording = _resolve_recording(segment)
        if not any(_is_overlapping(segment, other) for other in excluded_by_recording.get(recording, ())):
            distinct[recording, segment.channel, segment.offset] = segment
    return list(distinct.values())


def _segment_recording(vad: VadKind, utterance: Utterance) -> Sequence[Utterance] | InputError:
    if utterance.offset or utterance.duration is not None or utterance.audio is None or utterance.pipeline:
        return [utterance]
    try:
        with AudioReader(utterance.audio) as reader:
            blocks = reader.read_mono_blocks(utterance.channel)
            windows = split_into_windows(blocks, _SEGMENT_SECONDS, VAD_FRAME_SAMPLES, VoiceActivityDetector(vad))
            spans = [(window.start_sample / SAMPLE_RATE, len(window.samples) / SAMPLE_RATE) for window in windows]
    except InputError as error:
        return error
    return [
        replace(utterance, id=utterance.id + (f"-{number:04}" if spans[1:] else ""), offset=offset, duration=duration)
        for number, (offset, duration) in enumerate(spans, 1)
        if duration
    ]


def _is_overlapping(first: Utterance, second: Utterance) -> bool:
    """Both are of one recording. A channel of None is the mix, which overlaps every channel."""
    if first.channel and second.channel and first.channel != second.channel:
        return False
    return min(_get_end(first), _get_end(second)) - max(first.offset, second.offset) > _MAX_OVERLAP_SECONDS


def _resolve_recording(utterance: Utterance) -> object:
    return utterance.audio.resolve() if utterance.audio and not utterance.pipeline else utterance.recording_key


def _get_end(utterance: Utterance) -> float:
    return inf if utterance.duration is None else utterance.offset + utterance.duration
