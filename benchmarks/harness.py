"""Data and output locations of the benchmarks, and a timer for commands."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
DATA_DIRECTORY = Path(os.environ.get("ASR_TEST_DATA", ROOT.parent / "shared"))
OUTPUT_DIRECTORY = ROOT / "models"
ASR = (sys.executable, "-m", "asr_cli")


@dataclass(frozen=True)
class TimedRun:
    seconds: float
    peak_megabytes: float
    output: str


def run_timed(*command: object, stderr: int | None = None) -> TimedRun:
    """Run `command` and return its wall time (process start included), peak memory and standard output."""
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen([str(part) for part in command], stdout=output, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return TimedRun(seconds, usage.ru_maxrss / 1024, output.read().decode())


def sample_evenly[T](items: list[T], limit: int | None) -> list[T]:
    """Return at most `limit` items, evenly spaced over the list."""
    count = min(limit or len(items), len(items))
    return [items[index * len(items) // count] for index in range(count)]
