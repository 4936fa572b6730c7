"""Greedy (best-path) CTC decoding: the argmax of each frame, with repeats merged and blanks removed."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asr_cli.decoding.labels import Labels
from asr_cli.decoding.log_probs import prepare_log_probs
from asr_cli.transcript import Hypothesis


def decode_greedy(log_probs: Any, blank: int = 0) -> list[int]:
    log_probs, _ = prepare_log_probs(log_probs)
    return _collapse_path(log_probs.argmax(axis=1), blank, previous_label=blank)


def _collapse_path(path: NDArray[np.intp], blank: int, previous_label: int) -> list[int]:
    return path[(path != blank) & (np.diff(path, prepend=previous_label) != 0)].tolist()


class GreedySearch:
    """Incremental greedy decoding, with the interface of `BeamSearch`."""

    def __init__(self, labels: Labels, labels_to_text: Callable[[Sequence[int]], str]) -> None:
        self._labels, self._labels_to_text = labels, labels_to_text
        self._decoded: list[int] = []
        self._previous_label = labels.blank
        self._score = 0.0

    def feed(self, log_probs: Any) -> None:
        log_probs, frame_maxima = prepare_log_probs(log_probs, len(self._labels))
        if len(log_probs):
            path = log_probs.argmax(axis=1)
            self._decoded += _collapse_path(path, self._labels.blank, self._previous_label)
            self._previous_label = path[-1]
            self._score += float(frame_maxima.sum(dtype=np.float64))

    def best(self) -> Hypothesis:
        return Hypothesis(self._labels_to_text(self._decoded), self._score, self._score, 0.0, tuple(self._decoded))

    def get_active_hypotheses(self) -> list[Hypothesis]:
        return [self.best()]

    def finish(self, nbest: int = 1) -> list[Hypothesis]:
        return [self.best()]
