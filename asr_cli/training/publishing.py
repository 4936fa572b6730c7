"""Moves a finished model into the output directory, replacing all of an earlier model and nothing else."""

import json
from collections.abc import Collection
from contextlib import suppress
from itertools import count
from pathlib import Path

from asr_cli.errors import InputError
from asr_cli.files import write_text
from asr_cli.integrity import CHECKSUMS_FILE
from asr_cli.model_io import directory as files
from asr_cli.model_io.audio_hashes import AUDIO_HASHES_FILE
from asr_cli.model_io.directory import ModelDirectory
from asr_cli.recognition.tuning import EARLIER_DEV_LISTS_PATTERN, TUNED_LM_PATTERN, TUNING_HISTORY_FILE
from asr_cli.reporting import Reporter
from asr_cli.training.checkpoint import Workspace
from asr_cli.training.metrics import CURVES_FILE, METRICS_FILE

DEV_SPLIT_FILE = "dev-split.json"

_JOURNAL_FILE = "model-files.json"
_COMMON_PATTERNS = (
    files.SPEC_FILE,
    files.WEIGHTS_FILE,
    files.ONNX_FILE,
    files.LM_FILE,
    files.DEV_NBEST_FILE,
    files.PSEUDO_LABELS_FILE,
    CHECKSUMS_FILE,
    METRICS_FILE,
    CURVES_FILE,
    DEV_SPLIT_FILE,
    AUDIO_HASHES_FILE,
    TUNING_HISTORY_FILE,
    TUNED_LM_PATTERN,
    EARLIER_DEV_LISTS_PATTERN,
)
_HUB_ENCODER_PATTERNS = ("model*.safetensors", "model.safetensors.index.json", "config.json", "*processor_config.json")


def publish_model(
    staged: ModelDirectory, workspace: Workspace, input_paths: Collection[Path], reporter: Reporter
) -> ModelDirectory:
    """Move the files of `staged` to `workspace.output_directory`.

    ``model.json`` is removed first and written last, so that a mixture of two models never loads. Meanwhile a journal
    lists the files that belong to either model, for a run that resumes. Any other file is the user's, as is any of
    `input_paths`: it is renamed if the new model needs its name, and is otherwise left alone.
    """
    output_directory, journal = workspace.output_directory, workspace.directory / _JOURNAL_FILE
    new_names = [path.relative_to(staged.path).as_posix() for path in staged.path.rglob("*") if path.is_file()]
    old_names = {path.relative_to(output_directory).as_posix() for path in _list_model_files(output_directory)}
    if journal.exists():
        old_names.update(json.loads(journal.read_bytes()))
    inputs = {path.resolve() for path in input_paths}
    old_names = {name for name in old_names if (output_directory / name).resolve() not in inputs}
    for name in new_names:
        path = output_directory / name
        if path.parent.is_file():
            _rename_to_backup(path.parent, reporter)
        if name not in old_names and path.exists():
            _rename_to_backup(path, reporter)
    write_text(journal, json.dumps([*old_names, *new_names]))
    for name in sorted(old_names, key=lambda name: name != files.SPEC_FILE):
        (output_directory / name).unlink(missing_ok=True)
    for directory in sorted({parent for name in old_names for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):  # it holds files of the user's
            (output_directory / directory).rmdir()
    for name in sorted(new_names, key=lambda name: name == files.SPEC_FILE):
        (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (staged.path / name).replace(output_directory / name)
    return ModelDirectory(output_directory, staged.spec)


def _list_model_files(directory: Path) -> list[Path]:
    """Return the files that training and tuning wrote in `directory`; none if it holds no model."""
    patterns = list(_COMMON_PATTERNS)
    try:
        spec = ModelDirectory.open(directory).spec
    except InputError:
        if not ((directory / files.WEIGHTS_FILE).is_file() and (directory / files.LM_FILE).is_file()):
            return []
        has_frontend = False  # model.json is damaged, so only the files that every model has are known
    else:
        patterns += {"subwords": [files.SUBWORDS_FILE], "phones": [files.LEXICON_FILE]}.get(spec.unit_kind, [])
        has_frontend = spec.features.pretrained is not None
    paths = [path for pattern in patterns for path in directory.glob(pattern) if path.is_file()]
    if has_frontend and not (frontend := directory / files.FRONTEND_DIRECTORY).is_symlink():
        paths += _list_model_files(frontend)
        paths += [path for pattern in _HUB_ENCODER_PATTERNS for path in frontend.glob(pattern)]
    return paths


def _rename_to_backup(path: Path, reporter: Reporter) -> None:
    candidates = (path.with_name(f"{path.stem}.backup-{number}{path.suffix}") for number in count(1))
    backup = path.rename(next(candidate for candidate in candidates if not candidate.exists()))
    reporter.log_warning(f"Renamed {path} to {backup.name}, because the model has a file of that name")
