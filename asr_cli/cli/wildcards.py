"""Wildcard expansion for Windows, whose shells leave it to the program.

Click's own expansion applies to every argument, so it would replace the pattern in ``--tier '*'`` with file names.
"""

import glob
import os
from collections.abc import Iterator, Sequence
from itertools import chain, repeat

import click


def expand_path_arguments(command: click.Command, arguments: Sequence[str]) -> list[str]:
    """Expand wildcards, ``~`` and environment variables in those `arguments` that `command` takes as paths."""
    return [
        expanded
        for argument, parameter in _match_parameters(command, arguments)
        for expanded in (_expand_path(argument) if parameter and isinstance(parameter.type, click.Path) else [argument])
    ]


def _match_parameters(command: click.Command, arguments: Sequence[str]) -> Iterator[tuple[str, click.Parameter | None]]:
    """Yield each argument with the parameter whose value it is, or with None if it is a flag."""
    value_options = {
        flag: parameter
        for parameter in command.params
        if isinstance(parameter, click.Option) and not (parameter.is_flag or parameter.count)
        for flag in parameter.opts
    }
    positionals = chain.from_iterable(
        repeat(parameter, len(arguments) if parameter.nargs < 0 else parameter.nargs)
        for parameter in command.params
        if isinstance(parameter, click.Argument)
    )
    pending_option, are_options_ended = None, False
    for argument in arguments:
        if pending_option:
            yield argument, pending_option
            pending_option = None
        elif argument.startswith("-") and argument != "-" and not are_options_ended:
            yield argument, None
            pending_option, are_options_ended = value_options.get(argument), argument == "--"
        else:
            yield argument, next(positionals, None)


def _expand_path(argument: str) -> list[str]:
    if os.path.lexists(argument):  # "take [1].wav" is a name, not a character class
        return [argument]
    pattern = os.path.expandvars(os.path.expanduser(argument))  # noqa: PTH111
    return sorted(glob.glob(pattern, recursive=True)) or [pattern]  # noqa: PTH207
