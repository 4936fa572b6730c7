"""Reading plain and compressed text files, atomic writes and directory locks."""

import bz2
import gzip
import lzma
import os
import secrets
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from asr_cli.errors import InputError

PathLike = str | os.PathLike[str]

COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_TEMPORARY_PREFIX = ".partial-"
_MAX_SUFFIX_LENGTH = 32
_ACL_ATTRIBUTE = "system.posix_acl_access"


@contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """Open `path` for reading, decompressing it according to its suffix."""
    try:
        with COMPRESSORS.get(Path(path).suffix.lower(), open)(path, "rb") as file:
            yield file
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(path, f"cannot be read: {getattr(error, 'strerror', None) or error}") from error


def decode_text(data: bytes, path: PathLike, first_line: int = 1) -> str:
    """Decode UTF-8, with or without a BOM. `path` and `first_line` locate `data` in error messages."""
    invalid_offset = data.find(b"\0")  # valid UTF-8, but it means UTF-16 without a BOM, or binary data
    try:
        if invalid_offset < 0:
            return data.decode("utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        invalid_offset = error.start
    raise InputError(path, "is not UTF-8 text; save it as UTF-8", first_line + data.count(b"\n", 0, invalid_offset))


def read_text(path: PathLike) -> str:
    """Return the text of a plain or compressed file, with line endings normalised to LF."""
    with open_bytes(path) as file:
        return decode_text(file.read(), path).replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: PathLike) -> list[str]:
    """Return the lines of a text file. Unlike `str.splitlines`, this does not split at Unicode separators."""
    text = read_text(path)
    return text.removesuffix("\n").split("\n") if text else []


@contextmanager
def atomic_write(path: PathLike, commit: Callable[[Path, Path], None] = os.replace) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has succeeded.

    It has the directory and the last two suffixes of `path`. A replaced file keeps its mode and, as far as the user
    may set them, its owner, group and ACL. `commit(temporary_path, target)` performs the final rename.
    """
    target = Path(path)
    if target.exists() and not target.is_file() and not target.is_dir():  # a device or a pipe cannot be replaced
        yield target
        return
    suffixes, target = "".join(target.suffixes[-2:])[-_MAX_SUFFIX_LENGTH:], target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f"{_TEMPORARY_PREFIX}{secrets.token_hex(4)}{suffixes}")
    try:
        mode = _create_with_permissions(temporary_path, target) if target.is_file() else None
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        if mode is not None:
            with suppress(OSError):  # FAT and some network file systems have no modes
                temporary_path.chmod(mode)
        commit(temporary_path, target)
    except OSError as error:
        raise InputError(path, f"cannot be written: {error.strerror or error}") from error
    except InputError as error:
        if error.path != temporary_path:
            raise
        raise InputError(path, error.reason) from error  # from a nested call
    finally:
        temporary_path.unlink(missing_ok=True)


def _create_with_permissions(path: Path, original: Path) -> int:
    """Create `path`, writable but no more visible than `original`, and return the mode of `original`."""
    status = original.stat()
    mode = stat.S_IMODE(status.st_mode)
    path.touch(0o600)
    if sys.platform != "win32":
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(path, owner, group)
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, _ACL_ATTRIBUTE, os.getxattr(original, _ACL_ATTRIBUTE))
    with suppress(OSError):
        path.chmod(mode | 0o600)
    return mode


@contextmanager
def atomic_write_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """Like `atomic_write`, but yield a binary file that compresses according to the suffix of `path`."""
    suffix = Path(path).suffix.lower()
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        if suffix == ".gz":  # without the file's name, which may be temporary; level 9 is much slower
            stream: Any = gzip.GzipFile("", "wb", 3, file, mtime=0)
        else:
            stream = COMPRESSORS[suffix](file, "wb") if suffix in COMPRESSORS else file
        with stream:
            yield stream


@contextmanager
def lock_directory(lock_path: Path, busy_error: InputError) -> Iterator[None]:
    """Lock the directory of `lock_path`, or raise `busy_error`, and delete temporary files left by a killed process."""
    import filelock

    lock_path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(lock_path).acquire(blocking=False)
    except filelock.Timeout:
        raise busy_error from None
    with lock:
        for stale_path in lock_path.parent.glob(f"{_TEMPORARY_PREFIX}*"):
            stale_path.unlink()
        yield


def escape_surrogates(text: str) -> str:
    """Replace the surrogates of a file name that is not UTF-8 with backslash escapes, as standard output does."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode("utf-8")


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(escape_surrogates(text), encoding="utf-8", newline="\n")
