"""Format versions and checksums of stored files."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from asr_cli.errors import InputError
from asr_cli.files import PathLike, open_bytes, read_lines, read_text, write_text
from asr_cli.serialization import from_dict, to_dict

CHECKSUMS_FILE = "SHA256SUMS"


def check_format_version(path: PathLike, version: object, max_version: int) -> None:
    """Raise `InputError` for a version above `max_version`, and ValueError for one that no release can have written."""
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"format_version must be an integer >= 1, got {version!r}")
    if version > max_version:
        raise InputError(path, f"has format version {version}, from a newer asr; upgrade to open it")


def read_spec[Spec](path: Path, schema: type[Spec], max_version: int) -> Spec:
    """Read the versioned JSON file that describes its directory."""
    try:
        values = json.loads(read_text(path))
        check_format_version(path.parent, dict(values).get("format_version"), max_version)
        return from_dict(schema, values)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(path, f"is damaged: {error}") from error


def write_spec(path: Path, spec: Any) -> None:
    write_text(path, json.dumps(to_dict(spec), ensure_ascii=False, indent=2) + "\n")


def write_checksums(directory: Path, paths: Iterable[Path]) -> None:
    """Write the checksums of `paths` in the format of ``sha256sum --check``."""
    lines = (f"{_compute_sha256(path)}  {path.relative_to(directory).as_posix()}\n" for path in paths)
    write_text(directory / CHECKSUMS_FILE, "".join(lines))


def verify_checksums(directory: Path, name: str) -> Path:
    """Verify every listed checksum of the file or subdirectory `name`, and return its path."""
    for line in read_lines(directory / CHECKSUMS_FILE) if (directory / CHECKSUMS_FILE).exists() else ():
        expected, _, listed_name = line.partition("  ")
        if f"{listed_name}/".startswith(f"{name}/") and _compute_sha256(directory / listed_name) != expected:
            raise InputError(
                directory / listed_name, f"is damaged: its checksum differs from {CHECKSUMS_FILE}; copy it again"
            )
    return directory / name


def _compute_sha256(path: Path) -> str:
    with open_bytes(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
