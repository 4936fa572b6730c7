"""Every command and the Python API on a small input, a usual one and ten times that: seconds and peak memory.

Process start is included. It fails if either grows superlinearly. Later rows read what earlier ones wrote.
"""

import argparse
import contextlib
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import ASR, OUTPUT_DIRECTORY, TimedRun, run_timed

SCALES = {"Small": 0.004, "Usual": 1, "Ten times": 10}
MAX_GROWTH = 11

COMMANDS = {
    "data check": "data check corpus.jsonl",
    "data convert": "data convert corpus.jsonl --out train.jsonl --dev-out dev.jsonl",
    "train, 10 steps": "train corpus.jsonl --out trained --config ../short.toml --device cpu --overwrite",
    "info": "info ../model",
    "export": "export ../model --out model.onnx",
    "transcribe --corpus": "transcribe --corpus corpus.jsonl --model ../model --output clips.tsv",
    "transcribe a recording": "transcribe long.wav --model ../model --output long.srt",
    "transcribe --hotwords": "transcribe ../Usual/long.wav --model ../model --hotwords hotwords.txt",
    "transcribe --lexicon": "transcribe ../Usual/long.wav --model ../model --lexicon lexicon.txt",
    "align": "align long.wav long.txt --model ../model --output long.rttm",
    "tune": "tune ../model corpus.jsonl --dry-run",
    "score": "score ref.stm a.ctm",
    "score --costs sclite --compare": "score ref.stm a.ctm --costs sclite --compare b.ctm",
    "score --html": "score corpus.jsonl clips.tsv --html report.html --html-minutes 20",
    "combine": "combine a.ctm b.ctm a.ctm --output voted.ctm",
    "lm build": "lm build text.txt --out text.lm",
    "lm eval": "lm eval text.lm text.txt",
    "lm convert to ARPA": "lm convert text.lm text.arpa",
    "lm convert from ARPA": "lm convert text.arpa again.lm",
    "lm build --neural, 6 s": "lm build text.txt --neural --out neural.safetensors --max-minutes 0.1 --device cpu",
    "kws index": "kws index long.wav --model ../model --out index",
    "kws search": "kws search index --keywords keywords.txt --output hits.tsv",
    "kws score": "kws score long.rttm hits.tsv --keywords keywords.txt --index index",
    "kws convert": "kws convert index ecf.xml",
}
CALLS = {
    "Recognizer.transcribe": "Recognizer.load('../model').transcribe('long.wav')",
    "Recognizer.stream, 1/30": "list(Recognizer.load('../model').stream(read_blocks('long.wav', 1 / 30), 16_000))",
    "BeamDecoder.decode": "BeamDecoder(LABELS, 'text.lm').decode(make_log_probs('a.ctm'))",
    "score()": "score('ref.stm', 'a.ctm').to_dict()",
    "KeywordIndex.search": "KeywordIndex('index').search('turn on')",
}
_HELPERS = """
import asr_cli, numpy as np
LABELS = ["", " ", *"abdefghiklmnoprstuw"]
def read_blocks(path, fraction):
    samples = np.memmap(path, "<i2", "r", 44)
    return (samples[start : start + 1600] for start in range(0, int(fraction * len(samples)), 1600))
def make_log_probs(path):
    text = " ".join(line.split()[4] for line in open(path).readlines()[::10])
    logits = np.random.default_rng(0).standard_normal((2 * len(text), len(LABELS)), np.float32) * 1.5
    logits[np.arange(len(logits)), [label for letter in text for label in (LABELS.index(letter), 0)]] += 9
    return logits
"""


def prepare_inputs(directory: Path, model: Path) -> None:
    from benchmarks.inputs import write_inputs

    shutil.copytree(model, directory / "model")
    (directory / "short.toml").write_text("schedule = { steps = 10, batch_seconds = 30 }\n")
    for name, scale in SCALES.items():
        write_inputs(directory / name, scale)


def measure_command(command: list[str], directory: Path) -> TimedRun:
    with contextlib.chdir(directory):
        return run_timed(*command, stderr=subprocess.DEVNULL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", type=Path, default=OUTPUT_DIRECTORY / "demo", help="default: the model from `make demo`"
    )
    parser.add_argument("--only", nargs="+", default=[""], metavar="START", help="name prefixes of the rows to run")
    parser.add_argument("--directory", type=Path, help="keep the inputs here, and reuse them")
    options = parser.parse_args()
    commands = {name: [*ASR, *shlex.split(line)] for name, line in COMMANDS.items()}
    commands |= {name: [sys.executable, "-c", f"{_HELPERS}\n{_add_imports(call)}"] for name, call in CALLS.items()}
    superlinear = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        if not ((directory := options.directory or Path(temporary_directory)) / "model").exists():
            with ProcessPoolExecutor(1) as executor:  # a child's peak memory starts at its parent's
                executor.submit(prepare_inputs, directory, options.model).result()
        print(f"| | {' | '.join(SCALES)} |\n|---|--:|--:|--:|")
        for name in (name for name in commands if name.startswith(tuple(options.only))):
            if name == "kws index":
                for index in directory.glob("*/index"):
                    shutil.rmtree(index)
            runs = small, usual, large = [measure_command(commands[name], directory / size) for size in SCALES]
            if small.seconds > usual.seconds + 1:  # it compiled kernels
                runs[0] = measure_command(commands[name], directory / "Small")
            print(
                f"| `{name}` |", *(f"{run.seconds:.1f} s, {run.peak_megabytes:,.0f} MB |" for run in runs), flush=True
            )
            if max(large.seconds / usual.seconds, large.peak_megabytes / usual.peak_megabytes) > MAX_GROWTH:
                superlinear.append(name)
    sys.exit(f"These grew faster than their input: {', '.join(superlinear)}" if superlinear else 0)


def _add_imports(call: str) -> str:
    """Importing only what the call names keeps torch out."""
    names = (name for name in ("Recognizer", "BeamDecoder", "score", "KeywordIndex") if name in call)
    return f"from asr_cli import {', '.join(names)}\n{call}"


if __name__ == "__main__":
    main()
