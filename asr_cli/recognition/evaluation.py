"""Computing a dev set's log-probabilities once, and tuning and evaluating decoders on them."""

from collections.abc import Sequence

import numpy as np

from asr_cli.corpus.audio_loader import map_audio_segments
from asr_cli.corpus.utterance import Utterance
from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.decoding.settings import SearchSettings
from asr_cli.decoding.tuning import tune
from asr_cli.errors import AsrError
from asr_cli.lm.estimation import estimate
from asr_cli.lm.loading import LanguageModel
from asr_cli.model_io.directory import DevScore
from asr_cli.parallel import ordered_map
from asr_cli.recognition.long_form import compute_recording_log_probs
from asr_cli.recognition.speaker_cmvn import adapt_to_speakers
from asr_cli.runtime.base import LogProbs
from asr_cli.runtime.model import Model
from asr_cli.scoring.result import Score
from asr_cli.scoring.score import score
from asr_cli.text.rules import is_unspaced


def compile_search_kernels() -> None:
    """Compile the beam search kernels if they are not cached, so that later timings exclude JIT compilation."""
    log_probs = np.log(np.eye(3, dtype=np.float32)[[2, 0, 1, 2]] * 0.7 + 0.1)
    decoder = BeamDecoder(["", " ", "a"], estimate([["a", "aa"]], 2))
    decoder.words(log_probs, decoder.decode(log_probs)[0], 1.0)


def compute_corpus_log_probs(model: Model, utterances: Sequence[Utterance]) -> list[LogProbs]:
    """Return the log-probabilities of each of `utterances`, or raise the first error."""
    log_probs, get_speaker_model = [], adapt_to_speakers(model, utterances)
    for _, result in map_audio_segments(
        lambda utterance, audio: compute_recording_log_probs([audio.samples], get_speaker_model(utterance)),
        utterances,
        worker_count=model.runtime.concurrency,
    ):
        if isinstance(result, AsrError):
            raise result
        log_probs.append(result)
    return log_probs


def evaluate_decoder(
    model: Model, decoder: BeamDecoder, log_probs: Sequence[LogProbs], references: Sequence[str]
) -> Score:
    hypotheses = [best.text for best, *_ in ordered_map(decoder.decode, log_probs)]
    return score(list(references), hypotheses, rules=model.normalizer)


def tune_decoder(
    model: Model,
    lm: LanguageModel | None,
    log_probs: Sequence[LogProbs],
    references: Sequence[str],
    max_seconds: float | None = None,
    by_characters: bool = False,
) -> SearchSettings:
    """Return the settings with the fewest errors against `references`, searching for at most about `max_seconds`."""
    unit = "character" if by_characters or is_unspaced(references) else "word"
    decoder = model.create_decoder(lm=lm, settings=SearchSettings())
    return tune(decoder, log_probs, references, unit, max_seconds).settings


def compute_dev_score(
    model: Model,
    lm: LanguageModel | None,
    settings: SearchSettings,
    log_probs: Sequence[LogProbs],
    references: Sequence[str],
) -> DevScore:
    greedy = evaluate_decoder(model, model.create_decoder(greedy=True), log_probs, references)
    tuned = evaluate_decoder(model, model.create_decoder(lm=lm, settings=settings), log_probs, references)
    return DevScore(len(log_probs), greedy.wer, greedy.cer, tuned.wer, tuned.cer)
