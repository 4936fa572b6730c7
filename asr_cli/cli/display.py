"""Terminal output: messages on standard error, results on standard output, and escaping of users' text."""

import json
import sys
import unicodedata
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from asr_cli.errors import replace_parameters

if TYPE_CHECKING:
    from rich.console import Console

# Flag by parameter name. Not on the click context, which is thread-local and is closed before an error is printed.
_active_flags: dict[str, str] = {}


def set_active_command(command: click.Command) -> None:
    """Make `show_flags` use the options of `command`, by their Python name and by their flag in snake case."""
    _active_flags.clear()
    for option in command.params:
        if flags := [flag for flag in option.opts if flag.startswith("--")]:
            _active_flags.setdefault(str(option.name), flags[0])
            _active_flags.update({flag[2:].replace("-", "_"): flag for flag in flags})


def show_flags(message: str) -> str:
    """Rewrite the parameter names in a library message as the running command's flags."""
    return replace_parameters(message, _active_flags)


def log_info(message: str) -> None:
    """Print `message` to standard error, above any live display, with parameter names shown as flags."""
    print(show_flags(message), file=sys.stderr, flush=True)


def sanitize_text(text: str) -> str:
    """Replace the control characters in `text`, which the terminal would interpret."""
    return text if text.isprintable() else "".join("�" if unicodedata.category(c) == "Cc" else c for c in text)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, ensure_ascii=False, indent=2, allow_nan=False))


@cache
def get_console(stderr: bool = False) -> "Console":
    """Return a rich console with markup disabled. Rich is imported lazily, since short commands do not need it."""
    from rich.console import Console

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=None if is_terminal else 160)
