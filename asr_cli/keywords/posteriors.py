"""Pruned, quantised CTC posteriors: each frame's most probable labels, with their costs relative to the best."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asr_cli.runtime.base import LogProbs
from asr_cli.text.tokenizer import SPACE

COST_UNITS_PER_NAT = 4
PRUNED_LABEL_COST = 10 * COST_UNITS_PER_NAT
"""The cost of a label in a frame that does not store it."""
MAX_PHRASE_PAUSE_MS = 1000

_MAX_STORED_COST = 8 * COST_UNITS_PER_NAT
_MAX_LABELS_PER_FRAME = 10


class SparsePosteriors(NamedTuple):
    """The label after the model's last is the word boundary, which stands for any label that starts a word.

    A frame with no entries is a barrier, which no match can cross.
    """

    times_ms: NDArray[np.int64]
    entry_counts: NDArray[np.uint8]
    """For each frame, its number of entries in `labels` and `costs`."""
    labels: NDArray[np.uint16]
    costs: NDArray[np.uint8]

    def shift_times(self, offset_ms: int) -> "SparsePosteriors":
        return self._replace(times_ms=self.times_ms + offset_ms)


def concatenate_posteriors(parts: Iterable[SparsePosteriors]) -> SparsePosteriors:
    return SparsePosteriors(*map(np.concatenate, zip(*parts, strict=True)))


def prune_posteriors(log_probs: LogProbs, labels: Sequence[str], frame_seconds: float) -> SparsePosteriors:
    """Prune one chunk, timed from its start. Of a run of blank-only frames, only the first and the last are kept."""
    word_start_labels = [index for index, label in enumerate(labels) if label.startswith(SPACE)]
    log_probs = np.column_stack([log_probs, log_probs[:, word_start_labels].max(axis=1, initial=-np.inf)])
    if SPACE in labels:
        log_probs[:, labels.index(SPACE)] = -np.inf  # the boundary column replaces it
    top_labels = np.argpartition(-log_probs, min(_MAX_LABELS_PER_FRAME, len(labels)), axis=1)[:, :_MAX_LABELS_PER_FRAME]
    top_labels.sort(axis=1)  # sorted labels compress better
    nats = log_probs.max(axis=1, keepdims=True) - np.take_along_axis(log_probs, top_labels, axis=1)
    costs = np.rint(nats * COST_UNITS_PER_NAT)
    is_stored = costs <= _MAX_STORED_COST
    is_blank = np.pad(~(is_stored & (top_labels != 0)).any(axis=1), 1)
    kept_frames = np.flatnonzero(~(is_blank[:-2] & is_blank[1:-1] & is_blank[2:]))
    is_stored = is_stored[kept_frames]
    return SparsePosteriors(
        np.rint(kept_frames * frame_seconds * 1000).astype(np.int64),
        is_stored.sum(axis=1).astype(np.uint8),
        top_labels[kept_frames][is_stored].astype(np.uint16),
        costs[kept_frames][is_stored].astype(np.uint8),
    )


def merge_chunks(chunks: Sequence[tuple[float, SparsePosteriors]], boundary_label: int) -> SparsePosteriors:
    """Join (start in seconds, posteriors) chunks on the recording's timeline.

    Each chunk gets a boundary frame at both ends. Each long pause, and the end, gets a barrier between two such frames.
    """
    boundary_frame = _make_boundary_frame(boundary_label)
    parts = [boundary_frame]
    for start, posteriors in chunks:
        if len(posteriors.times_ms):
            shifted = posteriors.shift_times(round(1000 * start))
            first, last = (boundary_frame.shift_times(shifted.times_ms[index]) for index in (0, -1))
            parts += [first, shifted, last]
    times_ms, entry_counts, labels, costs = concatenate_posteriors(parts)
    barriers = np.union1d(np.flatnonzero(np.diff(times_ms) > MAX_PHRASE_PAUSE_MS) + 1, [len(entry_counts)])
    entry_offsets = np.cumsum(entry_counts, dtype=np.int64)[barriers - 1].repeat(4)
    return SparsePosteriors(
        np.insert(times_ms, barriers.repeat(3), times_ms[barriers - 1].repeat(3)),
        np.insert(entry_counts, barriers.repeat(3), np.tile([2, 0, 2], len(barriers))),
        np.insert(labels, entry_offsets, np.tile(boundary_frame.labels, 2 * len(barriers))),
        np.insert(costs, entry_offsets, 0),
    )


def _make_boundary_frame(boundary_label: int) -> SparsePosteriors:
    """Return a frame at time 0 in which the blank and the word boundary both cost nothing."""
    labels = np.array([0, boundary_label], np.uint16)
    return SparsePosteriors(np.zeros(1, np.int64), np.array([2], np.uint8), labels, np.zeros(2, np.uint8))
