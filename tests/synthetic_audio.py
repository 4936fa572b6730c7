"""Synthetic audio and corpora for tests."""

import json
import random

import av
import numpy as np


def generate_tone(seconds, frequency=440, rate=16_000):
    return (0.5 * np.sin(2 * np.pi * frequency * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def write_audio(path, samples, rate=16_000, codec=None, **options):
    """Write (samples,) or (channels, samples) floats in the format that the suffix names."""
    samples = np.atleast_2d(np.asarray(samples, np.float32))
    layout = ["mono", "stereo"][len(samples) - 1]
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as file:
        stream = file.add_stream(codec or file.default_audio_codec, rate=rate, layout=layout)
        file.start_encoding()
        if samples.size:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), format="fltp", layout=layout)
            frame.sample_rate, frame.pts = rate, 0
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path


# A toy language in which each letter is a tone. A network learns it in seconds, and every word's time is known.
LETTER_FREQUENCIES = {"a": 300, "k": 600, "m": 1000, "ŋ": 1500, "o": 2100, "t": 2800, "ɛ": 3500}
WORDS = ["ka", "mo", "ta", "ŋa", "kam", "tok", "moŋ", "ako", "tama", "oka"]
LETTER_SECONDS, GAP_SECONDS = 0.1, 0.12


def synthesize_speech(text, rate=16_000, gap_seconds=GAP_SECONDS, seed=0):
    """Return the samples for `text`, with `gap_seconds` of silence before, between and after its words."""
    pause = np.zeros(round(gap_seconds * rate), np.float32)
    fade = np.hanning(round(LETTER_SECONDS * rate)) ** 0.3
    parts = [pause]
    for word in text.split():
        parts += [*(generate_tone(LETTER_SECONDS, LETTER_FREQUENCIES[letter], rate) * fade for letter in word), pause]
    samples = np.concatenate(parts)
    return (samples + np.random.default_rng(seed).normal(0, 0.002, len(samples))).astype(np.float32)


def generate_sentences(count, seed=0, words=WORDS):
    generator = random.Random(seed)
    return [" ".join(generator.choices(words, k=generator.randint(2, 6))) for _ in range(count)]


def write_corpus(directory, texts):
    """Write a WAV file for each of `texts`, and return the path of their manifest."""
    rows = []
    for index, text in enumerate(texts):
        write_audio(directory / f"u{index}.wav", _randomize_silence(synthesize_speech(text, seed=index), index))
        rows.append({"audio_filepath": f"u{index}.wav", "text": text})
    return write_jsonl(directory / "corpus.jsonl", rows)


def _randomize_silence(samples, seed):
    """Vary the leading and trailing silence, as in real clips."""
    generator = np.random.default_rng(seed)
    gap = round(GAP_SECONDS * 16_000)
    before, after = (
        generator.normal(0, 0.002 / 10 ** generator.integers(3), generator.choice([0, gap, 5 * gap])) for _ in "ba"
    )
    return np.concatenate([before, samples[gap:-gap], after])


def write_jsonl(path, rows, mode="w"):
    with path.open(mode, encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path
