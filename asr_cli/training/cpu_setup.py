"""Allocator and thread settings for many small training steps."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # from glibc's malloc.h
# oneDNN would keep a thousand kernels, with their buffers, for batch shapes that seldom recur.
_KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64", "LRU_CACHE_CAPACITY": "16"}


@contextmanager
def configure_training_process() -> Iterator[None]:
    """Disable torch's intra-op threads, and retain freed memory, whose page faults cost a tenth of each step."""
    if platform.libc_ver()[0] == "glibc":
        for parameter, value in ((_M_TRIM_THRESHOLD, 1 << 30), (_M_TOP_PAD, 1 << 26), (_M_MMAP_THRESHOLD, 1 << 25)):
            ctypes.CDLL(None).mallopt(parameter, value)
    for name, capacity in _KERNEL_CACHES.items():
        os.environ.setdefault(name, capacity)
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
