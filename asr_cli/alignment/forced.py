"""Forced alignment of a known transcript, and segmentation of a long recording into utterances by its word times."""

import logging
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, islice, pairwise
from pathlib import Path

from asr_cli.alignment.anchors import Anchor, find_gaps
from asr_cli.alignment.verification import GreedyHypothesis, spell_labels, verify_segments
from asr_cli.audio.decode import AudioReader
from asr_cli.audio.samples import BlockCounter, Samples
from asr_cli.corpus.utterance import Utterance
from asr_cli.decoding.alignment import align_words
from asr_cli.errors import AsrError, InputError
from asr_cli.files import PathLike
from asr_cli.recognition.long_form import compute_recording_log_probs
from asr_cli.recognition.speaker_cmvn import adapt_to_recording
from asr_cli.runtime.base import LogProbs
from asr_cli.runtime.model import Model
from asr_cli.text.rules import UNSPACED_SCRIPT, join_alignment_units, split_alignment_units
from asr_cli.text.tokenizer import SPACE
from asr_cli.transcript import Segment, Transcript, Word

_MAX_SEGMENT_SECONDS = 15.0
_PADDING_SECONDS = 0.3
_MAX_GAP_TEXT_RATIO = 2  # a gap with more text than this per recognised character is not searched
logger = logging.getLogger("asr_cli")


def align_transcript(model: Model, audio: PathLike, lines: Sequence[str], channel: int | None = None) -> Transcript:
    """Align every word of `lines`. Each line becomes a segment, split at its longest pauses if it exceeds 15 s."""

    def read_blocks() -> Iterator[Samples]:
        with AudioReader(audio) as reader:
            yield from reader.read_mono_blocks(channel)

    sentences = [words for line in lines if (words := split_alignment_units(model.normalizer(line)))]
    if not sentences:
        raise AsrError("the text has no words to align")
    blocks = BlockCounter(read_blocks())
    log_probs = compute_recording_log_probs(blocks, adapt_to_recording(model, read_blocks))
    words = [word for sentence in sentences for word in sentence]
    encoded_words = _encode_words(words, model)
    has_delimiter = (
        model.tokenizer.kind != "subwords" and SPACE in model.tokenizer.labels and not UNSPACED_SCRIPT.match(words[0])
    )
    delimiter = model.tokenizer.labels.index(SPACE) if has_delimiter else None
    encodable_words = [(word, labels) for word, labels in encoded_words if labels]
    hypothesis = GreedyHypothesis.from_log_probs(log_probs, model)
    try:
        aligned_words = list(_align_around_gaps(log_probs, encodable_words, hypothesis, model, delimiter))
    except AsrError as error:
        raise InputError(audio, str(error)) from error
    timed_words = _insert_oov_words(encoded_words, aligned_words, blocks.duration)
    groups = [group for sentence in sentences for group in _split_at_pauses(list(islice(timed_words, len(sentence))))]
    segments = verify_segments(_build_segments(groups, blocks.duration), hypothesis, model)
    return Transcript(segments, blocks.duration, Path(audio).stem, str(audio))


def is_aligned(segment: Segment) -> bool:
    """False if the alignment skipped any word of `segment`, or if its text does not match the audio."""
    words = segment.words
    return all(word.end > word.start for word in words) and any(word.confidence for word in words)


def extract_utterances(transcript: Transcript, channel: int | None = None) -> list[Utterance]:
    """Return the successfully aligned segments of `transcript` as training utterances."""
    return [
        Utterance(
            f"{transcript.id}-{segment_number:04}",
            Path(transcript.audio),
            segment.text,
            round(segment.start, 3),
            round(segment.end - segment.start, 3),
            channel=channel,
        )
        for segment_number, segment in enumerate(transcript.segments, 1)
        if is_aligned(segment)
    ]


def _align_around_gaps(
    log_probs: LogProbs,
    words: Sequence[tuple[str, list[int]]],
    hypothesis: GreedyHypothesis,
    model: Model,
    delimiter: int | None,
) -> Iterator[Word]:
    """Align the gaps and the passages between them separately. An unspoken word gets no duration."""
    spellings = [spell_labels(labels, model) for _, labels in words]
    word_ends = list(accumulate(map(len, spellings)))
    midpoints = [end - len(spelling) / 2 for end, spelling in zip(word_ends, spellings, strict=True)]
    cuts = [anchor for gap in find_gaps(spellings, hypothesis.text) for anchor in gap]
    frames = [0, *(hypothesis.get_boundary_frame(cut.hypothesis) for cut in cuts), len(log_probs)]
    passages = pairwise([Anchor(0, 0), *cuts, Anchor(word_ends[-1], len(hypothesis.text))])
    for (left, right), (start_frame, end_frame) in zip(passages, pairwise(frames), strict=True):
        passage = words[bisect_left(midpoints, left.text) : bisect_left(midpoints, right.text)]
        offset = start_frame * model.frame_seconds
        aligned: Sequence[Word] = [Word(text, 0, 0, 0) for text, _ in passage]
        is_spoken = right.text - left.text <= _MAX_GAP_TEXT_RATIO * (right.hypothesis - left.hypothesis)
        if passage and (is_spoken or not cuts):
            try:
                aligned = align_words(
                    log_probs[start_frame:end_frame],
                    passage,
                    model.frame_seconds,
                    model.capabilities.blank_index,
                    delimiter,
                )
            except AsrError:  # the passage has more labels than frames
                if not cuts:
                    raise
        yield from (replace(word, start=offset + word.start, end=offset + word.end) for word in aligned)


def _encode_words(words: Sequence[str], model: Model) -> list[tuple[str, list[int]]]:
    """Pair each word with its labels, which are empty for an out-of-vocabulary (OOV) word."""
    encoded_words = [(word, model.tokenizer.encode_known(word)) for word in words]
    oov_words = [word for word, labels in encoded_words if not labels]
    if len(oov_words) == len(words):
        raise AsrError(f"the model's tokenizer can encode no word of the text, such as {words[0]!r}")
    if oov_words:
        logger.warning(
            "The tokenizer cannot encode %s of the words, such as %s; each gets the gap between its neighbours.",
            len(oov_words),
            oov_words[0],
        )
    return encoded_words


def _insert_oov_words(
    encoded_words: Sequence[tuple[str, Sequence[int]]], aligned_words: Sequence[Word], duration: float
) -> Iterator[Word]:
    """Yield all words in order. An OOV word spans the gap between its neighbours, with a confidence of 0."""
    next_index, previous_end = 0, 0.0
    for text, labels in encoded_words:
        next_start = aligned_words[next_index].start if next_index < len(aligned_words) else duration
        word = aligned_words[next_index] if labels else Word(text, previous_end, max(previous_end, next_start), 0.0)
        next_index, previous_end = next_index + bool(labels), word.end
        yield replace(word, start=min(word.start, duration), end=min(word.end, duration))


def _split_at_pauses(words: list[Word]) -> Iterator[list[Word]]:
    """Split `words` at the longest pause, repeatedly, until no group exceeds the maximum segment duration."""
    stack = [words]
    while stack:
        group = stack.pop()
        if len(group) < 2 or group[-1].end - group[0].start <= _MAX_SEGMENT_SECONDS:
            yield group
        else:  # the second term breaks ties towards the middle
            split_index = max(
                range(1, len(group)),
                key=lambda i: (group[i].start - group[i - 1].end) + 0.2 * min(i, len(group) - i) / len(group),
            )
            stack += [group[split_index:], group[:split_index]]


def _build_segments(groups: Sequence[list[Word]], duration: float) -> tuple[Segment, ...]:
    """Pad each group, because CTC spikes cover only part of a word, but at most to the midpoint of the next gap."""
    boundaries = [0.0, *((left[-1].end + right[0].start) / 2 for left, right in pairwise(groups)), duration]
    return tuple(
        Segment(
            max(min_start, group[0].start - _PADDING_SECONDS),
            min(max_end, group[-1].end + _PADDING_SECONDS),
            join_alignment_units([word.text for word in group]),
            tuple(group),
        )
        for group, (min_start, max_end) in zip(groups, pairwise(boundaries), strict=True)
    )
