"""WER of utterances decoded separately, concatenated into one recording, and streamed; and the streaming latency."""

import argparse
import time

import numpy as np
from rapidfuzz.distance import Levenshtein

from asr_cli import Recognizer, score
from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.corpus.audio_loader import map_audio_segments
from asr_cli.corpus.reading import read_corpus
from asr_cli.transcript import Word

BLOCK_SAMPLES = 320


def simulate_live_stream(recognizer: Recognizer, samples: np.ndarray) -> list[tuple[Word, float]]:
    """Return each word with its emission time, computation included, if `samples` arrived in real time."""
    session, clock, emissions = recognizer.open_stream(SAMPLE_RATE), 0.0, []
    for start in range(0, len(samples), BLOCK_SAMPLES):
        end, start_time = start + BLOCK_SAMPLES, time.perf_counter()
        words = session.feed(samples[start:end])
        if end >= len(samples):
            words += session.finish()
        clock = max(clock, end / SAMPLE_RATE) + time.perf_counter() - start_time
        emissions += [(word, clock) for word in words]
    return emissions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("--stream-minutes", type=float, default=10, help="the duration to stream")
    options = parser.parse_args()
    recognizer, utterances = Recognizer.load(options.model), read_corpus(options.corpus).utterances
    waveforms = [samples for _, samples in map_audio_segments(lambda _, audio: audio.samples, utterances)]
    hypotheses = [transcript.text for _, transcript in recognizer.transcribe_corpus(utterances, word_times=False)]
    end_times = np.cumsum([len(waveform) for waveform in waveforms]) / SAMPLE_RATE

    def report_wer(condition: str, utterance_count: int, hypothesis: str) -> None:
        reference = " ".join(utterance.text for utterance in utterances[:utterance_count])
        minutes = end_times[utterance_count - 1] / 60
        print(f"{minutes:4.0f} min, {condition:14} WER {score([reference], [hypothesis]).wer:.2%}")

    report_wer("separate", len(utterances), " ".join(hypotheses))
    report_wer("concatenated", len(utterances), recognizer.transcribe(np.concatenate(waveforms), SAMPLE_RATE).text)
    if streamed_count := int(np.searchsorted(end_times, 60 * options.stream_minutes)):
        samples = np.concatenate(waveforms[:streamed_count])
        offline_words = recognizer.transcribe(samples, SAMPLE_RATE).words
        emissions = simulate_live_stream(recognizer, samples)
        offline_texts, streamed_texts = [word.text for word in offline_words], [word.text for word, _ in emissions]
        report_wer("offline", streamed_count, " ".join(offline_texts))
        report_wer("streamed", streamed_count, " ".join(streamed_texts))
        latencies = [
            emissions[match.b + offset][1] - offline_words[match.a + offset].end
            for match in Levenshtein.editops(offline_texts, streamed_texts).as_matching_blocks()
            for offset in range(match.size)
        ]
        percentiles = np.percentile(latencies, [50, 95, 99])
        print("latency after a word's offline end: median {:.2f} s, 95 % {:.2f} s, 99 % {:.2f} s".format(*percentiles))


if __name__ == "__main__":
    main()
