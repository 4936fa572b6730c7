"""Stateful streaming, for unidirectional models: the recurrent state and the beam carry over from step to step."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from asr_cli.audio.samples import SAMPLE_RATE, Samples, is_silent
from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.recognition.streaming.gate import SpeechGate
from asr_cli.recognition.streaming.session import STEP_SECONDS
from asr_cli.runtime.base import ALL_FRAMES, LogProbs, RecurrentState, StatefulRuntime, make_blank_log_probs
from asr_cli.runtime.model import Model
from asr_cli.transcript import Hypothesis, Word

# The trailing blanks that make an endpoint: 1 s for a chunk of up to 20 s, falling linearly to 0 s at 60 s.
_CHUNK_SECONDS, _ENDPOINT_BLANK_SECONDS = (20, 60), (1.0, 0)


class StepOutput(NamedTuple):
    log_probs: LogProbs
    start_sample: int
    end_sample: int
    is_endpoint: bool
    """Whether this step ends a chunk."""


class StatefulEncoder:
    """Runs the acoustic model in fixed steps with `context_frames` on both sides, and detects endpoints."""

    def __init__(self, model: Model, start_sample: int) -> None:
        self._model = model
        self._step_frames = max(1, round(STEP_SECONDS / model.frame_seconds))
        self._state: RecurrentState | None = None
        self._buffer: Samples = np.zeros(0, np.float32)
        self._left_frames = 0  # the frames at the start of the buffer that are only left context
        self._end_sample = start_sample
        self._chunk_frames = self._trailing_blanks = 0

    def feed(self, samples: Samples) -> list[StepOutput]:
        frame_samples, context_frames = self._model.frame_samples, self._model.context_frames
        self._buffer = np.concatenate([self._buffer, samples])
        steps: list[StepOutput] = []
        while True:
            end_frame = self._left_frames + self._step_frames
            if len(self._buffer) < (input_samples := (end_frame + context_frames) * frame_samples):
                return steps
            log_probs = self._run_model(self._buffer[:input_samples], end_frame)
            start_sample, self._end_sample = self._end_sample, self._end_sample + self._step_frames * frame_samples
            steps.append(StepOutput(log_probs, start_sample, self._end_sample, self._detect_endpoint(log_probs)))
            dropped_frames = max(0, end_frame - context_frames)
            self._buffer, self._left_frames = self._buffer[dropped_frames * frame_samples :], end_frame - dropped_frames

    def finish(self) -> StepOutput:
        remaining_samples = len(self._buffer) - self._left_frames * self._model.frame_samples
        log_probs = self._run_model(self._buffer, ALL_FRAMES)
        return StepOutput(log_probs, self._end_sample, self._end_sample + remaining_samples, True)

    def _run_model(self, samples: Samples, end_frame: int) -> LogProbs:
        model = self._model
        if is_silent(samples):
            frame_count = min(end_frame, len(samples) // model.frame_samples) - self._left_frames
            return make_blank_log_probs(frame_count, len(model.tokenizer.labels), model.capabilities.blank_index)
        log_probs, self._state = cast(StatefulRuntime, model.runtime).run_chunk(
            samples, self._left_frames, end_frame, self._state
        )
        return log_probs

    def _detect_endpoint(self, log_probs: LogProbs) -> bool:
        non_blank_frames = np.flatnonzero(log_probs.argmax(axis=1) != self._model.capabilities.blank_index)
        self._chunk_frames += len(log_probs)
        if len(non_blank_frames):
            self._trailing_blanks = len(log_probs) - 1 - int(non_blank_frames[-1])
        else:
            self._trailing_blanks += len(log_probs)
        frame_seconds = self._model.frame_seconds
        min_blank_seconds = np.interp(self._chunk_frames * frame_seconds, _CHUNK_SECONDS, _ENDPOINT_BLANK_SECONDS)
        if is_endpoint := bool(self._trailing_blanks * frame_seconds >= min_blank_seconds):
            self._chunk_frames = self._trailing_blanks = 0
        return is_endpoint


def run_stateful_encoder(blocks: Iterable[Samples], model: Model) -> Iterator[StepOutput]:
    """Run a `StatefulEncoder` over each speech region of a whole recording."""
    encoder = None
    for block in SpeechGate(model).filter_blocks(blocks):
        encoder = encoder or StatefulEncoder(model, block.start_sample)
        yield from encoder.feed(block.samples)
        if block.ends_region:
            yield encoder.finish()
            encoder = None


class StatefulRecognizer:
    """A word is final once all hypotheses in the beam share it, so the result equals the offline transcript."""

    def __init__(self, model: Model, decoder: BeamDecoder, start_sample: int) -> None:
        self._encoder = StatefulEncoder(model, start_sample)
        self._decoder, self._frame_seconds = decoder, model.frame_seconds
        self._start_chunk(start_sample / SAMPLE_RATE)

    def feed(self, samples: Samples) -> list[Word]:
        return [word for step in self._encoder.feed(samples) for word in self._decode_step(step)]

    def finish(self) -> list[Word]:
        return self._decode_step(self._encoder.finish())

    def get_partial_words(self) -> list[Word]:
        return self._align_words(self._search.best())[self._final_word_count :] if self._log_probs else []

    def _start_chunk(self, start_time: float) -> None:
        self._search = self._decoder.stream()
        self._log_probs: list[LogProbs] = []
        self._start_time, self._final_word_count = start_time, 0

    def _decode_step(self, step: StepOutput) -> list[Word]:
        self._search.feed(step.log_probs)
        self._log_probs.append(step.log_probs)
        if step.is_endpoint:
            words = self._align_words(self._search.finish()[0])[self._final_word_count :]
            self._start_chunk(self._start_time + sum(map(len, self._log_probs)) * self._frame_seconds)
            return words
        stable_word_count = self._decoder.count_stable_words(self._search.get_active_hypotheses())
        if stable_word_count <= self._final_word_count:
            return []
        words = self._align_words(self._search.best())[self._final_word_count : stable_word_count]
        self._final_word_count = stable_word_count
        return words

    def _align_words(self, hypothesis: Hypothesis) -> list[Word]:
        words = self._decoder.words(np.concatenate(self._log_probs), hypothesis, self._frame_seconds)
        return [replace(word, start=self._start_time + word.start, end=self._start_time + word.end) for word in words]
