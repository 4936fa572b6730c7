"""The options of every command that reads a corpus."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from asr_cli.corpus.utterance import CorpusOptions


def add_corpus_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add ``--tier``, ``--split`` and ``--run-pipelines``, and pass them on as `corpus_options`."""

    @click.option(
        "--tier",
        "tiers",
        multiple=True,
        metavar="NAME",
        help="The ELAN or TextGrid tier with the transcript, or a pattern such as 'tx@*'. Repeat for several.",
    )
    @click.option(
        "--split",
        "splits",
        multiple=True,
        metavar="NAME",
        help="Read the rows with this value in the corpus's split column. Repeat for several.",
    )
    @click.option("--run-pipelines", is_flag=True, help="Run the shell commands of a Kaldi or Lhotse corpus.")
    @wraps(command)
    def run_with_options(
        *arguments: Any, tiers: tuple[str, ...], splits: tuple[str, ...], run_pipelines: bool, **options: Any
    ) -> Any:
        return command(*arguments, corpus_options=CorpusOptions(tiers, run_pipelines, splits=splits), **options)

    return run_with_options
