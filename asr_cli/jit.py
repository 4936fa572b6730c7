"""Numba compilation. Machine code is cached beside the source or, if that is read-only, in the user's cache."""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np
from numba import njit
from numba.core import event

to_int64 = cast(Callable[[Any], int], np.int64)
"""Cast a kernel argument, so that the kernel is not compiled once for each integer type."""


def compile_cached[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    try:
        # Numba unpickles a cache index before it checks its age, which fails if an argument's class has since moved.
        # With the source's checksum in the name, an upgrade never opens the indexes that an older version left.
        function.__qualname__ += f"_{zlib.crc32(Path(function.__code__.co_filename).read_bytes()):x}"
        return cast(Function, njit(cache=True, nogil=True, **options)(function))
    except (RuntimeError, OSError):  # no source file, or no writeable cache directory, as in some containers
        return cast(Function, njit(nogil=True, **options)(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that allocates no arrays. Numba's reference counting is disabled: it would halve the speed."""
    return compile_cached(function, error_model="numpy", _nrt=False)


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined into each caller."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, njit(forceinline=True, error_model="numpy", **options)(function))


class _CompilationLogger(event.Listener):
    _has_logged = False

    def on_start(self, started: Any) -> None:
        if not self._has_logged and started.data["dispatcher"].py_func.__module__.startswith("asr_cli."):
            self._has_logged = True
            logging.getLogger(__name__).info("Compiling for this machine, which takes a moment the first time only.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompilationLogger())
