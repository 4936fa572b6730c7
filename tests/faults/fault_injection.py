"""Running a command in a process that is killed, or whose disk fills, at its Nth change to a file."""

import multiprocessing
import os
import resource
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner

from asr_cli.cli.main import asr

FAULTS = ("killed", "killed while writing", "disk full")

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["asr_cli.training.pipeline", "torch._dynamo", "matplotlib.figure", __name__])


class CommandResult(NamedTuple):
    exit_code: int
    stderr: str
    change_count: int


def run_command(directory, arguments, fault=None, change_index=0, max_file_size=0):
    """Return None if the process died. From change `change_index` on, files are limited to `max_file_size` bytes."""
    with ProcessPoolExecutor(1, _CONTEXT) as executor:
        try:
            return executor.submit(_run_in_child, directory, arguments, fault, change_index, max_file_size).result()
        except BrokenProcessPool:
            return None


def _run_in_child(directory, arguments, fault, change_index, max_file_size):
    change_count = 0

    def audit_hook(event, event_arguments):
        nonlocal change_count
        is_write = event == "open" and event_arguments[2] & (os.O_WRONLY | os.O_RDWR)
        is_change = is_write or event in ("os.rename", "os.link", "os.remove")
        is_watched = is_change and Path(directory, str(event_arguments[0])).is_relative_to(directory)
        if is_watched and (change_count := change_count + 1) == change_index:
            if fault == "killed":
                os.kill(os.getpid(), signal.SIGKILL)
            resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN if fault == "disk full" else signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.chdir(directory)
    sys.dont_write_bytecode = True
    sys.addaudithook(audit_hook)
    result = CliRunner().invoke(asr, arguments, catch_exceptions=False)
    return CommandResult(result.exit_code, result.stderr, change_count)
