import pytest

from tests.synthetic_audio import (
    generate_sentences,
    synthesize_speech,
    write_audio,
    write_corpus,
)
from tests.training.helpers import run_training


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus", generate_sentences(12))


def test_cache_is_invalidated_by_changed_audio_or_feature_settings(corpus, tmp_path):
    def read_cache(**tables):
        run_training(corpus, tmp_path / "m", interrupt_step=1, tables=tables)
        (file,) = (tmp_path / "m/.training").glob("*.float16")
        return file.stat().st_mtime_ns, file.read_bytes()

    first = read_cache()
    assert read_cache(augmentation={"warp": 0.3}) == first
    write_audio(corpus.with_name("u3.wav"), synthesize_speech(generate_sentences(12)[3], seed=99))
    assert (second := read_cache())[1] != first[1]
    assert len(read_cache(features={"hop_ms": 5})[1]) > 1.9 * len(second[1])
