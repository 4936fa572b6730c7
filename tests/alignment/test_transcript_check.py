import shutil

from asr_cli.alignment.transcript_check import find_transcript_mismatches
from asr_cli.corpus.reading import read_corpus
from tests.synthetic_audio import write_jsonl


def test_wrong_reference_has_the_highest_cost(toy_model, toy_dev, tmp_path):
    corpus = shutil.copytree(toy_dev.parent, tmp_path / "corpus") / toy_dev.name
    write_jsonl(corpus, [{"id": "wrong", "audio_filepath": "u0.wav", "text": "oka oka zz"}], "a")
    worst, second = find_transcript_mismatches(toy_model, read_corpus(corpus).utterances, 2)
    assert worst.utterance.id == "wrong"
    assert worst.cost > 1 > second.cost
