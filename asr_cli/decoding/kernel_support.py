"""Caching, record types and arithmetic for the decoding kernels, which allocate nothing and check no index."""

import math
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from asr_cli import jit
from asr_cli.jit import inline_kernel, to_int64
from asr_cli.lm import trie

Record = Any
"""One element of a structured array. Assigning to its fields writes to the array."""
Array = Any

NEG_INF = -math.inf

_KERNEL_SOURCES = (*sorted(Path(__file__).parent.glob("*.py")), Path(trie.__file__), Path(jit.__file__))
_SOURCE_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in _KERNEL_SOURCES))


def entry_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile and cache a function that Python calls.

    Numba invalidates its cache only when the function's own file changes. The checksum in the name covers the callees.
    """
    function.__qualname__ += f"_{_SOURCE_CHECKSUM:x}"
    return jit.kernel(function)


def make_record_dtype(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


def get_hash_table_size(entry_count: int) -> int:
    """Return a power of two that keeps the load factor below 0.5."""
    return 1 << (2 * entry_count + 1).bit_length()


@inline_kernel
def hash_combine(key: int, value: int) -> int:
    """Hash `value` into `key`. Every bit of the result depends on the whole input."""
    product = (np.uint64(key) + np.uint64(value) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return to_int64(product ^ (product >> np.uint64(32)))


@inline_kernel
def log_add_exp(first: float, second: float) -> float:
    larger, smaller = max(first, second), min(first, second)
    return larger + math.log1p(math.exp(smaller - larger)) if smaller > larger - 16.0 else larger
