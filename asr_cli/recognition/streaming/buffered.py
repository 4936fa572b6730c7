"""Buffered streaming, for bidirectional models: a sliding window is decoded again after each step of audio."""

from collections.abc import Callable, Sequence

import numpy as np

from asr_cli.audio.samples import SAMPLE_RATE, Samples
from asr_cli.transcript import Word

RIGHT_CONTEXT_SECONDS = 0.7
"""A word is final once this much audio has followed it."""


class BufferedRecognizer:
    """`recognize_window` takes a window and its start sample, and returns words timed from the stream's start."""

    def __init__(
        self,
        recognize_window: Callable[[Samples, int], Sequence[Word]],
        window_seconds: float,
        step_seconds: float,
        start_sample: int,
    ) -> None:
        self._recognize_window = recognize_window
        self._window_seconds, self._step_samples = window_seconds, round(step_seconds * SAMPLE_RATE)
        self._pending: Samples = np.zeros(0, np.float32)
        self._window: Samples = np.zeros(0, np.float32)
        self._start_sample = start_sample
        self._final_end_time = 0.0
        self._words: Sequence[Word] = ()

    def feed(self, samples: Samples) -> list[Word]:
        """Steps end on a fixed grid, as the VAD's do, so that the words do not depend on the sizes of the blocks."""
        self._pending = np.concatenate([self._pending, samples])
        final_words = []
        while len(self._pending) >= (sample_count := self._count_samples_to_step_end()):
            step, self._pending = np.split(self._pending, [sample_count])
            final_words += self._run_step(step, is_last=False)
        return final_words

    def finish(self) -> list[Word]:
        return self._run_step(self._pending, is_last=True)

    def get_partial_words(self) -> list[Word]:
        return [word for word in self._words if self._is_new(word)]

    def _count_samples_to_step_end(self) -> int:
        return self._step_samples - (self._start_sample + len(self._window)) % self._step_samples

    def _run_step(self, samples: Samples, is_last: bool) -> list[Word]:
        self._window = np.concatenate([self._window, samples])
        end_time = (self._start_sample + len(self._window)) / SAMPLE_RATE
        stable_time = end_time - RIGHT_CONTEXT_SECONDS
        self._words = self._recognize_window(self._window, self._start_sample)
        final_words = []
        for word in self._words:
            if self._is_new(word) and (is_last or word.end <= stable_time):
                self._final_end_time = word.end
                final_words.append(word)
        self._drop_audio_before(self._snap_to_word_end(end_time - self._window_seconds))
        return final_words

    def _is_new(self, word: Word) -> bool:
        return (word.start + word.end) / 2 > self._final_end_time

    def _snap_to_word_end(self, time: float) -> float:
        """Return the end of the final word that contains `time`, else `time`, so that no window starts mid-word."""
        return next((word.end for word in self._words if word.start < time < word.end <= self._final_end_time), time)

    def _drop_audio_before(self, time: float) -> None:
        if (sample_count := round(time * SAMPLE_RATE) - self._start_sample) > 0:
            self._window, self._start_sample = self._window[sample_count:], self._start_sample + sample_count
