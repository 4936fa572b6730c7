"""The overwrite policy: the one place that decides whether a command may write to a path."""

import filecmp
import logging
import os
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from pathlib import Path

from asr_cli.audio.discovery import has_audio_suffix
from asr_cli.errors import InputError, UsageError
from asr_cli.files import atomic_write
from asr_cli.provenance import Provenance, mark_edited, read_provenance, write_provenance

logger = logging.getLogger(__name__)


class ProtectedFileError(InputError):
    """An output path holds a file that may not be replaced."""


@dataclass(frozen=True)
class OverwritePolicy:
    overwrite: bool = False
    input_files: Collection[Path] = ()
    input_directories: Collection[Path] = ()
    """Directories that are read as a whole, such as a model or a keyword index."""

    def check_writable(self, path: Path, provenance: Provenance) -> bool:
        """Raise unless an output with `provenance` may be written to `path`. Return whether to back up the old file.

        Inputs and recordings are never replaced. An empty file, or an unedited output with a compatible provenance,
        always is. Any other file needs `overwrite`, and is then backed up.
        """
        if path.is_dir():
            raise UsageError(f"the output {path} is a directory; give a file name")
        if not path.is_file():  # absent, a device or a pipe
            return False
        if _get_file_id(path) in self._input_file_ids:
            raise UsageError(f"the output {path} is also an input; choose another name")
        record = read_provenance(path)
        if record and not record.is_edited and provenance.is_compatible(record.provenance):
            return False
        if _is_recording(path, probe=self.overwrite):
            raise ProtectedFileError(path, "is a recording, which is never replaced; choose another output name")
        if not record and any(path.resolve().is_relative_to(root.resolve()) for root in self.input_directories):
            raise UsageError(f"the output {path} is part of an input directory; choose another name")
        if not record and path.stat().st_size == 0:
            return False
        if self.overwrite:
            return True
        # The hint to overwrite is given only where it cannot displace manual work or another recording's output.
        if not record:
            reason = "exists and is not a known output of asr; move it away, or choose another output name"
        elif record.is_edited:
            reason = "was edited after asr wrote it; move it away, or choose another output name"
        elif record.provenance.kind != provenance.kind:
            kinds = f"{record.provenance.kind}, not {provenance.kind}"
            reason = f"is another kind of output ({kinds}); choose another output name, or pass `overwrite=True`"
        elif provenance.source not in (None, record.provenance.source):
            reason = "already holds the output for a different recording or input; choose another output name"
        else:
            reason = "already holds the output for other shards, channels or segments; choose another output name"
        raise ProtectedFileError(path, reason)

    def write_file(
        self, path: Path, provenance: Provenance, on_commit: Callable[[Path], None] | None = None
    ) -> AbstractContextManager[Path]:
        """Yield a temporary path that replaces `path` atomically, if `check_writable` allows it when the block ends.

        `on_commit(temporary_path)` is called between that check and the rename.
        """
        return atomic_write(path, partial(self._commit, path, provenance, on_commit))

    def _commit(
        self,
        path: Path,
        provenance: Provenance,
        on_commit: Callable[[Path], None] | None,
        temporary_path: Path,
        target: Path,
    ) -> None:
        existed = target.is_file()
        is_identical = existed and filecmp.cmp(temporary_path, target, shallow=False)
        if is_identical and not self.overwrite and not read_provenance(target):
            return mark_edited(target, provenance)  # a copied output, or a typed transcript that happens to be equal
        if self.check_writable(path, provenance) and not is_identical:
            logger.info("Kept the previous %s as %s", path, _move_to_backup(target).name)
        if on_commit:
            on_commit(temporary_path)
        write_provenance(target, provenance, temporary_path)
        if not existed:
            try:
                return os.link(temporary_path, target)  # unlike a rename, it fails if another process was faster
            except FileExistsError:
                self.check_writable(path, provenance)
            except OSError:  # a file system without hard links
                pass
        temporary_path.replace(target)

    @cached_property
    def _input_file_ids(self) -> set[tuple[int, int]]:
        """Computed on first use: a corpus can have a million files, and most outputs do not exist yet."""
        return {_get_file_id(path) for path in set(self.input_files) if os.path.isfile(path)}  # noqa: PTH113


def _get_file_id(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _is_recording(path: Path, probe: bool) -> bool:
    """Decide by the suffix and, with `probe`, by whether the content can be opened as audio."""
    if has_audio_suffix(path) or has_audio_suffix(path.resolve()):
        return True
    if not probe:
        return False
    from asr_cli.audio.decode import AudioReader

    try:
        with AudioReader(path) as reader:
            return reader.source_rate > 0
    except InputError:
        return False


def _move_to_backup(path: Path) -> Path:
    candidates = (path.with_name(f"{path.name}.bak{number if number > 1 else ''}") for number in count(1))
    return path.rename(next(candidate for candidate in candidates if not os.path.lexists(candidate)))
