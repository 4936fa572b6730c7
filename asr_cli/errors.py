"""User-facing errors: one line that names the cause and, where there is one, the fix.

Library messages name a Python parameter in backticks, with or without a value: `max_minutes`, `overwrite=True`,
`device='cpu'`. The command line passes them through `replace_parameters`, so that its users read the matching flags.
"""

import re
from collections.abc import Mapping, Sequence
from os import PathLike

_PARAMETER_REFERENCE = re.compile(r"`(\w+)(?:=([^`]+))?`")


class AsrError(Exception):
    """An error that the user can fix. The command line prints it without a traceback."""

    exit_code = 1


class UsageError(AsrError, ValueError):
    """Invalid options or arguments, independent of the content of any file."""

    exit_code = 2


class InputError(AsrError):
    """An error in the file `path`, at the 1-based `line` if that is known."""

    def __init__(self, path: str | PathLike[str], reason: str, line: int | None = None) -> None:
        super().__init__(path, reason, line)
        self.path, self.reason, self.line = path, reason, line

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}" if self.line is None else f"{self.path}:{self.line}: {self.reason}"


def format_list(items: Sequence[object], max_items: int = 8) -> str:
    """Join the first `max_items` of `items` for an error message, and count the rest."""
    return ", ".join(map(str, items[:max_items])) + (
        f" and {len(items) - max_items:,} more" if len(items) > max_items else ""
    )


def replace_parameters(message: str, flags: Mapping[str, str]) -> str:
    """Rewrite the parameter references in `message` as command-line flags. Names missing from `flags` are kept."""

    def format_flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        if name not in flags:
            return match[0]
        return flags[name] if value in (None, "True") else flags[name] + " " + value.strip("'\"")

    return _PARAMETER_REFERENCE.sub(format_flag, message)
