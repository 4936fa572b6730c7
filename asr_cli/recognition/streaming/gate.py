"""The streaming VAD: passes each speech region on as it arrives, and discards the audio between regions."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from asr_cli.audio.samples import SAMPLE_RATE, Samples
from asr_cli.audio.speech_regions import find_first_region, get_max_pause_frames
from asr_cli.audio.vad import VAD_FRAME_SAMPLES, count_frames
from asr_cli.recognition.model_vad import create_vad
from asr_cli.recognition.streaming.session import STEP_SECONDS, StreamingRecognizer
from asr_cli.runtime.model import Model
from asr_cli.transcript import Word

_STEP_SAMPLES = round(STEP_SECONDS * SAMPLE_RATE)
_HISTORY_SAMPLES = 4 * SAMPLE_RATE
_MAX_PAUSE_FRAMES = count_frames(0.6)  # the words before a pause wait this long


class SpeechBlock(NamedTuple):
    start_sample: int
    samples: Samples
    ends_region: bool


class SpeechGate:
    """Decides at fixed steps, so that the regions do not depend on the sizes of the blocks."""

    def __init__(self, model: Model) -> None:
        self._vad = create_vad(model)
        self._max_pause_frames = min(get_max_pause_frames(model.typical_seconds), _MAX_PAUSE_FRAMES)
        self._step_end = _STEP_SAMPLES
        self._released_end: int | None = None  # None between regions
        self._speech_end_frame = 0

    def feed(self, samples: Samples) -> Iterator[SpeechBlock]:
        self._vad.append_samples(samples)
        while self._step_end <= self._vad.end_sample:
            yield from self._run_step(self._step_end, is_last=False)
            self._step_end += _STEP_SAMPLES

    def finish(self) -> Iterator[SpeechBlock]:
        return self._run_step(self._vad.end_sample, is_last=True)

    def filter_blocks(self, blocks: Iterable[Samples]) -> Iterator[SpeechBlock]:
        """Run the gate over a whole recording."""
        for block in blocks:
            yield from self.feed(block)
        yield from self.finish()

    def _run_step(self, step_end: int, is_last: bool) -> Iterator[SpeechBlock]:
        vad = self._vad
        while True:
            activity, first_frame = vad.detect_speech(step_end), vad.start_sample // VAD_FRAME_SAMPLES
            if self._released_end is not None:  # the decisions within the open region are final
                activity.is_speech[: self._speech_end_frame - first_frame] = True
            if not (region := find_first_region(activity, self._max_pause_frames)):
                break
            start = self._released_end or vad.start_sample + region.start * VAD_FRAME_SAMPLES
            end = step_end if region.end == len(activity) else vad.start_sample + region.end * VAD_FRAME_SAMPLES
            end, ends_region = max(start, min(end, step_end)), region.is_closed or is_last
            yield SpeechBlock(start, vad.get_samples(start, end), ends_region)
            self._released_end, self._speech_end_frame = None if ends_region else end, first_frame + region.speech_end
            if not ends_region:
                break
            vad.drop_before(end)
            if end == step_end:
                break
        vad.drop_before(max(vad.start_sample, step_end - _HISTORY_SAMPLES))


class GatedRecognizer:
    """Recognises each speech region with a new recogniser, which `create_recognizer` makes from its start sample."""

    def __init__(self, gate: SpeechGate, create_recognizer: Callable[[int], StreamingRecognizer]) -> None:
        self._gate, self._create_recognizer = gate, create_recognizer
        self._recognizer: StreamingRecognizer | None = None

    def feed(self, samples: Samples) -> list[Word]:
        return self._recognize_blocks(self._gate.feed(samples))

    def finish(self) -> list[Word]:
        return self._recognize_blocks(self._gate.finish())

    def get_partial_words(self) -> list[Word]:
        return self._recognizer.get_partial_words() if self._recognizer else []

    def _recognize_blocks(self, blocks: Iterable[SpeechBlock]) -> list[Word]:
        words = []
        for block in blocks:
            self._recognizer = self._recognizer or self._create_recognizer(block.start_sample)
            words += self._recognizer.feed(block.samples)
            if block.ends_region:
                words += self._recognizer.finish()
                self._recognizer = None
        return words
