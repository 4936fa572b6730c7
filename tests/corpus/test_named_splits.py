import pytest

from asr_cli.corpus.manifest import write_manifest
from asr_cli.corpus.reading import CorpusOptions, read_corpus, read_training_corpora
from asr_cli.errors import InputError
from tests.corpus.samples import create_empty_files, get_texts, write_file


def write_spontaneous_speech(directory, splits=("train", "dev", "test", "")):
    create_empty_files(directory / "audios", *(f"{index}.mp3" for index in range(len(splits))))
    rows = [f"s{index}\t{index}.mp3\t900\tSay it.\tword {index}\t{split}" for index, split in enumerate(splits)]
    header = "client_id\taudio_file\tduration_ms\tprompt\ttranscription\tsplit"
    return write_file(directory / "ss-corpus-qu.tsv", "\n".join([header, *rows]))


def list_ids(corpora):
    return [corpus and "".join(get_texts(corpus)) for corpus in corpora]


def test_all_rows_are_read_with_their_audio(tmp_path):
    utterances = read_corpus(write_spontaneous_speech(tmp_path)).utterances
    assert [(each.audio, each.duration) for each in utterances] == [
        (tmp_path / f"audios/{n}.mp3", None) for n in range(4)
    ]


@pytest.mark.parametrize(
    ("splits", "expected"),
    [
        (("train", "dev", "test", ""), ["0", "1"]),
        (("train-clean", "Validation", "TEST", "train.other"), ["03", "1"]),
        (("", "eval", ""), ["02", None]),
        (("a", "b"), ["01", None]),
    ],
)
def test_training_reads_neither_dev_nor_test_rows(tmp_path, splits, expected):
    assert (
        list_ids(read_training_corpora([write_spontaneous_speech(tmp_path, splits)], [], CorpusOptions())) == expected
    )


def test_same_table_as_dev_set_gives_its_dev_rows(tmp_path):
    table = write_spontaneous_speech(tmp_path)
    assert list_ids(read_training_corpora([table], [table], CorpusOptions())) == ["0", "1"]


def test_requested_splits_replace_the_default(tmp_path):
    table = write_spontaneous_speech(tmp_path)
    assert list_ids(read_training_corpora([table], [], CorpusOptions(splits=("dev", "unassigned")))) == ["13", None]
    with pytest.raises(InputError, match="no split 'tset', only train"):
        read_corpus(table, CorpusOptions(splits=("tset",)))


def test_test_rows_alone_are_not_a_training_set(tmp_path):
    with pytest.raises(InputError, match="no train split"):
        read_corpus(write_spontaneous_speech(tmp_path, ["test"]), role="train")


def test_split_survives_conversion(tmp_path):
    write_manifest(tmp_path / "all.jsonl", read_corpus(write_spontaneous_speech(tmp_path)).utterances)
    assert list_ids(read_training_corpora([tmp_path / "all.jsonl"], [], CorpusOptions())) == ["0", "1"]
