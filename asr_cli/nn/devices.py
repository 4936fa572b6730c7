"""Device selection and device capabilities."""

from functools import cache
from importlib.util import find_spec

import torch

from asr_cli.errors import UsageError


def choose_device(name: str = "auto") -> torch.device:
    """``auto`` is CUDA where there is a GPU, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (index or "0").isdecimal()):
        raise UsageError(f"unknown device {name!r}; choose auto, cpu, cuda or cuda:N")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise UsageError(f"there is no GPU {name!r} that torch {torch.__version__} can use; try `device='cpu'`")
    return torch.device(name)


def get_fast_dtype(device: torch.device) -> torch.dtype:
    """Return a 16-bit dtype if the hardware supports one. Emulated, it would be far slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


@cache
def supports_triton(device: torch.device) -> bool:
    """Triton needs compute capability 8.0, and torch installs it only on Linux."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8 and bool(find_spec("triton"))
