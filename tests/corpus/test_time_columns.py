import pytest

from asr_cli.corpus.reading import read_corpus
from asr_cli.errors import InputError
from tests.corpus.samples import get_spans, write_file, write_jsonl

EXPECTED = [(0.5, 1.5, None, "alli"), (62.0, 0.25, None, "puncha")]
SECONDS, MILLISECONDS = ("0.5,2", "62,62.25"), ("500,2000", "62000,62250")


def write_table(directory, header, times):
    return write_file(directory / "a.csv", f"file,{header},text\na.wav,{times[0]},alli\na.wav,{times[1]},puncha\n")


@pytest.mark.parametrize(
    ("header", "times"),
    [
        *((header, SECONDS) for header in ("Begin Time,End Time", "start,stop", "start_sec,end_sec", "onset,offset")),
        *((header, SECONDS) for header in ("Begin Time (s),End Time (s)", "tmin,tmax", "From,To", "segStart,segEnd")),
        ("start_ms,end_ms", MILLISECONDS),
        ("Begin Time - msec,End Time - msec", MILLISECONDS),
        ("Begin Time - ss.msec,End Time - ss.msec", SECONDS),
        ("Begin Time - hh:mm:ss.ms,End Time - hh:mm:ss.ms", ("00:00:00.500,00:00:02.000", "00:01:02.000,1:02.25")),
        ("onset,offset,duration", ("0.5,2,1.5", "62,62.25,0.25")),
        ("start,duration_ms", ("0.5,1500", "62,250")),
        ("end,dur", ("2,1.5", "62.25,0.25")),
        ("start_sample,end_sample,start,end", ("8,32,0.5,2", "992,996,62,62.25")),
    ],
)
def test_time_columns_give_the_segments(tmp_path, header, times):
    assert get_spans(read_corpus(write_table(tmp_path, header, times))) == EXPECTED


@pytest.mark.parametrize("header", ["inicio,fin", "start,fin", "t0,end", "start,offset", "start_frame,end_frame"])
def test_unknown_or_ambiguous_time_columns_are_named(tmp_path, header):
    with pytest.raises(InputError, match=repr(header.split(",")[1])):
        read_corpus(write_table(tmp_path, header, SECONDS))


def test_manifest_keys_are_matched_like_columns(tmp_path):
    rows = [{"audio": "a.wav", "begin_time": 0.5, "end_time": 2, "text": "alli"}]
    assert get_spans(read_corpus(write_jsonl(tmp_path / "a.jsonl", rows))) == EXPECTED[:1]


def test_metadata_of_whole_files_is_not_a_time(tmp_path):
    table = write_table(tmp_path, "from,annotator_id,length", ("Quito,1,4", "Tena,2,6"))
    assert [span[:2] for span in get_spans(read_corpus(table))] == [(0, None), (0, None)]
