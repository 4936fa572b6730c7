"""Confidence, thread scaling, setup time, streaming memory and one-hour alignment, on a set's `report` split.

python -m benchmarks.search_features NAME
"""

import argparse
import time
import tracemalloc
from dataclasses import replace

import numpy as np

from asr_cli.decoding.alignment import align_words
from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.decoding.tuning import tune
from asr_cli.parallel import count_cores, ordered_map
from asr_cli.scoring.edit_distance import count_errors, find_correct_tokens
from benchmarks.search_datasets import EvaluationSet, build_lm


def measure_confidence(decoder: BeamDecoder, report: EvaluationSet) -> str:
    confidences, is_correct = [], []
    start = time.thread_time()
    for log_probs, reference in zip(report.log_probs, report.references, strict=True):
        words = decoder.words(log_probs, decoder.decode(log_probs)[0], report.frame_seconds)
        confidences += [word.confidence for word in words]
        is_correct += find_correct_tokens(reference.split(), [word.text for word in words])
    speed = report.seconds / (time.thread_time() - start)
    values, correct = np.array(confidences), np.array(is_correct)
    incorrect = np.sort(values[~correct])
    auc = np.mean([np.searchsorted(incorrect, values[correct], side) for side in ("left", "right")]) / len(incorrect)
    calibration_error = np.abs(np.bincount((values * 10).astype(int), values - correct)).sum() / len(values)
    quality = f"AUC {auc:.3f}, calibration error {calibration_error:.3f}, {len(values):,} words"
    return f"{quality}; {speed:,.0f}x real time with timestamps"


def measure_threads(decoder: BeamDecoder, report: EvaluationSet) -> None:
    def decode_shard(shard: list[np.ndarray]) -> None:
        for log_probs in shard:
            decoder.decode(log_probs)

    for threads in sorted({1, 2, count_cores()}):
        seconds = []
        for _ in range(3):
            start = time.perf_counter()
            list(ordered_map(decode_shard, [report.log_probs[offset::threads] for offset in range(threads)], threads))
            seconds.append(time.perf_counter() - start)
        print(f"beam {decoder.settings.beam}, {threads} threads: {report.seconds / min(seconds):,.0f}x real time")


def measure_stream(decoder: BeamDecoder, report: EvaluationSet) -> None:
    tracemalloc.start()
    search = decoder.stream()
    for log_probs in report.log_probs:
        search.feed(log_probs)
    words = search.finish()[0].text.split()
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    reference = " ".join(report.references).split()
    wer = 100 * count_errors(reference, words) / len(reference)
    print(f"all {report.seconds / 3600:.1f} h as one stream: WER {wer:.2f}, {megabytes:.0f} MB peak")


def measure_alignment(decoder: BeamDecoder, report: EvaluationSet) -> None:
    """Concatenate an hour of utterances, and count the words aligned within their own. For character labels."""
    labels = decoder.labels
    count = int(np.searchsorted(np.cumsum([*map(len, report.log_probs)]), 3600 / report.frame_seconds))
    utterances = report.log_probs[:count]
    for case, lacks_text, lacks_audio in (
        ("exact text", (), ()),
        ("every 50th utterance without text, and ten in a row", {*range(25, count, 50), *range(100, 110)}, ()),
        ("every 50th utterance without audio, and 30 in a row", (), {*range(25, count, 50), *range(100, 130)}),
    ):
        audio = [log_probs[: 0 if index in lacks_audio else None] for index, log_probs in enumerate(utterances)]
        boundaries = np.cumsum([0, *map(len, audio)])
        indexed_words = [
            (index, word)
            for index in range(count)
            if index not in lacks_text
            for word in report.references[index].split()
        ]
        words = [(word, [*map(labels.spellings.index, word)]) for _, word in indexed_words]
        log_probs = np.concatenate(audio)
        tracemalloc.start()
        align_words(log_probs, words, 1, labels.blank, labels.delimiter)
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        start = time.thread_time()
        aligned = align_words(log_probs, words, 1, labels.blank, labels.delimiter)
        seconds = time.thread_time() - start
        pairs = [
            (index, word) for (index, _), word in zip(indexed_words, aligned, strict=True) if index not in lacks_audio
        ]
        accuracy = np.mean(
            [boundaries[index] <= word.start < word.end <= boundaries[index + 1] for index, word in pairs]
        )
        print(f"align {len(log_probs):,} frames, {case}: {seconds:.1f} s, {megabytes:.0f} MB, {accuracy:.2%} correct")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    name = parser.parse_args().name
    build_lm()
    dev, report = EvaluationSet.load(name, "tune"), EvaluationSet.load(name, "report")
    dev.create_decoder().decode(dev.log_probs[0])
    start = time.thread_time()
    decoder = dev.create_decoder()
    print(f"a decoder is built in {time.thread_time() - start:.2f} s")
    start = time.perf_counter()
    tuned = decoder.with_settings(tune(decoder, dev.log_probs, dev.references).settings)
    print(f"tuning on {dev.seconds / 60:.0f} minutes takes {time.perf_counter() - start:.1f} s")
    print("confidence, untuned:", measure_confidence(decoder, report))
    print("confidence, tuned:", measure_confidence(tuned, report))
    measure_threads(tuned, report)
    measure_threads(tuned.with_settings(replace(tuned.settings, beam=64, beam_margin=16.0, label_margin=10.0)), report)
    measure_stream(tuned, report)
    if not decoder.labels.are_subwords:
        measure_alignment(decoder, report)


if __name__ == "__main__":
    main()
