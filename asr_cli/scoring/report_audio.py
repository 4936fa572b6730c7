"""The audio that a report embeds: small clips in MP3, which every browser plays."""

import base64
import io
from collections.abc import Iterator, Sequence

import av

from asr_cli.audio.decode import AudioReader
from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.corpus.audio_loader import AudioSegment, map_audio_segments, sort_by_recording
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import InputError

BIT_RATE = 32_000
_MIN_REMAINING_SECONDS = 2
_ASSUMED_SECONDS = 10  # of a pipeline's output, or of a file whose header states no duration


def encode_clips(utterances: Sequence[Utterance], remaining_seconds: float) -> dict[str, str]:
    """Return base64 MP3 by ID, for the first utterances that fit into `remaining_seconds`. Skip unreadable audio."""
    clips = {}
    selected = sort_by_recording(_select_within_budget(utterances, remaining_seconds))
    for utterance, result in map_audio_segments(_encode_mp3, selected):
        if isinstance(result, tuple) and 0 < result[0] <= remaining_seconds:
            remaining_seconds -= result[0]
            clips[utterance.id] = result[1]
    return clips


def _select_within_budget(utterances: Sequence[Utterance], remaining_seconds: float) -> Iterator[Utterance]:
    for utterance in utterances:
        if 0 < (duration := _estimate_seconds(utterance)) <= remaining_seconds:
            remaining_seconds -= duration
            yield utterance
            if remaining_seconds < _MIN_REMAINING_SECONDS:
                return


def _estimate_seconds(utterance: Utterance) -> float:
    """Return the duration from metadata, without decoding, or 0 if there is no audio."""
    if utterance.pipeline:
        return utterance.duration or _ASSUMED_SECONDS
    try:
        if utterance.audio is None:
            return 0
        with AudioReader(utterance.audio) as reader:
            return utterance.duration or max(reader.header_duration - utterance.offset, 0) or _ASSUMED_SECONDS
    except InputError:
        return 0


def _encode_mp3(_: Utterance, clip: AudioSegment) -> tuple[float, str]:
    """Return the duration and the base64 data."""
    if not len(clip.samples):
        return 0, ""
    data = io.BytesIO()
    with av.open(data, "w", format="mp3") as file:
        stream = file.add_stream("mp3", rate=SAMPLE_RATE, layout="mono", options={"compression_level": "7"})
        stream.codec_context.bit_rate = BIT_RATE
        frame = av.AudioFrame.from_ndarray(clip.samples[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return len(clip.samples) / SAMPLE_RATE, base64.b64encode(data.getvalue()).decode()
