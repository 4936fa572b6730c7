"""WER under padding, noise, reverberation and telephone bandwidth, and the words that non-speech produces.

Every condition is applied to waveforms with a fixed seed. Tune only with --dev or on a corpus of your own:
`an4` and `kichwa` are the reporting sets.
"""

import argparse
import json
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.random import Generator

from asr_cli import Recognizer, score
from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.audio.vad import VadKind
from asr_cli.corpus.audio_loader import map_audio_segments
from asr_cli.corpus.reading import read_corpus
from asr_cli.corpus.utterance import Utterance
from asr_cli.parallel import ordered_map
from benchmarks import acoustics
from benchmarks.accuracy import CORPORA, DATA
from benchmarks.harness import sample_evenly

BABBLE_CORPUS = DATA / "librispeech/dev-other"
NON_SPEECH = (acoustics.generate_music, acoustics.generate_clicks, acoustics.generate_varying_noise)
NON_SPEECH_MINUTES = 10
NoiseSource = Callable[[int, Generator], np.ndarray]


def load_waveforms(utterances: Sequence[Utterance]) -> list[np.ndarray]:
    return [samples for _, samples in map_audio_segments(lambda _, audio: audio.samples, utterances)]


@cache
def load_talkers() -> list[np.ndarray]:
    return load_waveforms(sample_evenly(read_corpus(BABBLE_CORPUS).utterances, 30))


def pad_clip(samples: np.ndarray, generator: Generator, is_noisy: bool) -> np.ndarray:
    """Add 0.5, 1 or 2 s on each side: zeros, or pink noise at the clip's noise floor."""
    sample_count = round(generator.choice([0.5, 1, 2]) * SAMPLE_RATE)
    level = acoustics.estimate_noise_floor(samples) * is_noisy
    before, after = (level * acoustics.generate_coloured_noise(sample_count, generator) for _ in range(2))
    return np.concatenate([before, samples, after])


def add_noise(samples: np.ndarray, generator: Generator, source: NoiseSource, snr_db: float = 10) -> np.ndarray:
    """The SNR is the ratio of the powers of the whole clip and of the noise."""
    return samples + source(len(samples), generator) * acoustics.compute_rms(samples) / 10 ** (snr_db / 20)


def join_with_non_speech(waveforms: Iterable[np.ndarray], generator: Generator) -> Iterator[np.ndarray]:
    """After each clip, add 1 to 4 s of music, clicks or varying noise, 0 to 20 dB below the clip's level."""
    for samples, source in zip(waveforms, cycle(NON_SPEECH)):
        level = acoustics.compute_rms(samples) / 10 ** generator.uniform(0, 1)
        yield from (samples, level * source(round(generator.uniform(1, 4) * SAMPLE_RATE), generator))


def generate_non_speech(generator: Generator) -> Iterator[np.ndarray]:
    """Yield 10 s each of music, clicks and varying noise in turn, at -50 to -20 dBFS."""
    for source in islice(cycle(NON_SPEECH), 6 * NON_SPEECH_MINUTES):
        yield source(10 * SAMPLE_RATE, generator) * 10 ** (generator.uniform(-50, -20) / 20)


CLIP_CONDITIONS: dict[str, Callable[[np.ndarray, Generator], np.ndarray]] = {
    "clean": lambda samples, _: samples,
    "padded-zeros": partial(pad_clip, is_noisy=False),
    "padded-room": partial(pad_clip, is_noisy=True),
    "quiet-30db": lambda samples, _: samples / 10 ** (30 / 20),
    "babble-10db": partial(add_noise, source=lambda *arguments: acoustics.mix_babble(*arguments, load_talkers())),
    "machine-10db": partial(add_noise, source=acoustics.generate_machine_noise),
    "music-10db": partial(add_noise, source=acoustics.generate_music),
    "reverberation": acoustics.add_reverberation,
    "mu-law-8khz": lambda samples, _: acoustics.simulate_telephone(samples),
}
RECORDING_CONDITIONS: dict[str, Callable[[list[np.ndarray], Generator], Iterator[np.ndarray]]] = {
    "joined": lambda waveforms, _: iter(waveforms),
    "joined-non-speech": join_with_non_speech,
}
CONDITIONS = [*CLIP_CONDITIONS, *RECORDING_CONDITIONS, "non-speech"]


def measure_condition(
    recognizer: Recognizer, condition: str, waveforms: list[np.ndarray], references: list[str]
) -> str:
    """Return the table cells for `condition`: WER, CER, word errors and reference words."""
    sample_rate = acoustics.TELEPHONE_RATE if condition == "mu-law-8khz" else SAMPLE_RATE
    transcribe = partial(recognizer.transcribe, sample_rate=sample_rate, word_times=False)

    def transcribe_clip(index: int) -> str:
        return transcribe(CLIP_CONDITIONS[condition](waveforms[index], np.random.default_rng(index))).text

    if condition == "non-speech":
        return f" | | {len(transcribe(generate_non_speech(np.random.default_rng(0))).text.split())} | 0"
    if condition in CLIP_CONDITIONS:
        hypotheses = list(ordered_map(transcribe_clip, range(len(waveforms))))
    else:
        blocks = RECORDING_CONDITIONS[condition](waveforms, np.random.default_rng(0))
        references, hypotheses = [" ".join(references)], [transcribe(blocks).text]
    result = score(references, hypotheses, rules=recognizer.normalizer)
    word_count = sum(len(recognizer.normalizer(reference).split()) for reference in references)
    return f"{100 * result.wer:.2f} | {100 * result.cer:.2f} | {round(result.wer * word_count)} | {word_count}"


def select_utterances(corpus: str, model: str, use_dev: bool) -> list[Utterance]:
    if not use_dev:
        return list(read_corpus(CORPORA[corpus][1] if corpus in CORPORA else corpus).utterances)
    dev_ids = set(json.loads(Path(model, "dev-split.json").read_text(encoding="utf-8"))["utterances"])
    utterances = read_corpus(CORPORA[corpus][0][0] if corpus in CORPORA else corpus).utterances
    return [utterance for utterance in utterances if utterance.id in dev_ids]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus", help=f"{', '.join(CORPORA)}, or the path of any corpus")
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=CONDITIONS, metavar="NAME")
    parser.add_argument(
        "--dev",
        action="store_true",
        help="use the training corpus's utterances in the model's dev-split.json; its last steps trained on them",
    )
    parser.add_argument("--limit", type=int, help="use at most this many utterances, evenly spaced")
    parser.add_argument("--greedy", action="store_true")
    parser.add_argument("--vad", default="auto", choices=get_args(VadKind))
    parser.epilog = f"Conditions: {', '.join(CONDITIONS)}."
    options = parser.parse_args()
    logging.getLogger("asr_cli").setLevel(logging.ERROR)  # the narrowband warning would interrupt the table
    recognizer = Recognizer.load(options.model, greedy=options.greedy, vad=options.vad)
    utterances = sample_evenly(select_utterances(options.corpus, options.model, options.dev), options.limit)
    waveforms, references = load_waveforms(utterances), [utterance.text for utterance in utterances]
    print("| Condition | WER (%) | CER (%) | Word errors | Words | CPU seconds |\n|---|--:|--:|--:|--:|--:|")
    for condition in options.conditions:
        start_time = time.process_time()
        cells = measure_condition(recognizer, condition, waveforms, references)
        print(f"| {condition} | {cells} | {time.process_time() - start_time:.1f} |", flush=True)


if __name__ == "__main__":
    main()
