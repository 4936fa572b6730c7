"""Run the CUDA tests, time each variant of the step, train and score a model on the GPU, and print one table."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from asr_cli.parallel import count_cores
from benchmarks.harness import ASR, DATA_DIRECTORY, OUTPUT_DIRECTORY, ROOT, run_timed
from benchmarks.train_step import measure_variants

Rows = Iterator[tuple[str, str]]

CORPORA = [  # the first that exists is used
    (DATA_DIRECTORY / "data/librispeech/train-clean-5", DATA_DIRECTORY / "data/librispeech/dev-clean-2"),
    (DATA_DIRECTORY / "data/an4/etc/an4_train.transcription", DATA_DIRECTORY / "data/an4/etc/an4_test.transcription"),
    (ROOT / "demo/train.jsonl", ROOT / "demo/test.jsonl"),
]
MODEL = OUTPUT_DIRECTORY / "gpu-check"


def run_tests() -> Rows:
    command = [sys.executable, "-m", "pytest", "-q", "-m", "cuda", "--numprocesses", str(min(8, count_cores()))]
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        print(result.stdout, file=sys.stderr)
    yield "CUDA tests", "FAILED: " * bool(result.returncode) + result.stdout.splitlines()[-1]


def time_steps() -> Rows:
    return measure_variants(torch.device("cuda"))


def train_and_score() -> Rows:
    train, test = next(paths for paths in CORPORA if all(map(Path.exists, paths)))
    run = run_timed(*ASR, "train", train, "--out", MODEL, "--overwrite", "--device", "cuda", "--max-minutes", 1.5)
    metrics = json.loads((MODEL / "metrics.jsonl").read_text().splitlines()[-1])
    yield (
        f"asr train {train.name}",
        f"{run.seconds:.0f} s; {metrics['step']:,} steps at {metrics['speed']:,.0f}× real time",
    )
    for device in ("cuda", "cpu"):
        run = run_timed(*ASR, "score", test, "--model", MODEL, "--device", device, "--json")
        yield f"asr score {test.name} on {device}", f"{run.seconds:.1f} s; WER {json.loads(run.output)['wer']:.2%}"


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__} finds no CUDA device")
    rows = [(torch.cuda.get_device_name(), f"torch {torch.__version__}, {count_cores()} cores"), ("---", "---")]
    for check in (run_tests, time_steps, train_and_score):
        try:
            rows.extend(check())
        except subprocess.CalledProcessError as error:
            rows.append((check.__name__, f"FAILED with exit status {error.returncode}"))
    table = "".join(f"| {name} | {result} |\n" for name, result in rows)
    (OUTPUT_DIRECTORY / "gpu-check.md").write_text(table, encoding="utf-8")
    print(table, end="")
    sys.exit(int("FAILED" in table))


if __name__ == "__main__":
    main()
