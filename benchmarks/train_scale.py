"""Training speed on Kichwa, alone and beside a busy process; and start-up on a manifest of 1,000 hours."""

import argparse
import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import ASR, DATA_DIRECTORY, ROOT, run_timed

SAMPLE_SECONDS = 20
RECIPE = """
network.layers = [{ kind = "lstm", cells = 192, residual = true, repeat = 3 }]
schedule = { steps = 600, batch_seconds = 160 }
"""


def read_metrics(out: Path) -> list[dict[str, float]]:
    path = out / ".training/metrics.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def measure_speed(directory: Path) -> None:
    recipe = directory / "recipe.toml"
    recipe.write_text(RECIPE)
    command = [*ASR, "train", DATA_DIRECTORY / "data/kichwa/train", "--out", directory / "m", "--config", recipe]

    def sample_speed() -> float:
        first = read_metrics(directory / "m")[-1]
        time.sleep(SAMPLE_SECONDS)
        last = read_metrics(directory / "m")[-1]
        return (last["speed"] * last["seconds"] - first["speed"] * first["seconds"]) / (
            last["seconds"] - first["seconds"]
        )

    with subprocess.Popen(command) as training:
        while len(read_metrics(directory / "m")) < 2 and training.poll() is None:
            time.sleep(1)
        print(f"alone: {sample_speed():.0f}× real time")
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            time.sleep(3)
            print(f"beside a busy process: {sample_speed():.0f}× real time")
            busy.kill()
        training.send_signal(signal.SIGINT)


def measure_start_up(directory: Path) -> None:
    """Rows that repeat a clip share its features, so this times all that grows with the rows, except decoding."""
    run_timed(
        *ASR, "data", "convert", DATA_DIRECTORY / "data/librispeech/train-clean-5", "--out", directory / "once.jsonl"
    )
    rows = [json.loads(line) for line in (directory / "once.jsonl").read_text().splitlines()]
    with (directory / "many.jsonl").open("w") as file:
        for copy in range(189):
            file.writelines(json.dumps(row | {"id": f"{copy}-{row['id']}"}) + "\n" for row in rows)
    start = time.perf_counter()
    command = [*ASR, "train", directory / "many.jsonl", "--out", directory / "m", "--device", "cpu"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=ROOT) as training:
        for line in training.stderr:
            print(f"{time.perf_counter() - start:5.0f} s  {line}", end="")
            if line.startswith("Plan"):
                peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{training.pid}/status").read_text())
                print(f"{189 * len(rows):,} rows; peak memory {int(peak[1]) / 1024:,.0f} MB")
                training.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "start-up"])
    with tempfile.TemporaryDirectory() as directory:
        {"speed": measure_speed, "start-up": measure_start_up}[parser.parse_args().part](Path(directory))


if __name__ == "__main__":
    main()
