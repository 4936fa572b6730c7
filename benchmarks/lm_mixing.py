"""Perplexity after adding 12.8 M words of English to a corpus's transcripts: concatenated, selected or interpolated."""

import tempfile
import time
from pathlib import Path

import numpy as np

from asr_cli.corpus.reading import read_corpus
from asr_cli.lm.building import BuildOptions, build_lm
from asr_cli.lm.evaluation import compute_perplexity
from asr_cli.lm.interpolation import InterpolatedLmBuilder
from asr_cli.lm.model import NgramModel
from asr_cli.lm.tokens import LmTokenizer
from asr_cli.lm.trie import BOS_ID, EOS_ID
from asr_cli.text.rules import TextRules
from benchmarks.harness import DATA_DIRECTORY
from benchmarks.lm_speed import TEXTS

NORMALIZER = TextRules()
CORPORA = {
    "AN4": ("an4/etc/an4_train.transcription", "an4/etc/an4_test.transcription"),
    "Kichwa": ("kichwa/train", "kichwa/dev"),
    "LibriSpeech": ("librispeech/train-clean-5", "librispeech/dev-clean-2"),
}


def read_transcripts(name: str) -> list[str]:
    return [NORMALIZER(utterance.text or "") for utterance in read_corpus(DATA_DIRECTORY / "data" / name).utterances]


def measure_perplexity(model: NgramModel, sentences: list[str], scored_words: set[str]) -> float:
    """Score only `scored_words` and sentence ends, so that models with different vocabularies are comparable."""
    ids = {word: index for index, word in enumerate(model.words)}
    words = [word for sentence in sentences if sentence for word in ("<s>", *sentence.split(), "</s>")]
    tokens = np.array([ids.get(word, model.unknown_word) for word in words], np.int32)
    is_scored = (np.array([word in scored_words for word in words]) | (tokens == EOS_ID)) & (tokens != BOS_ID)
    return compute_perplexity(model.score(tokens)[is_scored], int(is_scored.sum()))


def compare_methods(name: str, directory: Path) -> None:
    train, test = map(read_transcripts, CORPORA[name])
    train, dev = train[: -len(train) // 10], train[-len(train) // 10 :]
    transcript_file = directory / "own.txt"
    transcript_file.write_text("\n".join(train + dev), encoding="utf-8")
    start = time.process_time()
    builder = InterpolatedLmBuilder(train, TEXTS, NORMALIZER, dev)
    builder.build_tuning_lm()
    final = builder.build_final_lm(dev)
    seconds = time.process_time() - start
    models = [
        build_lm([transcript_file], BuildOptions(), LmTokenizer()).model,
        build_lm([transcript_file, *TEXTS], BuildOptions(), LmTokenizer()).model,
        build_lm([transcript_file, *TEXTS], BuildOptions(like=transcript_file), LmTokenizer()).model,
        final,
    ]
    cells = [
        f"{measure_perplexity(model, test, set(models[0].words[3:])):.1f} ({sum(model.counts) / 1e6:.2f} M)"
        for model in models
    ]
    print(f"| {name} | {' | '.join(cells)} | {builder.weights[0]:.3f} | {seconds:.0f} s |", flush=True)


if __name__ == "__main__":
    print("| Corpus | Transcripts | Concatenated | Selected | Interpolated | Transcripts' weight | CPU time |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary_directory:
        for corpus in CORPORA:
            compare_methods(corpus, Path(temporary_directory))
