import pytest

from asr_cli import AsrError
from asr_cli.formats.kws.hit_list import is_hit_list, read_hits, render_hits
from asr_cli.formats.kws.keyword_list import read_keywords
from asr_cli.formats.kws.records import Hit


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("key word\nyes\n", [("key word", "key word", {}), ("yes", "yes", {})]),
        ("yes\nkeyword\n", [("yes", "yes", {}), ("keyword", "keyword", {})]),
        ("term\nyes, please\n", [("term", "term", {}), ("yes, please", "yes, please", {})]),
        ("Smith, Ann\n", [("Smith, Ann", "Smith, Ann", {})]),
        ("Kind;Term\nname;Ann\n", [("Ann", "Ann", {"kind": "name"})]),
        ("kwid\tphrase\nq1\tno way\nq1\tno way\n", [("q1", "no way", {})]),
        ('Title\nKWText,Kind,ID\n"a, b"\nc,word,2\n', [("a, b", "a, b", {"kind": ""}), ("2", "c", {"kind": "word"})]),
    ],
)
def test_header_is_distinguished_from_keywords(tmp_path, text, expected):
    (tmp_path / "keywords").write_text(text)
    keywords = read_keywords(tmp_path / "keywords")
    assert [(keyword.id, keyword.text, keyword.attributes) for keyword in keywords] == expected


@pytest.mark.parametrize("format_name", ["tsv", "json"])
def test_hit_list_round_trips(tmp_path, format_name):
    hits = [Hit('"a", b', "c;d.wav", 1, 2.5, 0.25, 2, "x [y]", False)]
    (tmp_path / "hits").write_text(render_hits(hits, format_name))
    assert read_hits(tmp_path / "hits") == {'"a", b': hits}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "yes\tword\n", "header row"),
        ("a.txt", "q1,yes\nq2,word\n", "header row"),
        ("a.csv", "id,keyword\nq1,yes\nq1,no\n", "ID 'q1' to both 'yes' and 'no'"),
        ("a.csv", "id,keyword\nq1,yes, please\n", ":2: has more cells"),
        ("a.txt", "\n\n", "no keywords"),
        ("a.xml", "<ecf/>", "not NIST's kwlist"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><kwlist/>', "entities"),
        ("a.xml", "<kwlist><kw>", "well-formed"),
    ],
)
def test_invalid_keyword_list_raises_error(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(AsrError, match=message):
        read_keywords(tmp_path / name)


@pytest.mark.parametrize("text", ["=SUM(1)", "+1", "-ish", "@home"])
def test_formula_is_written_as_text(tmp_path, text):
    hits = [Hit(text, f"{text}.wav", 1, 2, 0.5, 1, f"{text} [a]")]
    (tmp_path / "hits").write_text(table := render_hits(hits, "tsv"))
    assert not any(cell.startswith(text) for line in table.splitlines() for cell in line.split("\t"))
    assert read_hits(tmp_path / "hits") == {text: hits}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("file, score, Keyword, start, end\n", True),
        ('[{"file": "a", "keyword": "b"}]', True),
        ("keyword\tsome speech\n", False),
        ('{"id": "a", "text": "keyword"}', False),
    ],
)
def test_hit_list_is_distinguished_from_transcripts(tmp_path, text, expected):
    (tmp_path / "file").write_text(text)
    assert is_hit_list(tmp_path / "file") == expected
