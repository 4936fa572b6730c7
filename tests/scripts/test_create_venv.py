"""`scripts/create-venv` selects an interpreter. The interpreters and installers are mocks."""

import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/create-venv"
VERSION = "3.99"
MOCK_PYTHON = """
case $* in
*realpath*) echo {path} ;;
-c*) echo {version} ;;
*) rm -rf "$4"; mkdir -p "$4/bin"; echo {path} > "$4/pyvenv.cfg"; cp {path} "$4/bin/python"; cp {path} "$4/bin/pip" ;;
esac
"""


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def write_python(path, version=VERSION):
    return write_script(path, MOCK_PYTHON.format(path=path, version=version))


@pytest.fixture
def home(tmp_path):
    """A home directory whose `bin` has basic utilities and a `python3` of another version."""
    write_python(tmp_path / "bin/python3", "3.15")
    for name in ("cat", "cp", "ls", "mkdir", "rm"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    return tmp_path


def run_script(home, version=VERSION, **variables):
    environment = {"HOME": home, "PATH": home / "bin", **variables}
    return subprocess.run([SCRIPT, home / "venv", version], env=environment, capture_output=True, text=True)


def get_base_interpreter(home):
    return Path((home / "venv/pyvenv.cfg").read_text().strip())


@pytest.mark.parametrize("location", [f"bin/python{VERSION}", "bin/python3", f".pyenv/versions/{VERSION}.1/bin/python"])
def test_installed_interpreter_is_found_despite_inactive_pyenv_shim(home, location):
    write_script(home / f"bin/python{VERSION}", "echo 'pyenv: version is not installed' >&2; exit 1")
    expected = write_python(home / location)
    result = run_script(home)
    assert (result.returncode, result.stderr, get_base_interpreter(home)) == (0, "", expected)


def test_uv_downloads_missing_interpreter(home):
    expected = write_python(home / "uv/python")
    write_script(
        home / "bin/uv", f'case $2 in install) mkdir "$HOME/done";; *) [ -d "$HOME/done" ] && echo {expected};; esac'
    )
    assert run_script(home).returncode == 0
    assert get_base_interpreter(home) == expected


def test_conda_downloads_interpreter_if_uv_fails(home):
    expected = write_python(home / "conda/python")
    write_script(home / "bin/uv", "exit 1")
    write_script(home / "bin/conda", f'mkdir -p "$5/bin"; cp {expected} "$5/bin"')
    assert run_script(home).returncode == 0
    assert get_base_interpreter(home) == expected


def test_missing_interpreter_gives_one_line_with_the_fix(home):
    result = run_script(home)
    (message,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert f"pyenv install {VERSION}" in message


def test_python_variable_has_priority_and_is_validated(home):
    write_python(home / f"bin/python{VERSION}")
    assert f"is not Python {VERSION}" in run_script(home, PYTHON="python3").stderr
    expected = write_python(home / "other/python")
    run_script(home, PYTHON=expected)
    assert get_base_interpreter(home) == expected


def test_environment_is_recreated_only_if_its_version_differs(home):
    run_script(home, "3.15")
    (stamp := home / "venv/installed").touch()
    assert run_script(home, "3.15").returncode == 0
    assert stamp.exists()
    expected = write_python(home / f"bin/python{VERSION}")
    assert "Recreating" in run_script(home).stderr
    assert get_base_interpreter(home) == expected
    assert not stamp.exists()


def test_directory_that_is_not_an_environment_is_left_intact(home):
    write_python(home / f"bin/python{VERSION}")
    notes = write_script(home / "venv/notes.txt", "text")
    assert "not a virtual environment" in run_script(home).stderr
    assert notes.exists()
