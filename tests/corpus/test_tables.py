import gzip
import subprocess
import sys

import pytest

from asr_cli.corpus.manifest import write_manifest
from asr_cli.corpus.reading import is_corpus, read_corpus
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import InputError
from tests.corpus.samples import create_empty_files, get_spans, get_texts, write_file, write_jsonl

SAVED_FORMS = {
    "clean": "path,sentence\nx/a.wav,sí señor\nx/b.wav,no\n",
    "bom and crlf": "\ufeffpath,sentence\r\nx/a.wav,sí señor\r\nx/b.wav,no\r\n",
    "semicolons": "path;sentence\nx/a.wav;sí señor\nx/b.wav;no\n",
    "tabs": "path\tsentence\nx/a.wav\tsí señor\nx/b.wav\tno",
    "other case": " Path , SENTENCE\nx/a.wav, sí señor\nx/b.wav, no\n",
    "blank rows": "\npath,sentence\n,\nx/a.wav,sí señor\n\nx/b.wav,no\n,\n",
    "title line": "My corpus, 2024\n\npath,sentence\nx/a.wav,sí señor\nx/b.wav,no\n",
    "separator hint": "sep=;\npath;sentence\nx/a.wav;sí señor\nx/b.wav;no\n",
    "backslashes": "path,sentence\nx\\a.wav,sí señor\n.\\x\\b.wav,no\n",
    "all quoted": '"path","sentence"\n"x/a.wav","sí señor"\n"x/b.wav","no"\n',
    "spare columns": ",sentence,path,,\n0,sí señor,x/a.wav,,\n1,no,x/b.wav,,\n",
    "two joined": "path,sentence\nx/a.wav,sí señor\npath,sentence\nx/b.wav,no\n",
    "deepspeech": "wav_filename,wav_filesize,transcript\nx/a.wav,1,sí señor\nx/b.wav,2,no\n",
}


@pytest.mark.parametrize("content", SAVED_FORMS.values(), ids=SAVED_FORMS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    create_empty_files(tmp_path, "x/a.wav", "x/b.wav")
    corpus = read_corpus(write_file(tmp_path / "list.csv", content))
    assert get_texts(corpus) == {"x/a": "sí señor", "x/b": "no"}
    assert [item.audio for item in corpus.utterances] == [tmp_path / "x/a.wav", tmp_path / "x/b.wav"]


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 3), ("utf-16", 1)])
def test_another_encoding_is_named_with_its_line(tmp_path, encoding, line):
    with pytest.raises(InputError, match=rf"list.csv:{line}: is not UTF-8"):
        read_corpus(write_file(tmp_path / "list.csv", "path,text\na.wav,no\nb.wav,sí\n", encoding))


@pytest.mark.parametrize(("header", "missing"), [("clip;text", "audio"), ("path;words", "text")])
def test_a_missing_column_prints_the_headers_found(tmp_path, header, missing):
    first, second = header.split(";")
    with pytest.raises(InputError, match=f"no {missing} column: found '{first}', '{second}'"):
        read_corpus(write_file(tmp_path / "list.csv", f"{header}\na.wav;hello\n"))


def test_a_list_of_recordings_is_a_corpus_without_text(tmp_path):
    assert get_texts(read_corpus(write_file(tmp_path / "list.csv", "path,speaker\na.wav,x\n"))) == {"a": None}


def test_common_voice_quotes_do_not_join_rows(tmp_path):
    """Row 1 opens a quote and row 3 closes it."""
    create_empty_files(tmp_path, "clips/a.mp3", "clips/b.mp3", "clips/c.mp3")
    rows = ["client_id\tpath\tsentence\tage", 's1\ta.mp3\t"Stop\t', "s2\tb.mp3\tright\t", 's1\tc.mp3\tthere"\t']
    corpus = read_corpus(write_file(tmp_path / "train.tsv", "\n".join(rows)))
    assert get_texts(corpus) == {"a": '"Stop', "b": "right", "c": 'there"'}
    assert (corpus.utterances[1].speaker, corpus.utterances[1].audio) == ("s2", tmp_path / "clips/b.mp3")


def test_a_spreadsheets_quoting_is_undone(tmp_path):
    tabs = write_file(tmp_path / "a.tsv", 'path\ttext\na.wav\t"say ""hi"""\nb.wav\t"x\ty"\n')
    commas = write_file(tmp_path / "a.csv", 'path,text\na.wav,"one,\ntwo"\nb.wav,5" nail\n')
    assert get_texts(read_corpus(tabs)) == {"a": 'say "hi"', "b": "x\ty"}
    assert get_texts(read_corpus(commas)) == {"a": "one,\ntwo", "b": '5" nail'}


def test_a_stray_quote_or_comma_in_csv_invalidates_only_its_row(tmp_path):
    corpus = read_corpus(
        write_file(tmp_path / "a.csv", 'path,text\na.wav,"Stop\nb.wav,right\nc.wav,there"\nd.wav,a,b\n')
    )
    assert [item.id for item in corpus.utterances] == ["b", "c"]
    assert [(item.line, item.reason[:11]) for item in corpus.errors] == [(2, "has a stray"), (5, "has 3 cells")]


def test_strings_stay_strings(tmp_path):
    table = write_file(tmp_path / "a.csv", "id,path,text\n01,a.wav,null\n1,b.wav,NA\n2,c.wav,007\n3,d.wav,\n")
    assert get_texts(read_corpus(table)) == {"01": "null", "1": "NA", "2": "007", "3": ""}
    manifest = '{"id": 1.10, "audio_filepath": "a.wav", "text": 1984}\n{"audio_filepath": "b.wav", "text": null}'
    assert get_texts(read_corpus(write_file(tmp_path / "a.jsonl", manifest))) == {"1.10": "1984", "b": None}


def test_every_invalid_row_is_collected(tmp_path):
    faults = {
        '{"audio_filepath": "a.wav", "text": "cut': "not valid JSON",
        '{"text": "no audio"}': "no audio column",
        '{"audio_filepath": "a.wav", "duration": -1}': "duration '-1'",
        '{"audio_filepath": "a.wav", "offset": NaN}': "offset 'NaN'",
        '{"audio_filepath": "a.wav", "start": 2, "end": 1}': "before it starts",
        '{"audio_filepath": "a.wav", "channel": 0}': "channel '0'",
        '{"audio_filepath": "a.wav", "text": ["a"]}': "must be text",
        '{"audio_filepath": "a.wav", "text": "\\ud800"}': "surrogate",
        '{"audio_filepath": "a.wav", "id": "good"}': "repeats the ID 'good'",
        '{"audio_filepath": "a.wav", "id": "a\\tb"}': "a tab",
        "[" * 100_000: "nested too deeply",
        "7": "not an object",
    }
    corpus = read_corpus(write_file(tmp_path / "a.jsonl", "\n".join(['{"id": "good", "path": "a.wav"}', *faults])))
    assert len(corpus.utterances) == 1
    assert [error.line for error in corpus.errors] == list(range(2, len(faults) + 2))
    assert all(cause in error.reason for cause, error in zip(faults.values(), corpus.errors, strict=True))


def test_a_decimal_comma_is_read_unless_it_could_mean_thousands(tmp_path):
    assert get_spans(read_corpus(write_file(tmp_path / "a.csv", "path;start;end\na.wav;1,250;2,5\n"))) == [
        (1.25, 1.25, None, None)
    ]
    assert "ambiguous" in read_corpus(write_file(tmp_path / "a.tsv", "path\tstart\na.wav\t1,250\n")).errors[0].reason


def test_ids_come_from_paths_and_segments_are_numbered_by_time(tmp_path):
    rows = [("x/a.wav", 5), ("x/a.wav", 1), ("y/a.wav", 0), ("b.wav", 0), ("b.mp3", 0), ("/far/away/c.wav", 0)]
    manifest = write_jsonl(tmp_path / "a.jsonl", [{"audio_filepath": path, "offset": offset} for path, offset in rows])
    assert list(get_texts(read_corpus(manifest))) == ["x/a-0002", "x/a-0001", "y/a", "b.wav", "b.mp3", "c"]


def test_ids_that_two_corpora_share_get_the_corpus_name(tmp_path):
    paths = [write_file(tmp_path / name / "list.csv", f"path,text\na.wav,1\n{name}.wav,2\n") for name in ("old", "new")]
    assert list(get_texts(read_corpus(paths))) == ["old/list/a", "old", "new/list/a", "new"]


def test_ljspeech_gives_the_normalized_text(tmp_path):
    create_empty_files(tmp_path, "wavs/LJ1.wav", "wavs/LJ2.wav", "README")
    write_file(tmp_path / "metadata.csv", 'LJ1|"in 1, 2|"in one, two\nLJ2|plain\n')
    corpus = read_corpus(tmp_path)
    assert get_texts(corpus) == {"LJ1": '"in one, two', "LJ2": "plain"}
    assert corpus.utterances[0].audio == tmp_path / "wavs/LJ1.wav"


def test_ljspeech_with_a_title_and_with_speakers(tmp_path):
    path = write_file(tmp_path / "list.csv", 'My corpus||\n"a.wav"|"one"|ann|\nb.wav|two|ann\n')
    assert get_spans(read_corpus(path)) == [(0, None, "ann", "one"), (0, None, "ann", "two")]


def test_a_start_without_its_end_is_an_error(tmp_path):
    corpus = read_corpus(write_file(tmp_path / "a.csv", "path,start,end\na.wav,1,\nb.wav,,2\nc.wav,,\n"))
    assert [error.line for error in corpus.errors] == [2, 3]


def test_a_hugging_face_directory_is_read_by_its_metadata(tmp_path):
    create_empty_files(tmp_path, "data/a.mp3", "data/unlisted.mp3")
    write_file(tmp_path / "metadata.csv", "file_name,transcription\ndata/a.mp3,hello\n")
    assert get_texts(read_corpus(tmp_path)) == {"data/a": "hello"}


def test_a_directory_training_and_test_sets_are_not_mixed_implicitly(tmp_path):
    for name in ("train", "test"):
        write_file(tmp_path / f"{name}.tsv", "client_id\tpath\tsentence\ns\ta.mp3\thello\n")
    with pytest.raises(InputError, match=r"several corpora.*test\.tsv, train\.tsv"):
        read_corpus(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.tsv", "path\ttext\na.wav\thello\n", True),
        ("a.tsv", "id\ttext\nu1\thello\n", True),
        ("a.json", '{"audio_filepath": "a.wav", "text": "hello"}\n', True),
        ("a.stm", "", True),
        ("a.tsv", "u1\thello\nu2\tfile\n", False),
        ("a.tsv", "audio\thello\n", False),
        ("a.txt", "file\nhello\n", False),
        ("a.trn", "hello (u1)\n", False),
        ("text", "u1 hello\n", False),
        ("a.json", '{"id": "a", "audio": "a.wav", "text": "", "segments": []}\n', False),
    ],
)
def test_a_corpus_is_distinguished_from_bare_transcripts(tmp_path, name, content, expected):
    assert is_corpus(write_file(tmp_path / name, content)) is expected


@pytest.mark.parametrize("name", ["out/list.jsonl", "list.jsonl.gz"])
def test_a_written_manifest_reads_back_after_its_directory_has_moved(tmp_path, name):
    rows = [Utterance("007", tmp_path / "old/a.wav", 'ŋa "x"\u2028y', 1.5, 2.0, "01", 2)]
    write_manifest(tmp_path / "old" / name, rows)
    (read,) = read_corpus((tmp_path / "old").rename(tmp_path / "new") / name).utterances
    assert read == Utterance("007", read.audio, rows[0].text, 1.5, 2.0, "01", 2)
    assert read.audio.resolve() == tmp_path / "new/a.wav"


def test_a_compressed_table_is_read(tmp_path):
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(b"path\ttext\na.wav\thello\n"))
    assert get_texts(read_corpus(tmp_path / "a.tsv.gz")) == {"a": "hello"}


def test_reading_loads_no_audio_library():
    code = "import sys, asr_cli.corpus.reading; sys.exit(bool({'av', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
