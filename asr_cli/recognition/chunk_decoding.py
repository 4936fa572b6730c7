"""Decoding chunks of log-probabilities into timed segments."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.model_io.dev_nbest import NBEST_SIZE, decode_nbest
from asr_cli.recognition.long_form import Chunk
from asr_cli.runtime.base import LogProbs
from asr_cli.transcript import Segment

if TYPE_CHECKING:
    from asr_cli.neural_lm.rescoring import Rescorer


@dataclass(frozen=True)
class DecodedChunk:
    segment: Segment
    log_probs: LogProbs
    """(frames, labels). Frame 0 is at `segment.start`."""


class DecodedChunks:
    """A single-use iterable over a recording's chunks, from a `generator` that returns the two attributes."""

    duration: float
    """The recording's duration in seconds. It is set when iteration ends."""
    channel_count: int
    """The number of channels that were decoded separately. It is set with `duration`."""

    def __init__(self, generator: Generator[DecodedChunk, None, tuple[float, int]]) -> None:
        self._generator = generator

    def __iter__(self) -> Iterator[DecodedChunk]:
        self.duration, self.channel_count = yield from self._generator


@dataclass(frozen=True)
class ChunkDecoder:
    """The search, N-best rescoring and word alignment, with the options of one call."""

    decoder: BeamDecoder
    rescorer: "Rescorer | None"
    frame_seconds: float
    nbest: int = 1
    word_times: bool = True

    def decode_chunk(self, chunk: Chunk, offset: float = 0, channel: int | None = None) -> DecodedChunk:
        """Decode `chunk`, add `offset` seconds to its times, and label its segment with `channel`."""
        start, end = offset + chunk.start_sample / SAMPLE_RATE, offset + chunk.end_sample / SAMPLE_RATE
        decoder = self.decoder.nbest_decoder if self.nbest > 1 else self.decoder
        if self.rescorer and self.rescorer.neural_weight:
            first_pass = decode_nbest(self.decoder, chunk.log_probs, max(self.nbest, NBEST_SIZE))
            hypotheses = self.rescorer.rescore(first_pass)[: self.nbest]
        else:
            hypotheses = decoder.decode(chunk.log_probs, self.nbest)
        words = tuple(
            replace(word, start=min(start + word.start, end), end=min(start + word.end, end))
            for word in (decoder.words(chunk.log_probs, hypotheses[0], self.frame_seconds) if self.word_times else ())
        )
        nbest_list = tuple(hypotheses) if self.nbest > 1 else ()
        segment = Segment(start, end, hypotheses[0].text, words, channel=channel, hypotheses=nbest_list)
        return DecodedChunk(segment, chunk.log_probs)
