"""A Python 3.12 environment for the decoder comparison, because Flashlight has no wheel for a later version."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

from benchmarks.harness import ROOT

PYTHON_VERSION = "3.12"
DIRECTORY = ROOT / "build/search-peers"
PEERS = ("flashlight-text==0.0.7", "kenlm==0.3.0", "pygtrie")
PYCTCDECODE = "pyctcdecode==0.5.0"  # installed without dependencies, because it pins NumPy below 2
_UNUSED_PREFIXES = ("torch", "transformers", "onnx", "huggingface")  # the comparison decodes stored log-probabilities


def enter_peer_environment(module: str) -> None:
    """Restart this process as `python -m module` in the peers' environment, unless it is running there."""
    if Path(sys.prefix).resolve() != DIRECTORY.resolve():
        python = _create_environment()
        os.execv(python, [python, "-m", module, *sys.argv[1:]])


def _create_environment() -> Path:
    """Create or update the environment, and return its interpreter."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHON"}
    if status := subprocess.call([ROOT / "scripts/create-venv", DIRECTORY, PYTHON_VERSION], env=variables):
        sys.exit(status)
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    requirements = [requirement for requirement in dependencies if not requirement.startswith(_UNUSED_PREFIXES)]
    python = DIRECTORY / "bin/python"
    for arguments in ([*requirements, *PEERS], ["--no-deps", PYCTCDECODE]):
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-warn-conflicts", *arguments], check=True)
    return python
