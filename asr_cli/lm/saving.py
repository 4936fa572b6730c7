"""Saves an n-gram model in the format that the file name selects."""

from collections.abc import Sequence
from pathlib import Path

from asr_cli.errors import UsageError
from asr_cli.files import COMPRESSORS, PathLike
from asr_cli.lm.binary import write_binary
from asr_cli.lm.trie import NgramTables


def save_lm(tables: NgramTables, words: Sequence[str], unit: str, path: PathLike) -> None:
    validate_output_path(path)
    if is_arpa_path(path):
        from asr_cli.lm.arpa_writer import write_arpa

        write_arpa(tables, words, unit, path)
    else:
        write_binary(tables, words, unit, path)


def is_arpa_path(path: PathLike) -> bool:
    return Path(path).name.lower().endswith(tuple(f".arpa{suffix}" for suffix in ("", *COMPRESSORS)))


def validate_output_path(path: PathLike) -> None:
    if Path(path).suffix.lower() in COMPRESSORS and not is_arpa_path(path):
        raise UsageError(f"{path}: a compiled LM cannot be compressed; use the suffix .lm or .arpa.gz")
