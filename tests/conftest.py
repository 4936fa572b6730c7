import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from asr_cli.cli.main import asr as asr_command
from tests.recipes import ROOT, make_tiny_recipe
from tests.synthetic_audio import generate_sentences, write_corpus


def pytest_addoption(parser):
    parser.addoption("--rounds", type=int, default=1, help="Multiplier for the trial counts in tests/faults.")


@pytest.fixture(scope="session", autouse=True)
def state_directory(tmp_path_factory):
    """Keep the provenance journal out of the user's home directory."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("XDG_STATE_HOME", str(directory := tmp_path_factory.mktemp("state")))
        yield directory


@pytest.fixture(scope="session")
def rounds(request):
    return request.config.getoption("rounds")


@pytest.fixture(scope="session")
def shared():
    """The directory of real speech and other projects' sample files."""
    directory = Path(os.environ.get("ASR_TEST_DATA", ROOT.parent / "shared"))
    if not (directory / "formats").is_dir():
        pytest.skip(f"no sample data at {directory}; point ASR_TEST_DATA to it")
    return directory


@pytest.fixture(scope="session")
def asr():
    """Run the command line in this process. A traceback fails the test."""

    def run_command(*arguments, input=None):
        return CliRunner().invoke(
            asr_command, [str(argument) for argument in arguments], input=input, catch_exceptions=False
        )

    return run_command


@pytest.fixture(scope="session")
def toy_corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("toy"), generate_sentences(60))


@pytest.fixture(scope="session")
def toy_dev(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("toy-dev"), generate_sentences(10, seed=1))


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory, toy_corpus, toy_dev):
    """A model trained on the toy language of `tests.synthetic_audio`."""
    from asr_cli import train

    output_directory = tmp_path_factory.mktemp("models") / "Données é"
    return train(toy_corpus, output_directory, dev=toy_dev, config=make_tiny_recipe(steps=600), device="cpu").path
