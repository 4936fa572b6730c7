"""Provenance records: proof that a file is an unedited output of this program, and of which audio.

Formats such as plain text have no room for a marker, so the record is kept outside the file's content, twice:

- in an extended attribute, which follows the file when it is moved, where the platform and file system have them;
- in a journal in the user's state directory, keyed by path, which also survives editors that save by renaming.

Both are best effort. A file without a record counts as the user's own, which is the safe side.
"""

import hashlib
import json
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from asr_cli.errors import InputError

_ATTRIBUTE_NAME = "user.asr-cli.provenance"


@dataclass(frozen=True)
class Provenance:
    kind: str
    """The kind of output, such as "transcript". It is stored, and shown in messages."""
    source: str | None = None
    """A digest of the recording that the file was made from."""
    selection: str | None = None
    """The part of the input that was processed: a channel, a list of segments or a shard."""

    def is_compatible(self, recorded: "Provenance") -> bool:
        """Whether `recorded` equals this provenance. A field that is None here matches any value."""
        return (
            self.kind == recorded.kind
            and self.source in (None, recorded.source)
            and self.selection in (None, recorded.selection)
        )


@dataclass(frozen=True)
class ProvenanceRecord:
    provenance: Provenance
    is_edited: bool


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_recording(path: Path) -> str:
    """Return the `source` for a recording. A pipe can be read only once, so it gets a value that matches no other."""
    try:
        return hash_file(path) if stat.S_ISREG(path.stat().st_mode) else secrets.token_hex(32)
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error


def hash_text(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def read_provenance(path: Path) -> ProvenanceRecord | None:
    """Return the record that matches the content of `path`, else its latest record, else None."""
    content_digest, latest = None, None
    for recorded_digest, provenance in _read_entries(path):
        content_digest = content_digest or hash_file(path)
        if recorded_digest in (content_digest, None):
            return ProvenanceRecord(provenance, is_edited=recorded_digest is None)
        latest = latest or provenance
    return ProvenanceRecord(latest, is_edited=True) if latest else None


def write_provenance(path: Path, provenance: Provenance, temporary_path: Path) -> None:
    """Record the provenance of `temporary_path`, which is about to be renamed to `path`."""
    _write_entry(path, temporary_path, hash_file(temporary_path), provenance)


def mark_edited(path: Path, provenance: Provenance | None = None) -> None:
    """Make `path` count as the user's work, whatever its content is. `provenance` defaults to the recorded one."""
    if provenance is None and (record := read_provenance(path)):
        provenance = record.provenance
    if provenance:
        _write_entry(path, path, None, provenance)


def _write_entry(path: Path, attribute_path: Path, content_digest: str | None, provenance: Provenance) -> None:
    entry = json.dumps([content_digest, provenance.kind, provenance.source or "", provenance.selection or ""]).encode()
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(attribute_path, _ATTRIBUTE_NAME, entry)
    with suppress(OSError, RuntimeError):  # RuntimeError: no home directory
        journal_path, key = _locate_journal(path)
        journal_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with journal_path.open("ab") as journal:
            journal.write(b"\n" + key + entry)  # the newline comes first, to terminate an entry that was cut short


def _read_entries(path: Path) -> Iterator[tuple[str | None, Provenance]]:
    """Yield (content digest, provenance), latest first. Older entries matter if a run was killed before its rename."""
    for entry in _read_raw_entries(path):
        try:
            content_digest, kind, source, selection = json.loads(entry)
        except (ValueError, TypeError):
            continue
        yield content_digest, Provenance(kind, source, selection)


def _read_raw_entries(path: Path) -> Iterator[bytes]:
    if sys.platform == "linux":
        with suppress(OSError):
            yield os.getxattr(path, _ATTRIBUTE_NAME)
    with suppress(OSError, RuntimeError):
        journal_path, key = _locate_journal(path)
        lines = journal_path.read_bytes().splitlines()
        yield from (line.removeprefix(key) for line in reversed(lines) if line.startswith(key))


def _locate_journal(path: Path) -> tuple[Path, bytes]:
    """Return the journal file and the key for `path`. There are 256 journal files, so that a lookup reads little."""
    key = hash_text(os.path.normcase(path.resolve()))[:32]
    state_directory = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return state_directory / "asr-cli" / "provenance" / key[:2], key.encode()
