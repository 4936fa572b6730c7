"""Inputs of any size for `benchmarks.commands`: the demo's test speech, shuffled, and text in an invented language."""

import json
import random
import wave
from collections.abc import Iterator
from itertools import accumulate, islice
from pathlib import Path

import numpy as np

from asr_cli.corpus.audio_loader import map_audio_segments
from asr_cli.corpus.reading import read_corpus
from benchmarks.harness import ROOT
from tests.synthetic_audio import write_audio

MINUTES, TEXT_WORDS, SCORED_WORDS, HOTWORDS, LEXICON_WORDS = 30, 500_000, 50_000, 100, 20_000
"""The usual sizes."""

_SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstw" for vowel in "aeiou"]


def write_inputs(directory: Path, scale: float) -> None:
    generator = random.Random(round(scale * 1000))
    directory.mkdir()
    _write_speech(directory, 60 * MINUTES * scale, generator)
    words = [
        "".join(generator.choices(_SYLLABLES, k=generator.randint(1, 5))) for _ in range(round(LEXICON_WORDS * scale))
    ]
    sentences = _generate_sentences(words, generator)
    _write_lines(directory / "text.txt", map(" ".join, islice(sentences, round(TEXT_WORDS * scale / 10))))
    _write_systems(directory, list(islice(sentences, round(SCORED_WORDS * scale / 10))), words, generator)
    _write_lines(directory / "hotwords.txt", words[-max(1, round(HOTWORDS * scale)) :])
    demo_words = (ROOT / "lm/demo-words.txt").read_text().split()
    _write_lines(directory / "lexicon.txt", demo_words + words)
    _write_lines(directory / "keywords.txt", demo_words)


def _write_lines(path: Path, lines: Iterator[str] | list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _write_speech(directory: Path, seconds: float, generator: random.Random) -> None:
    """Write the speech as a directory of clips with a manifest, and as one recording with its text."""
    clips = list(map_audio_segments(lambda _, clip: clip.samples, read_corpus(ROOT / "demo/test.jsonl").utterances))
    for utterance, samples in clips:
        write_audio(directory / f"sources/{utterance.id}.flac", samples)
    (directory / "clips").mkdir()
    rows = []
    with wave.open(str(directory / "long.wav"), "wb") as recording:
        recording.setparams((1, 2, 16_000, 0, "NONE", ""))
        while recording.tell() < 16_000 * seconds:
            (utterance, samples), name = generator.choice(clips), f"clips/{len(rows):06}.flac"
            (directory / name).symlink_to(f"../sources/{utterance.id}.flac")
            rows.append({"audio_filepath": name, "text": utterance.text, "speaker": len(rows) % 50})
            recording.writeframes(
                np.pad(samples.clip(-1, 1) * 32_767, (0, generator.randint(0, 8_000))).astype("<i2").data
            )
    _write_lines(directory / "corpus.jsonl", map(json.dumps, rows))
    _write_lines(directory / "long.txt", [row["text"] for row in rows])


def _generate_sentences(words: list[str], generator: random.Random) -> Iterator[list[str]]:
    """Yield sentences of 10 words on average, with Zipfian word frequencies."""
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    while True:
        yield generator.choices(words, cum_weights=weights, k=generator.randint(3, 17))


def _write_systems(directory: Path, references: list[list[str]], words: list[str], generator: random.Random) -> None:
    """Write an STM file, and two CTM files with about 20 % WER against it."""
    segments = [(f"talk{number // 100} 1", 10 * (number % 100), sentence) for number, sentence in enumerate(references)]
    _write_lines(
        directory / "ref.stm",
        [
            f"{channel_key} s{start % 7} {start} {start + 10} {' '.join(sentence)}"
            for channel_key, start, sentence in segments
        ],
    )
    for name in ("a.ctm", "b.ctm"):
        lines = (
            f"{channel_key} {start + index / 2:.2f} 0.40 "
            f"{word if generator.random() < 0.85 else generator.choice(words)} 0.8"
            for channel_key, start, sentence in segments
            for index, word in enumerate(sentence)
            if generator.random() < 0.95
        )
        _write_lines(directory / name, lines)
