"""The compiled LM format: a magic line, a JSON header line, and the trie's arrays laid out for memory mapping."""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from asr_cli.errors import InputError
from asr_cli.files import PathLike, atomic_write
from asr_cli.integrity import check_format_version
from asr_cli.lm.trie import SPECIAL_TOKENS, UNITS, Int32Array, NgramTables

MAGIC = b"\x89asr n-gram model\n"
FORMAT_VERSION = 1
ALIGNMENT = 64
_KEYS_WITHOUT_CHECKSUM = {"version", "unit", "nodes", "contexts", "words"}  # also a valid version 1 header
_CHECKSUM_BLOCK_LENGTH, _CHECKSUM_BLOCK_COUNT = 1 << 14, 64


def write_binary(tables: NgramTables, words: Sequence[str], unit: str, path: PathLike) -> None:
    header = {
        "version": FORMAT_VERSION,
        "unit": unit,
        "nodes": len(tables.words),
        "contexts": len(tables.backoffs),
        "checksum": _compute_checksum(tables, words, unit),
        "words": list(words),
    }
    prefix = MAGIC + json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(prefix + b" " * (-(len(prefix) + 1) % ALIGNMENT) + b"\n")
        for array in tables:
            file.write(array.data)


def read_binary(path: PathLike) -> tuple[NgramTables, list[str], str]:
    """Return the memory-mapped trie, the vocabulary and the token unit."""
    with Path(path).open("rb") as file:
        if file.readline() != MAGIC:
            raise InputError(path, "is a compressed compiled LM, which cannot be memory-mapped; decompress it")
        try:
            header = json.loads(file.readline())
            check_format_version(path, header["version"], FORMAT_VERSION)
            data = np.asarray(np.memmap(file, "<i4", "r", offset=file.tell()))
            lm = _split_tables(data, header["nodes"], header["contexts"]), header["words"], header["unit"]
            _validate_structure(*lm)
            if header.keys() != _KEYS_WITHOUT_CHECKSUM and header["checksum"] != _compute_checksum(*lm):
                raise ValueError("checksum mismatch")
            return lm
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(path, "is damaged or truncated; copy or build it again") from error


def _compute_checksum(tables: NgramTables, words: Sequence[str], unit: str) -> int:
    """Return the CRC-32 of the unit, the vocabulary and about 4 MB of evenly spaced blocks of each array."""
    checksum = zlib.crc32("\n".join([unit, *words]).encode())
    for array in tables:
        for start in range(0, len(array), max(_CHECKSUM_BLOCK_LENGTH, len(array) // _CHECKSUM_BLOCK_COUNT)):
            checksum = zlib.crc32(array[start : start + _CHECKSUM_BLOCK_LENGTH].data, checksum)
    return checksum


def _split_tables(data: Int32Array, node_count: int, context_count: int) -> NgramTables:
    if not (0 < context_count <= node_count and len(data) == 3 * node_count + 2 * context_count + 1):
        raise ValueError("the file size does not match the header")
    offsets = np.cumsum([node_count, node_count, node_count, context_count])
    words, log_probs, suffixes, backoffs, first_children = np.split(data, offsets)
    return NgramTables(words, log_probs.view("<f4"), suffixes, backoffs.view("<f4"), first_children)


def _validate_structure(tables: NgramTables, words: list[str], unit: str) -> None:
    """Check only the invariants that the kernels rely on. A full scan would cancel the benefit of memory mapping."""
    order_starts = tables.get_order_starts()
    if not (
        unit in UNITS
        and tuple(words[: len(SPECIAL_TOKENS)]) == SPECIAL_TOKENS
        and order_starts[:2] == [1, len(words) + 1]
        and order_starts[-2:] == [len(tables.backoffs), len(tables.words)]
        and np.diff(order_starts).min() > 0
        and np.isfinite(tables.log_probs[1 : len(words) + 1]).all()
    ):
        raise ValueError("inconsistent tables")
