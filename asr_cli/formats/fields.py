"""Line reading and field parsing for all formats. A bad value raises ValueError; the reader adds the location."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from asr_cli.errors import InputError
from asr_cli.files import COMPRESSORS, open_bytes, read_lines

MAX_SECONDS = 1_000_000
MAX_DOCUMENT_BYTES = 100_000_000

_DECIMAL_COMMA = re.compile(r"\d+,\d+")
_CLOCK_TIME = re.compile(r"(?:(\d{1,2}):)?(\d{1,3}):([0-5]?\d(?:[.,]\d+)?)")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def strip_compression_suffix(path: Path) -> Path:
    """The path without a compressor's suffix."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSORS else path


def get_format_suffix(path: Path) -> str:
    return strip_compression_suffix(path).suffix.lower()


def read_numbered_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    return [
        (line_number, stripped) for line_number, line in enumerate(read_lines(path), 1) if (stripped := line.strip())
    ]


def read_keyed_lines(path: Path) -> Iterator[tuple[int, str, str]]:
    """The number, first word and rest of each line."""
    for line_number, line in read_numbered_lines(path):
        key, *rest = line.split(maxsplit=1)
        yield line_number, key, "".join(rest)


def read_document(path: Path) -> bytes:
    """A file that has to be parsed in one piece."""
    with open_bytes(path) as file:
        data = file.read(1 << 16)  # reading the maximum size in one call would allocate it for every small file
        if len(data) == 1 << 16:
            data += file.read(MAX_DOCUMENT_BYTES)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise InputError(path, f"is larger than the limit of {MAX_DOCUMENT_BYTES // 10**6} MB; split it")
    return data


def parse_seconds(value: str, name: str, decimal_comma: bool = False, units_per_second: float = 1) -> float:
    """`decimal_comma` says that the file's locale writes one, so that ``1,250`` cannot mean 1250."""
    if "," in value and _DECIMAL_COMMA.fullmatch(value):
        if not decimal_comma and _MAYBE_THOUSANDS.fullmatch(value):
            raise ValueError(f"{name} {value!r} is ambiguous; write a decimal point and no thousands separator")
        value = value.replace(",", ".")
    try:
        seconds = float(value) / units_per_second
    except ValueError:
        raise ValueError(f"{name} {value!r} is not a number of seconds") from None
    if not 0 <= seconds <= MAX_SECONDS:
        raise ValueError(f"{name} {value!r} is not between 0 and {MAX_SECONDS:,} seconds")
    return seconds


def parse_clock_time(value: str, name: str) -> float:
    """The seconds of ``mm:ss`` or ``hh:mm:ss``, with any decimals."""
    if not (match := _CLOCK_TIME.fullmatch(value)):
        raise ValueError(f"{name} {value!r} is neither seconds nor a time such as 00:01:02.5")
    return round(3600 * int(match[1] or 0) + 60 * int(match[2]) + float(match[3].replace(",", ".")), 7)


def compute_duration(start: float, end: float) -> float:
    if end < start:
        raise ValueError(f"ends at {end:g} s, before it starts at {start:g} s")
    return round(end - start, 7)


@lru_cache
def parse_channel(value: str) -> int:
    """``1`` or ``A`` is the first channel."""
    if value.upper() in ("A", "B"):
        return "AB".index(value.upper()) + 1
    if not re.fullmatch(r"[1-9]\d?(\.0+)?", value):
        raise ValueError(f"channel {value!r} is not A, B or a number from 1")
    return int(float(value))
