import pytest

from asr_cli import Recognizer


@pytest.fixture(scope="session")
def recognizer(toy_model):
    return Recognizer.load(toy_model)
