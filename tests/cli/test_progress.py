import io
import itertools
import signal
import sys

import pytest
from rich.console import Console

from asr_cli.cli import progress as progress_module
from asr_cli.cli.progress import AudioProgress
from asr_cli.errors import InputError


class Terminal(io.StringIO):
    def isatty(self):
        return True


def set_clock_step(monkeypatch, seconds):
    clock = type("Clock", (), {"monotonic": itertools.count(0, seconds).__next__})
    monkeypatch.setattr(progress_module, "time", clock)


def test_short_run_prints_nothing(capsys):
    with AudioProgress(1) as progress:
        progress.add_audio(5)
    assert capsys.readouterr() == ("", "")


def test_log_gets_periodic_lines_errors_and_a_summary(capsys, monkeypatch):
    set_clock_step(monkeypatch, 31)
    with AudioProgress(2) as progress:
        progress.add_audio(3661)
        progress.record_result(InputError("a.wav", "is truncated"))
        assert progress.record_result("transcript") == "transcript"
    lines = [line.partition(" at ")[0] for line in capsys.readouterr().err.splitlines()]
    assert lines == ["0 of 2, 1:01:01 of audio", "error: a.wav: is truncated", "2 of 2, 1:01:01 of audio"]


def test_terminal_gets_a_bar_and_standard_output_is_not_redirected(capsys, monkeypatch):
    terminal = Terminal()
    console = Console(file=terminal, force_interactive=True, _environ={"TERM": "xterm"})
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(progress_module, "get_console", lambda stderr: console)
    set_clock_step(monkeypatch, 1)
    with AudioProgress(2) as progress:
        progress.add_audio(60)
        assert "━" in terminal.getvalue()
        assert "0 of 2, 0:01:00 of audio" in terminal.getvalue()
        print("a\ttext")
    assert capsys.readouterr().out == "a\ttext\n"
    assert sys.stderr is terminal


def test_interrupt_sets_cancel_event_before_unwinding():
    previous_handler = signal.getsignal(signal.SIGINT)
    with AudioProgress(1) as progress:
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        assert progress.cancel_event.is_set()
    assert signal.getsignal(signal.SIGINT) is previous_handler
