"""How the time and memory of ``asr data check`` grow with a manifest's rows, and with a recording's length."""

import argparse
import json
import os
import sys
import tempfile
import wave
from pathlib import Path

from benchmarks.harness import ASR, TimedRun, run_timed

SAMPLE_RATE = 16_000
SENTENCE = "Row {row}: the quick brown fox, señor."


def write_noise(path: Path, seconds: int) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for _ in range(seconds):
            file.writeframes(os.urandom(2 * SAMPLE_RATE))
    return path


def time_check(row_count: int, rows_per_file: int, row_seconds: int) -> TimedRun:
    """Check a manifest whose recordings are links to one file, so that the disk holds little."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        source = write_noise(directory / "noise.wav", rows_per_file * row_seconds)
        with (directory / "manifest.jsonl").open("w", encoding="utf-8") as manifest:
            for row in range(row_count):
                number, index = divmod(row, rows_per_file)
                if not index:
                    (directory / f"{number}.wav").symlink_to(source)
                entry = {"audio_filepath": f"{number}.wav", "offset": index * row_seconds, "duration": row_seconds}
                print(json.dumps(entry | {"text": SENTENCE.format(row=row), "speaker": row % 500}), file=manifest)
        run = run_timed(*ASR, "data", "check", directory / "manifest.jsonl", "--json")
    if json.loads(run.output)["usable"] != row_count:
        sys.exit("not every row was usable")
    return run


def compare_runs(title: str, small: TimedRun, large: TimedRun) -> bool:
    """Print two runs a factor of ten apart, and return whether the cost grew no faster than that."""
    time_ratio, memory_ratio = large.seconds / small.seconds, large.peak_megabytes / small.peak_megabytes
    print(
        f"{title}: {small.seconds:.2f} s and {large.seconds:.2f} s ({time_ratio:.1f}x), "
        f"{small.peak_megabytes:.0f} MB and {large.peak_megabytes:.0f} MB ({memory_ratio:.1f}x)"
    )
    return time_ratio < 11 and memory_ratio < 11


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows-per-file", type=int, default=100)
    per_file = parser.parse_args().rows_per_file
    results = [
        compare_runs(
            f"10,000 and 100,000 rows, {per_file} per file", *(time_check(n, per_file, 2) for n in (10_000, 100_000))
        ),
        compare_runs("One recording of 18 minutes and of 3 hours", *(time_check(n, n, 4) for n in (270, 2_700))),
    ]
    sys.exit(0 if all(results) else "the cost grew faster than the corpus")


if __name__ == "__main__":
    main()
