"""Hashes of the audio that a model was trained on, by which tuning recognises its training data."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from asr_cli.audio.samples import Samples
from asr_cli.files import read_lines, write_text

AUDIO_HASHES_FILE = "training-audio.txt"


def hash_samples(samples: Samples) -> str:
    """Hash decoded samples, so that a file's name, container and tags do not matter."""
    return hashlib.sha256(samples.tobytes()).hexdigest()[:12]


def read_audio_hashes(model_directory: Path) -> set[str]:
    """Return the empty set for a model without the file."""
    path = model_directory / AUDIO_HASHES_FILE
    return set(read_lines(path)) if path.exists() else set()


def write_audio_hashes(model_directory: Path, hashes: Iterable[str]) -> None:
    write_text(model_directory / AUDIO_HASHES_FILE, "".join(f"{value}\n" for value in sorted(set(hashes))))
