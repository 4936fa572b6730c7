import csv
import io
import re

import pytest

from asr_cli.tabular import Schema, detect_delimiter, find_header, iter_rows, split_line

SCHEMA = Schema(word=("word", "head word"), phones=("phones",))


@pytest.mark.parametrize("delimiter", "\t,;|")
@pytest.mark.parametrize("multiline", [False, True])
def test_table_written_by_csv_module_round_trips(delimiter, multiline):
    rows = [["a", 'say "x"'], [f"b{delimiter}c", "007"]]
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows(
        [["Word"], ["PHONES", "Head_Word"], ["", ""], *rows]
    )
    lines = file.getvalue().splitlines()
    header = find_header(lines, SCHEMA)
    assert (header.line_number, header.delimiter, header.columns) == (2, delimiter, {"word": 1, "phones": 0})
    assert list(iter_rows(lines, delimiter, header, multiline=multiline)) == [(4, rows[0], None), (5, rows[1], None)]


def test_unbalanced_quotes_are_text():
    assert split_line('a\t"b\tc"', "\t", width=3) == ["a", '"b', 'c"']
    assert split_line('red,"r E d', ",") == ["red", '"r E d']


def test_parsing_resumes_after_a_stray_quote():
    rows = iter_rows(['1.wav,"a', '2.wav,b"', '3.wav,"c', 'd"'], ",", multiline=True, row_marker=re.compile("wav"))
    assert [(row.cells, bool(row.error)) for row in rows] == [
        ([], True),
        (["2.wav", 'b"'], False),
        (["3.wav", "c\nd"], False),
    ]


def test_delimiter_must_follow_a_key_on_most_lines():
    assert detect_delimiter(["my words", "a;x, y", '"b c";z']) == ";"
    assert detect_delimiter(["one two, three", "four"]) is None
