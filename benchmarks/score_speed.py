"""``asr score`` compared with NIST's sclite and jiwer: counts, time and memory, including process start-up.

python -m benchmarks.score_speed            # generated transcripts, from small to a million words
python -m benchmarks.score_speed REF HYP    # any files that `asr score` reads, such as a model's output
"""

import json
import lzma
import random
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from asr_cli import score
from benchmarks.harness import ASR, DATA_DIRECTORY, TimedRun, run_timed

ERROR_RATE = 0.15
KEYS = ("correct", "substitutions", "deletions", "insertions")
JIWER = """
import sys, jiwer
texts = [[line.rpartition("(")[0].lower() for line in open(path, encoding="utf-8")] for path in sys.argv[1:]]
words = jiwer.process_words(*texts)
print(words.hits, words.substitutions, words.deletions, words.insertions, jiwer.cer(*texts))
"""

TextPairs = Sequence[tuple[str, str]]


def add_errors(text: str, vocabulary: Sequence[str], rng: random.Random) -> Iterator[str]:
    for word in text.split():
        kind = rng.choice("SSSDI") if rng.random() < ERROR_RATE else "C"
        if kind in "CI":
            yield word
        if kind in "SI":
            yield rng.choice(vocabulary)


def generate_cases() -> Iterator[tuple[str, TextPairs, bool]]:
    """Yield each case's name, its pairs of texts, and whether sclite can hold it in memory."""
    with lzma.open(DATA_DIRECTORY / "data/text/librispeech-train-clean-100.txt.xz", "rt", encoding="utf-8") as file:
        lines = file.read().lower().splitlines()
    rng, vocabulary = random.Random(0), " ".join(lines[:3_000]).split()
    lines += lines[:500]  # the text is just short of a million words
    pairs = [(line, " ".join(add_errors(line, vocabulary, rng))) for line in lines]
    yield "small", pairs[:25], True
    yield "many utterances", pairs, True
    long_text = " ".join(vocabulary[:30_000])
    yield "one utterance", [(long_text, " ".join(add_errors(long_text, vocabulary, rng)))], False


def write_trn(directory: Path, text_pairs: TextPairs) -> list[Path]:
    directory.mkdir()
    paths = [directory / "ref.trn", directory / "hyp.trn"]
    for path, texts in zip(paths, zip(*text_pairs, strict=True), strict=True):
        path.write_text("".join(f"{text} (s{n // 500}-{n})\n" for n, text in enumerate(texts)), encoding="utf-8")
    return paths


def run_scorers(reference: Path, hypothesis: Path, with_sclite: bool) -> Iterator[tuple[str, TimedRun, list[int]]]:
    for costs in ("sclite", "unit"):
        run = run_timed(*ASR, "score", reference, hypothesis, "--costs", costs, "--json")
        yield f"asr score --costs {costs}", run, [json.loads(run.output)[key] for key in KEYS]
    if with_sclite:
        run = run_timed(
            "sctk", "sclite", "-r", reference, "-h", hypothesis, "-i", "spu_id", "-f", 0, "-o", "rsum", "stdout"
        )
        total = next(line for line in run.output.splitlines() if re.match(r" *\| *Sum ", line))
        yield "sclite", run, list(map(int, re.findall(r"\d+", total)[2:6]))
    run = run_timed(sys.executable, "-c", JIWER, reference, hypothesis)
    yield "jiwer (WER and CER)", run, list(map(int, run.output.split()[:4]))


def prepare_cases(directory: Path, files: Sequence[str]) -> list[tuple[str, list[Path], bool]]:
    """Write the cases as trn files, and fill numba's cache as a user's first large run does."""
    score(["a b"] * 20_000, ["b c"] * 20_000, costs="sclite")
    if not files:
        return [
            (name, write_trn(directory / name, text_pairs), with_sclite)
            for name, text_pairs, with_sclite in generate_cases()
        ]
    pairs = score(*map(Path, files), skip_missing=True).pairing.pairs
    return [(Path(files[1]).name, write_trn(directory / "given", [(ref.text, hyp.text) for ref, hyp in pairs]), True)]


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts at its parent's, so this one stays small
            cases = pool.submit(prepare_cases, Path(directory), sys.argv[1:3]).result()
        print("| Input | Words | Scorer | Seconds | Peak MB | Correct / sub / del / ins |\n|---|---|---|---|---|---|")
        for name, files, with_sclite in cases:
            results = {}
            for scorer, run, counts in run_scorers(files[0], files[1], with_sclite):
                results[scorer] = counts
                cells = name, f"{sum(counts[:3]):,}", scorer, f"{run.seconds:.2f}", f"{run.peak_megabytes:.0f}"
                print(f"| {' | '.join(cells)} | {' / '.join(f'{count:,}' for count in counts)} |", flush=True)
            if with_sclite and results["sclite"] != results["asr score --costs sclite"]:
                sys.exit("the counts differ from sclite's")


if __name__ == "__main__":
    main()
