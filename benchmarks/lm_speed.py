"""Times building, converting, opening and querying a word 4-gram, beside KenLM where its programs are on the PATH."""

import lzma
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from asr_cli.lm.evaluation import evaluate_lm
from asr_cli.lm.loading import load_lm
from asr_cli.lm.trie import BOS_ID, EOS_ID, UNK_ID
from benchmarks.harness import ASR, DATA_DIRECTORY, TimedRun, run_timed

TEXTS = sorted((DATA_DIRECTORY / "data/text").glob("*.txt.xz"))


def read_librispeech_sentences(name: str) -> list[str]:
    files = sorted((DATA_DIRECTORY / "data/librispeech" / name).glob("*/*/*.trans.txt"))
    return [line.partition(" ")[2].lower() for file in files for line in file.read_text().splitlines()]


def write_subset(path: Path, step: int) -> Path:
    """Write every `step`th line of the texts, uncompressed."""
    with path.open("wb") as out:
        for text in TEXTS:
            with lzma.open(text) as lines:
                out.writelines(line for number, line in enumerate(lines) if number % step == 0)
    return path


def print_row(task: str, *runs: TimedRun) -> None:
    seconds, peak = sum(run.seconds for run in runs), max(run.peak_megabytes for run in runs)
    print(f"| {task} | {seconds:.1f} s | {peak:,.0f} MB |", flush=True)


def measure_seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def time_building(directory: Path) -> None:
    def time_build(out: str, *texts: Path) -> TimedRun:
        return run_timed(*ASR, "lm", "build", *texts, "--order", 4, "--out", directory / out)

    time_build("warm.arpa", DATA_DIRECTORY / "formats/arpa/sample.txt")  # numba compiles once
    run_timed(*ASR, "lm", "convert", directory / "warm.arpa", directory / "warm.lm")
    print("| Task | Time | Memory |\n|---|---|---|")
    for step in (16, 4, 1):
        text = write_subset(directory / "text.txt", step)
        print_row(f"asr: 1/{step} of the text to compiled", time_build("ours.lm", text))
        if shutil.which("lmplz"):
            lmplz = run_timed(
                "lmplz", "-o", 4, "-S", "2G", "-T", directory, "--text", text, "--arpa", directory / "kenlm.arpa"
            )
            binary = run_timed("build_binary", directory / "kenlm.arpa", directory / "kenlm.bin")
            print_row(f"KenLM: 1/{step} of the text to binary", lmplz, binary)
    print_row("asr: the .xz files to compiled", time_build("ours.lm", *TEXTS))
    print_row("asr: text to ARPA", time_build("ours.arpa", text))
    if shutil.which("lmplz"):
        print_row("KenLM: text to ARPA", lmplz)
        print_row(
            "asr: lmplz's ARPA to compiled",
            run_timed(*ASR, "lm", "convert", directory / "kenlm.arpa", directory / "kenlm.lm"),
        )
        print_row("KenLM: that ARPA to binary", binary)


def time_queries(directory: Path) -> None:
    print(f"\nopens in {1000 * measure_seconds(lambda: load_lm(directory / 'ours.lm')):.0f} ms")
    model = load_lm(directory / "ours.lm")
    result = evaluate_lm(model, map(str.split, read_librispeech_sentences("dev-clean-2")))
    print(model, f"{(directory / 'ours.lm').stat().st_size / 1e6:.0f} MB", result, sep="\n")
    lines, ids = read_librispeech_sentences("dev-other"), {word: index for index, word in enumerate(model.words)}
    sentences = [[BOS_ID, *(ids.get(word, UNK_ID) for word in line.split()), EOS_ID] for line in lines]
    tokens = np.concatenate(sentences, dtype=np.int32)
    queries = len(tokens) - len(lines)
    print(
        f"asr: {min(measure_seconds(lambda: model.score(tokens)) for _ in range(3)) / queries * 1e9:.0f} ns a word id"
    )
    cached_tokens = tokens[:500]
    seconds = min(measure_seconds(lambda: model.score(cached_tokens)) for _ in range(50))
    print(f"asr, in cache: {seconds / len(cached_tokens) * 1e9:.0f} ns")
    if (directory / "kenlm.bin").exists():
        import kenlm

        kenlm_model = kenlm.Model(str(directory / "kenlm.bin"))
        seconds = min(measure_seconds(lambda: list(map(kenlm_model.score, lines))) for _ in range(3))
        print(f"kenlm's score(), which also looks the words up: {seconds / queries * 1e9:.0f} ns a word")
        tables, reference_tables = model.tables, load_lm(directory / "kenlm.lm").tables
        differences = [
            np.abs(tables.log_probs - reference_tables.log_probs)[BOS_ID + 2 :],
            np.abs(tables.backoffs - reference_tables.backoffs)[1:],
        ]
        print(f"largest difference from lmplz, in log10: {max(map(np.max, differences)) / np.log(10):.1e}")
        print(f"KenLM's binary file: {(directory / 'kenlm.bin').stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        time_building(Path(temporary_directory))
        time_queries(Path(temporary_directory))
