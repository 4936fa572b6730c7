"""Long-form inference: runs the acoustic model on windows, and stitches overlapping ones into chunks for decoding."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from asr_cli.audio.samples import SAMPLE_RATE, BlockCounter, Samples
from asr_cli.audio.segmentation import AudioWindow, get_max_window_samples
from asr_cli.parallel import ordered_map
from asr_cli.recognition.model_vad import split_for_model
from asr_cli.recognition.streaming.stateful import run_stateful_encoder
from asr_cli.runtime.base import LogProbs, make_blank_log_probs
from asr_cli.runtime.model import Model
from asr_cli.text.tokenizer import SPACE


@dataclass(frozen=True)
class Chunk:
    """A span of a recording that starts and ends at word boundaries, so that it can be decoded independently."""

    start_sample: int
    end_sample: int
    log_probs: LogProbs


def map_chunks[Result](
    function: Callable[[Chunk], Result], blocks: Iterable[Samples], model: Model
) -> Iterator[Result]:
    """Apply `function` to each chunk, in order. For long audio, reading, inference and `function` run in parallel."""

    def run_model(window: AudioWindow) -> tuple[Chunk, bool]:
        return Chunk(
            window.start_sample, window.end_sample, model.compute_log_probs(window.samples)
        ), window.overlaps_next

    if model.capabilities.supports_stateful_streaming:
        return map(function, _compute_stateful_chunks(blocks, model))
    windows = split_for_model(blocks, model)
    if len(first_windows := list(islice(windows, 2))) < 2:
        return (function(run_model(window)[0]) for window in first_windows)
    window_outputs = ordered_map(run_model, chain(first_windows, windows), model.runtime.concurrency)
    return ordered_map(function, _stitch_windows(window_outputs, model))


def compute_recording_log_probs(blocks: Iterable[Samples], model: Model) -> LogProbs:
    """Return one time-aligned matrix of log-probabilities for a recording, with blanks for the skipped non-speech."""
    labels, blank_index = model.tokenizer.labels, model.capabilities.blank_index
    parts, frame_count, boundary_frames = [make_blank_log_probs(0, len(labels))], 0, []
    counter = BlockCounter(blocks)
    for chunk in map_chunks(lambda chunk: chunk, counter, model):
        gap_frames = round(chunk.start_sample / model.frame_samples) - frame_count
        if frame_count:
            boundary_frames.append(frame_count + max(gap_frames, 0) - 1)
        silence = make_blank_log_probs(max(gap_frames, 0), len(labels), blank_index)
        parts += [silence, chunk.log_probs[max(-gap_frames, 0) :]]
        frame_count += len(parts[-2]) + len(parts[-1])
    trailing_frames = round(counter.duration * SAMPLE_RATE) // model.frame_samples - frame_count
    log_probs = np.concatenate([*parts, make_blank_log_probs(max(trailing_frames, 0), len(labels), blank_index)])
    if SPACE in labels and model.tokenizer.kind != "subwords":
        # A chunk boundary is a word boundary, but the model emits no space at the edge of its input.
        blank_and_space = np.ix_(boundary_frames, [blank_index, labels.index(SPACE)])
        log_probs[blank_and_space] = np.logaddexp(*log_probs[blank_and_space].T)[:, None] + np.log([0.1, 0.9])
    return log_probs


def _compute_stateful_chunks(blocks: Iterable[Samples], model: Model) -> Iterator[Chunk]:
    """Use the same steps and endpoints as streaming, so that offline and streaming transcripts are identical."""
    steps = []
    for step in run_stateful_encoder(blocks, model):
        steps.append(step)
        if step.is_endpoint:
            yield Chunk(steps[0].start_sample, step.end_sample, np.concatenate([part.log_probs for part in steps]))
            steps = []


def _stitch_windows(window_outputs: Iterable[tuple[Chunk, bool]], model: Model) -> Iterator[Chunk]:
    """`window_outputs` pairs each window's log-probabilities with whether it overlaps the next window."""
    pending = None
    for chunk, overlaps_next in window_outputs:
        chunk = _merge_overlapping(pending, chunk, model.frame_samples) if pending else chunk
        pending = None
        if not overlaps_next:
            yield chunk
        elif chunk.end_sample - chunk.start_sample < 2 * get_max_window_samples(model.typical_seconds):
            pending = chunk
        else:
            complete, pending = _split_at_word_boundary(chunk, model)
            yield complete


def _merge_overlapping(left: Chunk, right: Chunk, frame_samples: int) -> Chunk:
    """Switch from `left` to `right` in the central half of their overlap, where their posteriors agree most."""
    offset = (right.start_sample - left.start_sample) // frame_samples
    overlap = min(len(left.log_probs) - offset, len(right.log_probs))
    agreement = np.exp(left.log_probs[offset : offset + overlap] + right.log_probs[:overlap]).sum(axis=1)
    margin = overlap // 4
    switch_frame = margin + int(np.convolve(agreement, np.hanning(7), "same")[margin:-margin].argmax())
    log_probs = np.concatenate([left.log_probs[: offset + switch_frame], right.log_probs[switch_frame:]])
    return Chunk(left.start_sample, right.end_sample, log_probs)


def _split_at_word_boundary(chunk: Chunk, model: Model) -> tuple[Chunk, Chunk]:
    """Split in the middle third, at the most probable word start or, if there is none, the most probable blank."""
    log_probs, third = chunk.log_probs, len(chunk.log_probs) // 3
    middle, blank_index = log_probs[third : 2 * third], model.capabilities.blank_index
    word_start_labels = [index for index, label in enumerate(model.tokenizer.labels) if label.startswith(SPACE)]
    word_start_probs = np.exp(middle[:, word_start_labels]).sum(axis=1)
    frame = third + int((word_start_probs if word_start_probs.max() > 0.5 else middle[:, blank_index]).argmax())
    while frame > third and log_probs[frame - 1].argmax() == log_probs[frame].argmax() != blank_index:
        frame -= 1  # a label that spans several frames must not be emitted in both chunks
    split_sample = chunk.start_sample + frame * model.frame_samples
    return (
        Chunk(chunk.start_sample, split_sample, log_probs[:frame]),
        Chunk(split_sample, chunk.end_sample, log_probs[frame:]),
    )
