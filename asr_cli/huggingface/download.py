"""Resolving a model's name, ``ID[@REVISION][:LANGUAGE]`` or ``DIRECTORY[:LANGUAGE]``, to Hugging Face files on disk."""

import logging
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from asr_cli.errors import AsrError, InputError
from asr_cli.files import PathLike

if TYPE_CHECKING:
    from asr_cli.huggingface.checkpoint import Checkpoint

DEFAULT_MODEL = "nvidia/parakeet-ctc-0.6b"
DEFAULT_MODEL_SIZE = "2.3 GB"
RECOMMENDED_FRONTEND = "openai/whisper-small"

HUB_ID = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>\w[\w./+-]*))?", re.ASCII)
_LANGUAGE_SUFFIX = re.compile(r"(.{2,}):([\w-]+)")  # a single character before the colon is a Windows drive
_METADATA_PATTERNS = ["*.json", "tokenizer.model"]  # neither code nor pickles
_OPTIONAL_TOKENIZER_FILES = ["merges.txt", "vocab.txt", "spiece.model"]  # redundant where there is a tokenizer.json
logger = logging.getLogger("asr_cli")


def resolve_checkpoint(
    name: PathLike, may_download: Callable[[str], bool] | None = None, *, is_ctc: bool = True
) -> "Checkpoint | None":
    """Return a validated Hugging Face model, or None if `name` is neither its directory nor a Hub ID.

    The Hub is contacted only if the model is not cached and `may_download`, if given, returns True for `name`. Unless
    `is_ctc`, only the model's encoder is needed.
    """
    location, language = os.fspath(name), None
    if not Path(location).exists() and (suffix_match := _LANGUAGE_SUFFIX.fullmatch(location)):
        location, language = suffix_match.groups()
    path = Path(location)
    if (path / "model.json").exists():
        if language:
            raise InputError(location, f"has no language adapters; remove ':{language}' from its name")
        return None
    from asr_cli.huggingface.checkpoint import CONFIG_FILE, Checkpoint

    if (path / CONFIG_FILE).is_file():
        checkpoint = Checkpoint(location, path, language)
        checkpoint.validate_config(is_ctc)
    elif isinstance(name, str) and HUB_ID.fullmatch(location) and not path.exists():
        checkpoint = _resolve_hub_id(Checkpoint(location, path, language), may_download, is_ctc)
    else:
        return None
    checkpoint.validate_weights()
    return checkpoint


def _resolve_hub_id(requested: "Checkpoint", may_download: Callable[[str], bool] | None, is_ctc: bool) -> "Checkpoint":
    """Download in stages, so that an unusable model is rejected before its large files are fetched."""
    from huggingface_hub.utils.tqdm import disable_progress_bars

    from asr_cli.huggingface.checkpoint import LM_PATTERNS, WEIGHTS_PATTERN

    name, is_confirmed = requested.name, False
    repository, _, revision = name.partition("@")

    def download_files(patterns: list[str], revision: str | None) -> Path:
        nonlocal is_confirmed
        if not is_confirmed and may_download and not may_download(name):
            raise AsrError(f"{name} was not downloaded; give a model directory instead")
        is_confirmed = True
        return _download_snapshot(name, repository, revision, patterns)

    snapshot = _find_cached_snapshot(repository, revision or None)
    if snapshot is None or not replace(requested, path=snapshot).has_weights:
        # A mistyped local path must not be sent to the Hub. A revision marks the name as a Hub ID.
        if requested.path.parent.is_dir() and not revision and name not in (DEFAULT_MODEL, RECOMMENDED_FRONTEND):
            suffix = f":{requested.language}" if requested.language else ""
            raise InputError(
                name, f"no such model directory; for the Hub model of this name, write {name}@main{suffix}"
            )
        with disable_progress_bars():
            snapshot = download_files([*_METADATA_PATTERNS, *_OPTIONAL_TOKENIZER_FILES], revision or None)
    checkpoint, commit_hash = replace(requested, path=snapshot), snapshot.name
    checkpoint.validate_config(is_ctc)
    if not (checkpoint.has_weights and checkpoint.has_adapter):
        download_files([WEIGHTS_PATTERN, *checkpoint.adapter_files], commit_hash)
        checkpoint.validate_weights()
    if is_ctc and checkpoint.declares_lm and not checkpoint.find_lm():
        was_cached = not is_confirmed
        try:
            download_files(LM_PATTERNS, commit_hash)
        except AsrError as error:
            if not was_cached:
                raise
            logger.warning("Decoding without the model's LM, which is not in the cache. %s", error)
    return checkpoint


def _find_cached_snapshot(repository: str, revision: str | None) -> Path | None:
    from huggingface_hub import snapshot_download

    try:
        path = snapshot_download(
            repository, revision=revision, allow_patterns=_METADATA_PATTERNS, local_files_only=True
        )
    except (OSError, ValueError):
        return None
    return Path(path) if Path(path, "config.json").exists() else None


def _download_snapshot(name: str, repository: str, revision: str | None, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    logging.getLogger("huggingface_hub._snapshot_download").addFilter(_is_relevant_record)
    try:
        return Path(snapshot_download(repository, revision=revision, allow_patterns=patterns))
    except Exception as error:  # its HTTP client's errors share no base class with its own
        raise InputError(name, _explain_download_error(error, repository, revision)) from error


def _is_relevant_record(record: logging.LogRecord) -> bool:
    """Missing weights get an error that names the fix, so the client's warning about them is dropped."""
    return not record.getMessage().startswith("No files matched")


def _explain_download_error(error: Exception, repository: str, revision: str | None) -> str:
    from huggingface_hub import constants, errors

    login = "log in with hf auth login, or set HF_TOKEN"
    cause = (error.__cause__ or error) if isinstance(error, errors.LocalEntryNotFoundError) else error
    if isinstance(cause, errors.GatedRepoError):
        return f"is gated; request access at {constants.ENDPOINT}/{repository}, then {login}"
    if isinstance(cause, errors.RevisionNotFoundError):
        return f"has no revision {revision!r}; name a branch, a tag, a commit hash or refs/pr/N"
    if isinstance(cause, errors.RepositoryNotFoundError):
        return f"is neither a local directory nor a public model on the Hub; check the spelling or, if private, {login}"
    if isinstance(cause, errors.OfflineModeIsEnabled):
        return "is not in the Hugging Face cache, and HF_HUB_OFFLINE forbids a download; unset it"
    if isinstance(cause, errors.HfHubHTTPError) and cause.response.status_code in (401, 403):
        return f"the Hub denied access (HTTP {cause.response.status_code}); check the spelling, or {login}"
    reason = str(cause).strip().partition("\n")[0].rstrip(".") or type(cause).__name__
    return f"is not a local directory, and its download from the Hub failed: {reason}; retry, or give a model directory"
