"""The ``asr`` command: dispatches to a subcommand, and maps errors to one line and an exit code."""

import io
import logging
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from asr_cli.cli.display import log_info, set_active_command
from asr_cli.cli.wildcards import expand_path_arguments
from asr_cli.errors import AsrError

# A command's module is imported only when it runs, which keeps ``asr --help`` fast.
COMMANDS = {
    "train": "Train a recogniser on a corpus.",
    "transcribe": "Transcribe audio to text.",
    "score": "Measure word and character error rates.",
    "align": "Force-align a transcript to get word times.",
    "tune": "Tune a model's decoding weights for a new LM or domain.",
    "kws": "Keyword search: index recordings, search them and score the hits.",
    "combine": "Combine systems' transcripts (ROVER) or keyword hits (CombMNZ).",
    "lm": "Build and evaluate language models.",
    "data": "Check and convert corpora.",
    "export": "Export a model as a standalone ONNX file.",
    "info": "Show a model's configuration and dev scores.",
}
INTERRUPTED_EXIT_CODE = 130


class LazyCommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"asr_cli.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        leaf = command.get_command(ctx, arguments[0]) if isinstance(command, click.Group) and arguments else command
        if leaf:
            set_active_command(leaf)
            if sys.platform == "win32":
                start = 0 if leaf is command else 1
                arguments = [*arguments[:start], *expand_path_arguments(leaf, arguments[start:])]
        return name, command, arguments

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except AsrError as error:
            log_info(f"error: {error}")
            ctx.exit(error.exit_code)
        except BrokenPipeError:  # the consumer, such as `head`, closed the pipe
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            log_info(f"error: {error.filename or 'output'}: {error.strerror or error}")
            ctx.exit(1)
        except KeyboardInterrupt:
            log_info("interrupted")
            ctx.exit(INTERRUPTED_EXIT_CODE)


class StderrLogHandler(logging.Handler):
    """Prints the library's log records. The JIT compilation notice is shown only on a terminal."""

    def __init__(self) -> None:
        super().__init__()
        self._audio_messages: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.name == "asr_cli.audio":  # a command may decode a recording several times
            if message in self._audio_messages:
                return
            self._audio_messages.add(message)
        if record.name != "asr_cli.jit" or sys.stderr.isatty():
            log_info(message)


def _print_version(ctx: click.Context, _: click.Parameter, is_requested: bool) -> None:
    """A checkout's version is in its pyproject.toml, whether or not any version is installed."""
    if not is_requested or ctx.resilient_parsing:
        return
    import tomllib
    from importlib.metadata import version

    project_path = Path(__file__).parents[2] / "pyproject.toml"
    project = tomllib.loads(project_path.read_text("utf-8")).get("project", {}) if project_path.is_file() else {}
    click.echo(f"asr, version {project['version'] if project.get('name') == 'asr-cli' else version('asr-cli')}")
    ctx.exit()


@click.group(cls=LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version and exit.",
)
def asr() -> None:
    """Train a speech recogniser, run it offline, and score it."""
    logger = logging.getLogger("asr_cli")
    logger.handlers, logger.propagate = [StderrLogHandler()], False
    logger.setLevel(logging.INFO)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    asr(prog_name="asr", windows_expand_args=False)
