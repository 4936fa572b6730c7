"""`Recognizer`: the public interface for offline, corpus and streaming recognition."""

import logging
import math
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from functools import partial
from itertools import chain, count
from typing import TYPE_CHECKING, Literal

import numpy as np

from asr_cli.audio.samples import SAMPLE_RATE, BlockCounter, Samples, validate_sample_rate
from asr_cli.audio.sources import AudioInput, open_source
from asr_cli.audio.vad import VadKind
from asr_cli.corpus.audio_loader import AudioSegment, map_audio_segments
from asr_cli.corpus.utterance import Utterance
from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.errors import AsrError, UsageError
from asr_cli.files import PathLike
from asr_cli.huggingface.download import DEFAULT_MODEL
from asr_cli.recognition.chunk_decoding import ChunkDecoder, DecodedChunk, DecodedChunks
from asr_cli.recognition.long_form import Chunk, map_chunks
from asr_cli.recognition.model_vad import override_vad
from asr_cli.recognition.speaker_cmvn import adapt_to_recording, adapt_to_speakers
from asr_cli.recognition.streaming.buffered import BufferedRecognizer
from asr_cli.recognition.streaming.gate import GatedRecognizer, SpeechGate
from asr_cli.recognition.streaming.session import STEP_SECONDS, StreamingRecognizer, StreamSession
from asr_cli.recognition.streaming.stateful import StatefulRecognizer
from asr_cli.recognition.turns import order_turns
from asr_cli.runtime.model import Model, load_model
from asr_cli.text.rules import TextRules
from asr_cli.transcript import Segment, Transcript, Word

if TYPE_CHECKING:
    from asr_cli.neural_lm.rescoring import Rescorer

Channel = int | Literal["mix", "split"]
ProgressCallback = Callable[[float], None]
"""Receives the seconds of audio that were read since its last call. It may be called from any thread."""

_MAX_IN_MEMORY_SECONDS = 600  # a longer corpus file is decoded a second time, block by block
_MAX_NARROWBAND_RATE = 11_025
logger = logging.getLogger("asr_cli")


class Recognizer:
    """An acoustic model and its decoder. It keeps no per-call state, so any number of threads may share it."""

    def __init__(self, model: Model, decoder: BeamDecoder, rescorer: "Rescorer | None" = None) -> None:
        self.model, self.decoder, self.rescorer = model, decoder, rescorer
        # Each is acquired once and never released.
        self._narrowband_warning, self._no_speech_warning = threading.Lock(), threading.Lock()

    @classmethod
    def load(
        cls,
        model: PathLike = DEFAULT_MODEL,
        *,
        device: str = "auto",
        lm: PathLike | None = None,
        lexicon: PathLike | None = None,
        hotwords: Sequence[str] = (),
        beam: int | None = None,
        lm_weight: float | None = None,
        word_bonus: float | None = None,
        greedy: bool = False,
        rescore: PathLike | None = None,
        rescore_weight: float | None = None,
        vad: VadKind = "auto",
        may_download: Callable[[str], bool] | None = None,
    ) -> "Recognizer":
        """Load a model directory or a Hugging Face CTC model. Decoder options default to the model's tuned values."""
        options = {"lm": lm, "lexicon": lexicon, "beam": beam, "lm_weight": lm_weight, "word_bonus": word_bonus}
        overrides = {name: value for name, value in options.items() if value is not None}
        if greedy and (unused := [*overrides, *["hotwords"] * bool(hotwords), *["rescore"] * bool(rescore)]):
            raise UsageError(f"`greedy` disables beam search, so it cannot be combined with `{unused[0]}`")
        if rescore_weight is not None and not rescore:
            raise UsageError("`rescore_weight` requires `rescore`, the path of a neural LM")
        acoustic_model = override_vad(load_model(model, device, may_download), vad)
        phrases = _normalize_hotwords(hotwords, acoustic_model)
        decoder = acoustic_model.create_decoder(hotwords=phrases, greedy=greedy or None, **overrides)
        if (lm or lexicon or hotwords) and (words := decoder.unspellable):
            logger.warning(
                "The tokenizer cannot encode %s of the given words, such as: %s", len(words), ", ".join(words[:8])
            )
        if not rescore:
            return cls(acoustic_model, decoder)
        from asr_cli.neural_lm.rescoring import load_rescorer

        rescorer = load_rescorer(rescore, rescore_weight, acoustic_model, decoder.settings.lm_weight)
        return cls(acoustic_model, decoder, rescorer)

    @property
    def normalizer(self) -> TextRules:
        return self.model.normalizer

    def transcribe(
        self,
        audio: AudioInput,
        sample_rate: int | None = None,
        *,
        channel: Channel = "mix",
        nbest: int = 1,
        word_times: bool = True,
        hotwords: Sequence[str] = (),
        on_progress: ProgressCallback | None = None,
        cancel_event: threading.Event | None = None,
    ) -> Transcript:
        """Transcribe a file of any length, or samples at `sample_rate`.

        `channel` is ``mix``, a 1-based index, or ``split`` to transcribe and label each channel. `hotwords` are added
        to the recogniser's own for this call. Once `cancel_event` is set, the call raises
        `concurrent.futures.CancelledError` at the next block of audio.
        """
        chunks = self.decode_chunks(
            audio,
            sample_rate,
            channel=channel,
            nbest=nbest,
            word_times=word_times or channel == "split",  # they order the turns
            hotwords=hotwords,
            on_progress=on_progress,
            cancel_event=cancel_event,
        )
        segments = order_turns(_select_nonempty(chunk.segment for chunk in chunks))
        path = str(audio) if isinstance(audio, str | os.PathLike) else ""
        return Transcript(tuple(segments), chunks.duration, audio=path, channel_count=chunks.channel_count)

    def decode_chunks(
        self,
        audio: AudioInput,
        sample_rate: int | None = None,
        *,
        channel: Channel = "mix",
        nbest: int = 1,
        word_times: bool = True,
        hotwords: Sequence[str] = (),
        on_progress: ProgressCallback | None = None,
        cancel_event: threading.Event | None = None,
    ) -> DecodedChunks:
        """Like `transcribe`, but yield each chunk's segment and log-probabilities as soon as it is decoded.

        Chunks come channel by channel, each in time order, and include those without words. Non-speech has none.
        """
        chunk_decoder = self._create_chunk_decoder(hotwords, nbest, word_times)
        on_block = partial(_report_block, on_progress, cancel_event)

        def decode_channels() -> Generator[DecodedChunk, None, tuple[float, int]]:
            with ExitStack() as stack:
                passes = (stack.enter_context(open_source(audio, sample_rate, rewind=index > 0)) for index in count())
                first_source = next(passes)
                self._warn_if_narrowband(first_source.source_rate)
                sources = chain([first_source], passes)

                def read_blocks(channel_number: int | None, callback: ProgressCallback) -> BlockCounter:
                    return BlockCounter(next(sources).read_mono_blocks(channel_number), callback)

                channel_numbers: Sequence[int | None]
                if channel == "split":
                    channel_numbers = range(1, first_source.channel_count + 1)
                else:
                    channel_numbers = [None if channel == "mix" else channel]
                check_cancelled = partial(_report_block, None, cancel_event)
                has_speech = False
                for channel_number in channel_numbers:
                    model = adapt_to_recording(self.model, partial(read_blocks, channel_number, check_cancelled))
                    blocks = read_blocks(channel_number, on_block)
                    label = channel_number if channel == "split" else None
                    for chunk in map_chunks(partial(chunk_decoder.decode_chunk, channel=label), blocks, model):
                        has_speech = True
                        yield chunk
            if not has_speech:
                self._warn_no_speech(audio if isinstance(audio, str | os.PathLike) else "the audio")
            return blocks.duration, len(channel_numbers)

        return DecodedChunks(decode_channels())

    def transcribe_corpus(
        self,
        utterances: Iterable[Utterance],
        *,
        nbest: int = 1,
        word_times: bool = True,
        hotwords: Sequence[str] = (),
        on_progress: ProgressCallback | None = None,
        cancel_event: threading.Event | None = None,
    ) -> Iterator[tuple[Utterance, Transcript | AsrError]]:
        """Yield each utterance with its transcript or its error, in order, using all cores.

        Times count from the start of the recording. The options are those of `transcribe`.
        """
        chunk_decoder = self._create_chunk_decoder(hotwords, nbest, word_times)
        on_block = partial(_report_block, on_progress, cancel_event)
        utterances = list(utterances)
        get_speaker_model = adapt_to_speakers(self.model, utterances)
        is_multichannel = any((utterance.channel or 1) > 1 for utterance in utterances)
        are_whole_files = not any(
            utterance.offset or utterance.duration is not None or utterance.pipeline for utterance in utterances
        )
        max_seconds = _MAX_IN_MEMORY_SECONDS if are_whole_files else math.inf

        def transcribe_blocks(utterance: Utterance, blocks: Iterable[Samples], offset: float) -> Transcript:
            label = utterance.channel if is_multichannel else None
            decode_chunk = partial(chunk_decoder.decode_chunk, offset=offset, channel=label)
            counter = BlockCounter(blocks, on_block)
            decoded = [chunk.segment for chunk in map_chunks(decode_chunk, counter, get_speaker_model(utterance))]
            if not decoded:
                self._warn_no_speech(utterance.id)
            segments = tuple(_select_nonempty(decoded))
            return Transcript(segments, counter.duration, utterance.id, str(utterance.audio or ""))

        def transcribe_utterance(utterance: Utterance, audio: AudioSegment) -> Transcript:
            self._warn_if_narrowband(audio.source_rate)
            if audio.seconds <= max_seconds:
                return transcribe_blocks(utterance, [audio.samples], utterance.offset)
            with open_source(utterance.audio, None) as source:
                return transcribe_blocks(utterance, source.read_mono_blocks(utterance.channel), 0)

        concurrency = self.model.runtime.concurrency
        return map_audio_segments(
            transcribe_utterance, utterances, worker_count=concurrency, max_loaded_seconds=max_seconds
        )

    def stream(
        self,
        audio: AudioInput,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        hotwords: Sequence[str] = (),
    ) -> Iterator[Word]:
        """Yield each word as soon as it is final, from a pipe, a file, or an iterator of blocks of samples."""
        session = self.open_stream(SAMPLE_RATE, hotwords=hotwords)
        with open_source(audio, sample_rate, live=True) as source:
            self._warn_if_narrowband(source.source_rate)
            for block in source.read_mono_blocks(channel, seconds=0.02):
                yield from session.feed(block)
            yield from session.finish()

    def open_stream(
        self, sample_rate: int, *, channel: int | None = None, hotwords: Sequence[str] = ()
    ) -> StreamSession:
        """Start a push-style session for samples at `sample_rate`. `channel` is 1-based; None is the downmix."""
        if self.rescorer:
            raise UsageError("`rescore` ranks complete hypotheses, so it cannot be combined with `stream`")
        model, sample_rate = self.model, validate_sample_rate(sample_rate)
        self._warn_if_narrowband(sample_rate)
        chunk_decoder = self._create_chunk_decoder(hotwords)

        def recognize_window(window: Samples, start_sample: int) -> Sequence[Word]:
            chunk = Chunk(start_sample, start_sample + len(window), model.compute_log_probs(window))
            return chunk_decoder.decode_chunk(chunk).segment.words

        recognize_window(np.zeros(SAMPLE_RATE, np.float32), 0)  # warm-up: loads the JIT kernels before the first word
        create_recognizer: Callable[[int], StreamingRecognizer]
        if model.capabilities.supports_stateful_streaming:
            create_recognizer = partial(StatefulRecognizer, model, chunk_decoder.decoder)
        else:
            window_seconds = float(np.clip(model.typical_seconds, 4, 10))
            step_seconds = max(STEP_SECONDS, model.capabilities.min_step_seconds)
            create_recognizer = partial(BufferedRecognizer, recognize_window, window_seconds, step_seconds)
        return StreamSession(GatedRecognizer(SpeechGate(model), create_recognizer), sample_rate, channel)

    def _create_chunk_decoder(self, hotwords: Sequence[str], nbest: int = 1, word_times: bool = True) -> ChunkDecoder:
        decoder = self.decoder.with_hotwords(_normalize_hotwords(hotwords, self.model)) if hotwords else self.decoder
        return ChunkDecoder(decoder, self.rescorer, self.model.frame_seconds, nbest, word_times)

    def _warn_no_speech(self, name: PathLike) -> None:
        if self.model.vad in ("auto", "silero") and self._no_speech_warning.acquire(blocking=False):
            logger.warning("The VAD found no speech in %s. For singing or whistling, set `vad` to energy or off.", name)

    def _warn_if_narrowband(self, sample_rate: int) -> None:
        is_mismatched = sample_rate <= _MAX_NARROWBAND_RATE < self.model.source_sample_rate
        if is_mismatched and self._narrowband_warning.acquire(blocking=False):
            logger.warning(
                "Accuracy will be reduced: %g kHz audio lacks the high frequencies that this model was trained on.",
                sample_rate / 1000,
            )


def _normalize_hotwords(hotwords: Sequence[str], model: Model) -> list[str]:
    phrases = [hotwords] if isinstance(hotwords, str) else hotwords
    return [model.tokenizer.strip_oov_marks(model.normalizer(phrase)) for phrase in phrases]


def _select_nonempty(segments: Iterable[Segment]) -> list[Segment]:
    return [segment for segment in segments if segment.text or segment.hypotheses]


def _report_block(on_progress: ProgressCallback | None, cancel_event: threading.Event | None, seconds: float) -> None:
    if cancel_event and cancel_event.is_set():
        raise CancelledError("cancel_event is set")
    if on_progress:
        on_progress(seconds)
