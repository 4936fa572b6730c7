"""The ``--overwrite`` option, and output files that are checked against the overwrite policy before work starts."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

import click

from asr_cli.cli.paths import OutputPathType
from asr_cli.corpus.utterance import Corpus
from asr_cli.errors import UsageError
from asr_cli.overwrite import OverwritePolicy
from asr_cli.provenance import Provenance

_OVERWRITE_KEY = "asr_cli.overwrite"
_DIRECTORY_PARAMETERS = ("MODEL", "INDEX")  # by metavar
_KALDI_FILES = ("wav.scp", "segments", "text", "utt2spk", "spk2utt", "reco2file_and_channel")


def _store_overwrite(context: click.Context, _: click.Parameter, value: bool) -> None:
    context.meta[_OVERWRITE_KEY] = value


overwrite_option = click.option(
    "--overwrite",
    is_flag=True,
    expose_value=False,
    callback=_store_overwrite,
    help="Also replace files that are not this command's own output, keeping a backup.",
)


def create_overwrite_policy(input_files: Iterable[Path] = ()) -> OverwritePolicy:
    """Build the running command's policy. Its inputs are `input_files` and all path parameters that are not outputs."""
    context = click.get_current_context()
    files, directories = list(input_files), []
    for parameter in context.command.params:
        value = context.params.get(str(parameter.name))
        if parameter.name == "model":
            value = value or os.environ.get("ASR_MODEL")
        if value and isinstance(parameter.type, click.Path) and not isinstance(parameter.type, OutputPathType):
            paths = [Path(name) for name in (value if isinstance(value, tuple) else [value])]
            files += paths
            if (parameter.metavar or parameter.human_readable_name) in _DIRECTORY_PARAMETERS:
                directories += paths
    return OverwritePolicy(context.meta[_OVERWRITE_KEY], files, directories)


def list_corpus_files(corpus: Corpus) -> set[Path]:
    """Return the recordings of `corpus` and the files that it was read from."""
    tables = {utterance.source_file for utterance in corpus.utterances if utterance.source_file}
    tables |= {Path(error.path) for error in corpus.errors}
    kaldi_files = {table.with_name(name) for table in tables if table.name in _KALDI_FILES for name in _KALDI_FILES}
    return tables | kaldi_files | {utterance.audio for utterance in corpus.utterances if utterance.audio}


def require_distinct_outputs(first: Path | None, second: Path | None) -> None:
    if first and second and first.resolve() == second.resolve():
        raise UsageError(f"{first} is given for two outputs, which need different names")


class OutputFile:
    """One output file of the running command. The constructor raises if the file may not be written."""

    def __init__(self, path: Path, kind: str, input_files: Iterable[Path] = (), source: str | None = None) -> None:
        self.path, self._provenance, self._policy = path, Provenance(kind, source), create_overwrite_policy(input_files)
        self._policy.check_writable(path, self._provenance)

    def write_file(self) -> AbstractContextManager[Path]:
        """Yield a temporary path, in the same directory and with the same suffixes, for the caller to write."""
        return self._policy.write_file(self.path, self._provenance)

    def write_text(self, text: str) -> None:
        with self.write_file() as temporary_path:
            temporary_path.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")
