"""`StreamSession`: the push-style streaming interface."""

from typing import Protocol

from numpy.typing import ArrayLike

from asr_cli.audio.resampling import Resampler
from asr_cli.audio.samples import SAMPLE_RATE, SampleConverter, Samples, select_channel
from asr_cli.errors import UsageError
from asr_cli.transcript import Word

STEP_SECONDS = 0.2
"""The audio that is consumed by each run of the acoustic model."""


class StreamingRecognizer(Protocol):
    """Recognises mono audio at `SAMPLE_RATE`. Its results do not depend on how the audio is divided into blocks."""

    def feed(self, samples: Samples) -> list[Word]:
        """Return the words that have become final."""

    def finish(self) -> list[Word]:
        """Return all remaining words."""

    def get_partial_words(self) -> list[Word]:
        """Return the current hypothesis after the last final word."""


class StreamSession:
    """The state of one live stream, for one thread at a time. Word times count from the first sample."""

    def __init__(self, recognizer: StreamingRecognizer, sample_rate: int, channel: int | None = None) -> None:
        self._recognizer, self._channel = recognizer, channel
        self._resampler = Resampler(sample_rate, SAMPLE_RATE)
        self._converter = SampleConverter()
        self._is_finished = False

    def feed(self, samples: ArrayLike) -> list[Word]:
        """Process the next `samples`, and return the words that have become final. Each word is returned once."""
        self._require_open()
        block = self._converter.convert_block(samples)
        return self._feed_blocks(self._resampler.resample(select_channel(block, self._channel))) if block.size else []

    def get_partial_words(self) -> list[Word]:
        """Return the words after the last final one. More audio may change them."""
        return [] if self._is_finished else self._recognizer.get_partial_words()

    def finish(self) -> list[Word]:
        """End the stream, and return the remaining words."""
        self._require_open()
        self._is_finished = True
        return self._feed_blocks(self._resampler.flush()) + self._recognizer.finish()

    def _feed_blocks(self, blocks: list[Samples]) -> list[Word]:
        return [word for block in blocks for word in self._recognizer.feed(block)]

    def _require_open(self) -> None:
        if self._is_finished:
            raise UsageError("the stream session is finished; Recognizer.open_stream() starts a new one")
